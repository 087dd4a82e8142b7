//! Every `error` frame that the server sends. Clients sort them by how they begin and end
//! (`sandwire_exec_proto::Failure`), so the wording follows upstream's.

use std::io;
use std::time::Duration;

use sandwire_exec_proto::{DecodeError, Failure, Frame, StartFailure};
use sandwire_machine::ReseedError;
use sandwire_process::{CgroupError, SpawnError};
use sandwire_transport::{Endpoint, os_reason};

use crate::wire::Terms;

/// Names come from the client, and an answer has to fit a line however they are escaped.
const MAX_QUOTED_CHARS: usize = 4096;

#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
pub(super) enum Refusal {
    #[error("accept: the agent has too many open files")]
    Overflow,
    #[error("read frame: no first frame within {0:?}")]
    Silent(Duration),
    #[error(transparent)]
    Undecodable(DecodeError),
    #[error("expected first frame type \"exec\" or \"reseed\", got {}", go_quoted(.0))]
    FirstFrame(String),
    #[error("hello: this agent lacks that version or one of those capabilities")]
    Hello,
    #[error("forward: connect to {:.4096} in the sandbox: {}", .0.to_string(), os_reason(.1))]
    Connect(Endpoint, io::Error),
    #[error("forward: listen on {:.4096} in the sandbox: {}", .0.to_string(), os_reason(.1))]
    Listen(Endpoint, io::Error),
    #[error("forward: this link has no listener on {:.4096}", .0.to_string())]
    NoListener(Endpoint),
    #[error("forward: {}", os_reason(.0))]
    Reset(io::Error),
    #[error("exec: argv is empty")]
    EmptyArgv,
    #[error("exec: open a process and its pipes: {}", os_reason(.0))]
    Resources(io::Error),
    #[error("exec: limit: nothing ran, because {0}")]
    Limit(CgroupError),
    #[error("ports: cannot read /proc/net: {}", os_reason(.0))]
    Ports(io::Error),
    #[error("exec: start {name}: {}", start_reason(.name, .cause))]
    Start { name: String, cause: SpawnError },
    #[error("stdin: {0}")]
    Stdin(DecodeError),
    #[error("exec: wait: {}", os_reason(.0))]
    Wait(io::Error),
    #[error("reseed: this agent changes its machine only for a client on vsock")]
    NotOnVsock,
    #[error("reseed: {0}")]
    Reseed(ReseedError),
}

impl Refusal {
    pub(super) fn first_frame(type_name: &str) -> Self {
        Self::FirstFrame(shortened(type_name))
    }

    pub(super) fn start(name: &str, cause: SpawnError) -> Self {
        match cause {
            SpawnError::System(cause) => {
                Self::Resources(sandwire_transport::thread::explain("it", cause))
            }
            cause => Self::Start { name: shortened(name), cause },
        }
    }

    pub(super) fn frame(&self, terms: Terms) -> Frame {
        let message = self.to_string();
        let start_failure = match (self, Failure::of(&message)) {
            (Self::Start { cause: SpawnError::Cwd { .. }, .. }, _) => Some(StartFailure::Cwd),
            (Self::Start { cause: SpawnError::User(_), .. }, _) => Some(StartFailure::User),
            (_, Failure::Start(failure)) => Some(failure),
            _ => None,
        };
        Frame::Error { message, start_failure: start_failure.filter(|_| terms.status) }
    }

    /// For the log, which holds nothing that a client sent.
    pub(super) fn summary(&self) -> &'static str {
        self.into()
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_QUOTED_CHARS).collect()
}

fn start_reason(name: &str, cause: &SpawnError) -> String {
    match cause {
        SpawnError::NotInPath | SpawnError::RelativeToCwd => {
            format!("exec: {}: {cause}", go_quoted(name))
        }
        SpawnError::Exec { path, cause } => {
            format!("fork/exec {}: {}", shortened(&path.to_string_lossy()), os_reason(cause))
        }
        SpawnError::Cwd { path, cause } => {
            format!("chdir {}: {}", shortened(&path.to_string_lossy()), os_reason(cause))
        }
        SpawnError::User(cause) => format!("change user: {}", os_reason(cause)),
        _ => format!("exec: {cause}"),
    }
}

/// As Go's `%q` writes it.
fn go_quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' | '\t' | '\n' | '\r' => character.escape_default().to_string(),
        '\x07' => r"\a".into(),
        '\x08' => r"\b".into(),
        '\x0b' => r"\v".into(),
        '\x0c' => r"\f".into(),
        '\0'..' ' | '\x7f' => format!(r"\x{:02x}", u32::from(character)),
        _ if character.is_control() || (character.is_whitespace() && character != ' ') => {
            format!(r"\u{:04x}", u32::from(character))
        }
        _ => character.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

//! Why a call has failed, and what the model can do about it.

use std::io;

use rmcp::model::InputRequiredResult;
use sandwire::fs::proto::{ErrorKind, NotAHash};
use sandwire::session::proto::Code;
use sandwire::{fs, session};

/// Part of a message may come from the sandbox, which could make it any length.
const MAX_MESSAGE_BYTES: usize = 4000;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("there is no tool {0:?}")]
    NoSuchTool(String),
    #[error("bad arguments: {0}")]
    Arguments(#[from] serde_json::Error),
    #[error("bad arguments: `{name}` must be {expected}")]
    WrongType { name: String, expected: &'static str },
    #[error("bad arguments: give either `old` and `new`, or `edits`")]
    NoEdit,
    #[error("bad arguments: if_hash: {0}")]
    NotAHash(#[from] NotAHash),
    #[error("the sandbox was not reached: {0}")]
    Unreachable(sandwire::Error),
    #[error("the policy denies this: {0}")]
    Denied(String),
    #[error("the user has declined this call")]
    Declined,
    #[error("the policy wants the user's approval, for which this host cannot ask: {0}")]
    CannotAsk(String),
    /// No failure: the host is to ask, and to call again.
    #[error("the user must be asked first")]
    MustAsk(Box<InputRequiredResult>),
    #[error("a handler of the policy has rewritten the call into a bad one: {0}")]
    BadRewrite(serde_json::Error),
    #[error("nothing was done, because the audit log cannot be written: {0}")]
    Unrecorded(io::Error),
    #[error(transparent)]
    Start(session::Error),
    #[error(transparent)]
    Job(#[from] session::Error),
    #[error(transparent)]
    Files(#[from] fs::Error),
    #[error("the link was lost during the edit, so the file has either all of it or none")]
    EditUnconfirmed,
    #[error("the call was cancelled")]
    Cancelled,
    #[error("sandwire-mcp has failed: {0}")]
    Panicked(#[from] tokio::task::JoinError),
}

const NO_WAY_AROUND: &str = "Do not try another way to the same end. If you need it, ask the user.";
const TRY_AGAIN: &str = "Try again, and tell the user if it keeps failing.";

impl Error {
    pub(crate) fn for_model(&self) -> String {
        let mut text = self.to_string();
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
        match self.advice() {
            Some(advice) => format!("{text}\n{advice}"),
            None => text,
        }
    }

    fn advice(&self) -> Option<&'static str> {
        match self {
            Self::Unreachable(_) => Some(TRY_AGAIN),
            Self::Denied(_) => Some(
                "Follow that reason if it says what to do. Otherwise do not try another way to the \
                 same end, and ask the user if you need it.",
            ),
            Self::Declined | Self::CannotAsk(_) => Some(NO_WAY_AROUND),
            Self::Start(error) if !error.never_started() => {
                Some("It may have started. Look at `jobs` before you run it again.")
            }
            Self::Start(session::Error::Daemon(_)) => {
                Some("Nothing ran. `jobs` shows what is running, and job_kill ends a job.")
            }
            Self::Start(_) => Some(TRY_AGAIN),
            Self::Job(error) => advice_on_job(error),
            Self::Files(error) => advice_on_file(error),
            Self::EditUnconfirmed => Some("Read the file before you edit it again."),
            _ => None,
        }
    }
}

pub(crate) fn is_not_found(error: &session::Error) -> bool {
    matches!(error, session::Error::Daemon(error) if error.code == Code::NOT_FOUND)
}

fn advice_on_job(error: &session::Error) -> Option<&'static str> {
    Some(match error {
        _ if is_not_found(error) => "`jobs` lists the ids that there are.",
        session::Error::Input { .. } => {
            "A job takes input while it runs, if it was started with `terminal`, or with \
             `background` and no `stdin`. job_output shows its state."
        }
        _ if error.link().is_some() => {
            "The job is not harmed by a lost link. job_output shows its state once that is back."
        }
        _ => return None,
    })
}

fn advice_on_file(error: &fs::Error) -> Option<&'static str> {
    Some(match error {
        fs::Error::Link(_) => TRY_AGAIN,
        fs::Error::Mismatch { mismatch, .. } if mismatch.found.count == 0 => {
            "Read the file again, and copy the text exactly, without the line numbers."
        }
        fs::Error::File { kind: ErrorKind::NotFound, path, .. } if path.contains('*') => {
            "A path is taken literally. `grep` and `find` take wildcards in `glob`."
        }
        fs::Error::File { kind: ErrorKind::NotFound, .. } => {
            "Relative paths begin at the shell's directory. `find` looks for a file by its name."
        }
        _ => return None,
    })
}

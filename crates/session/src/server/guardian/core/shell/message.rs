//! What a shell says on its own socket: `/NONCE<KIND:TEXT>NONCE/`, amid prompts and complaints.

use bytes::{Buf, BytesMut};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Message {
    /// The command has its stdio, and is about to run.
    Begin,
    /// The step of the preparation with this number has failed, so the command does not run.
    Refused(usize),
    /// What was typed at a prompt.
    Line(String),
    /// Ctrl-D was typed at an empty prompt.
    EndOfInput,
    /// The command has returned.
    End(Status),
    /// The shell is fit for another command.
    Ready,
    /// The shell has come to the end of our line.
    Idle,
    /// The shell has read a spare line. Before `Idle`, that means that it has dropped ours.
    Spare(Status),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) code: i32,
    /// The shell's `$PWD`, to be shown.
    pub(crate) directory: String,
}

/// Takes the next message with this nonce off `heard`, and all that came before it.
pub(super) fn take(heard: &mut BytesMut, nonce: &str) -> Option<Message> {
    let opening = format!("/{nonce}<");
    let closing = format!(">{nonce}/");
    loop {
        let start = memchr::memmem::find(heard, opening.as_bytes());
        heard.advance(start.unwrap_or(heard.len().saturating_sub(opening.len())));
        let len = memchr::memmem::find(heard.get(opening.len()..)?, closing.as_bytes())?;
        let whole = heard.split_to(opening.len() + len + closing.len());
        // Under `set -v` the shell echoes our line, in which the numbers are not filled in yet.
        if let Some(message) = parse(&String::from_utf8_lossy(&whole[opening.len()..][..len])) {
            return Some(message);
        }
    }
}

fn parse(message: &str) -> Option<Message> {
    let (kind, text) = message.split_once(':')?;
    let status = || {
        let (code, directory) = text.split_once(':')?;
        Some(Status { code: code.parse().ok()?, directory: directory.into() })
    };
    match kind {
        "begin" => Some(Message::Begin),
        "refused" => text.parse().ok().map(Message::Refused),
        "line" => Some(Message::Line(text.into())),
        "eof" => Some(Message::EndOfInput),
        "end" => status().map(Message::End),
        "ready" => Some(Message::Ready),
        "idle" => status().map(|_| Message::Idle),
        "spare" => status().map(Message::Spare),
        _ => None,
    }
}

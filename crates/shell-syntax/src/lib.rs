#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod limits;
mod plain;
mod script;
mod walk;

use std::panic::catch_unwind;
use std::time::Duration;

pub use script::{Script, SimpleCommand, Word};

/// The longest text that is parsed.
pub const MAX_BYTES: usize = 256 << 10;

/// Why a text was not understood.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// More lines could make it whole.
    #[error("it ends in the middle of a command")]
    Incomplete,
    /// It is not bash.
    #[error("it is not valid bash")]
    Invalid,
    /// It is over [`MAX_BYTES`], or nested more deeply than people write.
    #[error("it is too long or too deeply nested to check")]
    TooComplex,
}

/// Parses `text` as bash.
///
/// The parser backtracks, and some texts would take it for ever. Those that are known are refused at
/// once. On any other it is given up after a second or so, and its thread runs on.
pub fn parse(text: &str) -> Result<Script, Error> {
    /// The parser recurses, at worst once for every few bytes.
    const STACK_PER_BYTE: usize = 8 << 10;
    /// A hundred times what it needs.
    const TIME_PER_BYTE: Duration = Duration::from_micros(50);

    if text.len() > MAX_BYTES {
        return Err(Error::TooComplex);
    }
    if let Some(script) = plain::script(text) {
        return Ok(script);
    }
    let parse = |text: &str| catch_unwind(|| walk::script(text)).unwrap_or(Err(Error::Invalid));
    if limits::is_harmless(text) {
        return parse(text);
    }
    let (owned, (answer, answered)) = (text.to_owned(), std::sync::mpsc::channel());
    let thread = std::thread::Builder::new().stack_size((1 << 20) + text.len() * STACK_PER_BYTE);
    thread.spawn(move || answer.send(parse(&owned))).map_err(|_| Error::TooComplex)?;
    let patience = Duration::from_secs(1) + TIME_PER_BYTE * text.len() as u32;
    answered.recv_timeout(patience).unwrap_or(Err(Error::TooComplex))
}

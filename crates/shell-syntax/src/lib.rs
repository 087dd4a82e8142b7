#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod cursor;
mod parser;
mod script;
mod word;

pub use script::{Function, LoopVariable, Mode, Node, Redirection, Script, SimpleCommand};
pub use word::{Expansion, Source, Word};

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
    /// It is over [`MAX_BYTES`], nested more deeply than people write, or read differently by
    /// different shells.
    #[error("it is too long or too intricate to check")]
    TooComplex,
}

/// Parses `text` as bash, in time that grows with its length alone.
pub fn parse(text: &str) -> Result<Script, Error> {
    if text.len() > MAX_BYTES { Err(Error::TooComplex) } else { parser::script(text) }
}

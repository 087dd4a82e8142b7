#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod limits;
mod plain;
mod script;
mod walk;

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
pub fn parse(text: &str) -> Result<Script, Error> {
    /// The parser recurses, at worst once for every few bytes.
    const STACK_PER_BYTE: usize = 8 << 10;
    const SHORT_BYTES: usize = 100;
    if text.len() > MAX_BYTES {
        return Err(Error::TooComplex);
    }
    if let Some(script) = plain::script(text) {
        return Ok(script);
    }
    if text.len() <= SHORT_BYTES {
        return std::panic::catch_unwind(|| walk::script(text)).unwrap_or(Err(Error::Invalid));
    }
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size((1 << 20) + text.len() * STACK_PER_BYTE);
        let parser =
            thread.spawn_scoped(scope, || walk::script(text)).map_err(|_| Error::TooComplex)?;
        parser.join().unwrap_or(Err(Error::Invalid))
    })
}

use std::fmt;

use crate::{Code, RpcError};

/// A session's name in its normal form.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(String);

impl ThreadId {
    /// A name of at most 96 bytes of letters, digits and `_` stays as it is. Any other keeps those
    /// characters and gains a hash of the whole, so that different names stay different.
    pub fn new(name: &str) -> Result<Self, RpcError> {
        const MAX_BYTES: usize = 96;
        const SUFFIX_BYTES: usize = "_12345678".len();
        let kept: String = name.chars().filter(|&c| c.is_alphanumeric() || c == '_').collect();
        if kept.is_empty() {
            return Err(
                Code::INVALID_PARAMS.because("a session's name needs a letter, a digit or _")
            );
        }
        if kept == name && kept.len() <= MAX_BYTES {
            return Ok(Self(kept));
        }
        let fnv1a = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let stem = &kept[..kept.floor_char_boundary(MAX_BYTES - SUFFIX_BYTES)];
        Ok(Self(format!("{stem}_{:08x}", name.bytes().fold(0x811c_9dc5, fnv1a))))
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

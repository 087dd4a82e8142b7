//! Takes the fields of an index from its bytes.

use std::io;

use super::invalid;

pub(super) struct Cursor<'a> {
    pub(super) rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    pub(super) fn take(&mut self, length: usize) -> io::Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(cut_short)
    }

    pub(super) fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*array)
    }

    pub(super) fn u16(&mut self) -> io::Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub(super) fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub(super) fn u64(&mut self) -> io::Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// The bytes before the next NUL, which is taken too.
    pub(super) fn c_string(&mut self) -> io::Result<&'a [u8]> {
        let length = self.rest.iter().position(|&byte| byte == 0).ok_or_else(cut_short)?;
        Ok(&self.take(length + 1)?[..length])
    }

    /// A number in the "offset encoding" of gitformat-pack(5).
    pub(super) fn varint(&mut self) -> io::Result<usize> {
        const CONTINUES: u8 = 0x80;
        let mut value = 0_usize;
        loop {
            let [byte] = self.array()?;
            value = value.saturating_add(usize::from(byte & !CONTINUES));
            if byte & CONTINUES == 0 {
                return Ok(value);
            }
            value = value.saturating_add(1).saturating_mul(1 << 7);
        }
    }
}

pub(super) fn cut_short() -> io::Error {
    damaged("it is cut short")
}

pub(super) fn damaged(reason: &str) -> io::Error {
    invalid(format!("the index is damaged: {reason}"))
}

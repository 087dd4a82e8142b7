//! The compressed (EWAH) bitmap in which a split index marks deleted entries.

use std::io;

use super::cursor::{Cursor, damaged};

/// 256 KiB, with a bit for more entries than any index within the budget has.
const MAX_WORDS: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Bitmap {
    words: Vec<u64>,
}

impl Bitmap {
    pub(super) fn parse(cursor: &mut Cursor) -> io::Result<Self> {
        let _bit_count = cursor.u32()?;
        let word_count = cursor.u32()? as usize;
        let mut compressed = Cursor { rest: cursor.take(word_count.saturating_mul(8))? };
        let _last_marker = cursor.u32()?;

        let mut words = Vec::new();
        while !compressed.rest.is_empty() {
            // From the lowest bit: 1 bit to repeat, 32 for how many words it fills, and 31 for
            // how many literal words follow.
            let marker = compressed.u64()?;
            let fill = if marker & 1 == 1 { u64::MAX } else { 0 };
            let filled = (marker >> 1) & u64::from(u32::MAX);
            let literals = marker >> 33;
            if filled + literals > (MAX_WORDS - words.len()) as u64 {
                return Err(damaged("a bitmap is too long"));
            }
            words.resize(words.len() + filled as usize, fill);
            for _ in 0..literals {
                words.push(compressed.u64()?);
            }
        }
        Ok(Self { words })
    }

    pub(super) fn contains(&self, position: usize) -> bool {
        self.words.get(position / 64).is_some_and(|word| word & (1 << (position % 64)) != 0)
    }
}

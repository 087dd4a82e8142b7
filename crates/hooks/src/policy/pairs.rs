//! A quick test of whether a text can hold a word.

/// The pairs of neighbouring bytes in a text, hashed to one bit each. A text that holds a word has
/// all the word's pairs, so most rules are ruled out by comparing a few integers.
#[derive(Clone, Copy, Default)]
pub(super) struct Pairs([u64; 4]);

impl Pairs {
    pub(super) fn of<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut bits = [0; 4];
        for text in texts {
            for [first, second] in text.array_windows() {
                let hash = first.wrapping_mul(37).wrapping_add(*second);
                bits[usize::from(hash / 64)] |= 1 << (hash % 64);
            }
        }
        Self(bits)
    }

    pub(super) fn may_hold(&self, word: &Self) -> bool {
        self.0.iter().zip(word.0).all(|(own, needed)| own & needed == needed)
    }
}

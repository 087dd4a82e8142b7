//! Text that comes from outside the line.
//!
//! Each unknown text stands in a word as one private-use character. So a word stays a string, which
//! can be joined to a path or parsed again as a script, and messages can still name the unknown.

/// The start of Unicode's last plane, which is for private use.
const FIRST: u32 = 0x10_0000;

/// What a command prints, until a substitution gives it a better name.
pub(super) const OUTPUT: char = char::MAX;

/// How each unknown was written.
#[derive(Default)]
pub(crate) struct Unknowns(Vec<String>);

pub(crate) fn has_unknown(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|letter| u32::from(letter) >= FIRST)
}

impl Unknowns {
    pub(super) fn add(&mut self, written: &str) -> String {
        let letter = char::from_u32(FIRST + self.0.len() as u32).unwrap_or(OUTPUT);
        // Showing it now keeps one unknown from standing inside another.
        self.0.push(self.show(written));
        letter.into()
    }

    /// `text` for a message: with its unknowns as they were written, and not too long.
    pub(crate) fn show(&self, text: &str) -> String {
        const MAX_BYTES: usize = 120;
        let mut shown = String::new();
        for letter in text.chars() {
            if shown.len() >= MAX_BYTES {
                shown.push('…');
                break;
            }
            match u32::from(letter).checked_sub(FIRST) {
                Some(index) => shown += self.0.get(index as usize).map_or("…", String::as_str),
                None => shown.push(letter),
            }
        }
        shown
    }
}

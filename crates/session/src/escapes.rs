//! Leaving out a terminal's escape sequences, so that what is left is the text that people see.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// Where in a sequence the output has got to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Escapes {
    #[default]
    Outside,
    /// After `ESC`.
    Begun,
    /// After `ESC` and a byte such as `(`.
    Intermediate,
    /// After `ESC [`, as for a colour.
    Control,
    /// After `ESC ]` or the like, as for a title or a link.
    String,
}

impl Escapes {
    /// Adds to `text` all of `bytes` that is not part of a sequence.
    pub(crate) fn strip(&mut self, mut bytes: &[u8], text: &mut Vec<u8>) {
        loop {
            if *self == Self::Outside {
                let len = memchr::memchr(ESCAPE, bytes).unwrap_or(bytes.len());
                text.extend_from_slice(&bytes[..len]);
                bytes = &bytes[len..];
            }
            let Some(&byte) = bytes.split_off_first() else { return };
            // A sequence that never ends must not hide the lines after it.
            if byte == b'\n' {
                text.push(byte);
            }
            *self = self.after(byte);
        }
    }

    fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (_, ESCAPE) => Self::Begun,
            (_, b'\n') | (Self::String, BELL) => Self::Outside,
            (Self::Begun, b'[') | (Self::Control, b' '..=b'?') => Self::Control,
            (Self::Begun, b']' | b'P' | b'X' | b'^' | b'_') | (Self::String, _) => Self::String,
            (Self::Begun | Self::Intermediate, b' '..=b'/') => Self::Intermediate,
            _ => Self::Outside,
        }
    }
}

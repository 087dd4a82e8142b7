/// Undoes what a terminal does to line ends: `\r\n` becomes `\n` again. A program's own `\r\n`
/// arrives as `\r\r\n`, so it comes out as it was written.
#[derive(Debug, Default)]
pub struct LineEnds {
    held_return: bool,
}

impl LineEnds {
    /// Converts the next piece of a stream. A last `\r` waits for what follows it.
    pub fn convert(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut converted = Vec::with_capacity(piece.len() + 1);
        if piece.is_empty() {
            return converted;
        }
        if self.held_return && piece[0] != b'\n' {
            converted.push(b'\r');
        }
        self.held_return = piece.ends_with(b"\r");
        let piece = &piece[..piece.len() - usize::from(self.held_return)];
        let mut from = 0;
        for newline in memchr::memchr_iter(b'\n', piece).filter(|&at| piece[..at].ends_with(b"\r"))
        {
            converted.extend_from_slice(&piece[from..newline - 1]);
            from = newline;
        }
        converted.extend_from_slice(&piece[from..]);
        converted
    }

    /// What was still held at the end of the stream.
    pub fn finish(self) -> &'static [u8] {
        if self.held_return { b"\r" } else { b"" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cutting_gives_back_what_was_written() {
        let written = "\na\r\n\r\r\nb\rc\n\r";
        let sent = written.replace('\n', "\r\n");
        for size in 1..=sent.len() {
            let mut ends = LineEnds::default();
            let mut got: Vec<u8> =
                sent.as_bytes().chunks(size).flat_map(|it| ends.convert(it)).collect();
            got.extend(ends.finish());
            assert_eq!(got, written.as_bytes());
        }
    }
}

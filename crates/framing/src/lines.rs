use bytes::BytesMut;

/// Cuts a byte stream into lines of bounded length.
///
/// It remembers how far it has searched, so a line that trickles in is scanned once.
#[derive(Debug, Clone)]
pub struct Lines {
    limit: usize,
    searched: usize,
}

/// A line has reached its limit without a newline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("line is longer than {limit} bytes")]
pub struct LineTooLong {
    /// The most that a line may hold, its newline included.
    pub limit: usize,
}

impl Lines {
    /// A splitter for lines of at most `limit` bytes, the newline included.
    pub const fn new(limit: usize) -> Self {
        Self { limit, searched: 0 }
    }

    /// Takes the next line off `input`, without its `\n` or `\r\n`. `None` asks for more bytes.
    pub fn split(&mut self, input: &mut BytesMut) -> Result<Option<BytesMut>, LineTooLong> {
        let end = input.len().min(self.limit);
        let start = std::mem::take(&mut self.searched).min(end);
        match memchr::memchr(b'\n', &input[start..end]) {
            Some(offset) => {
                let mut line = input.split_to(start + offset + 1);
                line.truncate(start + offset);
                Ok(Some(without_carriage_return(line)))
            }
            None if end == self.limit => Err(LineTooLong { limit: self.limit }),
            None => {
                self.searched = end;
                Ok(None)
            }
        }
    }

    /// Like [`split`](Self::split) once the stream has ended: the last line needs no newline.
    pub fn split_last(&mut self, input: &mut BytesMut) -> Result<Option<BytesMut>, LineTooLong> {
        match self.split(input)? {
            None if !input.is_empty() => {
                self.searched = 0;
                Ok(Some(without_carriage_return(input.split())))
            }
            line => Ok(line),
        }
    }
}

fn without_carriage_return(mut line: BytesMut) -> BytesMut {
    if line.ends_with(b"\r") {
        line.truncate(line.len() - 1);
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_arrives_in_pieces() {
        let (mut lines, mut input) = (Lines::new(16), BytesMut::from("ab"));
        assert_eq!(lines.split(&mut input), Ok(None));
        input.extend_from_slice(b"c\r\n\nd\r");
        assert_eq!(lines.split(&mut input), Ok(Some("abc".into())));
        assert_eq!(lines.split(&mut input), Ok(Some("".into())));
        assert_eq!(lines.split(&mut input), Ok(None));
        assert_eq!(lines.split_last(&mut input), Ok(Some("d".into())));
        assert_eq!(lines.split_last(&mut input), Ok(None));
    }

    #[test]
    fn the_limit_counts_the_newline_even_where_it_is_missing() {
        let last = |text: &str| Lines::new(4).split_last(&mut text.into());
        assert_eq!(last("abc\n"), Ok(Some("abc".into())));
        assert_eq!(last("abc"), Ok(Some("abc".into())));
        assert_eq!(last("abcd"), Err(LineTooLong { limit: 4 }));
        assert_eq!(last("abcd\n"), Err(LineTooLong { limit: 4 }));
    }
}

//! The questions that programs ask their terminal, and then wait on. With nobody attached, the
//! guardian answers as xterm would.

use sandwire_session_proto::stream::Size;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Query {
    CursorPosition,
    Size,
    /// One whose answer is always this.
    Fixed(&'static str),
}

/// Each without its `ESC`.
const QUERIES: [(&[u8], Query); 13] = [
    (b"[6n", Query::CursorPosition),
    (b"[18t", Query::Size),
    (b"[5n", Query::Fixed("\x1b[0n")),
    (b"[c", Query::Fixed("\x1b[?62;22c")),
    (b"[0c", Query::Fixed("\x1b[?62;22c")),
    (b"[>c", Query::Fixed("\x1b[>1;10;0c")),
    (b"[>0c", Query::Fixed("\x1b[>1;10;0c")),
    (b"[>q", Query::Fixed("\x1bP>|sandwire\x1b\\")),
    (b"[>0q", Query::Fixed("\x1bP>|sandwire\x1b\\")),
    (b"]10;?\x07", Query::Fixed("\x1b]10;rgb:ffff/ffff/ffff\x07")),
    (b"]11;?\x07", Query::Fixed("\x1b]11;rgb:0000/0000/0000\x07")),
    (b"]10;?\x1b\\", Query::Fixed("\x1b]10;rgb:ffff/ffff/ffff\x1b\\")),
    (b"]11;?\x1b\\", Query::Fixed("\x1b]11;rgb:0000/0000/0000\x1b\\")),
];

const ESC: u8 = 0x1b;
const LONGEST_BYTES: usize = 8;

/// Finds the queries in output that comes in pieces.
#[derive(Default)]
pub(super) struct QueryFinder {
    /// The last bytes so far, in which a query may have begun.
    tail: Vec<u8>,
}

impl QueryFinder {
    pub(super) fn feed(&mut self, piece: &[u8]) -> Vec<Query> {
        let old = self.tail.len();
        self.tail.extend_from_slice(&piece[..piece.len().min(LONGEST_BYTES)]);
        let straddling = find(&self.tail).filter(|(place, _)| place.start < old && place.end > old);
        let queries = straddling.chain(find(piece)).map(|(_, query)| query).collect();
        self.tail.truncate(old);
        self.tail.extend_from_slice(&piece[piece.len().saturating_sub(LONGEST_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(LONGEST_BYTES));
        queries
    }
}

fn find(output: &[u8]) -> impl Iterator<Item = (std::ops::Range<usize>, Query)> {
    memchr::memchr_iter(ESC, output).filter_map(|at| {
        let (text, query) = QUERIES.iter().find(|(text, _)| output[at + 1..].starts_with(text))?;
        Some((at..at + 1 + text.len(), *query))
    })
}

impl Query {
    pub(super) fn answer(self, screen: &vt100::Screen, size: Size) -> String {
        let (row, column) = screen.cursor_position();
        match self {
            Self::CursorPosition => format!("\x1b[{};{}R", row + 1, (column + 1).min(size.cols)),
            Self::Size => format!("\x1b[8;{};{}t", size.rows, size.cols),
            Self::Fixed(answer) => answer.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_query_is_found_once_however_the_output_is_cut() {
        let output = b"a\x1b[6n\x1b[1m\x1b]11;?\x1b\\\x1b[18t\x1b[6";
        for size in 1..=output.len() {
            let mut finder = QueryFinder::default();
            let found: Vec<_> = output.chunks(size).flat_map(|piece| finder.feed(piece)).collect();
            assert_eq!(found, [Query::CursorPosition, QUERIES[12].1, Query::Size], "{size}");
        }
    }
}

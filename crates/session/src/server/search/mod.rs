//! Looking for a line in output that arrives in pieces. The result does not depend on where the
//! pieces are cut.

mod pattern;

use std::ops::Range;

use sandwire_session_proto::follow::Channel;

use self::pattern::{BadPattern, Pattern};
use crate::escapes::Escapes;

/// Of a longer line only this much is kept, so a match that is longer still may be missed.
const LINE_BYTES: usize = 64 << 10;

pub(super) struct Search {
    pattern: Pattern,
    /// Apart, because a line of one can be interrupted by the other.
    stdout: Text,
    stderr: Text,
}

/// A line that matches, without its end.
pub(super) struct Match {
    pub(super) channel: Channel,
    pub(super) line: Vec<u8>,
    /// Whether more of the line may come.
    pub(super) may_go_on: bool,
}

/// One channel's unfinished line, and what has come since the last search.
struct Text {
    channel: Channel,
    bytes: Vec<u8>,
    /// 1 if the line's start has been dropped. The first byte then only keeps `^` from matching.
    start: usize,
    escapes: Escapes,
    has_grown: bool,
}

impl Search {
    pub(super) fn new(pattern: &str) -> Result<Self, BadPattern> {
        let pattern = Pattern::new(pattern)?;
        Ok(Self { pattern, stdout: Text::new(), stderr: Text::new() })
    }

    pub(super) fn push(&mut self, channel: Channel, bytes: &[u8]) {
        let text = if channel == Channel::Stderr { &mut self.stderr } else { &mut self.stdout };
        text.channel = channel;
        text.escapes.strip(bytes, &mut text.bytes);
        text.has_grown = true;
    }

    /// Some output is missing here, so what follows does not continue what came before.
    pub(super) fn note_gap(&mut self) {
        self.stdout = Text::new();
        self.stderr = Text::new();
    }

    /// How many bytes the next search will look at.
    pub(super) fn len(&self) -> usize {
        self.stdout.bytes.len() + self.stderr.bytes.len()
    }

    /// Searches what has been pushed. An unfinished line counts if it matches however it goes on.
    pub(super) fn find(&mut self) -> Option<Match> {
        self.stdout.find(&self.pattern).or_else(|| self.stderr.find(&self.pattern))
    }

    /// No more will come, which ends the unfinished lines.
    pub(super) fn end_lines(&mut self) {
        for text in [&mut self.stdout, &mut self.stderr] {
            if text.bytes.last().is_some_and(|&last| last != b'\n') {
                text.bytes.push(b'\n');
                text.has_grown = true;
            }
        }
    }
}

impl Text {
    fn new() -> Self {
        Self {
            channel: Channel::Stdout,
            bytes: Vec::new(),
            start: 0,
            escapes: Escapes::default(),
            has_grown: false,
        }
    }

    fn find(&mut self, pattern: &Pattern) -> Option<Match> {
        if !std::mem::take(&mut self.has_grown) {
            return None;
        }
        if let Some(last_newline) = memchr::memrchr(b'\n', &self.bytes) {
            if let Some(found) = pattern.find(&self.bytes, self.start..last_newline) {
                return Some(self.line_around(found));
            }
            self.bytes.drain(..=last_newline);
            self.start = 0;
        }
        if let Some(found) = self.find_in_unfinished_line(pattern) {
            return Some(self.line_around(found));
        }
        if self.bytes.len() > LINE_BYTES {
            self.bytes.drain(..self.bytes.len() - LINE_BYTES);
            self.start = 1;
        }
        None
    }

    /// `$` and `\b` depend on the next byte, so the line must match with a letter as that byte, and
    /// also with a newline.
    fn find_in_unfinished_line(&mut self, pattern: &Pattern) -> Option<Range<usize>> {
        let line = self.start..self.bytes.len();
        if line.is_empty() {
            return None;
        }
        let mut find_before = |next: u8| {
            self.bytes.push(next);
            let found = pattern.find(&self.bytes, line.clone());
            self.bytes.pop();
            found
        };
        find_before(b'a')?;
        find_before(b'\n')
    }

    fn line_around(&self, found: Range<usize>) -> Match {
        let line_start = memchr::memrchr2(b'\n', b'\r', &self.bytes[..found.start]);
        let start = line_start.map_or(self.start, |before| before + 1);
        let rest = memchr::memchr2(b'\n', b'\r', &self.bytes[found.start..]);
        let end = rest.map_or(self.bytes.len(), |len| found.start + len);
        // Of a long line, the part with the match.
        let start = start.max(found.end.min(end).saturating_sub(LINE_BYTES));
        let line = self.bytes[start..end.min(start + LINE_BYTES)].into();
        Match {
            channel: self.channel,
            line,
            may_go_on: rest.is_none() && self.bytes.len() < LINE_BYTES,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_match(pattern: &str, output: &[u8], piece_bytes: usize) -> Option<String> {
        let mut search = Search::new(pattern).unwrap();
        let found = output.chunks(piece_bytes).find_map(|piece| {
            search.push(Channel::Stdout, piece);
            let found = search.find();
            assert!(found.is_some() || search.len() <= LINE_BYTES);
            found
        });
        let found = found.or_else(|| {
            search.end_lines();
            search.find()
        });
        found.map(|found| String::from_utf8_lossy(&found.line).into())
    }

    #[test]
    fn the_cuts_make_no_difference() {
        let cases = [
            ("^ready$", "not ready\nready?\nready\n", Some("ready")),
            ("^ready$", "ready or not\nalready\n", None),
            ("^ready$", "ready", Some("ready")),
            ("^100%$", "1%\r50%\r100%\r\n", Some("100%")),
            (r"port 80\b", "port 8080\n", None),
            (r"a\s+b", "a\nb\n", None),
            (r"a\s+b$", "a\nb\nx a  b\n", Some("x a  b")),
            ("^$", "a\r\nb\r\n", None),
            ("^$", "a\n\nb\n", Some("")),
            ("^é+$", "éé\n", Some("éé")),
            ("^on :80$", "\x1b]0;title\x07\x1b(B\x1b[1;32mon :\x1b[m80\x1b[K\r\n", Some("on :80")),
            ("^next$", "\x1b]never ended\nnext\n", Some("next")),
        ];
        for (pattern, output, line) in cases {
            for piece_bytes in 1..=output.len() {
                let found = first_match(pattern, output.as_bytes(), piece_bytes);
                assert_eq!(found.as_deref(), line, "{pattern} in {output:?} by {piece_bytes}");
            }
        }
    }

    #[test]
    fn a_long_line_is_searched_to_its_end_and_has_one_start() {
        let line = format!("y{}needle", "x".repeat(4 * LINE_BYTES));
        for piece_bytes in [LINE_BYTES / 3, 4 * LINE_BYTES + 3] {
            let found = first_match("xneedle", line.as_bytes(), piece_bytes).unwrap();
            assert!(found.ends_with("xneedle") && found.len() == LINE_BYTES);
            assert_eq!(first_match("^x", line.as_bytes(), piece_bytes), None);
        }
    }

    #[test]
    fn a_match_says_whether_its_line_may_go_on() {
        let mut search = Search::new(r"port \d+").unwrap();
        search.push(Channel::Stdout, b"port 81");
        assert!(search.find().unwrap().may_go_on);
        search.push(Channel::Stdout, b"23\n");
        let found = search.find().unwrap();
        assert_eq!((&found.line[..], found.may_go_on), (&b"port 8123"[..], false));
    }

    #[test]
    fn stderr_does_not_cut_a_line_of_stdout() {
        let mut search = Search::new("^ready$").unwrap();
        search.push(Channel::Stdout, b"rea");
        search.push(Channel::Stderr, b"warning\n");
        assert!(search.find().is_none());
        search.push(Channel::Stdout, b"dy\n");
        assert_eq!(search.find().unwrap().line, b"ready");
    }
}

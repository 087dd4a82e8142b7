//! One edit of a text in memory.
//!
//! People and models write line feeds whatever the file has. So unless the old text has a carriage
//! return, it is looked for in a view of the file in which each CRLF is a line feed.

use std::borrow::Cow;

use memchr::memmem::Finder;
use memchr::{memchr_iter, memmem};
use sandwire_fs_proto::{Edit, Occurrences};

const MAX_LISTED_LINES: usize = 20;

#[derive(Debug, PartialEq)]
pub(super) enum Refusal {
    Mismatch { found: Occurrences, similar_line: Option<u64> },
    TooLarge,
}

pub(super) fn apply(
    content: &[u8],
    edit: &Edit,
    max_bytes: usize,
) -> Result<(Vec<u8>, Occurrences), Refusal> {
    let is_literal = edit.old.contains(&b'\r') || memmem::find(content, b"\r\n").is_none();
    let view = if is_literal { Cow::from(content) } else { without_crlf(content).into() };
    let finder = Finder::new(&edit.old);
    let found = occurrences(&view, &finder, edit.all);
    if found.count == 0 {
        return Err(Refusal::Mismatch { found, similar_line: similar_line(content, &edit.old) });
    }
    if found.count > 1 && !edit.all {
        return Err(Refusal::Mismatch { found, similar_line: None });
    }

    let mut edited = Vec::with_capacity(content.len() + edit.new.len());
    let mut original = Cursor { rest: content, is_literal };
    let mut line_ends = LineEnds::of(content);
    let mut done = 0;
    for start in finder.find_iter(&view) {
        edited.extend_from_slice(original.take(start - done));
        let offset = content.len() - original.rest.len();
        let old = original.take(edit.old.len());
        if is_literal {
            edited.extend_from_slice(&edit.new);
        } else {
            append_with_line_ends(&mut edited, &edit.new, old, line_ends.at(offset));
        }
        done = start + edit.old.len();
        if edited.len() > max_bytes {
            return Err(Refusal::TooLarge);
        }
    }
    edited.extend_from_slice(original.rest);
    if edited.len() > max_bytes { Err(Refusal::TooLarge) } else { Ok((edited, found)) }
}

fn without_crlf(content: &[u8]) -> Vec<u8> {
    let mut view = Vec::with_capacity(content.len());
    let mut done = 0;
    for at in memmem::find_iter(content, b"\r\n") {
        view.extend_from_slice(&content[done..at]);
        done = at + 1;
    }
    view.extend_from_slice(&content[done..]);
    view
}

fn occurrences(view: &[u8], finder: &Finder, all: bool) -> Occurrences {
    let mut starts: Vec<_> = finder.find_iter(view).take(MAX_LISTED_LINES).collect();
    let mut count = starts.len();
    if count == MAX_LISTED_LINES {
        count = finder.find_iter(view).count();
    }
    // `aa` is not unique in `aaa`, though it can be replaced only once.
    if let [first] = starts[..]
        && !all
        && let Some(distance) = finder.find(&view[first + 1..])
    {
        starts.push(first + 1 + distance);
        count += 1;
    }
    let mut line = 1;
    let mut counted = 0;
    let mut lines = Vec::new();
    for start in starts {
        line += count_line_feeds(&view[counted..start]);
        counted = start;
        lines.push(line);
    }
    Occurrences { count: count as u64, lines }
}

fn count_line_feeds(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

/// Where `old` stands if whitespace is disregarded, which is the usual reason for a miss.
fn similar_line(content: &[u8], old: &[u8]) -> Option<u64> {
    let is_visible = |byte: &u8| !byte.is_ascii_whitespace();
    let visible = |text: &[u8]| text.iter().copied().filter(is_visible).collect::<Vec<_>>();
    let wanted = Some(visible(old)).filter(|wanted| !wanted.is_empty())?;
    let index = memmem::find(&visible(content), &wanted)?;
    let (offset, _) = content.iter().enumerate().filter(|(_, byte)| is_visible(byte)).nth(index)?;
    Some(1 + count_line_feeds(&content[..offset]))
}

/// Goes through the file by the lengths of the view.
struct Cursor<'a> {
    rest: &'a [u8],
    is_literal: bool,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, view_len: usize) -> &'a [u8] {
        let mut len = view_len;
        if !self.is_literal {
            // Each CRLF that begins inside the stretch makes it one byte longer.
            let mut searched = 0;
            while let Some(at) = memchr::memchr(b'\r', &self.rest[searched..len]) {
                searched += at + 1;
                if self.rest.get(searched) == Some(&b'\n') {
                    len += 1;
                }
            }
        }
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }
}

/// Tells how the line at an offset ends, for offsets that do not decrease.
struct LineEnds<'a> {
    content: &'a [u8],
    /// The line feed that was found last. The file's last one also serves for what follows it.
    line_feed: usize,
    last_line_feed: usize,
}

impl<'a> LineEnds<'a> {
    fn of(content: &'a [u8]) -> Self {
        let line_feed = memchr::memchr(b'\n', content).unwrap_or(0);
        Self { content, line_feed, last_line_feed: memchr::memrchr(b'\n', content).unwrap_or(0) }
    }

    fn at(&mut self, offset: usize) -> &'static [u8] {
        let offset = offset.min(self.last_line_feed);
        if self.line_feed < offset {
            self.line_feed = offset + memchr::memchr(b'\n', &self.content[offset..]).unwrap_or(0);
        }
        line_end(&self.content[..=self.line_feed])
    }
}

fn line_end(line: &[u8]) -> &'static [u8] {
    if line.ends_with(b"\r\n") { b"\r\n" } else { b"\n" }
}

/// Each bare line feed of `new` becomes the line end that stood at that place in `old`. Further
/// ones repeat the last, which is at first the end of the line where `old` began.
fn append_with_line_ends(edited: &mut Vec<u8>, new: &[u8], old: &[u8], first: &'static [u8]) {
    let mut old_ends = memchr_iter(b'\n', old).map(|at| line_end(&old[..=at]));
    let mut current = first;
    for line in new.split_inclusive(|&byte| byte == b'\n') {
        current = old_ends.next().unwrap_or(current);
        match line.strip_suffix(b"\n") {
            Some(text) if !text.ends_with(b"\r") => {
                edited.extend_from_slice(text);
                edited.extend_from_slice(current);
            }
            _ => edited.extend_from_slice(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(content: &str, edit: Edit) -> String {
        String::from_utf8(apply(content.as_bytes(), &edit, 100).unwrap().0).unwrap()
    }

    fn mismatch(content: &str, edit: Edit) -> (u64, Vec<u64>, Option<u64>) {
        match apply(content.as_bytes(), &edit, 100) {
            Err(Refusal::Mismatch { found, similar_line }) => {
                (found.count, found.lines, similar_line)
            }
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn line_feeds_stand_for_the_files_own_line_ends() {
        assert_eq!(
            edited("a\r\nb\r\nc\r\n", Edit::once("a\nb", "x\ny\nz")),
            "x\r\ny\r\nz\r\nc\r\n"
        );
        assert_eq!(edited("a\r\nb\r\n", Edit::once("\nb", "")), "a\r\n");
        assert_eq!(edited("a\r\nb", Edit::once("b", "b\nc")), "a\r\nb\r\nc");
        assert_eq!(edited("a\r\nb\nc\r\n", Edit::once("a\nb\nc", "1\n2\n3")), "1\r\n2\n3\r\n");
        assert_eq!(edited("x\r\nx\nx\r\n", Edit::all("x", "1\n2")), "1\r\n2\r\n1\n2\n1\r\n2\r\n");
        assert_eq!(edited("a\r\r\nb\rc\r\n", Edit::once("c", "d")), "a\r\r\nb\rd\r\n");
    }

    #[test]
    fn a_carriage_return_in_the_old_text_makes_both_texts_literal() {
        assert_eq!(edited("a\r\nb\r\n", Edit::all("\r\n", "\n")), "a\nb\n");
        assert_eq!(edited("a\nb\n", Edit::all("\n", "\r\n")), "a\r\nb\r\n");
    }

    #[test]
    fn a_refusal_says_where_the_text_stands() {
        assert_eq!(mismatch("x\ny\nx x\n", Edit::once("x", "")), (3, vec![1, 3, 3], None));
        assert_eq!(mismatch("aaa", Edit::once("aa", "")), (2, vec![1, 1], None));
        assert_eq!(mismatch("a\n\tif x:\n", Edit::all("  if  x:", "")), (0, vec![], Some(2)));
        assert_eq!(mismatch("a\n", Edit::once(" ", "")), (0, vec![], None));
        assert_eq!(
            mismatch(&"x\n".repeat(30), Edit::once("x", "")),
            (30, (1..=20).collect(), None)
        );
    }

    #[test]
    fn a_result_past_the_limit_is_refused() {
        assert_eq!(apply(&[b'x'; 60], &Edit::all("x", "yy"), 100), Err(Refusal::TooLarge));
    }

    #[test]
    fn a_crlf_file_is_edited_as_its_twin_with_line_feeds_is() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |len: std::ops::Range<usize>| -> String {
            (0..random.usize(len)).map(|_| ['a', 'b', '\n'][random.usize(..3)]).collect()
        };
        for _ in 0..2000 {
            let content = text(0..6) + "\n" + &text(0..6);
            let old = text(1..3);
            let new = text(0..4);
            if content.contains(&old) {
                let expected = content.replace(&old, &new);
                assert_eq!(edited(&content, Edit::all(&*old, &*new)), expected);
                let twin = content.replace('\n', "\r\n");
                assert_eq!(edited(&twin, Edit::all(old, new)), expected.replace('\n', "\r\n"));
            }
        }
    }
}

//! Output as lines of text: what a terminal of endless width and history would show.

use super::DEFAULT_SIZE;

const TAB_STOP: usize = 8;

/// Lines joined by `\n`, without escape sequences or trailing space.
pub(super) fn lines(raw: &[u8]) -> String {
    let mut page = Page { rows: vec![Vec::new()], row: 0, column: 0 };
    vte::Parser::new().advance(&mut page, raw);
    let mut text = String::with_capacity(raw.len());
    for row in &page.rows {
        text.extend(row);
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text.truncate(text.trim_end_matches('\n').len());
    text
}

/// How much of `raw` ends with no half of a character or an escape sequence.
pub(super) fn whole_prefix(raw: &[u8]) -> usize {
    const LONGEST_SEQUENCE: usize = 64;
    let tail = raw.len().saturating_sub(LONGEST_SEQUENCE);
    let open_sequence = memchr::memrchr(0x1b, &raw[tail..]).map(|at| tail + at).filter(|&at| {
        match &raw[at + 1..] {
            [b'[', parameters @ ..] => parameters.iter().all(|byte| (0x20..0x40).contains(byte)),
            rest => rest.is_empty(),
        }
    });
    open_sequence.unwrap_or_else(|| whole_characters(raw))
}

/// How much of `raw` ends with no half of a character.
pub(super) fn whole_characters(raw: &[u8]) -> usize {
    let is_unfinished = |&at: &usize| {
        str::from_utf8(&raw[at..])
            .is_err_and(|it| it.valid_up_to() == 0 && it.error_len().is_none())
    };
    (raw.len().saturating_sub(3)..raw.len()).find(is_unfinished).unwrap_or(raw.len())
}

struct Page {
    rows: Vec<Vec<char>>,
    row: usize,
    column: usize,
}

impl Page {
    /// The first row of the screen; those before it have scrolled away.
    fn top(&self) -> usize {
        self.rows.len().saturating_sub(DEFAULT_SIZE.rows.into())
    }

    /// A move stays on the screen, so no sequence can blow the page up.
    fn move_to(&mut self, row: usize, column: usize) {
        self.row = row.clamp(self.top(), self.top() + usize::from(DEFAULT_SIZE.rows) - 1);
        self.rows.resize(self.rows.len().max(self.row + 1), Vec::new());
        self.column = column.min(self.rows[self.row].len().max(DEFAULT_SIZE.cols.into()));
    }

    fn blank(&mut self, from: usize, to: usize) {
        for cell in self.rows[self.row].iter_mut().take(to).skip(from) {
            *cell = ' ';
        }
    }
}

impl vte::Perform for Page {
    fn print(&mut self, character: char) {
        let row = &mut self.rows[self.row];
        row.resize(row.len().max(self.column + 1), ' ');
        row[self.column] = character;
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.column = 0,
            b'\n' => {
                self.row += 1;
                self.rows.resize(self.rows.len().max(self.row + 1), Vec::new());
                self.column = self.column.min(DEFAULT_SIZE.cols.into());
            }
            b'\t' => self.column = (self.column + 1).next_multiple_of(TAB_STOP),
            0x08 => self.column = self.column.saturating_sub(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, intermediates: &[u8], _: bool, action: char) {
        let mut numbers = params.iter().map(|param| usize::from(param[0]));
        let first = numbers.next().unwrap_or(0);
        let second = numbers.next().unwrap_or(0);
        let count = first.max(1);
        let row = self.row;
        let column = self.column;
        let top = self.top();
        let len = self.rows[row].len();
        match (action, first) {
            _ if !intermediates.is_empty() => {}
            ('A', _) => self.move_to(row.saturating_sub(count), column),
            ('B', _) => self.move_to(row + count, column),
            ('C', _) => self.move_to(row, column + count),
            ('D', _) => self.move_to(row, column.saturating_sub(count)),
            ('E', _) => self.move_to(row + count, 0),
            ('F', _) => self.move_to(row.saturating_sub(count), 0),
            ('G', _) => self.move_to(row, count - 1),
            ('d', _) => self.move_to(top + count - 1, column),
            ('H' | 'f', _) => self.move_to(top + count - 1, second.max(1) - 1),
            ('K', 0) => self.rows[row].truncate(column),
            ('K', 1) => self.blank(0, column + 1),
            ('K', 2) => self.rows[row].clear(),
            ('J', 0) => {
                self.rows[row].truncate(column);
                self.rows[row + 1..].fill(Vec::new());
            }
            ('J', 2) => self.rows[top..].fill(Vec::new()),
            ('X', _) => self.blank(column, column + count),
            ('P', _) => drop(self.rows[row].drain(column.min(len)..len.min(column + count))),
            ('@', _) if column < len => {
                let room = usize::from(DEFAULT_SIZE.cols).saturating_sub(len);
                self.rows[row].splice(column..column, std::iter::repeat_n(' ', count.min(room)));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_looks_as_on_a_terminal() {
        let render = |raw: &str| lines(raw.as_bytes());
        assert_eq!(
            render("\x1b]0;title\x07\x1b[31mred\x1b[0m  \r\n\r\na\tb\r\n"),
            "red\n\na       b"
        );
        assert_eq!(render("10%\r100%\r\nabc\x08\x08X\x1b[K"), "100%\naX");
        assert_eq!(render("one\r\ntwo\r\n\x1b[2A\x1b[2K1\x1b[2B\rend"), "1\ntwo\nend");
        assert_eq!(render("old\x1b[2J\x1b[2;3Hnew"), "\n  new");
        assert_eq!(render(&"x".repeat(500)), "x".repeat(500));
        assert!(render(&"\x1b[9999B\x1b[9999C".repeat(1000)).is_empty());
    }

    #[test]
    fn halves_wait_for_their_rest() {
        let raws: [&[u8]; 6] =
            [b"a\xe2\x82", b"a\xe2\x82\xac", b"a\xff", b"a\x1b", b"a\x1b[3", b"a\x1b[3m"];
        assert_eq!(raws.map(whole_prefix), [1, 4, 2, 1, 1, 5]);
    }
}

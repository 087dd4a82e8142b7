//! The lines that have left the top of a screen, for a viewer that comes back.

use vt100::capture::{BasicFormattedCaptureRange, BasicFormattedCaptureState, RowContents};

/// The emulator holds this many rows itself, to fill a screen that grows. It takes 32 bytes for a
/// character, so older rows are kept as text.
pub(super) const EMULATED_ROWS: usize = 200;

/// 10,000 lines of a build, and a second on a slow link.
const MOST_BYTES: usize = 1 << 20;

const NOT_WHOLE: &str = "\x1b[2msandwire: `logs` has the earlier output\x1b[0m\n";

/// The rows that the emulator has dropped, as lines with their colours.
#[derive(Default)]
pub(super) struct Scrollback {
    text: String,
    state: BasicFormattedCaptureState,
    /// How many of the coming rows lie before a gap in the output.
    stale_rows: usize,
    lacks_start: bool,
}

impl vt100::Callbacks for Scrollback {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate_screen: bool) {
        if alternate_screen {
            return;
        }
        if self.stale_rows > 0 {
            self.stale_rows -= 1;
            return;
        }
        _ = row.write_formatted_basic(&mut self.text, &mut self.state);
        if self.text.len() > 2 * MOST_BYTES {
            self.text = tail(&self.text, usize::MAX).into();
            self.lacks_start = true;
        }
    }
}

impl Scrollback {
    /// For a screen that skips some output. What it has shown so far does not join up with the rest.
    pub(super) fn after_gap(screen: &vt100::Screen) -> Self {
        let main = main_screen(screen);
        let (cursor_row, _) = main.screen().cursor_position();
        let stale_rows = main.screen().scrollback_len() + usize::from(cursor_row) + 1;
        Self { stale_rows, lacks_start: true, ..Self::default() }
    }

    /// What puts up to `most_lines` into a terminal's own scrollback. The terminal has the size of
    /// `screen`, which is drawn next.
    pub(super) fn replay(&self, screen: &vt100::Screen, most_lines: usize) -> String {
        let mut main = main_screen(screen);
        // A full-screen program hides the main screen, which is back when the program ends.
        let hidden = if screen.alternate_screen() {
            main.screen().contents_formatted()
        } else {
            String::new()
        };

        main.process(b"\x1b[0m\x1b[2J");
        let mut all = self.text.clone();
        let mut state = self.state.clone();
        let range = BasicFormattedCaptureRange::Full(&mut state);
        _ = main.screen().write_contents_formatted_basic(&mut all, range);
        let blank_screen = "\n".repeat(usize::from(screen.size().0.get()) - 1);
        let lines = all.strip_suffix(&blank_screen).unwrap_or(&all);

        let shown = tail(lines, most_lines);
        let notice = if self.lacks_start || shown.len() < lines.len() { NOT_WHOLE } else { "" };
        let line_end = if shown.is_empty() || shown.ends_with('\n') { "" } else { "\n" };
        // The blank screen pushes the last lines up, out of the way of what is drawn next.
        let replay = format!("{notice}{shown}\x1b[0m{line_end}{blank_screen}");
        replay.replace('\n', "\r\n") + &hidden
    }
}

/// A copy of `screen` that has left the alternate screen.
fn main_screen(screen: &vt100::Screen) -> vt100::Parser {
    let (rows, cols) = screen.size();
    let mut copy = vt100::Parser::new(rows, cols, 0);
    *copy.screen_mut() = screen.clone();
    copy.process(b"\x1b[?47l");
    copy
}

/// The last whole lines of `text`, within `most_lines` and `MOST_BYTES`.
fn tail(text: &str, most_lines: usize) -> &str {
    let mut len = 0;
    for line in text.split_inclusive('\n').rev().take(most_lines) {
        if len + line.len() > MOST_BYTES {
            break;
        }
        len += line.len();
    }
    &text[text.len() - len..]
}

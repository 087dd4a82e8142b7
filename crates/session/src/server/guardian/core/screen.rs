//! A terminal's screen. Emulating every byte would halve the speed of a flood, so the screen is
//! brought up to date from the log only when somebody looks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZeroU16;

use sandwire_session_proto::stream::{Size, View};
use tokio::sync::Mutex;

use super::scrollback::{EMULATED_ROWS, Scrollback};
use crate::server::reading::{Reading, Span};

pub(crate) const DEFAULT_SIZE: Size = Size { rows: 50, cols: 200 };

/// Of older output only the modes count. Whatever else it drew has as good as always been drawn over.
const REPLAY_BYTES: u64 = 1 << 20;

pub(crate) struct Screen {
    pub(super) size: Cell<Size>,
    emulation: Mutex<Emulation>,
}

struct Emulation {
    reading: Reading,
    emulator: Option<Box<Emulator>>,
}

type Emulator = vt100::Parser<Scrollback>;

impl Screen {
    pub(super) fn new(reading: Reading) -> Self {
        let emulation = Mutex::new(Emulation { reading, emulator: None });
        Self { size: Cell::new(DEFAULT_SIZE), emulation }
    }

    /// Calls `look` with the screen as it is now, and the offset of the output that it shows.
    pub(crate) async fn look<T>(&self, look: impl FnOnce(&vt100::Screen, u64) -> T) -> T {
        self.with_emulator(|emulator, offset| look(emulator.screen(), offset)).await
    }

    /// The screen as it is now, with up to `scrollback_lines` above it.
    pub(crate) async fn view(&self, scrollback_lines: usize) -> View {
        let draw = |emulator: &Emulator, offset| {
            let screen = emulator.screen();
            let mut redraw = String::new();
            if scrollback_lines > 0 {
                redraw = emulator.callbacks().replay(screen, scrollback_lines);
            }
            if screen.alternate_screen() {
                redraw += "\x1b[?1049h";
            }
            redraw += &screen.state_formatted();
            View {
                text: rows(screen).join("\n"),
                redraw: redraw.into(),
                offset,
                ..Default::default()
            }
        };
        self.with_emulator(draw).await
    }

    async fn with_emulator<T>(&self, look: impl FnOnce(&Emulator, u64) -> T) -> T {
        let Emulation { reading, emulator } = &mut *self.emulation.lock().await;
        let Size { rows, cols } = self.size.get();
        let [rows, cols] = [rows, cols].map(|it| NonZeroU16::new(it).unwrap_or(NonZeroU16::MIN));
        let emulator = emulator.get_or_insert_with(|| {
            Box::new(Emulator::new_with_callbacks(rows, cols, EMULATED_ROWS, Scrollback::default()))
        });
        if emulator.screen().size() != (rows, cols) {
            resize(emulator, rows, cols);
        }
        let end = reading.end().unwrap_or(0);
        while reading.offset() < end
            && let Ok(batch) = reading.read()
        {
            let is_old = |span: &Span| end.saturating_sub(span.next_offset) > REPLAY_BYTES;
            if batch.gone > 0 || batch.spans.first().is_some_and(is_old) {
                *emulator.callbacks_mut() = Scrollback::after_gap(emulator.screen());
            }
            for span in batch.spans {
                if !is_old(&span) {
                    process(emulator, &span.for_terminal());
                    continue;
                }
                for sequence in mode_changes(&span.data) {
                    emulator.process(sequence);
                }
            }
            if reading.offset() < end {
                tokio::task::yield_now().await;
            }
        }
        look(emulator, reading.offset())
    }
}

fn process(emulator: &mut Emulator, output: &[u8]) {
    /// `clear` sends it.
    const ERASE_SCROLLBACK: &[u8] = b"\x1b[3J";
    let erased = memchr::memmem::rfind(output, ERASE_SCROLLBACK);
    let (before, after) = output.split_at(erased.map_or(0, |at| at + ERASE_SCROLLBACK.len()));
    if !before.is_empty() {
        emulator.process(before);
        *emulator.callbacks_mut() = Scrollback::default();
    }
    emulator.process(after);
}

/// The emulator cuts off the rows that no longer fit. Where they are plain lines that end at the
/// cursor, as a build's are, they are printed again and so wrap.
fn resize(emulator: &mut Emulator, new_rows: NonZeroU16, new_cols: NonZeroU16) {
    let (_, old_cols) = emulator.screen().size();
    emulator.set_size(new_rows, old_cols);
    let screen = emulator.screen();
    let (cursor_row, cursor_col) = screen.cursor_position();
    let would_cut = screen.rows(new_cols.get(), old_cols.get()).any(|rest| !rest.trim().is_empty());
    let ends_at_cursor = rows(screen).len() <= usize::from(cursor_row) + 1;
    if screen.alternate_screen() || !would_cut || !ends_at_cursor {
        return emulator.set_size(new_rows, new_cols);
    }
    let text = screen.contents_formatted_basic();
    let rows_below = usize::from(new_rows.get() - 1 - cursor_row);
    let lines = text.rsplitn(rows_below + 1, '\n').last().unwrap_or_default().replace('\n', "\r\n");
    let column = cursor_col % new_cols + 1;
    let attributes = screen.attributes_formatted();
    emulator.set_size(new_rows, new_cols);
    emulator.process(format!("\x1b[0m\x1b[H\x1b[J{lines}\x1b[{column}G{attributes}").as_bytes());
}

/// The last `ESC [ ? … h` or `l` for each mode, such as the alternate screen.
fn mode_changes(output: &[u8]) -> Vec<&[u8]> {
    let sequences = memchr::memmem::find_iter(output, b"\x1b[?").filter_map(|at| {
        let len =
            3 + output[at + 3..].iter().position(|byte| !byte.is_ascii_digit() && *byte != b';')?;
        b"hl".contains(&output[at + len]).then(|| (&output[at..at + len], &output[at..=at + len]))
    });
    BTreeMap::from_iter(sequences).into_values().collect()
}

/// Without trailing space, and without the empty rows at the end.
pub(crate) fn rows(screen: &vt100::Screen) -> Vec<String> {
    let mut rows: Vec<_> =
        screen.rows(0, screen.size().1.get()).map(|row| row.trim_end().to_owned()).collect();
    while rows.pop_if(|row| row.is_empty()).is_some() {}
    rows
}

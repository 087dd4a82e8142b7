//! A terminal's screen. Emulating every byte would halve the speed of a flood, so the screen is
//! brought up to date from the log only when somebody looks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZeroU16;

use sandwire_session_proto::stream::Size;
use tokio::sync::Mutex;

use crate::server::reading::Reading;

pub(crate) const DEFAULT_SIZE: Size = Size { rows: 50, cols: 200 };

/// Of older output only the modes count. Whatever else it drew has as good as always been drawn over.
const REPLAY_BYTES: u64 = 1 << 20;

pub(crate) struct Screen {
    pub(super) size: Cell<Size>,
    emulation: Mutex<Emulation>,
}

struct Emulation {
    reading: Reading,
    emulator: Option<Box<vt100::Parser>>,
}

impl Screen {
    pub(super) fn new(reading: Reading) -> Self {
        let emulation = Mutex::new(Emulation { reading, emulator: None });
        Self { size: Cell::new(DEFAULT_SIZE), emulation }
    }

    /// Calls `look` with the screen as it is now, and the offset of the output that it shows.
    pub(crate) async fn look<T>(&self, look: impl FnOnce(&vt100::Screen, u64) -> T) -> T {
        let Emulation { reading, emulator } = &mut *self.emulation.lock().await;
        let Size { rows, cols } = self.size.get();
        let [rows, cols] = [rows, cols].map(|it| NonZeroU16::new(it).unwrap_or(NonZeroU16::MIN));
        let emulator = emulator.get_or_insert_with(|| Box::new(vt100::Parser::new(rows, cols, 0)));
        if emulator.screen().size() != (rows, cols) {
            emulator.set_size(rows, cols);
        }
        let end = reading.end().unwrap_or(0);
        while reading.offset() < end
            && let Ok(batch) = reading.read()
        {
            for span in batch.spans {
                if end.saturating_sub(span.next_offset) <= REPLAY_BYTES {
                    emulator.process(&span.for_terminal());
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
        look(emulator.screen(), reading.offset())
    }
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

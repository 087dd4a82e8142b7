//! A terminal's screen. Emulating every byte would halve the speed of a flood, so the screen is
//! brought up to date from the log only when somebody looks.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroU16;

use sandwire_session_proto::stream::{Chunk, Size};

use super::lane::Lane;
use super::recent::Recent;
use super::session::Session;

/// Of older output only the modes count. Whatever else it drew has as good as always been drawn over.
const REPLAY_BYTES: u64 = 1 << 20;

pub(super) struct Screen {
    emulator: Option<Box<vt100::Parser>>,
    /// How far the emulator has read.
    pub(super) offset: u64,
    /// The rows that each consumer saw last.
    pub(super) seen: Recent<Vec<String>>,
}

impl Screen {
    pub(super) fn new(offset: u64) -> Self {
        Self { emulator: None, offset, seen: Recent::default() }
    }

    fn catch_up(
        &mut self,
        size: Size,
        read: impl Fn(u64) -> io::Result<Chunk>,
    ) -> &mut vt100::Parser {
        let [rows, cols] =
            [size.rows, size.cols].map(|count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN));
        let emulator =
            self.emulator.get_or_insert_with(|| Box::new(vt100::Parser::new(rows, cols, 0)));
        if emulator.screen().size() != (rows, cols) {
            emulator.set_size(rows, cols);
        }
        while let Ok(chunk) = read(self.offset)
            && chunk.next_offset > self.offset
        {
            if chunk.end_offset - chunk.next_offset > REPLAY_BYTES {
                mode_changes(&chunk.data)
                    .into_iter()
                    .for_each(|sequence| emulator.process(sequence));
            } else {
                emulator.process(&chunk.data);
            }
            self.offset = chunk.next_offset;
        }
        emulator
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

impl Session {
    /// Calls `look` with the lane's screen as it is now.
    pub(super) fn with_screen<T>(&self, lane: &Lane, look: impl FnOnce(&vt100::Screen) -> T) -> T {
        let log = self.recorder.log();
        let background = lane.latest().filter(|job| !job.owner.is_main()).map(|job| job.record());
        let read = |offset| {
            background
                .as_ref()
                .map_or_else(|| log.read(offset, true), |job| log.read_job(job, offset))
        };
        look(lane.screen.borrow_mut().catch_up(lane.terminal.size.get(), read).screen())
    }
}

/// Without trailing space, and without the empty rows at the end.
pub(super) fn rows(screen: &vt100::Screen) -> Vec<String> {
    let mut rows: Vec<_> =
        screen.rows(0, screen.size().1.get()).map(|row| row.trim_end().to_owned()).collect();
    while rows.pop_if(|row| row.is_empty()).is_some() {}
    rows
}

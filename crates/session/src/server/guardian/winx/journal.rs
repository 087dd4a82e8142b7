//! `session.read_output`: the newest part of the log as text, by a cursor that the guardian keeps.
//! Each byte counts as a chunk of its own.

use sandwire_session_proto::{Journal, RpcError, frame};

use super::Winx;
use super::render::whole_characters;
use crate::server::delivery::unreadable;
use crate::server::reading::Part;

const JOURNAL_BYTES: u64 = 4 << 20;

/// A frame, less ample room for its envelope.
const ROOM: usize = frame::MAX_BYTES as usize - 1024;

impl Winx {
    pub(crate) fn read_journal(&self, consumer: String) -> Result<Journal, RpcError> {
        let recorder = &self.session.recorder;
        recorder.touch();
        let mut cursors = self.journal_cursors.borrow_mut();
        let cursor = cursors.get(&consumer).map_or(self.first_offset, |cursor| *cursor);
        let mut start = cursor.max(recorder.log_end().saturating_sub(JOURNAL_BYTES));
        let mut reading = recorder.read(Part::Log, start);
        let mut raw = Vec::new();
        while !reading.has_caught_up() {
            let batch = reading.read().map_err(unreadable)?;
            if raw.is_empty() {
                start += batch.gone;
            } else if batch.gone > 0 {
                break;
            }
            raw.extend_from_slice(&batch.joined());
        }
        let mut room = Some(ROOM);
        let fitting = raw.iter().take_while(|&&byte| {
            room = room.and_then(|room| room.checked_sub(most_json_bytes(byte)));
            room.is_some()
        });
        let len = whole_characters(&raw[..fitting.count()]);
        cursors.insert(consumer, start + len as u64);
        let next_seq = start + len as u64 - self.first_offset;
        Ok(Journal {
            output: String::from_utf8_lossy(&raw[..len]).into_owned(),
            next_seq,
            gap: start > cursor,
        })
    }
}

fn most_json_bytes(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..0x20 => 6,
        // It may become U+FFFD.
        0x80.. => 3,
        _ => 1,
    }
}

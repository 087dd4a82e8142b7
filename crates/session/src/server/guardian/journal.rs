//! `session.read_output`: the newest part of the log as text, by a cursor that the guardian keeps.
//! Each byte counts as a chunk of its own.

use sandwire_session_proto::{Code, Journal, RpcError, frame};

use super::render::whole_characters;
use super::session::Session;

const JOURNAL_BYTES: u64 = 4 << 20;

/// A frame, less ample room for its envelope.
const ROOM: usize = frame::MAX_BYTES as usize - 1024;

impl Session {
    pub(super) fn read_journal(&self, consumer: String) -> Result<Journal, RpcError> {
        self.recorder.touch();
        let (log, mut cursors) = (self.recorder.log(), self.journal_cursors.borrow_mut());
        let cursor = cursors.get(&consumer).map_or(self.first_offset, |cursor| *cursor);
        let mut start = cursor.max(log.end().saturating_sub(JOURNAL_BYTES));
        let mut raw = Vec::new();
        loop {
            let chunk = log
                .read(start + raw.len() as u64, false)
                .map_err(|error| Code::INTERNAL.because(error))?;
            if raw.is_empty() {
                start += chunk.gone;
            } else if chunk.gone > 0 {
                break;
            }
            if chunk.data.is_empty() {
                break;
            }
            raw.extend_from_slice(&chunk.data);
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

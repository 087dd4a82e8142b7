//! Finding where the last lines of some output begin, by reading the log backwards.

use std::io;

use sandwire_session_proto::{Code, RpcError};

use super::delivery::unreadable;
use super::reading::{Part, Reading};
use super::store::{Run, SegmentRuns};

/// Some hundred lines, so that a usual tail takes one read.
const READ_BYTES: u64 = 32 << 10;

/// Moves `reading` to the start of its last `lines` lines. With fewer lines, it stays where it is.
pub(super) async fn skip_to_last(lines: u64, reading: &mut Reading) -> Result<(), RpcError> {
    if matches!(reading.part, Part::Reports { .. }) {
        return Err(Code::INVALID_PARAMS.because("reports have no tail"));
    }
    if let Some((run, log_offset)) = find_start(lines, reading).await.map_err(unreadable)? {
        reading.move_to(log_offset, run.own_start.saturating_add(log_offset - run.start));
    }
    Ok(())
}

/// The offset in the log, and the run that it lies in or at the end of.
async fn find_start(lines: u64, reading: &Reading) -> io::Result<Option<(Run, u64)>> {
    let record = reading.record().map(|record| record.clone());
    if record.as_ref().is_some_and(|record| record.bytes == Some(0)) {
        return Ok(None);
    }
    let is_wanted = |run: &Run| match &record {
        Some(record) => run.owner == record.owner,
        None => matches!(reading.part, Part::Log) || run.owner.is_main(),
    };
    let earliest = record.as_ref().map_or(0, |record| record.log_start);
    let mut before = record.as_ref().and_then(|record| record.log_end).unwrap_or(u64::MAX);
    let mut counter = Counter { lines_left: lines, is_at_end: true };
    while before > earliest {
        let Some(SegmentRuns { start, runs }) = reading.log.borrow().runs_before(before)? else {
            break;
        };
        for (run, mut end) in runs.into_iter().rev().filter(|(run, _)| is_wanted(run)) {
            while end > run.start {
                let from = end.saturating_sub(READ_BYTES).max(run.start);
                let Some(bytes) = reading.log.borrow().bytes(from..end)? else { return Ok(None) };
                if let Some(place) = counter.count_back(&bytes) {
                    return Ok(Some((run, from + place as u64)));
                }
                end = from;
                tokio::task::yield_now().await;
            }
        }
        before = start;
        tokio::task::yield_now().await;
    }
    Ok(None)
}

struct Counter {
    lines_left: u64,
    /// It has been given no bytes yet.
    is_at_end: bool,
}

impl Counter {
    /// Takes the bytes before those of the last call. Returns where in them the lines begin.
    fn count_back(&mut self, mut bytes: &[u8]) -> Option<usize> {
        if self.lines_left == 0 {
            return Some(bytes.len());
        }
        if std::mem::take(&mut self.is_at_end) {
            // No line begins after the last newline.
            bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        }
        for newline in memchr::memrchr_iter(b'\n', bytes) {
            self.lines_left -= 1;
            if self.lines_left == 0 {
                return Some(newline + 1);
            }
        }
        None
    }
}

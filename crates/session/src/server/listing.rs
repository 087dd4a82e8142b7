//! From records to the entries of a list of jobs. A guardian and control both make them this way.

use std::collections::HashMap;
use std::io;

use sandwire_session_proto::jobs::ListedJob;

use super::store::{Log, Record, SegmentRuns};
use super::unix_ms;

/// The entries for `records`, in their order. `log` is their session's.
pub(super) fn describe(
    session: &str,
    records: Vec<Record>,
    log: &Log,
) -> io::Result<Vec<ListedJob>> {
    let whole_from = log.whole_from();
    // Only for the others do the log's indexes have to be read.
    let plainly_kept = |record: &Record| {
        record.bytes.filter(|&bytes| bytes == 0 || record.log_start >= whole_from)
    };
    let in_doubt = Vec::from_iter(records.iter().filter(|record| plainly_kept(record).is_none()));
    let mut counted = HashMap::new();
    let mut before = 0;
    let mut earliest = u64::MAX;
    for record in in_doubt {
        counted.insert(record.owner, 0);
        before = before.max(record.log_end.unwrap_or(u64::MAX));
        earliest = earliest.min(record.log_start);
    }
    while before > earliest
        && let Some(SegmentRuns { start, runs }) = log.runs_before(before)?
    {
        for (run, end) in runs {
            counted.entry(run.owner).and_modify(|bytes| *bytes += end - run.start);
        }
        before = start;
    }

    let entry = |record: Record| {
        let kept_bytes = plainly_kept(&record).unwrap_or_else(|| counted[&record.owner]);
        let so_far = unix_ms().saturating_sub(record.job.started_at_unix_ms);
        ListedJob {
            thread_id: session.into(),
            serial: record.serial,
            key: record.key,
            command: record.command,
            background: !record.owner.is_main(),
            duration_ms: if record.job.end.is_none() { Some(so_far) } else { record.duration_ms },
            output_bytes: record.bytes,
            kept_bytes,
            job: record.job,
            ..Default::default()
        }
    };
    Ok(records.into_iter().map(entry).collect())
}

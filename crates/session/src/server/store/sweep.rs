//! Keeping the store within its limits. Any process may sweep at any time: readers take a missing
//! segment for a gap.

use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::log::{data_path, remove_segment, segments};
use super::{Record, SessionDir, Store, entries, private};

impl Store {
    /// Those that this version understands.
    fn session_dirs(&self) -> io::Result<impl Iterator<Item = SessionDir>> {
        Ok(entries(&self.sessions())?
            .into_iter()
            .map(SessionDir)
            .filter(|dir| dir.exists().is_ok()))
    }

    /// Drops the oldest output of all sessions until at most `limit` bytes are left.
    pub(crate) fn shrink_to(&self, limit: u64) -> io::Result<()> {
        let (mut all, mut total) = (Vec::new(), 0);
        for dir in self.session_dirs()? {
            for segment in segments(&dir.log())? {
                total += segment.end - segment.start;
                all.push((modified(&data_path(&dir.log(), segment.start)), segment, dir.clone()));
            }
        }
        all.sort_by_key(|(modified, segment, _)| (*modified, segment.start));
        for (_, segment, dir) in all {
            if total > limit && dir.drop_segment(&segment)? {
                total -= segment.end - segment.start;
            }
        }
        Ok(())
    }

    /// Drops the output and the ended jobs that are older than `retention`, and the sessions of
    /// which nothing is left.
    pub(crate) fn expire(&self, retention: Duration) -> io::Result<()> {
        let now = SystemTime::now();
        let is_old =
            |path: &Path| now.duration_since(modified(path)).is_ok_and(|age| age >= retention);
        self.expire_claims(is_old)?;
        for dir in self.session_dirs()? {
            for path in entries(&dir.jobs())?.iter().filter(|path| is_old(path)) {
                match Record::read(path)? {
                    // Its time begins now that it is known to have ended.
                    Some(record) if record.job.end.is_none() => {
                        if let Some(_lock) = dir.try_claim() {
                            dir.write_record(&record.abandoned(), false)?;
                        }
                    }
                    _ => _ = fs::remove_file(path),
                }
            }
            // A job that is on record keeps its output, however long ago it began.
            let jobs = entries(&dir.jobs())?;
            let began = jobs
                .iter()
                .filter_map(|path| Some(Record::read(path).ok()??.job.started_at_unix_ms));
            let needed_from = began
                .min()
                .map(|ms| SystemTime::UNIX_EPOCH + Duration::from_millis(ms) - CLOCK_SLACK);
            for segment in segments(&dir.log())? {
                let path = data_path(&dir.log(), segment.start);
                if is_old(&path) && needed_from.is_none_or(|from| modified(&path) < from) {
                    dir.drop_segment(&segment)?;
                }
            }
            if jobs.is_empty()
                && let Some(_lock) = dir.try_claim()
                && is_old(dir.path())
                && entries(&dir.jobs())?.is_empty()
                && segments(&dir.log())?.iter().all(|segment| segment.is_empty())
            {
                fs::remove_dir_all(dir.path())?;
            }
        }
        Ok(())
    }
}

/// Files are dated by a coarser clock than records.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

impl SessionDir {
    /// Returns whether it could. The last segment is its guardian's while that lives.
    fn drop_segment(&self, segment: &std::ops::Range<u64>) -> io::Result<bool> {
        let log = self.log();
        if segment.is_empty() {
            return Ok(false);
        }
        let mut _lock = None;
        if !data_path(&log, segment.end).exists()
            && segments(&log)?.last().is_some_and(|last| last.start == segment.start)
        {
            _lock = self.try_claim();
            if _lock.is_none() {
                return Ok(false);
            }
            // An empty successor keeps the log's offsets.
            private().create(true).open(data_path(&log, segment.end))?;
        }
        remove_segment(&log, segment.start);
        Ok(true)
    }
}

fn modified(path: &Path) -> SystemTime {
    path.metadata().and_then(|file| file.modified()).unwrap_or_else(|_| SystemTime::now())
}

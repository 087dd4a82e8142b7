//! Keeping the store within its limits. Any process may sweep at any time: readers take a missing
//! segment for a gap.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::segment::{data_path, index_path, remove_segment, segments};
use super::{BLOCK_BYTES, Record, SessionDir, Store, entries, modified, private};

/// Records and directories go only when they take more than this share of the limit. They are what
/// tells a reader how a job ended, and how much of its output is gone.
const RECORDS_SHARE: u64 = 4;

/// Something that can go to make room.
enum Item {
    Segment(Range<u64>),
    Record(PathBuf),
    /// It goes last, or `wait` would take an older job for the latest.
    LatestRecord(PathBuf),
    /// The session's directory, once nothing else is left in it.
    Directory,
}

impl Store {
    /// A session's three directories, its manifest, its guardians' log and its list of recent jobs.
    pub(crate) const SESSION_BYTES: u64 = 6 * BLOCK_BYTES;

    /// Those that this version understands.
    pub(crate) fn session_dirs(&self) -> io::Result<impl Iterator<Item = SessionDir>> {
        Ok(entries(&self.sessions())?
            .into_iter()
            .map(SessionDir)
            .filter(|dir| dir.exists().is_ok()))
    }

    /// Drops the oldest output, records and sessions until they take at most `limit` bytes.
    pub(crate) fn shrink_to(&self, limit: u64) -> io::Result<()> {
        let mut items = Vec::new();
        for dir in self.session_dirs()? {
            items.extend(dir.items()?.into_iter().map(|item| (item, dir.clone())));
        }
        let mut output_bytes = 0;
        let mut other_bytes = 0;
        for ((_, bytes, item), _) in &items {
            match item {
                Item::Segment(_) => output_bytes += bytes,
                _ => other_bytes += bytes,
            }
        }
        // The sort is stable, so each session's items keep their order when their times are equal.
        items.sort_by_key(|((modified, ..), _)| *modified);
        for ((_, bytes, item), dir) in items {
            if output_bytes + other_bytes <= limit {
                break;
            }
            let dropped = match &item {
                Item::Segment(segment) => dir.drop_segment(segment)?,
                _ if other_bytes <= limit / RECORDS_SHARE => false,
                Item::Record(path) => dir.drop_record(path)?,
                Item::LatestRecord(path) => {
                    entries(&dir.jobs())?.len() == 1 && dir.drop_record(path)?
                }
                Item::Directory => dir.drop_if_empty()?,
            };
            match item {
                _ if !dropped => {}
                Item::Segment(_) => output_bytes -= bytes,
                _ => other_bytes -= bytes,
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
                            dir.write_record(&record.abandoned())?;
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
            if jobs.is_empty() && is_old(dir.path()) {
                dir.drop_if_empty()?;
            }
        }
        Ok(())
    }
}

/// Files are dated by a coarser clock than records.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

impl SessionDir {
    /// All that it holds, each with its modification time and its size on disk.
    fn items(&self) -> io::Result<Vec<(SystemTime, u64, Item)>> {
        let log = self.log();
        let mut items = Vec::new();
        for segment in segments(&log)? {
            let index = index_path(&log, segment.start).metadata().map_or(0, |file| file.len());
            let bytes = (segment.end - segment.start).next_multiple_of(BLOCK_BYTES)
                + index.next_multiple_of(BLOCK_BYTES);
            items.push((modified(&data_path(&log, segment.start)), bytes, Item::Segment(segment)));
        }
        let mut records =
            Vec::from_iter(entries(&self.jobs())?.into_iter().map(|it| (modified(&it), it)));
        records.sort();
        let count = records.len();
        for (place, (modified, path)) in records.into_iter().enumerate() {
            let item =
                if place + 1 == count { Item::LatestRecord(path) } else { Item::Record(path) };
            items.push((modified, BLOCK_BYTES, item));
        }
        let newest = items.iter().map(|(modified, ..)| *modified).max();
        let newest = newest.unwrap_or_else(|| modified(self.path()));
        items.push((newest, Store::SESSION_BYTES, Item::Directory));
        Ok(items)
    }

    /// Returns whether it could. A live guardian bounds its own records, and a user's key stays.
    fn drop_record(&self, path: &Path) -> io::Result<bool> {
        let Some(_lock) = self.try_claim() else { return Ok(false) };
        let is_disposable = Record::read(path)?.is_some_and(|record| record.disposable);
        Ok(is_disposable && fs::remove_file(path).is_ok())
    }

    /// Returns whether it could.
    fn drop_if_empty(&self) -> io::Result<bool> {
        let Some(_lock) = self.try_claim() else { return Ok(false) };
        let is_empty = entries(&self.jobs())?.is_empty()
            && segments(&self.log())?.iter().all(|segment| segment.is_empty());
        Ok(is_empty && fs::remove_dir_all(self.path()).is_ok())
    }

    /// Returns whether it could. The last segment is its guardian's while that lives.
    fn drop_segment(&self, segment: &Range<u64>) -> io::Result<bool> {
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

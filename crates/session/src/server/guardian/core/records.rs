//! The records of this guardian's jobs. A job whose record the disk refuses, or that has made room
//! for later ones, still never runs twice.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::SystemTime;

use hashlink::LruCache;
use sandwire_process::blocking;

use super::recorder::Recorder;
use crate::server::store::{BLOCK_BYTES, Record, Written};

/// The records without a key of the user's take at most this share of a session's limit.
const SHARE_OF_LIMIT: u64 = 4;
const FEWEST_RECORDS: u64 = 16;

/// How many records wait in memory for room on the disk. The jobs of older ones count as lost.
const MOST_UNSAVED: usize = 1024;

/// How many ids of dropped records are remembered: far more than a client's retry can be late by.
const MOST_DROPPED: usize = 16 << 10;

pub(super) struct Records {
    recorder: Rc<Recorder>,
    /// The ids of ended jobs whose records may be dropped, oldest first.
    disposable: RefCell<VecDeque<String>>,
    unsaved: RefCell<LruCache<String, Record>>,
    dropped: RefCell<LruCache<String, ()>>,
}

impl Records {
    pub(super) fn new(recorder: Rc<Recorder>) -> Self {
        Self {
            recorder,
            disposable: RefCell::default(),
            unsaved: RefCell::new(LruCache::new(MOST_UNSAVED)),
            dropped: RefCell::new(LruCache::new(MOST_DROPPED)),
        }
    }

    /// Puts a new job on record. It must not run if this fails.
    pub(super) fn create(&self, record: &Record) -> io::Result<()> {
        self.recorder.count_usage(BLOCK_BYTES);
        self.recorder.dir.add_recent(&record.job.id);
        match self.recorder.dir.write_record(record)? {
            Written::NameOnly(error) if !record.disposable => {
                self.recorder.dir.remove_record(&record.job.id);
                Err(error)
            }
            // On a full disk it still runs, since it may be the command that makes room.
            Written::NameOnly(_) | Written::Whole => Ok(()),
        }
    }

    pub(super) fn save_end(&self, record: Record) {
        if record.disposable {
            self.make_room_for(&record.job.id);
        }
        if let Err(error) | Ok(Written::NameOnly(error)) = self.recorder.dir.write_record(&record) {
            if self.unsaved.borrow().is_empty() {
                tracing::warn!("cannot store the end of job {}: {error}", record.job.id);
            }
            self.unsaved.borrow_mut().insert(record.job.id.clone(), record);
        }
    }

    fn make_room_for(&self, id: &str) {
        let limits = self.recorder.limits;
        let bytes = limits.session_bytes.min(limits.total_bytes) / SHARE_OF_LIMIT;
        let most = (bytes / BLOCK_BYTES).max(FEWEST_RECORDS);
        let mut disposable = self.disposable.borrow_mut();
        disposable.push_back(id.into());
        if disposable.len() as u64 > most
            && let Some(oldest) = disposable.pop_front()
        {
            self.recorder.dir.remove_record(&oldest);
            self.unsaved.borrow_mut().remove(&oldest);
            self.dropped.borrow_mut().insert(oldest, ());
        }
    }

    /// Makes a job's start last through a power cut.
    pub(super) async fn sync_start(&self, id: &str) -> io::Result<()> {
        let dir = self.recorder.dir.clone();
        let id = id.to_owned();
        blocking(move || dir.sync_new_record(&id)).await
    }

    /// Makes a job's end last through a power cut.
    pub(super) async fn sync_end(&self, id: &str) -> io::Result<()> {
        let dir = self.recorder.dir.clone();
        let id = id.to_owned();
        blocking(move || dir.sync_record(&id)).await
    }

    /// The record of a job that does not run.
    pub(super) fn find(&self, id: &str) -> io::Result<Option<Record>> {
        if let Some(record) = self.unsaved.borrow().peek(id) {
            return Ok(Some(record.clone()));
        }
        if self.dropped.borrow().contains_key(id) {
            let why = "the job has ended, but its record was past the limits of what is kept";
            return Ok(Some(Record::unknown(id.into(), SystemTime::now(), why)));
        }
        Ok(self.recorder.dir.read_record(id)?.map(Record::abandoned))
    }

    /// Those that the disk has refused.
    pub(super) fn unsaved(&self) -> Vec<Record> {
        self.unsaved.borrow().iter().map(|(_, record)| record.clone()).collect()
    }

    /// The last chance for those that the disk has refused.
    pub(super) fn retry_unsaved(&self) {
        for (_, record) in self.unsaved.borrow_mut().drain() {
            _ = self.recorder.dir.write_record(&record);
        }
    }
}

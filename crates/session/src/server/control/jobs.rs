//! Listing jobs. Control reads the records itself, so that a session needs no guardian for it, and
//! asks a live guardian only for what is not on disk.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use futures::StreamExt;
use sandwire_process::blocking;
use sandwire_session_proto::jobs::{JobList, JobsParams, ListedJob};
use sandwire_session_proto::{Code, RpcError, ThreadId, call, frame};

use super::Daemon;
use super::fleet::ASKED_AT_ONCE;
use super::guardian::Guardian;
use crate::server::delivery::unreadable;
use crate::server::listing::describe;
use crate::server::store::{Log, Record, SessionDir};
use crate::server::unix_ms;

/// The most jobs in one answer: as many as a session keeps by default.
const PAGE_JOBS: usize = 16 << 10;

/// More than an entry takes in JSON besides its texts.
const ENTRY_BYTES: usize = 450;

/// What a session's guardian has said, if there is one.
struct Holder {
    /// The jobs that it has in memory.
    held: Vec<ListedJob>,
    /// A job that began before this, has no end on record and is not held, is lost.
    unknown_from_unix_ms: u64,
}

/// Which jobs are wanted of each session.
struct Selection {
    /// One more than will be listed, which tells whether there are earlier ones.
    count: usize,
    before: Option<String>,
}

impl Daemon {
    pub(super) async fn jobs(&self, params: JobsParams) -> Result<JobList, RpcError> {
        let count = params.last.map_or(PAGE_JOBS, |last| PAGE_JOBS.min(last as usize));
        let selection = Selection { count: count + 1, before: params.before };
        let sessions = self.sessions_to_list(params.thread_id.as_deref()).await?;
        let ask = async |session: ThreadId| {
            (Holder::ask(&session, &self.store.socket(&session)).await, session)
        };
        let holders: Vec<_> = futures::stream::iter(sessions)
            .map(ask)
            .buffer_unordered(ASKED_AT_ONCE)
            .collect()
            .await;

        let store = self.store.clone();
        let list = move || {
            let mut jobs = Vec::new();
            for (holder, session) in holders {
                jobs.extend(selection.read(&session, &store.session(&session), holder)?);
                jobs.sort_by(|a, b| position(b).cmp(&position(a)));
                keep_newest(&mut jobs, selection.count, is_running);
            }
            Ok(jobs)
        };
        let jobs = blocking(list).await.map_err(unreadable)?;
        let wants_running = params.last.is_some();
        Ok(page(jobs, count, |job| wants_running && is_running(job)))
    }

    async fn sessions_to_list(&self, name: Option<&str>) -> Result<Vec<ThreadId>, RpcError> {
        let Some(name) = name else {
            let store = self.store.clone();
            let names = move || {
                let names = store.session_dirs()?.filter_map(|dir| dir.name());
                Ok(names.filter_map(|name| ThreadId::new(&name).ok()).collect())
            };
            return blocking(names).await.map_err(unreadable);
        };
        let session = ThreadId::new(name)?;
        if !self.store.session(&session).exists().map_err(unreadable)? {
            return Err(RpcError::session_not_found());
        }
        Ok(vec![session])
    }
}

impl Holder {
    async fn ask(session: &ThreadId, socket: &Path) -> Self {
        let mut holder = Self { held: Vec::new(), unknown_from_unix_ms: unix_ms() };
        let params = JobsParams { thread_id: Some(session.to_string()), ..Default::default() };
        let answer = match Guardian::connect(socket).await {
            Ok(Some(mut guardian)) => guardian.ask::<call::Jobs>(&params).await,
            Ok(None) => return holder,
            Err(error) => Err(error),
        };
        match answer {
            Ok(list) => holder.held = list.jobs,
            // It has ended meanwhile.
            Err(error) if error.code == Code::RELAY_BROKEN => {}
            // It is stalled or too old to tell, so any job since its own start may be running.
            Err(_) => {
                let made = socket.metadata().and_then(|socket| socket.modified()).ok();
                let since = made.and_then(|made| made.duration_since(SystemTime::UNIX_EPOCH).ok());
                holder.unknown_from_unix_ms = since.unwrap_or_default().as_millis() as u64;
            }
        }
        holder
    }

    /// A stored record without an end is of a job that runs, or of one that is lost.
    fn settle(&self, record: Record) -> Record {
        let unknown = self.unknown_from_unix_ms..=unix_ms();
        if record.job.end.is_none() && unknown.contains(&record.job.started_at_unix_ms) {
            return Record { bytes: None, ..record };
        }
        record.abandoned()
    }
}

impl Selection {
    /// The wanted jobs of one session, and those that its guardian has in memory.
    fn read(
        &self,
        session: &ThreadId,
        dir: &SessionDir,
        holder: Holder,
    ) -> io::Result<Vec<ListedJob>> {
        let recent = if self.before.is_none() { dir.recent_records(self.count) } else { None };
        let records = match recent {
            Some(records) => records,
            None => dir.all_records()?.collect(),
        };
        let held: HashSet<_> = holder.held.iter().map(|held| &held.job.id).collect();
        let others = records.into_iter().filter(|record| !held.contains(&record.job.id));
        let records = others.map(|record| holder.settle(record)).collect();
        let mut jobs = describe(session.as_str(), records, &Log::open(dir)?)?;
        jobs.extend(holder.held);
        if let Some(before) = &self.before {
            jobs.retain(|job| cursor(job) < *before);
        }
        Ok(jobs)
    }
}

fn is_running(job: &ListedJob) -> bool {
    job.job.end.is_none()
}

/// Orders the jobs of all sessions.
fn position(job: &ListedJob) -> (u64, u64, &str, &str) {
    (job.job.started_at_unix_ms, job.serial, &job.job.id, &job.thread_id)
}

/// A text that sorts as the [`position`] does.
fn cursor(job: &ListedJob) -> String {
    let (started, serial, id, session) = position(job);
    format!("{started:020} {serial:020} {id} {session}")
}

/// Keeps the first `count` of `jobs`, and the later ones that `also` picks.
fn keep_newest(jobs: &mut Vec<ListedJob>, count: usize, also: impl Fn(&ListedJob) -> bool) {
    let older = jobs.split_off(count.min(jobs.len()));
    jobs.extend(older.into_iter().filter(also));
}

/// The answer for `jobs`, which are sorted newest first.
fn page(mut jobs: Vec<ListedJob>, count: usize, also: impl Fn(&ListedJob) -> bool) -> JobList {
    let count = count.min(fitting_a_frame(&jobs));
    let has_earlier = jobs.iter().skip(count).any(|job| !also(job));
    // `~` sorts after every cursor.
    let oldest_listed = jobs[..count].last().map_or("~".into(), cursor);
    keep_newest(&mut jobs, count, also);
    jobs.truncate(fitting_a_frame(&jobs));
    jobs.reverse();
    JobList { jobs, earlier: has_earlier.then_some(oldest_listed), ..Default::default() }
}

/// How many of `jobs` surely do.
fn fitting_a_frame(jobs: &[ListedJob]) -> usize {
    let mut bytes = ENTRY_BYTES;
    let fits = |job: &&ListedJob| {
        let texts = serde_json::to_vec(&(&job.thread_id, &job.key, &job.command));
        bytes += ENTRY_BYTES + texts.map_or(0, |texts| texts.len());
        bytes < frame::MAX_BYTES as usize
    };
    jobs.iter().take_while(fits).count()
}

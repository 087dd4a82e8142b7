//! The front for sandwire's own methods: keyed jobs, raw output by offsets, and viewers.

mod follow;
mod jobs;
mod start;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use hashlink::LruCache;
use sandwire_session_proto::RpcError;
use sandwire_session_proto::stream::{
    self, Chunk, End, InputParams, ReadParams, Size, Source, View, ViewParams,
};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub(super) use self::jobs::terminate;
pub(super) use self::start::start;
use super::core::{Job, Recorder, Session};
use crate::server::delivery::{self, job_not_found, unreadable};
use crate::server::reading::{Part, Reading, constant, stored_record};
use crate::server::rpc::internal;
use crate::server::store::{Record, digest, job_id};

/// How many keyboards' sequence numbers are remembered.
const KEYBOARDS: usize = 256;

/// A client that has no stream counts as attached for this long after each of its requests.
const ATTACHED_AFTER_REQUEST: Duration = Duration::from_secs(2);

const STOP_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Streams {
    recorder: Rc<Recorder>,
    /// The last sequence number of each keyboard.
    keyboards: RefCell<LruCache<String, u64>>,
    /// How many streams have a person at their other end.
    attached_streams: Cell<usize>,
    /// The task that stays attached for a client without a stream.
    stand_in: RefCell<Option<AbortOnDropHandle<()>>>,
}

/// A job that this guardian holds, or the record of an older one.
pub(super) enum Found {
    Held(Rc<Job>),
    Stored(Box<Record>),
}

impl Found {
    fn stored(record: Record) -> Self {
        Self::Stored(Box::new(record))
    }

    /// The job with this id or key, or the latest one.
    async fn find(
        recorder: &Recorder,
        session: Option<&Session>,
        id: Option<&str>,
    ) -> Result<Self, RpcError> {
        let found = match (session, id) {
            (Some(session), Some(name)) => Self::by_name(session, name)?,
            (Some(session), None) if session.latest_job().is_some() => {
                session.latest_job().map(Self::Held)
            }
            _ => stored_record(&recorder.dir, id).await.map_err(unreadable)?.map(Self::stored),
        };
        found.ok_or_else(job_not_found)
    }

    /// The job that has `name` as its id, or else as its key.
    fn by_name(session: &Session, name: &str) -> Result<Option<Self>, RpcError> {
        match Self::by_id(session, name)? {
            Some(found) => Ok(Some(found)),
            None => Self::by_id(session, &job_id(name)),
        }
    }

    fn by_id(session: &Session, id: &str) -> Result<Option<Self>, RpcError> {
        Ok(match session.job(id) {
            Some(job) => Some(Self::Held(job)),
            None => session.record(id).map_err(unreadable)?.map(Self::stored),
        })
    }

    fn record(&self) -> watch::Receiver<Record> {
        match self {
            Self::Held(job) => job.output.watch(),
            Self::Stored(record) => constant(Record::clone(record)),
        }
    }

    pub(super) fn describe(&self) -> stream::Job {
        self.record().borrow().job.clone()
    }

    pub(super) fn held(&self) -> Option<&Rc<Job>> {
        match self {
            Self::Held(job) => Some(job),
            Self::Stored(_) => None,
        }
    }
}

impl Streams {
    pub(super) fn new(recorder: Rc<Recorder>) -> Self {
        Self {
            recorder,
            keyboards: RefCell::new(LruCache::new(KEYBOARDS)),
            attached_streams: Cell::new(0),
            stand_in: RefCell::default(),
        }
    }

    /// A reading of `source`, and its job if that is one.
    async fn open(
        &self,
        session: Option<&Session>,
        source: &Source,
        offset: u64,
    ) -> Result<(Reading, Option<Found>), RpcError> {
        self.recorder.touch();
        let (part, found) = match source {
            Source::Log => (Part::Log, None),
            Source::Terminal => (Part::Terminal, None),
            Source::Job { id } => {
                let found = Found::find(&self.recorder, session, id.as_deref()).await?;
                (Part::job(found.record()), Some(found))
            }
            Source::Reports { id } => {
                let record = Found::find(&self.recorder, session, Some(id)).await?.record();
                (Part::Reports { record, path: self.recorder.dir.reports() }, None)
            }
        };
        Ok((self.recorder.read(part, offset), found))
    }

    pub(super) async fn read(
        &self,
        session: Option<&Session>,
        params: ReadParams,
    ) -> Result<Chunk, RpcError> {
        let (reading, _) = self.open(session, &params.source, params.offset).await?;
        let Some(session) = session.filter(|_| params.source == Source::Terminal) else {
            return delivery::chunk(reading, params.wait_ms).await;
        };
        let _viewer = session.attach(None, None).await;
        let chunk = delivery::chunk(reading, params.wait_ms).await;
        self.stay_attached(session, None).await;
        chunk
    }

    /// Attaches to the main terminal, and stays so for a moment unless a stream does.
    async fn stay_attached(&self, session: &Session, size: Option<Size>) {
        let viewer = session.attach(None, size).await;
        if self.attached_streams.get() == 0 {
            let task = tokio::task::spawn_local(async move {
                tokio::time::sleep(ATTACHED_AFTER_REQUEST).await;
                drop(viewer);
            });
            self.stand_in.replace(Some(AbortOnDropHandle::new(task)));
        }
    }

    /// Returns false for a repeat.
    pub(super) async fn press(
        &self,
        session: &Session,
        params: InputParams,
    ) -> Result<bool, RpcError> {
        let writer = digest(&params.writer, 8);
        if self.keyboards.borrow_mut().get(&writer).is_some_and(|last| *last >= params.sequence) {
            return Ok(false);
        }
        self.keyboards.borrow_mut().insert(writer, params.sequence);
        self.recorder.touch();
        self.stay_attached(session, None).await;
        session.departures().note_keys(&params.writer, &params.data);
        session.press(&params.data).await.map_err(internal)?;
        Ok(true)
    }

    pub(super) async fn view(&self, session: &Session, params: &ViewParams) -> View {
        if params.size.is_some() {
            self.stay_attached(session, params.size).await;
        }
        session.main.screen.view(params.scrollback_lines as usize).await
    }
}

/// Returns false if the job has ended.
pub(super) async fn interrupt(session: &Session, name: &str) -> bool {
    let job = session.job(name).or_else(|| session.job(&job_id(name)));
    let Some(job) = job.filter(|job| job.is_running()) else { return false };
    job.interrupt().await;
    true
}

pub(super) async fn stop(session: &Session, name: &str) -> Result<stream::Job, RpcError> {
    let found = Found::by_name(session, name)?.ok_or_else(job_not_found)?;
    if let Some(job) = found.held() {
        job.stop(End::Stopped);
        job.ends_within(STOP_WAIT).await;
    }
    let job = found.describe();
    session.kill_leftovers(&job.id).await;
    Ok(job)
}

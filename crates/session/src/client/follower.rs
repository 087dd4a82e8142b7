use std::sync::Arc;

use bytes::Bytes;
use sandwire_session_proto::follow::{Channel, Extent, FollowParams, Following, Subject};
use sandwire_session_proto::jobs::Usage;
use sandwire_session_proto::stream::{End, Job, Source};
use sandwire_transport::LinkError;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::outbox::Outbox;
use super::transfer::{Transfer, Update};
use super::{Client, Error, Stdin};

/// Pieces hold up to 256 KiB, so a follower that is not read holds 1 MiB.
const PIECES_AHEAD: usize = 4;

/// Reads output in order. It holds its own offset, so after a lost link it misses nothing and sees
/// nothing twice.
///
/// Once it has begun to read a job, that job is held back before it could outrun the log's limit.
/// So drop a follower that you do not read on.
#[derive(Debug)]
pub struct Follower {
    client: Client,
    pub(super) params: FollowParams,
    pub(super) outbox: Option<watch::Sender<Outbox>>,
    phase: Phase,
    following: Following,
    notices: usize,
}

#[derive(Debug)]
enum Phase {
    /// It has no connection yet, or has given up on the last.
    Idle,
    Running {
        updates: mpsc::Receiver<Update>,
        task: Arc<AbortOnDropHandle<()>>,
    },
    Finished,
}

/// What a [`Follower`] yields.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Piece {
    /// Bytes as they were written. For a terminal's, [`LineEnds`](crate::LineEnds) gives plain lines.
    Output(Channel, Bytes),
    /// Something that the job's user should know, such as that it has got a new shell.
    Notice(String),
    /// This many bytes would have come here, but are not kept.
    Gone(u64),
    /// A daemon that cannot count has left something out here.
    Truncated,
    /// The [`Keyboard`](crate::Keyboard) that this follows has typed Ctrl-D at an empty prompt.
    /// Nothing more comes, and the session lives on.
    Detach,
}

impl Client {
    /// Reads `source` from `offset` until it ends: a job with its command, and the others with
    /// their session.
    pub fn follow(&self, session: &str, source: Source, offset: u64) -> Follower {
        let mut follower = self.follower(session, Subject::Read(source), Extent::All);
        follower.params.offset = offset;
        follower
    }

    /// Reads `source` from `offset` as far as it reaches now.
    pub fn read(&self, session: &str, source: Source, offset: u64) -> Follower {
        let mut follower = self.follow(session, source, offset);
        follower.params.extent = Extent::Present;
        follower
    }

    pub(super) fn follower(&self, session: &str, subject: Subject, extent: Extent) -> Follower {
        let params = FollowParams {
            thread_id: session.into(),
            subject,
            offset: 0,
            extent,
            reader: crate::random_name(),
            keepalive_ms: self.keepalive().as_millis() as u64,
            input: None,
            viewer: None,
            ..Default::default()
        };
        Follower {
            client: self.clone(),
            params,
            outbox: None,
            phase: Phase::Idle,
            following: Following::default(),
            notices: 0,
        }
    }
}

impl Follower {
    /// Begins `lines` lines before the end, instead of at its offset. The daemon reads only those.
    /// Call it before the first [`next`](Self::next).
    #[must_use]
    pub fn tail(mut self, lines: u64) -> Self {
        self.params.tail = Some(lines);
        self
    }

    /// The next piece, or `None` at the end. Dropping the future loses nothing, and after an error
    /// the next call tries again from the same place.
    pub async fn next(&mut self) -> Result<Option<Piece>, Error> {
        while !matches!(self.phase, Phase::Finished) {
            if let Some(piece) = self.step().await? {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }

    /// Where a later reader would go on.
    pub fn offset(&self) -> u64 {
        self.params.offset
    }

    /// How the job ended, if the source is a job and that is known.
    pub fn end(&self) -> Option<End> {
        self.job()?.end
    }

    /// What the job has used, once it has ended.
    pub fn usage(&self) -> Option<Usage> {
        self.job()?.usage
    }

    /// Whether the job has pipes rather than a terminal. It is known once the job has been started,
    /// or the first piece has come.
    pub fn has_pipes(&self) -> bool {
        self.following.pipes
    }

    /// The writer of a command that was started with [`open_stdin`](crate::Command::open_stdin).
    /// Read on while you write, as with any pair of pipes.
    pub fn stdin(&mut self) -> Option<Stdin> {
        let Phase::Running { task, .. } = &self.phase else { return None };
        Some(Stdin {
            job_id: self.job()?.id.clone(),
            has_pipes: self.has_pipes(),
            task: task.clone(),
            outbox: self.outbox.take()?,
        })
    }

    pub(super) fn is_abridged(&self) -> bool {
        self.following.abridged
    }

    pub(super) fn job(&self) -> Option<&Job> {
        self.following.job.as_ref()
    }

    /// Waits for the daemon's answer.
    pub(super) async fn open(&mut self) -> Result<Job, Error> {
        self.step().await?;
        let no_job = || LinkError::protocol("an answer without its job").into();
        self.job().cloned().ok_or_else(no_job)
    }

    /// Takes one update from the task, which is started if need be.
    async fn step(&mut self) -> Result<Option<Piece>, Error> {
        if matches!(self.phase, Phase::Idle) {
            self.spawn();
        }
        let Phase::Running { updates, .. } = &mut self.phase else { return Ok(None) };
        match updates.recv().await {
            Some(Update::Opened(following)) => {
                super::transfer::pin_job(&mut self.params, &following);
                self.following = following;
            }
            Some(Update::Piece(piece, next_offset)) => {
                self.params.offset = next_offset;
                self.notices += usize::from(matches!(piece, Piece::Notice(_)));
                return Ok(Some(piece));
            }
            Some(Update::Finished(job, next_offset)) => {
                self.params.offset = next_offset;
                self.following.job = job;
                self.phase = Phase::Finished;
            }
            Some(Update::Failed(error)) => return Err(self.give_up(error)),
            None => {
                let error =
                    Error::Link(std::io::Error::other("the runtime is shutting down").into());
                return Err(self.give_up(error));
            }
        }
        Ok(None)
    }

    fn spawn(&mut self) {
        let (sender, updates) = mpsc::channel(PIECES_AHEAD);
        let transfer = Transfer {
            client: self.client.clone(),
            params: self.params.clone(),
            outbox: self.outbox.clone(),
            updates: sender,
            notices: self.notices,
        };
        let task = Arc::new(AbortOnDropHandle::new(tokio::spawn(transfer.run())));
        self.phase = Phase::Running { updates, task };
    }

    fn give_up(&mut self, error: Error) -> Error {
        self.phase = Phase::Idle;
        self.params.input = None;
        self.outbox = None;
        error
    }
}

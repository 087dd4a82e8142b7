use std::collections::VecDeque;

use bytes::Bytes;
use sandwire_session_proto::stream::{Chunk, End, ReadParams, Source};
use sandwire_session_proto::{Capability, NegotiationError, call};

use super::plain::Plain;
use super::{Client, Error};

/// Reads output in order. It holds its own offset, so after a lost link it misses nothing and sees
/// nothing twice.
#[derive(Debug)]
pub struct Follower {
    pub(super) client: Client,
    pub(super) params: ReadParams,
    /// Where to stop, for a reader that does not wait for more.
    stop_at: Option<u64>,
    /// For a daemon without offsets.
    pub(super) plain: Option<Plain>,
    ready: VecDeque<Piece>,
    end: Option<End>,
    finished: bool,
}

/// What a [`Follower`] yields.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece {
    /// Raw terminal output; [`LineEnds`](crate::LineEnds) turns it back into plain lines.
    Data(Bytes),
    /// This many bytes would have come here, but are no longer kept.
    Gone(u64),
    /// A daemon that cannot count has left something out here.
    Truncated,
}

impl Client {
    /// Reads `source` from `offset` until it ends: a job with its command, and the others with
    /// their session.
    pub fn follow(&self, session: &str, source: Source, offset: u64) -> Follower {
        let params = ReadParams {
            thread_id: session.into(),
            source,
            offset,
            wait_ms: self.poll().as_millis().max(1) as u64,
        };
        Follower {
            client: self.clone(),
            params,
            stop_at: None,
            plain: None,
            ready: VecDeque::new(),
            end: None,
            finished: false,
        }
    }

    /// Reads `source` from `offset` as far as it reaches now.
    pub fn read(&self, session: &str, source: Source, offset: u64) -> Follower {
        let mut follower = self.follow(session, source, offset);
        follower.params.wait_ms = 0;
        follower
    }
}

impl Follower {
    /// The next piece, or `None` at the end. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Option<Piece>, Error> {
        while self.ready.is_empty() && !self.finished {
            let chunk = self.fetch().await?;
            self.take(chunk);
        }
        Ok(self.ready.pop_front())
    }

    /// Where a later reader would go on, once all pieces so far are taken.
    pub fn offset(&self) -> u64 {
        self.params.offset
    }

    /// How the job ended, if the source is a job and that is known.
    pub fn end(&self) -> Option<End> {
        self.end
    }

    async fn fetch(&mut self) -> Result<Chunk, Error> {
        if self.plain.is_none() {
            match self.client.insist::<call::Read>(&self.params, std::time::Duration::ZERO).await {
                Err(Error::Unsupported(NegotiationError::Missing(Capability::Streams)))
                    if [0, u64::MAX].contains(&self.params.offset) => {}
                read => return read,
            }
        }
        self.fetch_plainly().await
    }

    pub(super) fn take(&mut self, chunk: Chunk) {
        let gap = if self.plain.is_some() { Piece::Truncated } else { Piece::Gone(chunk.gone) };
        self.ready.extend((chunk.gone > 0).then_some(gap));
        self.ready.extend((!chunk.data.is_empty()).then_some(Piece::Data(chunk.data)));
        self.params.offset = chunk.next_offset;
        if let Some(job) = chunk.job {
            self.end = job.end;
            // "The latest" must not become another job halfway.
            if !matches!(self.params.source, Source::Reports { .. }) {
                self.params.source = Source::Job { id: Some(job.id) };
            }
        }
        if self.params.wait_ms == 0 && self.plain.is_none() {
            self.stop_at.get_or_insert(chunk.end_offset);
        }
        self.finished = self
            .stop_at
            .or(chunk.closed.then_some(chunk.end_offset))
            .is_some_and(|end| chunk.next_offset >= end);
    }
}

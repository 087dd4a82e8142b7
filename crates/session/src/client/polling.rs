//! Jobs and logs on a daemon without pipes, such as a guardian that version 0.1.0 has started. Its
//! commands have a terminal, and their output is fetched a chunk at a time.

use std::time::Duration;

use sandwire_session_proto::follow::{Channel, Extent, Following, Launch, Stdio, Subject};
use sandwire_session_proto::stream::{Chunk, Job, ReadParams, Source};
use sandwire_session_proto::{Capability, NegotiationError, call};

use super::plain::Plain;
use super::transfer::{Transfer, Update};
use super::{Client, Error, Piece};

const NO_PIPES: &str = "this session's guardian has no pipes, so the command has a terminal and gets \
                        no stdin; after an upgrade, a new session has pipes";

struct Poller<'a> {
    client: &'a Client,
    params: ReadParams,
    /// For a daemon that has no offsets either.
    plain: Option<Plain>,
}

/// Does what `transfer` could not, and returns its last update. `refusal` is how it found out.
pub(super) async fn poll(transfer: &Transfer, refusal: Error) -> Result<Update, Error> {
    let Transfer { client, params, .. } = transfer;
    let wait_ms = if params.extent == Extent::All { params.keepalive_ms.max(1) } else { 0 };
    let thread_id = params.thread_id.clone();
    let read = ReadParams {
        thread_id,
        source: Source::Log,
        offset: params.offset,
        wait_ms,
        ..Default::default()
    };
    let mut poller = Poller { client, params: read, plain: None };
    let mut first = None;
    match &params.subject {
        Subject::Start(launch) if launch.stdio == Stdio::Pipes => return Err(Error::NoPipes),
        Subject::Start(launch) => {
            let job;
            (job, first) = poller.start(launch).await?;
            let following =
                Following { job: Some(job.clone()), pipes: false, ..Default::default() };
            transfer.tell(Update::Opened(following)).await;
            if launch.stdio == Stdio::PreferPipes {
                transfer.tell(Update::Piece(Piece::Notice(NO_PIPES.into()), 0)).await;
            }
            if params.extent == Extent::Nothing {
                return Ok(Update::Finished(Some(job), 0));
            }
        }
        Subject::Read(_) if params.extent == Extent::Nothing => return Err(refusal),
        Subject::Read(source) => poller.params.source = source.clone(),
    }

    let mut present_end = None;
    loop {
        let chunk = match first.take() {
            Some(chunk) => chunk,
            None => poller.fetch().await?,
        };
        if chunk.gone > 0 {
            let gap =
                if poller.plain.is_some() { Piece::Truncated } else { Piece::Gone(chunk.gone) };
            transfer
                .tell(Update::Piece(gap, poller.params.offset.saturating_add(chunk.gone)))
                .await;
        }
        if !chunk.data.is_empty() {
            let output = Piece::Output(Channel::Terminal, chunk.data);
            transfer.tell(Update::Piece(output, chunk.next_offset)).await;
        }
        poller.params.offset = chunk.next_offset;
        // "The latest" must not become another job halfway.
        if let (Source::Job { id }, Some(job)) = (&mut poller.params.source, &chunk.job) {
            *id = Some(job.id.clone());
        }
        if wait_ms == 0 && poller.plain.is_none() {
            present_end.get_or_insert(chunk.end_offset);
        }
        let end = present_end.or(chunk.closed.then_some(chunk.end_offset));
        if end.is_some_and(|end| chunk.next_offset >= end) {
            return Ok(Update::Finished(chunk.job, chunk.next_offset));
        }
    }
}

fn lacks_streams(error: &Error) -> bool {
    matches!(error, Error::Unsupported(NegotiationError::Missing(Capability::Streams)))
}

impl Poller<'_> {
    /// A plain daemon gives the first output with the job.
    async fn start(&mut self, launch: &Launch) -> Result<(Job, Option<Chunk>), Error> {
        let started = self.client.call_with_retry::<call::Start>(&launch.job, Duration::ZERO).await;
        let (job, first) = match started {
            Err(error) if lacks_streams(&error) => {
                let plain = self.plain.insert(Plain::new());
                let (job, first) = plain.start(self.client, &launch.job).await?;
                (job, Some(first))
            }
            job => (job?, None),
        };
        self.params.source = Source::Job { id: Some(job.id.clone()) };
        Ok((job, first))
    }

    async fn fetch(&mut self) -> Result<Chunk, Error> {
        if self.plain.is_none() {
            match self.client.call_with_retry::<call::Read>(&self.params, Duration::ZERO).await {
                Err(error)
                    if lacks_streams(&error) && [0, u64::MAX].contains(&self.params.offset) => {}
                read => return read,
            }
        }
        self.plain.get_or_insert_with(Plain::new).fetch(self.client, &self.params).await
    }
}

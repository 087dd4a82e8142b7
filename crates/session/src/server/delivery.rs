//! The two ways in which a [`Reading`] reaches a client: a chunk for each request, or a stream.

use std::io;
use std::time::Duration;

use sandwire_session_proto::follow::{
    Close, Event, Extent, FollowParams, Following, InputProgress, Packet,
};
use sandwire_session_proto::stream::Chunk;
use sandwire_session_proto::{Code, Response, RpcError, call};
use tokio::sync::watch;
use tokio::time::timeout;

use super::abridging::{Abridging, Step};
use super::reading::{Batch, Reading, Span};
use crate::link::{FOREVER, Outgoing, PacketSize};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A client cannot ask for keepalives more often than this.
pub(super) const SHORTEST_KEEPALIVE: Duration = Duration::from_millis(10);

/// After how long a client that has promised this `keepalive_ms` counts as gone.
pub(super) fn silence_limit(keepalive_ms: u64) -> Duration {
    const MISSED_KEEPALIVES: u32 = 4;
    const SHORTEST: Duration = Duration::from_secs(20);
    Duration::from_millis(keepalive_ms).saturating_mul(MISSED_KEEPALIVES).max(SHORTEST)
}

pub(super) fn unreadable(cause: io::Error) -> RpcError {
    Code::INTERNAL.because(format!("cannot read the session's files: {cause}"))
}

pub(super) fn job_not_found() -> RpcError {
    Code::NOT_FOUND.because("job not found")
}

/// The result with which a stream about `reading` begins.
pub(super) fn following(reading: &Reading) -> Following {
    let Some(record) = reading.record() else { return Following::default() };
    Following { job: Some(record.job.clone()), pipes: record.pipes, ..Default::default() }
}

/// The answer to `sandwire.read`.
pub(super) async fn chunk(mut reading: Reading, wait_ms: u64) -> Result<Chunk, RpcError> {
    let news = async {
        while reading.has_caught_up() && !reading.is_closed() {
            reading.changed().await;
        }
    };
    _ = timeout(LONGEST_WAIT.min(Duration::from_millis(wait_ms)), news).await;
    let batch = reading.read_some().await.map_err(unreadable)?;
    Ok(Chunk {
        gone: batch.gone,
        data: batch.joined(),
        next_offset: reading.offset(),
        end_offset: reading.end().unwrap_or(reading.offset().saturating_add(1)),
        closed: reading.is_closed(),
        job: reading.record().map(|record| record.job.clone()),
        ..Default::default()
    })
}

/// The daemon's direction of a `sandwire.follow`.
pub(super) struct Stream {
    reading: Reading,
    extent: Extent,
    abridging: Option<Abridging>,
    keepalive: Duration,
    input: Option<watch::Receiver<InputProgress>>,
    notices_sent: usize,
    packet_size: PacketSize,
    failure: Option<RpcError>,
}

impl Stream {
    /// Queues the response to the request `id`, with which the stream begins.
    pub(super) fn open(
        id: u64,
        params: &FollowParams,
        reading: Reading,
        input: Option<watch::Receiver<InputProgress>>,
        outgoing: &mut Outgoing,
    ) -> Result<Self, RpcError> {
        let abridging = params.abridge.filter(|_| params.extent == Extent::All).map(Abridging::new);
        let following = Following {
            offset: params.tail.map(|_| reading.offset()),
            abridged: abridging.is_some(),
            ..following(&reading)
        };
        let response = Response::new::<call::Follow>(id, Ok(&following));
        outgoing.queue(&response).map_err(|error| Code::INTERNAL.because(error))?;
        Ok(Self {
            reading,
            extent: params.extent,
            abridging,
            keepalive: Duration::from_millis(params.keepalive_ms).max(SHORTEST_KEEPALIVE),
            input,
            notices_sent: 0,
            packet_size: PacketSize::default(),
            failure: None,
        })
    }

    /// Sends until there is no more to send, and tells `sent` each offset that has gone out. It can
    /// be dropped at any point.
    pub(super) async fn run(
        &mut self,
        outgoing: &mut Outgoing,
        sent: impl Fn(u64),
    ) -> io::Result<()> {
        if let Some(abridging) = self.abridging.take() {
            return self.run_abridged(abridging, outgoing).await;
        }
        let present_end = self.reading.end();
        loop {
            self.queue_news(outgoing);
            if self.extent != Extent::Nothing {
                let offset = self.reading.offset();
                match self.reading.read_at_most(self.packet_size.get()) {
                    Ok(batch) => self.queue_batch(batch, offset, outgoing),
                    Err(error) => {
                        self.failure = Some(unreadable(error));
                        return Ok(());
                    }
                }
            }
            let has_caught_up = self.extent == Extent::Nothing || self.reading.has_caught_up();
            let is_done = match self.extent {
                Extent::Nothing => self.input.is_none() || self.reading.is_closed(),
                Extent::Present => {
                    has_caught_up || present_end.is_some_and(|end| self.reading.offset() >= end)
                }
                Extent::All => has_caught_up && self.reading.is_closed(),
            };
            if is_done {
                return Ok(());
            }
            outgoing.flush(FOREVER).await?;
            sent(self.reading.offset());
            if !has_caught_up {
                tokio::task::yield_now().await;
            } else if timeout(self.keepalive, self.news()).await.is_err() {
                outgoing.queue_event(Event::Keepalive);
            }
        }
    }

    async fn run_abridged(
        &mut self,
        mut abridging: Abridging,
        outgoing: &mut Outgoing,
    ) -> io::Result<()> {
        loop {
            self.queue_news(outgoing);
            match abridging.next_step(&mut self.reading) {
                Step::Send { most } => {
                    let offset = self.reading.offset();
                    match self.reading.read_at_most(most.min(self.packet_size.get())) {
                        Ok(batch) => self.queue_batch(batch, offset, outgoing),
                        Err(error) => {
                            self.failure = Some(unreadable(error));
                            return Ok(());
                        }
                    }
                    outgoing.flush(FOREVER).await?;
                    tokio::task::yield_now().await;
                }
                Step::Wait { extent, time_left } => {
                    outgoing.flush(FOREVER).await?;
                    self.extent = extent;
                    if timeout(time_left.min(self.keepalive), self.news()).await.is_err() {
                        outgoing.queue_event(Event::Keepalive);
                    }
                }
                Step::Close => return Ok(()),
            }
        }
    }

    /// Queues the last packet.
    pub(super) fn close(mut self, outgoing: &mut Outgoing) {
        self.queue_news(outgoing);
        outgoing.queue_packet(&Packet::Close(Close {
            next_offset: self.reading.offset(),
            job: self.reading.record().map(|record| record.job.clone()),
            error: self.failure.take(),
            ..Default::default()
        }));
    }

    async fn news(&mut self) {
        let Self { reading, input, extent, .. } = self;
        let output = async {
            reading.changed().await;
            while *extent == Extent::Nothing && !reading.is_closed() {
                reading.changed().await;
            }
        };
        let input = async {
            let input = input.as_mut()?;
            input.changed().await.ok()?;
            // It is `queue_news` that acts on the change.
            input.mark_changed();
            Some(())
        };
        tokio::select! {
            () = output => {}
            Some(()) = input => {}
        }
    }

    fn queue_news(&mut self, outgoing: &mut Outgoing) {
        if let Some(input) = &mut self.input {
            let progress = input.borrow_and_update();
            if progress.has_changed() {
                outgoing.queue_event(Event::Input(progress.clone()));
            }
        }
        if let Some(record) = self.reading.record() {
            for (index, text) in record.notices.iter().enumerate().skip(self.notices_sent) {
                outgoing.queue_event(Event::Notice { index, text: text.clone() });
            }
            self.notices_sent = record.notices.len();
        }
    }

    /// `offset` is where the reader was before the batch.
    fn queue_batch(&mut self, batch: Batch, offset: u64, outgoing: &mut Outgoing) {
        if batch.gone > 0 {
            let next_offset = offset + batch.gone;
            outgoing.queue_event(Event::Gone { bytes: batch.gone, next_offset });
        }
        for Span { channel, data, next_offset } in batch.spans {
            self.packet_size.grow(data.len());
            outgoing.queue_packet(&Packet::Output { channel, next_offset, data });
        }
    }
}

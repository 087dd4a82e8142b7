//! The task behind a follower. It keeps a stream open across lost links, so that the connection is
//! served whether or not anybody is waiting on the follower at the moment.

use sandwire_session_proto::call;
use sandwire_session_proto::follow::{
    Close, Event, Extent, FollowParams, Following, InputState, Packet, Subject,
};
use sandwire_session_proto::stream::{Job, Source};
use sandwire_transport::LinkError;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::outbox::Outbox;
use super::retry::Retry;
use super::{Client, Error, Piece, polling};
use crate::link::{FOREVER, Incoming, Link, Outgoing, PacketSize};

/// The most input that travels with the request.
const EARLY_INPUT_BYTES: usize = 16 << 10;

const NO_TAIL: Error = Error::Outdated { wanted: "find the last lines" };

#[derive(Debug)]
pub(super) enum Update {
    /// Always the first, unless it is `Failed`.
    Opened(Following),
    /// With the offset that follows it.
    Piece(Piece, u64),
    Finished(Option<Job>, u64),
    Failed(Error),
}

pub(super) struct Transfer {
    pub(super) client: Client,
    /// What to ask for on the next connection.
    pub(super) params: FollowParams,
    pub(super) outbox: Option<watch::Sender<Outbox>>,
    pub(super) updates: mpsc::Sender<Update>,
    /// How many the follower has been given.
    pub(super) notices: usize,
}

/// From now on `params` name the job itself: a start is not repeated, and "the latest" does not
/// become another job halfway.
pub(super) fn pin_job(params: &mut FollowParams, following: &Following) {
    if let Some(job) = &following.job
        && !matches!(params.subject, Subject::Read(Source::Reports { .. }))
    {
        params.subject = Subject::Read(Source::Job { id: Some(job.id.clone()) });
    }
    // The last lines are other ones by then.
    if params.tail.take().is_some() {
        params.offset = following.offset.unwrap_or(params.offset);
    }
    // Another viewer may have resized the terminal since.
    if let Some(viewer) = &mut params.viewer {
        viewer.size = None;
    }
}

impl Transfer {
    pub(super) async fn run(mut self) {
        let last = match self.stream().await {
            Err(error) if error.means_no_pipes() && self.params.tail.is_some() => Err(NO_TAIL),
            Err(error) if error.means_no_pipes() => {
                self.refuse_input("this daemon has no pipes");
                polling::poll(&self, error).await
            }
            last => last,
        };
        let last = match (last, &self.params.subject) {
            (Err(error), Subject::Read(Source::Job { id: Some(job) })) => {
                Err(self.client.explain_missing(&self.params.thread_id, job, error).await)
            }
            (last, _) => last,
        };
        match &last {
            Ok(_) => self.settle_input(),
            Err(error) => self.refuse_input(error),
        }
        self.tell(last.unwrap_or_else(Update::Failed)).await;
    }

    fn settle_input(&self) {
        if let Some(outbox) = &self.outbox {
            outbox.send_modify(|outbox| {
                // The word that its input has ended may have been lost with a link.
                if outbox.is_ending && outbox.is_all_taken() {
                    outbox.state = InputState::Ended;
                }
                outbox.refuse("the command has ended");
            });
        }
    }

    fn refuse_input(&self, reason: impl ToString) {
        if let Some(outbox) = &self.outbox {
            outbox.send_modify(|outbox| outbox.refuse(reason));
        }
    }

    /// With the follower gone, the task goes on for its `Stdin`.
    pub(super) async fn tell(&self, update: Update) {
        _ = self.updates.send(update).await;
    }

    async fn stream(&mut self) -> Result<Update, Error> {
        let mut retry = Retry::new(&self.client.connector);
        let mut early_bytes = EARLY_INPUT_BYTES;
        let began = Instant::now();
        let wait_ms = self.params.abridge.map_or(0, |abridge| abridge.wait_ms);
        loop {
            if let Some(abridge) = &mut self.params.abridge {
                abridge.wait_ms = wait_ms.saturating_sub(began.elapsed().as_millis() as u64);
            }
            // A link that keeps dropping may never carry a long request whole.
            self.prepare_input(std::mem::take(&mut early_bytes));
            match self.attempt(&mut retry).await {
                Ok(Close { error: Some(error), .. }) => return Err(error.into()),
                Ok(Close { job, next_offset, .. }) => {
                    return Ok(Update::Finished(job, next_offset));
                }
                Err(error) => retry.pause(error).await?,
            }
        }
    }

    /// Puts up to `early_bytes` of input into the request, and its end if that is all of it.
    fn prepare_input(&mut self, early_bytes: usize) {
        let (Some(outbox), Some(input)) = (&self.outbox, &mut self.params.input) else { return };
        outbox.send_modify(|outbox| {
            outbox.rewind();
            let is_fresh = outbox.taken == 0;
            let early = (is_fresh && early_bytes > 0).then(|| outbox.next(early_bytes)).flatten();
            input.data = early.map(|(_, data)| data).unwrap_or_default();
            input.end = is_fresh && outbox.is_ending && outbox.is_all_sent();
        });
    }

    async fn attempt(&mut self, retry: &mut Retry) -> Result<Close, Error> {
        let client = self.client.clone();
        let mut connection = client.connection().await?;
        let opened = connection.call::<call::Follow>(&self.params, client.keepalive());
        let following = match opened.await {
            Ok(following) => following,
            Err(error) => {
                client.release(connection, Some(&error));
                return Err(error);
            }
        };
        if self.params.tail.is_some() && following.offset.is_none() {
            return Err(NO_TAIL);
        }
        retry.note_progress();
        pin_job(&mut self.params, &following);
        self.tell(Update::Opened(following)).await;

        let sending = Sending {
            outbox: self.outbox.clone(),
            has_sent_end: self.params.input.as_ref().is_some_and(|input| input.end),
            may_leave: self.params.extent == Extent::Nothing,
            packet_size: PacketSize::default(),
        };
        let Link { incoming, outgoing } = connection.link();
        let closed = tokio::select! {
            // What the job has taken already is known before anything is sent again.
            biased;
            closed = self.receive(incoming) => closed,
            never = sending.run(outgoing, &client) => never,
        };
        client.release(connection, closed.as_ref().err());
        closed
    }

    async fn receive(&mut self, incoming: &mut Incoming) -> Result<Close, Error> {
        loop {
            let body = incoming.receive(self.client.silence()).await.map_err(Error::unreadable)?;
            let body = body.ok_or_else(LinkError::closed)?;
            let (piece, next_offset) = match Packet::parse(body).map_err(LinkError::protocol)? {
                Packet::Close(close) => return Ok(close),
                Packet::Output { channel, next_offset, data } => {
                    (Piece::Output(channel, data), next_offset)
                }
                Packet::Event(Event::Gone { bytes, next_offset }) => {
                    (Piece::Gone(bytes), next_offset)
                }
                Packet::Event(Event::Notice { index, text }) if index >= self.notices => {
                    self.notices += 1;
                    (Piece::Notice(text), self.params.offset)
                }
                Packet::Event(Event::Detach) => (Piece::Detach, self.params.offset),
                Packet::Event(Event::Input(progress)) => {
                    if let Some(outbox) = &self.outbox {
                        outbox.send_modify(|outbox| outbox.acknowledge(&progress));
                    }
                    continue;
                }
                Packet::Event(_) => continue,
                Packet::Input { .. } => {
                    return Err(LinkError::protocol("input from the daemon").into());
                }
            };
            self.params.offset = next_offset;
            self.tell(Update::Piece(piece, next_offset)).await;
        }
    }
}

/// The client's direction of one stream.
struct Sending {
    outbox: Option<watch::Sender<Outbox>>,
    has_sent_end: bool,
    /// The stream is for input alone, and ends when that is done.
    may_leave: bool,
    packet_size: PacketSize,
}

impl Sending {
    async fn run(mut self, outgoing: &mut Outgoing, client: &Client) -> ! {
        let mut changes = self.outbox.as_ref().map(watch::Sender::subscribe);
        loop {
            if let Some(changes) = &mut changes {
                changes.mark_unchanged();
            }
            self.queue_input(outgoing);
            if outgoing.is_flushed() {
                let changed = async {
                    match &mut changes {
                        Some(changes) => _ = changes.changed().await,
                        None => std::future::pending().await,
                    }
                };
                if tokio::time::timeout(client.keepalive(), changed).await.is_ok() {
                    continue;
                }
                outgoing.queue_event(Event::Keepalive);
            }
            // After a failure to write, it is reading that tells why.
            if outgoing.flush(FOREVER).await.is_err() {
                std::future::pending().await
            }
        }
    }

    fn queue_input(&mut self, outgoing: &mut Outgoing) {
        let Some(outbox) = &self.outbox else { return };
        // Nobody else waits for what changes here.
        outbox.send_if_modified(|outbox| {
            let is_open = outbox.state == InputState::Open;
            if self.may_leave && (!is_open || outbox.is_leaving && outbox.is_all_taken()) {
                self.may_leave = false;
                outgoing.queue_event(Event::Leave);
            }
            if !is_open {
                return false;
            }
            if let Some((offset, data)) = outbox.next(self.packet_size.get()) {
                self.packet_size.grow(data.len());
                outgoing.queue_packet(&Packet::Input { offset, data });
            }
            if outbox.is_ending && outbox.is_all_sent() && !self.has_sent_end {
                self.has_sent_end = true;
                outgoing.queue_event(Event::InputEnd);
            }
            false
        });
    }
}

//! Reading a server's replies. The server is not trusted, so each has a limit in size and in time.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use sandwire_fs_proto::{
    MAX_BODY_BYTES, MAX_FOUND_BYTES, MAX_LIST_ENTRIES, MAX_READ_BYTES, Message, PROBE, Reply,
    Request, split,
};
use sandwire_transport::{Buffer, LinkError, Patience, Reader, unless_silent};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::pipeline::State;
use crate::Error;
use crate::path::{MAX_LINK_BYTES, MAX_NAME_BYTES, MAX_PATH_BYTES};
use crate::tree::{MAX_FAILURES, MAX_RECEIPTS, MAX_SPANS};

/// A reply may take this many times the limit on silence, and as long again for each MiB that it
/// or its request carries. Neither Busy nor a trickle of bytes makes that longer.
const WORK_PATIENCE: u32 = 8;

/// Enough for any reply of a fixed shape, and for an error's text.
const SMALL_REPLY_BYTES: usize = 16 << 10;

/// Bounds what a page of entries takes once it is decoded, to about three times as much.
const MAX_LIST_BYTES: usize = 16 << 20;

/// A request that has been sent.
pub(super) struct PendingReply {
    id: u32,
    answer: oneshot::Sender<Reply>,
    max_reply_bytes: usize,
    payload_bytes: usize,
    /// Whether it is answered out of order, and at no set time.
    is_open_ended: bool,
}

impl PendingReply {
    pub(super) fn new(
        id: u32,
        request: &Request,
        head_bytes: usize,
        payload_bytes: usize,
        answer: oneshot::Sender<Reply>,
    ) -> Self {
        // An error may quote the request's path, with escapes.
        let max_reply_bytes = SMALL_REPLY_BYTES + 8 * head_bytes + content_bytes(request);
        let is_open_ended = matches!(request, Request::Next { .. } | Request::More { .. });
        Self { id, answer, max_reply_bytes, payload_bytes, is_open_ended }
    }
}

/// The most that an honest answer to `request` has of data or of lists.
fn content_bytes(request: &Request) -> usize {
    match request {
        Request::Read { len, .. } | Request::Fetch { len, .. } => MAX_READ_BYTES.min(*len) as usize,
        Request::List { limit, .. } => {
            let entries = MAX_LIST_ENTRIES.min(*limit) as usize;
            MAX_LIST_BYTES.min(entries * (MAX_NAME_BYTES + MAX_LINK_BYTES))
        }
        Request::Procs { .. } | Request::Scan {} | Request::Open { .. } => 256 << 10,
        Request::Map { .. } | Request::Assemble { .. } => MAX_SPANS * 32,
        Request::Commit {} => MAX_FAILURES * (MAX_PATH_BYTES + 256),
        Request::Receipts {} => MAX_RECEIPTS * size_of::<u64>(),
        Request::Next { .. } => 4 << 20,
        Request::More { .. } => MAX_FOUND_BYTES as usize,
        Request::Excerpt { max_bytes, .. } => MAX_READ_BYTES.min(*max_bytes) as usize,
        Request::Edit { edits, .. } => edits.len() * 256,
        _ => 0,
    }
}

pub(super) struct Replies<'a> {
    reader: Reader,
    input: Buffer,
    state: &'a State,
    patience: Patience,
    sent: mpsc::UnboundedReceiver<PendingReply>,
    /// The request whose turn it is, and how long its reply has been waited for.
    next: Option<(PendingReply, Duration)>,
    open_ended: HashMap<u32, PendingReply>,
}

impl<'a> Replies<'a> {
    pub(super) fn new(
        reader: Reader,
        sent: mpsc::UnboundedReceiver<PendingReply>,
        state: &'a State,
        patience: Patience,
    ) -> Self {
        let input = Buffer::default();
        Self { reader, input, state, patience, sent, next: None, open_ended: HashMap::new() }
    }

    /// Returns why no more replies can come.
    pub(super) async fn deliver_all(&mut self) -> Error {
        loop {
            while self.next.is_none()
                && let Ok(due) = self.sent.try_recv()
            {
                self.expect(due);
            }
            let stepped = match self.take_reply() {
                Ok(Some((id, reply))) => self.deliver(id, reply),
                Ok(None) => self.receive().await,
                Err(error) => Err(error),
            };
            if let Err(error) = stepped {
                return error;
            }
        }
    }

    fn expect(&mut self, due: PendingReply) {
        if due.is_open_ended {
            self.open_ended.insert(due.id, due);
        } else {
            self.next = Some((due, Duration::ZERO));
        }
    }

    fn is_idle(&self) -> bool {
        self.next.is_none() && self.open_ended.is_empty()
    }

    fn take_reply(&mut self) -> Result<Option<(u32, Reply)>, Error> {
        let Some(&prefix) = self.input.first_chunk().filter(|_| !self.is_idle()) else {
            return Ok(None);
        };
        let len = u32::from_be_bytes(prefix);
        if len > MAX_BODY_BYTES && self.state.is_extended.get().is_none() {
            let excerpt = String::from_utf8_lossy(&self.input[..self.input.len().min(80)]);
            return Err(LinkError::wrong_peer(&excerpt, "a file server").into());
        }
        let mut expected = self.next.iter().map(|(due, _)| due).chain(self.open_ended.values());
        let too_large = || Error::protocol("a reply over the limit");
        if !expected.any(|due| len as usize <= due.max_reply_bytes) {
            return Err(too_large());
        }
        let Some(body) = split(&mut self.input).map_err(|_| too_large())? else { return Ok(None) };
        let decoded = Reply::decode(body);
        let (id, reply) = decoded.map_err(|_| Error::protocol("a reply that does not decode"))?;
        let due = self.next.as_ref().map(|(due, _)| due).filter(|due| due.id == id);
        if due.is_some_and(|due| len as usize > due.max_reply_bytes) {
            return Err(too_large());
        }
        Ok(Some((id, reply)))
    }

    fn deliver(&mut self, id: u32, reply: Reply) -> Result<(), Error> {
        if matches!(reply, Reply::Busy {}) {
            return Ok(());
        }
        let in_order = self.next.take_if(|(due, _)| due.id == id).map(|(due, _)| due);
        let due = in_order.or_else(|| self.open_ended.remove(&id));
        let due = due.ok_or_else(|| Error::protocol("a reply out of order"))?;
        let is_positive = || matches!(&reply, Reply::Path { path } if path == PROBE);
        self.state.is_extended.get_or_init(is_positive);
        _ = due.answer.send(reply);
        Ok(())
    }

    /// Waits for more bytes, or for the next request if none has its turn.
    async fn receive(&mut self) -> Result<(), Error> {
        let received = if let Some((due, waited)) = &mut self.next {
            let work_limit = self.patience.limit().saturating_mul(WORK_PATIENCE);
            let silence = match self.state.is_extended.get() {
                None => self.patience.first_limit(),
                Some(true) => self.patience.limit(),
                // A plain server cannot say that it is busy.
                Some(false) => work_limit,
            };
            let mebibytes = ((due.payload_bytes + self.input.len()) >> 20) as u32;
            let allowed = work_limit.saturating_mul(1 + mebibytes).max(silence);
            if *waited > allowed {
                return Err(Error::protocol(&format!("no answer after {allowed:?} of work")));
            }
            let began = Instant::now();
            let received = unless_silent(silence, self.input.fill(&mut self.reader)).await;
            // A longer wait means that this process was stopped, which is not the server's fault.
            *waited += began.elapsed().min(silence);
            received
        } else {
            // An idle connection is read too, so that its end is known before the next request.
            let may_read = !self.open_ended.is_empty() || self.input.len() < SMALL_REPLY_BYTES;
            tokio::select! {
                biased;
                due = self.sent.recv() => {
                    self.expect(due.ok_or_else(|| lost(io::ErrorKind::BrokenPipe.into()))?);
                    return Ok(());
                }
                received = self.input.fill(&mut self.reader), if may_read => received,
            }
        };
        match received.map_err(lost)? {
            0 => Err(LinkError::closed().into()),
            _ => Ok(()),
        }
    }
}

fn lost(cause: io::Error) -> Error {
    Error::Link(cause.into())
}

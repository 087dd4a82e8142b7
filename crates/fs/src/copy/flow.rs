//! Getting edits and data to the sink. No request waits for another's answer: callers queue orders
//! and ask the source, one stage passes the orders to the sink, and one hears the sink's answers.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use sandwire_fs_proto::{Node, Span};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::ends::Ends;
use super::tally::{Side, Tally};
use super::{Change, CopyOptions};
use crate::Error;
use crate::end::Pending;
use crate::error::CHANGED;
use crate::path::is_in_tree;
use crate::tree::{Edit, Piece, compressed};

pub(super) const PIECE_BYTES: u32 = 256 << 10;

/// All that is under way: the least, and what a link of this speed holds, up to the most. More would
/// only pile up in ssh, whose buffers are slow to grow.
const WINDOW_BYTES: Range<usize> = 1 << 20..8 << 20;
const WINDOW_BYTES_PER_SECOND: f64 = 400e6;
/// Each request counts for a little, too.
const REQUEST_BYTES: usize = 1 << 10;

/// A link faster than this gains nothing from LZ4. Its speed is measured over this long.
const FAST_LINK_BYTES_PER_SECOND: f64 = 130e6;
const MEASURED_OVER: Duration = Duration::from_millis(50);

/// Of the paths that are remembered for another try.
const MAX_LEFTOVERS: usize = 4096;

/// What is being done to one path.
pub(super) struct Work {
    pub(super) node: Node,
    /// Its other pieces are then dropped, and it is reported once.
    has_failed: AtomicBool,
}

impl Work {
    pub(super) fn on(node: Node) -> Arc<Self> {
        Arc::new(Self { node, has_failed: false.into() })
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }
}

enum Order {
    Edit(Edit),
    Fail(Error),
    Store { offset: u64, len: u32, data: Pending<Bytes> },
    Assemble { chunk_bytes: u32, spans: Vec<Span>, missing: oneshot::Sender<Pending<Vec<u32>>> },
}

/// Goes with an order until the sink has answered.
struct Ticket {
    work: Arc<Work>,
    /// What to report then.
    change: Option<Change>,
    _room: Option<OwnedSemaphorePermit>,
}

struct Sent {
    ticket: Ticket,
    answer: Pending<()>,
    file_bytes: u32,
    link_bytes: usize,
}

/// The receiving side of a [`Flow`]'s queue. `None` ends it.
pub(super) struct Queue(mpsc::UnboundedReceiver<Option<(Order, Ticket)>>);

pub(super) struct Flow<'a> {
    ends: &'a Ends,
    options: &'a CopyOptions,
    tally: &'a Tally<'a>,
    orders: mpsc::UnboundedSender<Option<(Order, Ticket)>>,
    window: Arc<Semaphore>,
    /// For [`follow_up`](Self::follow_up).
    second_window: Arc<Semaphore>,
    compress: AtomicBool,
    on_change: OnChange,
    leftovers: Mutex<Leftovers>,
}

/// What becomes of a file that changes while it is being copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnChange {
    Retry,
    Fail,
}

/// Paths that are worth another try.
#[derive(Default)]
pub(super) struct Leftovers {
    /// They have changed while they were being copied.
    pub(super) changed: Vec<String>,
    /// The sink has failed at them, as when its disk was full.
    pub(super) refused: Vec<String>,
}

impl<'a> Flow<'a> {
    pub(super) fn new(
        ends: &'a Ends,
        options: &'a CopyOptions,
        tally: &'a Tally,
        on_change: OnChange,
    ) -> (Self, Queue) {
        let (orders, queue) = mpsc::unbounded_channel();
        let flow = Self {
            ends,
            options,
            tally,
            orders,
            window: Semaphore::new(WINDOW_BYTES.start).into(),
            second_window: Semaphore::new(WINDOW_BYTES.start).into(),
            compress: false.into(),
            on_change,
            leftovers: Mutex::default(),
        };
        (flow, Queue(queue))
    }

    /// Queues an edit that stands on its own.
    pub(super) async fn edit(&self, edit: Edit, change: Option<Change>) {
        self.queue_edit(&self.window, work_for(&edit), edit, change).await;
    }

    /// The same, for the caller that drives the files' transfers. While it waits they stand still,
    /// so it must not wait behind them.
    pub(super) async fn follow_up(&self, edit: Edit, change: Option<Change>) {
        self.queue_edit(&self.second_window, work_for(&edit), edit, change).await;
    }

    /// Queues an edit that begins or finishes a file.
    pub(super) async fn edit_file(&self, work: &Arc<Work>, edit: Edit, change: Option<Change>) {
        self.queue_edit(&self.window, work.clone(), edit, change).await;
    }

    async fn queue_edit(
        &self,
        window: &Arc<Semaphore>,
        work: Arc<Work>,
        edit: Edit,
        change: Option<Change>,
    ) {
        if self.options.dry_run {
            if let Some(change) = change {
                self.tally.changed(change, &work.node.path);
            }
            return;
        }
        let _room = room(window, &work, 0).await;
        _ = self.orders.send(Some((Order::Edit(edit), Ticket { work, change, _room })));
    }

    /// Has the source read a piece, and queues its Store.
    pub(super) async fn copy(
        &self,
        work: &Arc<Work>,
        offset: u64,
        len: u32,
        change: Option<Change>,
    ) {
        let _room = room(&self.window, work, len).await;
        let data = self.ends.source().fetch(Piece {
            path: work.node.path.clone(),
            stamp: work.node.stamp,
            offset,
            len,
            compress: self.compress.load(Relaxed),
        });
        let ticket = Ticket { work: work.clone(), change, _room };
        _ = self.orders.send(Some((Order::Store { offset, len, data }, ticket)));
    }

    /// Queues the Store of a piece that is at hand.
    pub(super) async fn store(&self, work: &Arc<Work>, offset: u64, raw: Bytes) {
        let len = raw.len() as u32;
        let _room = room(&self.window, work, len).await;
        let shorter = if self.compress.load(Relaxed) { compressed(&raw) } else { None };
        let data = Box::pin(std::future::ready(Ok(shorter.map_or(raw, Bytes::from))));
        let ticket = Ticket { work: work.clone(), change: None, _room };
        _ = self.orders.send(Some((Order::Store { offset, len, data }, ticket)));
    }

    /// Queues the chunks of a file at once. Gives the indexes of those that the sink lacks.
    pub(super) fn assemble(
        &self,
        work: &Arc<Work>,
        chunk_bytes: u32,
        spans: Vec<Span>,
    ) -> Pending<Vec<u32>> {
        let (missing, asked) = oneshot::channel();
        let ticket = Ticket { work: work.clone(), change: None, _room: None };
        _ = self.orders.send(Some((Order::Assemble { chunk_bytes, spans, missing }, ticket)));
        Box::pin(async { asked.await.map_err(|_| Error::Interrupted)?.await })
    }

    /// Reports a failure of the sink after the answers to all earlier orders, one of which may be
    /// its real cause.
    pub(super) fn fail_in_order(&self, work: &Arc<Work>, error: Error) {
        let ticket = Ticket { work: work.clone(), change: None, _room: None };
        _ = self.orders.send(Some((Order::Fail(error), ticket)));
    }

    /// No more orders follow.
    pub(super) fn end(&self) {
        _ = self.orders.send(None);
    }

    /// Carries out the orders, and commits. Returns the sink's receipts, if they are `wanted`.
    pub(super) async fn run(
        &self,
        queue: Queue,
        wanted: impl Fn() -> bool,
    ) -> Result<Vec<u64>, Error> {
        let (sending, sent) = mpsc::unbounded_channel();
        let passed = async {
            if self.pass(queue, sending).await? == 0 {
                return Ok((Vec::new(), Vec::new()));
            }
            let committed = self.ends.sink().commit();
            let receipts = if wanted() { self.ends.sink().receipts().await? } else { Vec::new() };
            Ok((committed.await?, receipts))
        };
        let carried_out = async { tokio::try_join!(passed, self.hear(sent)) };
        let ((failures, receipts), ()) = tokio::select! {
            biased;
            error = self.widen() => return Err(error),
            carried_out = carried_out => carried_out?,
        };
        for failure in failures {
            self.report(Side::Sink, failure.path, failure.message);
        }
        Ok(receipts)
    }

    /// Fits the window to the link's round trip. Returns only on failure.
    async fn widen(&self) -> Error {
        let began = Instant::now();
        if let Err(error) = self.ends.far().ping().await {
            return error;
        }
        let in_flight = (began.elapsed().as_secs_f64() * WINDOW_BYTES_PER_SECOND) as usize;
        self.window.add_permits(in_flight.min(WINDOW_BYTES.len()));
        std::future::pending().await
    }

    /// Returns how many edits it has passed on.
    async fn pass(
        &self,
        mut queue: Queue,
        sent: mpsc::UnboundedSender<Sent>,
    ) -> Result<u64, Error> {
        let mut count = 0;
        while let Some(Some((order, mut ticket))) = queue.0.recv().await {
            let work = &ticket.work;
            let mut file_bytes = 0;
            let mut link_bytes = 0;
            let edit = match order {
                Order::Assemble { chunk_bytes, spans, missing } => {
                    let path = work.node.path.clone();
                    _ = missing.send(self.ends.sink().assemble(path, chunk_bytes, spans));
                    continue;
                }
                Order::Fail(error) => {
                    let answer = Box::pin(std::future::ready(Err(error)));
                    _ = sent.send(Sent { ticket, answer, file_bytes, link_bytes });
                    continue;
                }
                Order::Edit(Edit::Finish(node)) if work.has_failed() => {
                    ticket.change = None;
                    Edit::Discard(node.path)
                }
                Order::Edit(edit) => edit,
                Order::Store { offset, len, data } => match data.await {
                    Err(error) => {
                        self.fail(Side::Source, work, error)?;
                        continue;
                    }
                    Ok(_) if work.has_failed() => continue,
                    Ok(data) if data.len() > len as usize => {
                        return Err(Error::protocol("more data than was asked for"));
                    }
                    Ok(data) => {
                        file_bytes = len;
                        link_bytes = data.len();
                        Edit::Store { node: work.node.clone(), offset, len, data }
                    }
                },
            };
            count += 1;
            let answer = self.ends.sink().apply(edit);
            _ = sent.send(Sent { ticket, answer, file_bytes, link_bytes });
        }
        Ok(count)
    }

    async fn hear(&self, mut sent: mpsc::UnboundedReceiver<Sent>) -> Result<(), Error> {
        let mut since = Instant::now();
        let mut carried = 0;
        while let Some(Sent { ticket, answer, file_bytes, link_bytes }) = sent.recv().await {
            let path = &ticket.work.node.path;
            self.tally.state().at.clone_from(path);
            match (answer.await, ticket.change) {
                (Ok(()), Some(change)) => self.tally.changed(change, path),
                (Ok(()), None) => {}
                (Err(error), _) => self.fail(Side::Sink, &ticket.work, error)?,
            }
            self.tally.sent(link_bytes);
            self.tally.advanced(file_bytes.into());
            carried += link_bytes;
            if since.elapsed() >= MEASURED_OVER {
                let is_slow =
                    (carried as f64) < FAST_LINK_BYTES_PER_SECOND * since.elapsed().as_secs_f64();
                self.compress.store(is_slow && !self.ends.far().is_plain(), Relaxed);
                since = Instant::now();
                carried = 0;
            }
        }
        Ok(())
    }

    /// Reports a failure of one path. Any other error is returned, and ends the copy.
    pub(super) fn fail(&self, side: Side, work: &Work, error: Error) -> Result<(), Error> {
        let Error::File { message, .. } = error else {
            self.tally.state().at.clone_from(&work.node.path);
            return Err(error);
        };
        if !work.has_failed.swap(true, Relaxed) {
            self.report(side, work.node.path.clone(), message);
        }
        Ok(())
    }

    fn report(&self, side: Side, path: String, message: String) {
        let mut leftovers = self.leftovers.lock().unwrap_or_else(PoisonError::into_inner);
        let is_ours = is_in_tree(&path);
        let may_retry =
            self.on_change == OnChange::Retry && leftovers.changed.len() < MAX_LEFTOVERS;
        if is_ours && may_retry && message == CHANGED {
            return leftovers.changed.push(path);
        }
        self.tally.fail(side, &path, message);
        if is_ours && side == Side::Sink && leftovers.refused.len() < MAX_LEFTOVERS {
            leftovers.refused.push(path);
        }
    }

    pub(super) fn into_leftovers(self) -> Leftovers {
        self.leftovers.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

fn work_for(edit: &Edit) -> Arc<Work> {
    Work::on(match edit {
        Edit::Store { node, .. } | Edit::Finish(node) | Edit::Place(node) | Edit::Seal(node) => {
            node.clone()
        }
        Edit::Create { path, .. }
        | Edit::Discard(path)
        | Edit::Remove(path)
        | Edit::Sweep(path) => Node { path: path.clone(), ..Node::default() },
    })
}

async fn room(window: &Arc<Semaphore>, work: &Work, len: u32) -> Option<OwnedSemaphorePermit> {
    let bytes = REQUEST_BYTES + work.node.path.len() + work.node.text.len() + len as usize;
    window.clone().acquire_many_owned(bytes.min(WINDOW_BYTES.start) as u32).await.ok()
}

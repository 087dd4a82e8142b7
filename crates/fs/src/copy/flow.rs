//! Carrying out a plan. Three stages run at once, so no request waits for another's answer: one asks
//! the source, one passes its answers to the sink, and one hears from the sink.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use sandwire_fs_proto::{Node, Reply, Request};
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};

use super::ends::End;
use super::plan::Step;
use super::tally::{Side, Tally};
use super::{Change, CopyOptions, Event};
use crate::Error;
use crate::client::Answer;

const PIECE_BYTES: u32 = 256 << 10;

/// All that is under way: the least, and what a link of this speed holds, up to the most. More would
/// only pile up in ssh, whose buffers are slow to grow.
const WINDOW_BYTES: Range<usize> = 1 << 20..8 << 20;
const WINDOW_BYTES_PER_SECOND: f64 = 400e6;
/// Each request counts for a little, too.
const REQUEST_BYTES: u32 = 1 << 10;

/// A link faster than this gains nothing from LZ4. Its speed is measured over this long.
const FAST_LINK_BYTES_PER_SECOND: f64 = 130e6;
const MEASURED_OVER: Duration = Duration::from_millis(50);

/// What is being done to one path.
struct Work {
    node: Node,
    change: Option<Change>,
    /// Its other pieces are then dropped, and it is reported once.
    failed: AtomicBool,
}

enum Order {
    Tell(Request),
    Store { offset: u64, len: u32, data: Answer },
}

struct Sent<'a> {
    work: Arc<Work>,
    answer: Answer,
    /// Of the file, and on the link.
    bytes: (u32, usize),
    is_last: bool,
    _room: SemaphorePermit<'a>,
}

struct Flow<'a> {
    source: &'a End,
    sink: &'a End,
    options: &'a CopyOptions,
    tally: &'a Tally<'a>,
    window: Semaphore,
    pack: AtomicBool,
}

type Ordered<'a> = (Arc<Work>, Order, SemaphorePermit<'a>);

pub(super) async fn run(
    source: &End,
    sink: &End,
    options: &CopyOptions,
    tally: &Tally<'_>,
    steps: mpsc::Receiver<Step>,
) -> Result<(), Error> {
    let flow = Flow {
        source,
        sink,
        options,
        tally,
        window: Semaphore::new(WINDOW_BYTES.start),
        pack: false.into(),
    };
    let ((orders, ordered), (sending, sent)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let ((), stop, (), ()) = tokio::try_join!(biased; flow.widen(), flow.ask(steps, orders), flow.pass(ordered, sending), flow.hear(sent))?;
    match sink.send(Request::Commit {}).await? {
        _ if options.dry_run => {}
        Reply::Committed { failures } => {
            failures.into_iter().for_each(|it| tally.fail(Side::Sink, &it.path, it.message))
        }
        other => return Err(Error::unexpected(&sink.path, other)),
    }
    stop.map_or(Ok(()), |(path, reason)| {
        tally.state().at = path;
        Err(reason)
    })
}

impl Flow<'_> {
    /// Times a round trip, for which any answer will do.
    async fn widen(&self) -> Result<(), Error> {
        let began = Instant::now();
        tokio::try_join!(self.source.send(Request::Hello {}), self.sink.send(Request::Hello {}))?;
        let in_flight = (began.elapsed().as_secs_f64() * WINDOW_BYTES_PER_SECOND) as usize;
        self.window.add_permits(in_flight.min(WINDOW_BYTES.len()));
        Ok(())
    }

    /// Returns where and why the plan has stopped early, if it has.
    async fn ask<'a>(
        &'a self,
        mut steps: mpsc::Receiver<Step>,
        orders: mpsc::UnboundedSender<Ordered<'a>>,
    ) -> Result<Option<(String, Error)>, Error> {
        let work = |node, change| Arc::new(Work { node, change, failed: false.into() });
        while let Some(step) = steps.recv().await {
            let (request, path, change) = match step {
                Step::Stop { path, reason } => return Ok(Some((path, reason))),
                Step::Tell { request, path, change } => (request, path, change),
                Step::File { node, old, hashes, partial } => match old {
                    Some(old) if is_same(hashes).await? => {
                        self.tally.state().report.unchanged += 1;
                        self.tally.tell(Event::Advanced(node.size));
                        if (old.mode, old.mtime, old.mtime_nanos)
                            == (node.mode, node.mtime, node.mtime_nanos)
                        {
                            continue;
                        }
                        (Request::Seal { node: node.clone() }, node.path, None)
                    }
                    _ if self.options.dry_run => {
                        (Request::Commit {}, node.path, Some(Change::Copy))
                    }
                    _ => {
                        let from = self.resumable(&node, partial).await?;
                        self.fetch(work(node, Some(Change::Copy)), from, &orders).await;
                        continue;
                    }
                },
            };
            if self.options.dry_run {
                change.inspect(|&change| self.tally.changed(change, &path));
            } else {
                _ = orders.send((
                    work(Node { path, ..Node::default() }, change),
                    Order::Tell(request),
                    self.room(0).await,
                ));
            }
        }
        Ok(None)
    }

    /// How much of the file a broken copy has left, if that is still how the source begins.
    async fn resumable(&self, node: &Node, partial: Option<Answer>) -> Result<u64, Error> {
        let Some(partial) = partial else { return Ok(0) };
        let left = partial.await?;
        let Reply::Digest { len, .. } = left else { return Ok(0) };
        let source = self
            .source
            .send(Request::Hash { path: node.path.clone(), partial: false, len })
            .await?;
        Ok(if source == left && len <= node.size { len } else { 0 })
    }

    async fn fetch<'a>(
        &'a self,
        work: Arc<Work>,
        mut offset: u64,
        orders: &mpsc::UnboundedSender<Ordered<'a>>,
    ) {
        let Node { path, stamp, size, .. } = &work.node;
        self.tally.tell(Event::Advanced(offset));
        // Even an empty file has a piece.
        while !work.failed.load(Relaxed) {
            let len = (size - offset).min(PIECE_BYTES.into()) as u32;
            let room = self.room(len).await;
            let data = self.source.send(Request::Fetch {
                path: path.clone(),
                stamp: *stamp,
                offset,
                len,
                pack: self.pack.load(Relaxed),
            });
            _ = orders.send((work.clone(), Order::Store { offset, len, data }, room));
            offset += u64::from(len);
            if offset == *size {
                break;
            }
        }
    }

    async fn room(&self, len: u32) -> SemaphorePermit<'_> {
        self.window.acquire_many(len + REQUEST_BYTES).await.expect("the window is never closed")
    }

    async fn pass<'a>(
        &'a self,
        mut orders: mpsc::UnboundedReceiver<Ordered<'a>>,
        sent: mpsc::UnboundedSender<Sent<'a>>,
    ) -> Result<(), Error> {
        while let Some((work, order, _room)) = orders.recv().await {
            let (request, bytes, is_last) = match order {
                Order::Tell(request) => (request, (0, 0), true),
                Order::Store { offset, len, data } => match self.awaited(&work, data).await? {
                    _ if work.failed.load(Relaxed) => continue,
                    Reply::Data { data } if data.len() <= len as usize => {
                        let (bytes, is_last) =
                            ((len, data.len()), offset + u64::from(len) == work.node.size);
                        (
                            Request::Store { node: work.node.clone(), offset, len, data },
                            bytes,
                            is_last,
                        )
                    }
                    other => {
                        self.fail(Side::Source, &work, other)?;
                        continue;
                    }
                },
            };
            _ = sent.send(Sent { answer: self.sink.send(request), work, bytes, is_last, _room });
        }
        Ok(())
    }

    async fn hear(&self, mut sent: mpsc::UnboundedReceiver<Sent<'_>>) -> Result<(), Error> {
        let (mut since, mut carried) = (Instant::now(), 0);
        while let Some(Sent { work, answer, bytes: (len, on_link), is_last, _room }) =
            sent.recv().await
        {
            self.tally.state().at.clone_from(&work.node.path);
            match answer.await? {
                Reply::Done {} => work
                    .change
                    .filter(|_| is_last)
                    .into_iter()
                    .for_each(|it| self.tally.changed(it, &work.node.path)),
                other => self.fail(Side::Sink, &work, other)?,
            }
            self.tally.state().report.bytes_sent += on_link as u64;
            self.tally.tell(Event::Advanced(len.into()));
            carried += on_link;
            if since.elapsed() >= MEASURED_OVER {
                let is_slow =
                    (carried as f64) < FAST_LINK_BYTES_PER_SECOND * since.elapsed().as_secs_f64();
                self.pack.store(is_slow && !self.sink.is_plain, Relaxed);
                (since, carried) = (Instant::now(), 0);
            }
        }
        Ok(())
    }

    async fn awaited(&self, work: &Work, answer: Answer) -> Result<Reply, Error> {
        answer.await.inspect_err(|_| self.tally.state().at.clone_from(&work.node.path))
    }

    fn fail(&self, side: Side, work: &Work, reply: Reply) -> Result<(), Error> {
        let Reply::Err { message, .. } = reply else { return Err(Error::unexpected("", reply)) };
        if !work.failed.swap(true, Relaxed) {
            self.tally.fail(side, &work.node.path, message);
        }
        Ok(())
    }
}

/// Without hashes, the size and the time have said so.
async fn is_same(hashes: Option<[Answer; 2]>) -> Result<bool, Error> {
    let Some([source, sink]) = hashes else { return Ok(true) };
    let source = source.await?;
    Ok(matches!(source, Reply::Digest { .. }) && source == sink.await?)
}

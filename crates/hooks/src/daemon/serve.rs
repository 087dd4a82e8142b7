//! A shim's stream of frames.

use std::io;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use sandwire_hooks_proto::{Body, Decision, Event, Frame, Undecodable};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Daemon;
use super::context::Context;
use super::input::{self, Batch};
use super::queue::{MAX_WAITING_BYTES, Queue, weight};
use crate::{Failure, Handler};

impl<H: Handler> Daemon<H> {
    /// Answers the frames of `input` until it ends, and then lets the observed events drain.
    pub async fn serve(
        &self,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let queue = Queue::default();
        let (replies, mut batches) = mpsc::channel::<Vec<u8>>(4);
        let (decoded, frames) = mpsc::channel(2);
        let read = input::read(self.provider, input, decoded);
        let dispatcher = Dispatcher {
            daemon: self,
            queue: &queue,
            context: Context::default(),
            gates: FuturesUnordered::new(),
            gate_bytes: 0,
            replies: Vec::new(),
        };
        let answer = async {
            let ended = dispatcher.run(frames, replies).await;
            queue.close();
            ended
        };
        let write = async move {
            while let Some(batch) = batches.recv().await {
                output.write_all(&batch).await?;
                output.flush().await?;
            }
            Ok(())
        };
        let observe = async {
            while let Some(event) = queue.next().await {
                self.decide(&event, Instant::now() + self.allowance(None)).await;
            }
        };
        let (read, answered, written, ()) = tokio::join!(read, answer, write, observe);
        read.and(answered).and(written)
    }
}

struct Dispatcher<'a, H> {
    daemon: &'a Daemon<H>,
    queue: &'a Queue,
    context: Context,
    /// The events whose hosts are waiting.
    gates: FuturesUnordered<BoxFuture<'a, (i64, Arc<Event>, Decision)>>,
    gate_bytes: usize,
    replies: Vec<u8>,
}

impl<H: Handler> Dispatcher<'_, H> {
    async fn run(
        mut self,
        mut input: mpsc::Receiver<Batch>,
        replies: mpsc::Sender<Vec<u8>>,
    ) -> io::Result<()> {
        let mut is_open = true;
        while is_open || !self.gates.is_empty() {
            tokio::select! {
                biased;
                Some(decided) = self.gates.next() => self.settle(decided),
                batch = input.recv(), if is_open => match batch {
                    Some(batch) => self.accept_all(batch).await?,
                    None => is_open = false,
                },
            }
            if !self.replies.is_empty()
                && replies.send(std::mem::take(&mut self.replies)).await.is_err()
            {
                break;
            }
        }
        Ok(())
    }

    async fn accept_all(&mut self, batch: Batch) -> io::Result<()> {
        let frames = batch.frames.await?;
        if frames.len() > 1 {
            // Lets the next batch be read, so that it is decoded meanwhile.
            tokio::task::yield_now().await;
        }
        self.daemon.handler.refresh();
        for frame in frames {
            self.accept(frame, batch.arrival).await;
        }
        Ok(())
    }

    async fn accept(&mut self, frame: Result<Frame, Undecodable>, arrival: Instant) {
        let daemon = self.daemon;
        let frame = match frame {
            Ok(frame) => frame,
            Err(refused) => {
                return match refused.seq {
                    Some(seq) => daemon.refuse(seq, refused, &mut self.replies),
                    None => tracing::warn!("ignored a line: {refused}"),
                };
            }
        };
        match frame.body {
            Body::Initialize { directory, project, inventory } => {
                self.context.initialize(directory, project, inventory)
            }
            Body::GateTimeout { call, reason } => self.context.timed_out(&call, &reason),
            Body::Event(mut event) => {
                if let Some(inventory) = self.context.complete(&mut event) {
                    self.observe(inventory.into());
                }
                if daemon.provider.heeds(event.kind) {
                    let deadline = arrival + daemon.allowance(frame.timeout.or(daemon.patience));
                    return self.gate(frame.seq, event.into(), deadline).await;
                }
                self.observe(event.into());
            }
        }
        daemon.acknowledge(frame.seq, &mut self.replies);
    }

    async fn gate(&mut self, seq: i64, event: Arc<Event>, deadline: Instant) {
        let daemon = self.daemon;
        let others = self.gate_bytes;
        self.gate_bytes += weight(&event);
        if others > 0 && self.gate_bytes > MAX_WAITING_BYTES {
            let decision = daemon.conclude(&event, Err(Failure::Overloaded));
            return self.settle((seq, event, decision));
        }
        let mut gate = Box::pin(async move {
            let started = Instant::now();
            let decision = daemon.decide(&event, deadline).await;
            if started.elapsed() > (deadline - started) * 4 / 5 {
                tracing::warn!("gate {seq} took over 80% of its time");
            }
            (seq, event, decision)
        });
        // What rules alone decide is answered in order, before the next frame is read.
        match std::future::poll_fn(|context| gate.as_mut().poll(context).into()).await {
            std::task::Poll::Ready(decided) => self.settle(decided),
            std::task::Poll::Pending => self.gates.push(gate),
        }
    }

    fn settle(&mut self, (seq, event, decision): (i64, Arc<Event>, Decision)) {
        self.gate_bytes -= weight(&event);
        self.context.decided(&event, &decision);
        decision.write(seq, &event, &mut self.replies);
    }

    fn observe(&self, event: Arc<Event>) {
        for dropped in self.queue.push(event) {
            // A log that cannot be written is reported with the next event that is decided.
            _ = self.daemon.handler.record(
                &dropped,
                &Decision::default(),
                Some(&Failure::Overloaded),
            );
        }
    }
}

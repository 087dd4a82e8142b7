//! The daemon's end of a `sandwire.wait`. The output is searched here, and never crosses the link.

use std::io;
use std::time::Duration;

use sandwire_process::blocking;
use sandwire_session_proto::follow::{Close, Event, Packet};
use sandwire_session_proto::jobs::WaitParams;
use sandwire_session_proto::{Code, Response, RpcError, call};
use sandwire_transport::until_deadline;
use tokio::time::{Instant, sleep};

use super::delivery::{SHORTEST_KEEPALIVE, following, silence_limit, unreadable};
use super::reading::Reading;
use super::rpc::{Reply, internal};
use super::search::{Match, Search};
use crate::link::{FOREVER, Incoming, Link, Outgoing};

/// How much output is searched at once. It is more than a job can print between two searches, so
/// the search keeps up.
const SEARCH_BYTES: usize = 1 << 20;

/// More than this is searched on another thread, so that no pattern can stall the session.
const INLINE_BYTES: usize = 1 << 10;

/// How long the rest of a line that already matches is waited for. Programs print a line in pieces,
/// and `port 81` may be the start of `port 8123`. But a prompt never gets its newline.
const REST_OF_LINE: Duration = Duration::from_millis(500);

/// Answers the request `id`, which is about the job that `reading` reads from its start.
pub(super) async fn serve(
    id: u64,
    params: &WaitParams,
    reading: Reading,
    link: &mut Link,
) -> Result<Reply, RpcError> {
    let deadline =
        params.timeout_ms.and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
    let search = match params.pattern.clone() {
        Some(pattern) => {
            let compiled = blocking(move || Search::new(&pattern)).await;
            Some(compiled.map_err(|error| Code::INVALID_PARAMS.because(error))?)
        }
        None => None,
    };
    let Link { incoming, outgoing } = link;
    outgoing.queue(&Response::new::<call::Wait>(id, Ok(&following(&reading)))).map_err(internal)?;

    let mut waiter = Waiter { reading, deadline, gone: 0 };
    let outcome = tokio::select! {
        biased;
        outcome = waiter.wait(search) => outcome,
        _ = send_keepalives(outgoing, params.keepalive_ms) => return Ok(Reply::Broken),
        () = client_gone(incoming, params.keepalive_ms) => return Ok(Reply::Broken),
    };
    waiter.close(outcome, outgoing);
    Ok(Reply::Streamed)
}

async fn send_keepalives(outgoing: &mut Outgoing, keepalive_ms: u64) -> io::Result<()> {
    loop {
        outgoing.flush(FOREVER).await?;
        sleep(Duration::from_millis(keepalive_ms).max(SHORTEST_KEEPALIVE)).await;
        outgoing.queue_event(Event::Keepalive);
    }
}

async fn client_gone(incoming: &mut Incoming, keepalive_ms: u64) {
    while let Ok(Some(_)) = incoming.receive(silence_limit(keepalive_ms)).await {}
}

enum Outcome {
    Matched(Match),
    Ended,
    TimedOut,
}

struct Waiter {
    reading: Reading,
    deadline: Option<Instant>,
    /// How many bytes were dropped before they could be searched.
    gone: u64,
}

impl Waiter {
    async fn wait(&mut self, search: Option<Search>) -> io::Result<Outcome> {
        match search {
            Some(search) => self.wait_for_line(search).await,
            None => Ok(self.wait_for_end().await),
        }
    }

    async fn wait_for_end(&mut self) -> Outcome {
        while !self.reading.is_closed() {
            if self.is_overdue() {
                return Outcome::TimedOut;
            }
            self.await_news().await;
        }
        Outcome::Ended
    }

    async fn wait_for_line(&mut self, mut search: Search) -> io::Result<Outcome> {
        let present_end = self.reading.end().unwrap_or(u64::MAX);
        loop {
            self.read_into(&mut search)?;
            let is_last = self.reading.has_caught_up() && self.reading.is_closed();
            if is_last {
                search.end_lines();
            }
            let found;
            (found, search) = find(search).await;
            match found {
                Some(found) => return self.finish_line(found, search).await.map(Outcome::Matched),
                None if is_last => return Ok(Outcome::Ended),
                None => {}
            }
            // The output of a job that has ended is searched whole, however long that takes.
            let may_time_out = self.reading.offset() >= present_end && !self.reading.is_closed();
            if may_time_out && self.is_overdue() {
                return Ok(Outcome::TimedOut);
            }
            if may_time_out && self.reading.has_caught_up() {
                self.await_news().await;
            } else {
                tokio::task::yield_now().await;
            }
        }
    }

    async fn finish_line(&mut self, mut found: Match, mut search: Search) -> io::Result<Match> {
        let soon = Instant::now() + REST_OF_LINE;
        self.deadline = Some(self.deadline.map_or(soon, |deadline| deadline.min(soon)));
        while found.may_go_on && !self.is_overdue() {
            match (self.reading.has_caught_up(), self.reading.is_closed()) {
                (true, true) => break,
                (true, false) => self.await_news().await,
                (false, _) => tokio::task::yield_now().await,
            }
            self.read_into(&mut search)?;
            let longer;
            (longer, search) = find(search).await;
            found = longer.unwrap_or(found);
        }
        Ok(found)
    }

    /// Stops after a few reads, also if they have found only the output of other jobs.
    fn read_into(&mut self, search: &mut Search) -> io::Result<()> {
        const READS: usize = 16;
        // Well below the size for which the allocator asks the kernel each time.
        const READ_BYTES: usize = SEARCH_BYTES / READS;
        for _ in 0..READS {
            let batch = self.reading.read_at_most(READ_BYTES)?;
            if batch.gone > 0 {
                self.gone += batch.gone + search.len() as u64;
                search.note_gap();
            }
            for span in batch.spans {
                search.push(span.channel, &span.data);
            }
        }
        Ok(())
    }

    fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    async fn await_news(&mut self) {
        let time_up = until_deadline(self.deadline);
        tokio::select! {
            () = self.reading.changed() => {}
            () = time_up => {}
        }
    }

    /// Queues the last packets.
    fn close(self, outcome: io::Result<Outcome>, outgoing: &mut Outgoing) {
        let next_offset = self.reading.offset();
        let job = self.reading.record().map(|record| record.job.clone());
        let mut close = Close { next_offset, job, ..Default::default() };
        if self.gone > 0 {
            outgoing.queue_event(Event::Gone { bytes: self.gone, next_offset });
        }
        match outcome {
            Ok(Outcome::Matched(Match { channel, line, .. })) => {
                outgoing.queue_packet(&Packet::Output { channel, next_offset, data: line.into() });
            }
            // The job's `end` tells these apart.
            Ok(Outcome::Ended | Outcome::TimedOut) => {}
            Err(error) => close.error = Some(unreadable(error)),
        }
        outgoing.queue_packet(&Packet::Close(close));
    }
}

async fn find(mut search: Search) -> (Option<Match>, Search) {
    if search.len() <= INLINE_BYTES {
        return (search.find(), search);
    }
    blocking(move || (search.find(), search)).await
}

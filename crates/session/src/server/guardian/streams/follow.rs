//! The guardian's end of a `sandwire.follow`: output out, input in, and a person who may be watching.

use std::cell::Cell;
use std::time::Duration;

use bytes::Bytes;
use sandwire_session_proto::follow::{
    Event, Extent, FollowParams, INPUT_WINDOW_BYTES, Input, InputProgress, InputState, Packet,
};
use sandwire_session_proto::stream::Source;
use sandwire_session_proto::{Code, RpcError};
use tokio::sync::{mpsc, watch};

use super::{Found, Streams};
use crate::link::{Incoming, Link};
use crate::server::delivery::{Stream, silence_limit};
use crate::server::guardian::core::{Departures, InputError, Job, Session};
use crate::server::reading::{Part, Reading};
use crate::server::rpc::Reply;
use crate::server::tail;

/// A job that takes a packet within this time is keeping up with its input.
const KEEPING_UP: Duration = Duration::from_millis(100);

enum InputItem {
    Data { offset: u64, data: Bytes },
    End,
}

/// How the client's direction of a stream has ended.
enum Departure {
    Left,
    /// By Ctrl-D at an empty prompt.
    Detached,
    Lost,
}

impl Streams {
    pub(crate) async fn follow_source(
        &self,
        session: Option<&Session>,
        source: &Source,
        call: (u64, &FollowParams),
        link: &mut Link,
    ) -> Result<Reply, RpcError> {
        let (_, params) = call;
        if *source == (Source::Job { id: None }) && params.input.is_some() {
            let idle = || Code::REFUSED.because("no command is running to take the input");
            let job = session.and_then(Session::running_foreground).ok_or_else(idle)?;
            return self.follow_job(session, Found::Held(job), call, link).await;
        }
        match self.open(session, source, params.offset).await? {
            (_, Some(found)) => self.follow_job(session, found, call, link).await,
            (reading, None) if *source == Source::Terminal => {
                let served = serve(reading, None, session.map(Session::departures), call, link);
                self.attached(session, None, params, served).await
            }
            (reading, None) => serve(reading, None, None, call, link).await,
        }
    }

    /// `call` is the request's id and params.
    pub(crate) async fn follow_job(
        &self,
        session: Option<&Session>,
        found: Found,
        call: (u64, &FollowParams),
        link: &mut Link,
    ) -> Result<Reply, RpcError> {
        let (_, params) = call;
        let reading = self.recorder.read(Part::job(found.record()), params.offset);
        let job = found.held().map(|job| &**job);
        let served = serve(reading, job, None, call, link);
        if params.viewer.is_some() && job.is_some_and(Job::is_running) {
            self.attached(session, job, params, served).await
        } else {
            served.await
        }
    }

    /// Awaits `served` with a person attached.
    async fn attached<T>(
        &self,
        session: Option<&Session>,
        job: Option<&Job>,
        params: &FollowParams,
        served: impl Future<Output = T>,
    ) -> T {
        let Some(session) = session else { return served.await };
        let _viewer = session.attach(job, params.viewer.and_then(|viewer| viewer.size)).await;
        self.stand_in.take();
        self.attached_streams.update(|count| count + 1);
        let result = served.await;
        self.attached_streams.update(|count| count - 1);
        result
    }
}

async fn serve(
    mut reading: Reading,
    job: Option<&Job>,
    departures: Option<&Departures>,
    (id, params): (u64, &FollowParams),
    link: &mut Link,
) -> Result<Reply, RpcError> {
    let Link { incoming, outgoing } = link;
    if let Some(lines) = params.tail {
        tail::skip_to_last(lines, &mut reading).await?;
    }
    let sent = Cell::new(reading.offset());
    let note_reader = || {
        let wants_all = params.extent == Extent::All && params.abridge.is_none();
        if let Some(job) = job.filter(|_| wants_all) {
            job.output.note_reader(&params.reader, sent.get());
        }
    };
    note_reader();
    let progress = watch::Sender::new(InputProgress::default());
    let input = params.input.as_ref().map(|_| progress.subscribe());
    let mut stream = Stream::open(id, params, reading, input, outgoing)?;

    let (queue, queued) = mpsc::unbounded_channel();
    let feed = async {
        if let (Some(job), Some(input)) = (job, &params.input) {
            feed(job, input, queued, &progress).await;
        }
        std::future::pending().await
    };
    let silence = silence_limit(params.keepalive_ms);
    let send = stream.run(outgoing, |offset| {
        sent.set(offset);
        note_reader();
    });
    let detached = async {
        match departures {
            Some(departures) => departures.left(&params.reader).await,
            None => std::future::pending().await,
        }
    };
    let departure = tokio::select! {
        // Input first, so that the close of a job that has ended is exact about it.
        biased;
        never = feed => never,
        departure = receive(incoming, silence, queue, &progress, note_reader) => departure,
        sent = send => if sent.is_ok() { Departure::Left } else { Departure::Lost },
        () = detached => Departure::Detached,
    };
    Ok(match departure {
        Departure::Left => {
            stream.close(outgoing);
            Reply::Streamed
        }
        Departure::Detached => {
            outgoing.queue_event(Event::Detach);
            stream.close(outgoing);
            Reply::Streamed
        }
        Departure::Lost => Reply::Broken,
    })
}

/// Reads on however slowly the job takes its input, since the window bounds what can be queued.
async fn receive(
    incoming: &mut Incoming,
    silence: Duration,
    queue: mpsc::UnboundedSender<InputItem>,
    progress: &watch::Sender<InputProgress>,
    heard: impl Fn(),
) -> Departure {
    let mut first_offset = None;
    while let Ok(Some(body)) = incoming.receive(silence).await {
        heard();
        match Packet::parse(body) {
            Ok(Packet::Input { offset, data }) => {
                let taken = progress.borrow().taken.max(*first_offset.get_or_insert(offset));
                if offset.saturating_add(data.len() as u64)
                    > taken.saturating_add(INPUT_WINDOW_BYTES)
                {
                    break;
                }
                let end = offset.saturating_add(data.len() as u64);
                _ = queue.send(InputItem::Data { offset, data });
                // While the job keeps up, the next packet can have this one's memory.
                if taken >= offset {
                    let mut changes = progress.subscribe();
                    let written = changes.wait_for(|progress| progress.taken >= end);
                    _ = tokio::time::timeout(KEEPING_UP, written).await;
                }
            }
            Ok(Packet::Event(Event::InputEnd)) => _ = queue.send(InputItem::End),
            Ok(Packet::Event(Event::Leave)) => return Departure::Left,
            Ok(Packet::Event(_)) => {}
            _ => break,
        }
    }
    Departure::Lost
}

/// Writes the client's input to `job`, until that ends or is refused.
async fn feed(
    job: &Job,
    input: &Input,
    mut queued: mpsc::UnboundedReceiver<InputItem>,
    progress: &watch::Sender<InputProgress>,
) {
    let write = async |offset: u64, data: &[u8]| {
        loop {
            let taken = job.input_taken(&input.writer);
            progress.send_if_modified(|progress| {
                std::mem::replace(&mut progress.taken, taken) != taken
            });
            if taken >= offset.saturating_add(data.len() as u64) {
                return Ok::<_, InputError>(());
            }
            job.write_input(&input.writer, offset, data).await?;
        }
    };
    let fed = async {
        write(0, &input.data).await?;
        let mut has_ended = input.end;
        while !has_ended {
            match queued.recv().await {
                Some(InputItem::Data { offset, data }) => write(offset, &data).await?,
                Some(InputItem::End) => has_ended = true,
                None => std::future::pending().await,
            }
        }
        job.end_input(&input.writer).await
    };
    let state = match fed.await {
        Ok(()) => InputState::Ended,
        Err(error) => InputState::Refused(error.to_string()),
    };
    progress.send_modify(|progress| progress.state = state);
}

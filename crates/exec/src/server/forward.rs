//! One connection in the sandbox, as if it were a command's stdin and stdout.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use sandwire_exec_proto::extension::Forward;
use sandwire_exec_proto::{Channel, Frame};
use sandwire_transport::endpoint::{Connection, EndpointListener};
use sandwire_transport::{Endpoint, Parcel, Reader, Writer};
use tokio::sync::watch;

use super::input::{self, Progress, Sink};
use super::output::{OutputSender, TURN_BYTES};
use super::refusal::Refusal;
use super::{Client, Verdict};
use crate::wire::endpoint_of;

/// The listeners that `listen` requests hold, for `accept` requests to find.
#[derive(Clone, Default)]
pub(super) struct Listeners(Arc<Mutex<Vec<Weak<EndpointListener>>>>);

impl Listeners {
    fn add(&self, listener: &Arc<EndpointListener>) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(listener));
    }

    fn find(&self, endpoint: &Endpoint) -> Option<Arc<EndpointListener>> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().filter_map(Weak::upgrade).find(|listener| listener.endpoint() == endpoint)
    }
}

pub(super) async fn connect(request: Forward, client: &mut Client) -> Verdict {
    client.agree(&request.options);
    let endpoint = endpoint_of(&request);
    match client.stop.run_until_cancelled(endpoint.connect()).await? {
        Ok(connection) => carry(connection, client).await,
        Err(cause) => Some(Err(Refusal::Connect(endpoint, cause))),
    }
}

/// Holds a listener for as long as the client stays.
pub(super) async fn listen(
    request: Forward,
    listeners: &Listeners,
    client: &mut Client,
) -> Verdict {
    client.agree(&request.options);
    let endpoint = endpoint_of(&request);
    let listener = match endpoint.listen().await {
        Ok(listener) => Arc::new(listener),
        Err(cause) => return Some(Err(Refusal::Listen(endpoint, cause))),
    };
    listeners.add(&listener);
    _ = client.outgoing.queue(&ready(&listener));
    let (never_readable, _writing_end) = tokio::io::duplex(1);
    join(Reader::new(never_readable), Writer::new(tokio::io::sink()), client).await
}

/// Waits for the next connection of a listener, and carries it.
pub(super) async fn accept(
    request: Forward,
    listeners: &Listeners,
    client: &mut Client,
) -> Verdict {
    client.agree(&request.options);
    let endpoint = endpoint_of(&request);
    let Some(listener) = listeners.find(&endpoint) else {
        return Some(Err(Refusal::NoListener(endpoint)));
    };
    let connection = tokio::select! {
        biased;
        () = client.hangup.wait() => return None,
        () = client.stop.cancelled() => return None,
        connection = listener.accept() => connection,
    };
    _ = client.outgoing.queue(&ready(&listener));
    drop(listener);
    carry(connection, client).await
}

fn ready(listener: &EndpointListener) -> Frame {
    match listener.endpoint() {
        Endpoint::Port(port) => Frame::Ready { port: *port },
        Endpoint::Socket(_) => Frame::Ready { port: 0 },
    }
}

async fn carry(Connection { stream, reset, .. }: Connection, client: &mut Client) -> Verdict {
    let (reader, writer, _) = stream.split();
    let verdict = join(reader, writer, client).await;
    if matches!(verdict, Some(Ok(_))) {
        reset.disarm();
    }
    verdict
}

/// Serves `reader` as a command's stdout, and `writer` as its stdin.
pub(super) async fn join(mut reader: Reader, writer: Writer, client: &mut Client) -> Verdict {
    let terms = client.terms;
    let (progress, mut heard) = watch::channel(Progress::default());
    _ = client.outgoing.queue(&Frame::Started { pid: 0, granted: terms.granted() });
    let output = async {
        let mut sender =
            OutputSender::new(&mut client.outgoing, terms, heard.clone()).await.ok()?;
        let mut parcel = Parcel::default();
        loop {
            match sender.during(parcel.fill(&mut reader, TURN_BYTES)).await.ok()? {
                Ok(0) => break,
                Ok(_) => sender.send(Channel::Stdout, &mut parcel).await.ok()?,
                Err(cause) => return Some(Err(Refusal::Reset(cause))),
            }
        }
        sender.outgoing.send(&Frame::StdoutClose).await.ok()?;
        sender.during(async { _ = heard.wait_for(|input| input.closed).await }).await.ok()?;
        Some(Ok(Frame::exit(0)))
    };
    let sink = Sink::Socket(writer);
    let input = input::feed(&mut client.incoming, &client.hangup, terms, sink, &progress, drop);
    tokio::select! {
        verdict = output => verdict,
        verdict = input => verdict,
        () = client.stop.cancelled() => None,
    }
}

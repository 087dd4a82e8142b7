//! What both daemons do with a connection.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use sandwire_session_proto::follow::Packet;
use sandwire_session_proto::stream::Chunk;
use sandwire_session_proto::{Call, Code, Method, Request, Response, RpcError, frame};
use sandwire_transport::{Accepted, Listener, Stream};

use crate::link::{FOREVER, Link};

/// How long a daemon that ends goes on, so that its last reply leaves.
pub(super) const PARTING: Duration = Duration::from_millis(150);

pub(super) enum Reply {
    Own(Response),
    Output(Chunk),
    /// A guardian's response, which control passes on unread.
    Relayed(Bytes),
    /// A stream has been served, and its close is queued.
    Streamed,
    /// A stream has broken off, so the connection is of no more use.
    Broken,
}

/// A request, and the connection that it came on.
pub(super) struct Exchange<'a> {
    pub(super) method: Method,
    pub(super) request: &'a Request,
    /// The request as it came.
    pub(super) body: &'a [u8],
    pub(super) link: &'a mut Link,
}

pub(super) trait Service: 'static {
    /// What it remembers of one connection.
    type Conversation: Default;

    async fn answer(
        &self,
        conversation: &mut Self::Conversation,
        exchange: Exchange<'_>,
    ) -> Result<Reply, RpcError>;
}

/// Answers `request` as one for the method `C`.
pub(super) async fn typed<C: Call>(
    request: &Request,
    handle: impl AsyncFnOnce(C::Params) -> Result<C::Result, RpcError>,
) -> Result<Reply, RpcError> {
    let result = handle(request.params::<C>()?).await?;
    Ok(reply::<C>(request, &result))
}

pub(super) fn reply<C: Call>(request: &Request, result: &C::Result) -> Reply {
    Reply::Own(Response::new::<C>(request.id, Ok(result)))
}

pub(super) fn internal(cause: impl std::fmt::Display) -> RpcError {
    Code::INTERNAL.because(cause)
}

pub(super) async fn accept(mut listener: Listener, service: Rc<impl Service>) {
    loop {
        // The protocol has no way to refuse a connection but to close it.
        if let Accepted::Ready(stream) = listener.accept().await {
            tokio::task::spawn_local(converse(stream, service.clone()));
        }
    }
}

/// A request is carried through even if its client leaves.
async fn converse<S: Service>(stream: Stream, service: Rc<S>) -> Option<()> {
    let mut link = Link::new(stream);
    let mut conversation = S::Conversation::default();
    loop {
        let body = link.incoming.receive(FOREVER).await.ok()??;
        if Packet::is_packet(&body) {
            // The client had not yet heard that its stream was over.
            continue;
        }
        let request = Request::parse(&body).ok()?;
        let answer = async {
            let method = request.method()?;
            let exchange = Exchange { method, request: &request, body: &body, link: &mut link };
            service.answer(&mut conversation, exchange).await
        };
        // On the heap, so that an idle connection is small.
        let reply = Box::pin(answer).await;
        let outgoing = &mut link.outgoing;
        let queued = match reply {
            Ok(Reply::Own(response)) => outgoing.queue(&response),
            Ok(Reply::Relayed(body)) => frame::write_body(&body, outgoing.queued()),
            Ok(Reply::Output(chunk)) => frame::write_chunk(request.id, &chunk, outgoing.queued()),
            Ok(Reply::Streamed) => Ok(()),
            Ok(Reply::Broken) => return None,
            Err(error) => outgoing.queue(&Response::error(request.id, error)),
        };
        if let Err(error) = queued {
            outgoing.queue(&Response::error(request.id, internal(error))).ok()?;
        }
        outgoing.flush(FOREVER).await.ok()?;
    }
}

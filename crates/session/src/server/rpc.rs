//! What both daemons do with a connection.

use std::rc::Rc;
use std::time::Duration;

use bytes::BytesMut;
use sandwire_session_proto::stream::Chunk;
use sandwire_session_proto::{Call, Code, Method, Request, Response, RpcError, frame};
use sandwire_transport::{Accepted, Listener, Stream};

use crate::link::Link;

/// The protocol has no idle timeout.
pub(super) const FOREVER: Duration = Duration::MAX;

/// How long a daemon that ends goes on, so that its last reply leaves.
pub(super) const PARTING: Duration = Duration::from_millis(150);

pub(super) enum Reply {
    Own(Response),
    Output(Chunk),
    /// A guardian's response, which control passes on unread.
    Relayed(BytesMut),
}

pub(super) trait Service: 'static {
    /// `body` is the request as it came.
    async fn answer(
        self: &Rc<Self>,
        method: Method,
        request: &Request,
        body: &[u8],
    ) -> Result<Reply, RpcError>;
}

/// Answers `request` as one for the method `C`.
pub(super) async fn typed<C: Call>(
    request: &Request,
    handle: impl AsyncFnOnce(C::Params) -> Result<C::Result, RpcError>,
) -> Result<Reply, RpcError> {
    let result = handle(request.params::<C>()?).await?;
    Ok(Reply::Own(Response::new::<C>(request.id, Ok(&result))))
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
async fn converse(stream: Stream, service: Rc<impl Service>) -> Option<()> {
    let mut link = Link::new(stream);
    loop {
        let body = link.receive(FOREVER).await.ok()??;
        let request = Request::parse(&body).ok()?;
        // On the heap, so that an idle connection is small.
        let reply =
            Box::pin(async { service.answer(request.method()?, &request, &body).await }).await;
        let queued =
            match reply.unwrap_or_else(|error| Reply::Own(Response::error(request.id, error))) {
                Reply::Own(response) => link.queue(&response),
                Reply::Relayed(body) => frame::write_body(&body, link.queued()),
                Reply::Output(chunk) => frame::write_chunk(request.id, &chunk, link.queued()),
            };
        if let Err(error) = queued {
            link.queue(&Response::error(request.id, Code::INTERNAL.because(error))).ok()?;
        }
        link.flush(FOREVER).await.ok()?;
    }
}

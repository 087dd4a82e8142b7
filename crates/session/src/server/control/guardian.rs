//! Control's connection to one guardian.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use sandwire_session_proto::{Call, Code, HelloParams, Request, Response, RpcError, call, frame};
use sandwire_transport::unix;

use super::relay::Relay;
use crate::link::{FOREVER, Link};

/// A guardian answers a question at once, or it is stalled.
const ANSWER_WAIT: Duration = Duration::from_secs(2);

/// After this long without a response, the guardian is asked whether it is still there. It gets as
/// long again to say so, which on a crowded machine it may need.
const DOUBT: Duration = Duration::from_secs(5);

pub(super) struct Guardian(Link);

impl Guardian {
    /// `None` if no guardian is behind `socket`.
    pub(super) async fn connect(socket: &Path) -> Result<Option<Self>, RpcError> {
        match unix::connect(socket).await {
            Ok(stream) => Ok(Some(Self(Link::new(stream)))),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
            {
                Ok(None)
            }
            Err(error) => Err(unavailable(error)),
        }
    }

    pub(super) fn is_alive(&mut self) -> bool {
        self.0.is_alive()
    }

    /// Sends a client's request on, and waits for as long as the guardian behind `socket` works.
    pub(super) async fn relay(&mut self, body: &[u8], socket: &Path) -> Result<Bytes, RpcError> {
        frame::write_body(body, self.0.outgoing.queued()).map_err(broken)?;
        let stall = async {
            loop {
                tokio::time::sleep(DOUBT).await;
                if Self::is_stalled(socket, DOUBT).await {
                    return stalled();
                }
            }
        };
        tokio::select! {
            biased;
            response = self.exchange(FOREVER) => response,
            error = Box::pin(stall) => Err(error),
        }
    }

    async fn is_stalled(socket: &Path, patience: Duration) -> bool {
        let Ok(Some(mut guardian)) = Self::connect(socket).await else { return false };
        let hello = guardian.ask_within::<call::Hello>(&HelloParams::default(), patience).await;
        hello.is_err_and(|error| error.code == Code::STALLED)
    }

    /// Passes packets on both ways, until the guardian's close is queued for `client`. Returns this
    /// connection unless the close has cut the client's input short, and so perhaps a frame.
    pub(super) async fn relay_stream(
        mut self,
        client: &mut Link,
    ) -> Result<Option<Self>, frame::Error> {
        let Link { incoming, outgoing } = &mut self.0;
        let mut input = Relay::default();
        let mut output = Relay::default();
        tokio::select! {
            biased;
            closed = output.pass(incoming, &mut client.outgoing) => closed?,
            // A client sends no close.
            ended = input.pass(&mut client.incoming, outgoing) => {
                return ended.and(Err(frame::Error::NoPacket));
            }
        }
        let is_whole = client.incoming.rest_of_frame == 0 && input.is_empty();
        Ok(is_whole.then_some(self))
    }

    pub(super) async fn ask<C: Call>(&mut self, params: &C::Params) -> Result<C::Result, RpcError> {
        self.ask_within::<C>(params, ANSWER_WAIT).await
    }

    pub(super) async fn ask_within<C: Call>(
        &mut self,
        params: &C::Params,
        patience: Duration,
    ) -> Result<C::Result, RpcError> {
        let request = Request::new::<C>(1, params).map_err(broken)?;
        self.0.outgoing.queue(&request).map_err(broken)?;
        let response = Response::parse(&self.exchange(patience).await?).map_err(broken)?;
        response.outcome::<C>().map_err(broken)?
    }

    async fn exchange(&mut self, patience: Duration) -> Result<Bytes, RpcError> {
        self.0.outgoing.flush(patience).await.map_err(broken)?;
        match self.0.incoming.receive(patience).await {
            Ok(Some(body)) => Ok(body),
            Ok(None) => Err(broken(io::Error::from(ErrorKind::UnexpectedEof))),
            Err(frame::Error::Io(error)) if error.kind() == ErrorKind::TimedOut => Err(stalled()),
            Err(error) => Err(broken(error)),
        }
    }
}

fn broken(cause: impl std::fmt::Display) -> RpcError {
    Code::RELAY_BROKEN.because(format!("the session's guardian did not answer: {cause}"))
}

fn stalled() -> RpcError {
    Code::STALLED.because(
        "the session's guardian is stalled, and may still act on this later; `kill` ends the session",
    )
}

pub(super) fn unavailable(cause: impl std::fmt::Display) -> RpcError {
    Code::GUARDIAN_UNAVAILABLE
        .because(format!("cannot reach or start the session's guardian: {cause}"))
}

use std::io;
use std::time::Duration;

use sandwire_session_proto::{
    Agreed, Call, Capability, HelloParams, Request, Response, call, frame,
};
use sandwire_transport::{LinkError, Patience, Stream};
use strum::VariantArray;

use super::Error;
use crate::link::Link;

/// One connection, which carries a request at a time.
pub(super) struct Connection {
    link: Link,
    /// What its hello has said.
    agreed: Option<Agreed>,
    patience: Patience,
    sent: u64,
    answered: u64,
}

impl Connection {
    pub(super) fn new(stream: Stream) -> Self {
        let patience = stream.patience();
        Self { link: Link::new(stream), agreed: None, patience, sent: 0, answered: 0 }
    }

    pub(super) fn if_alive(mut self) -> Option<Self> {
        self.link.is_alive().then_some(self)
    }

    /// For the stream that a `sandwire.follow` has opened.
    pub(super) fn link(&mut self) -> &mut Link {
        &mut self.link
    }

    pub(super) fn is_greeted(&self) -> bool {
        self.agreed.is_some()
    }

    pub(super) fn is_in_step(&self) -> bool {
        self.is_greeted() && self.sent == self.answered && self.link.outgoing.is_flushed()
    }

    pub(super) async fn call<C: Call>(
        &mut self,
        params: &C::Params,
        busy: Duration,
    ) -> Result<C::Result, Error> {
        let needed = C::METHOD.capability();
        // Any other daemon just refuses a method of ours, so those need not wait for the hello.
        let pipelined = self.agreed.is_none() && C::METHOD.is_sandwires();
        if self.agreed.is_none() {
            self.queue::<call::Hello>(&HelloParams::default())?;
            if pipelined {
                self.queue::<C>(params)?;
            }
            let hello = self.answer::<call::Hello>(self.patience.first_limit()).await?;
            self.agreed = Some(hello.negotiate(Capability::VARIANTS)?);
        }
        if let (Some(agreed), Some(needed)) = (&self.agreed, needed) {
            agreed.require(needed)?;
        }
        if !pipelined {
            self.queue::<C>(params)?;
        }
        self.answer::<C>(self.patience.limit().saturating_add(busy)).await
    }

    fn queue<C: Call>(&mut self, params: &C::Params) -> Result<(), Error> {
        let request = Request::new::<C>(self.sent + 1, params).map_err(frame::Error::from);
        request
            .and_then(|request| self.link.outgoing.queue(&request))
            .map_err(Error::Unsendable)?;
        self.sent += 1;
        Ok(())
    }

    async fn answer<C: Call>(&mut self, patience: Duration) -> Result<C::Result, Error> {
        // After any other failure to write, reading tells why.
        if let Err(error) = self.link.outgoing.flush(patience).await
            && error.kind() == io::ErrorKind::TimedOut
        {
            return Err(Error::Link(error.into()));
        }
        let body = match self.link.incoming.receive(patience).await {
            Ok(body) => body.ok_or_else(LinkError::closed)?,
            Err(frame::Error::TooLong(_) | frame::Error::Empty) if self.answered == 0 => {
                let unread = self.link.incoming.unread();
                let excerpt = String::from_utf8_lossy(&unread[..unread.len().min(80)]);
                return Err(LinkError::wrong_peer(&excerpt, "a guardian").into());
            }
            Err(error) => return Err(Error::unreadable(error)),
        };
        self.answered += 1;
        let response = Response::parse(&body).map_err(LinkError::protocol)?;
        if response.id != self.answered {
            return Err(LinkError::protocol("an answer to another request").into());
        }
        Ok(response.outcome::<C>().map_err(LinkError::protocol)??)
    }
}

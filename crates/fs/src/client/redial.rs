//! Going on after a lost link.

use std::sync::PoisonError;

use sandwire_connect::{Connector, Retry};
use sandwire_transport::{LinkErrorKind, Stream};

use super::{Client, FAR_END, Pipeline};
use crate::Error;

/// So many connections in a row may be lost with nothing achieved, before a copy or a watch gives up.
const MAX_FRUITLESS_CONNECTIONS: u32 = 4;

impl Client {
    /// The connection, which is dialled again if it is known to be lost.
    pub(crate) async fn connected(&self) -> Result<Pipeline, Error> {
        let current = self.pipeline();
        if !current.is_broken() {
            return Ok(current);
        }
        let _dialling = self.dialling.lock().await;
        if let Some(connector) = &self.connector
            && self.pipeline().is_broken()
        {
            self.replace_pipeline(connector.far_end(&FAR_END).await?);
        }
        Ok(self.pipeline())
    }

    /// Does `work`, which changes nothing, once more if an older connection turns out to be lost.
    pub(super) async fn repeating<T, F: Future<Output = Result<T, Error>>>(
        &self,
        work: impl Fn(Pipeline) -> F,
    ) -> Result<T, Error> {
        let pipeline = self.connected().await?;
        let may_repeat = self.connector.is_some() && pipeline.was_answered();
        match work(pipeline).await {
            Err(Error::Link(cause)) if may_repeat && cause.kind() != LinkErrorKind::Protocol => {
                work(self.connected().await?).await
            }
            done => done,
        }
    }

    fn replace_pipeline(&self, stream: Stream) {
        *self.pipeline.lock().unwrap_or_else(PoisonError::into_inner) = Pipeline::open(stream);
    }
}

/// Dials a client's server again, for work that can be repeated.
pub(crate) struct Redial {
    client: Client,
    retry: Option<Retry>,
    fruitless_connections: u32,
}

impl Redial {
    pub(crate) fn new(client: &Client) -> Self {
        let retry = client.connector.as_ref().map(Connector::retry);
        Self { client: client.clone(), retry, fruitless_connections: 0 }
    }

    pub(crate) fn note_progress(&mut self) {
        self.fruitless_connections = 0;
        if let Some(retry) = &mut self.retry {
            retry.note_progress();
        }
    }

    /// Returns once there is a new connection after `error`, or gives the error to end with.
    /// `notify` is called if a connection that has worked is lost, and it will be dialled again.
    pub(crate) async fn after(
        &mut self,
        error: Error,
        notify: impl FnOnce(&Error),
    ) -> Result<(), Error> {
        let (Error::Link(cause), Some(retry), Some(connector)) =
            (&error, &mut self.retry, &self.client.connector)
        else {
            return Err(error);
        };
        // An outage is waited out. A server that answers and then fails each time is not.
        let was_answered = self.client.pipeline().was_answered();
        if was_answered {
            connector.note_answer();
            self.fruitless_connections += 1;
        }
        let is_lost = !matches!(cause.kind(), LinkErrorKind::Protocol);
        if !is_lost || self.fruitless_connections > MAX_FRUITLESS_CONNECTIONS {
            return Err(error);
        }
        let mut notify = was_answered.then_some(notify);
        let mut cause = cause.clone();
        while self.client.pipeline().is_broken() {
            retry.pause_after(cause.clone()).await?;
            if let Some(notify) = notify.take() {
                notify(&error);
            }
            match connector.far_end(&FAR_END).await {
                Ok(stream) => {
                    self.client.replace_pipeline(stream);
                    break;
                }
                Err(next) => cause = next,
            }
        }
        Ok(())
    }
}

//! Single connections to and from the sandbox's loopback and Unix sockets.

use sandwire_exec_proto::Frame;
use sandwire_exec_proto::extension::{Capability, Forward};
use sandwire_transport::{Endpoint, LinkError, Reader, Stream, Writer};

use super::Error;
use super::session::{Session, Stdio, wanted_options};
use crate::wire::forward_to;

/// Joins `input` and `output` to what listens at `endpoint` beside the agent on `stream`, until both
/// directions have ended. The end of either is passed on while the other goes on.
pub async fn forward(
    stream: Stream,
    endpoint: &Endpoint,
    input: Reader,
    output: Writer,
) -> Result<(), Error> {
    let session = open(stream, endpoint, Capability::Forward, Frame::Forward)?;
    Accepted(session).join(input, output).await
}

fn open(
    stream: Stream,
    endpoint: &Endpoint,
    need: Capability,
    frame: fn(Box<Forward>) -> Frame,
) -> Result<Session, Error> {
    let request = Forward { options: wanted_options(&stream), ..forward_to(endpoint) };
    let mut needs = vec![need];
    if matches!(endpoint, Endpoint::Socket(_)) {
        needs.push(Capability::Sockets);
    }
    Session::open(stream, needs, &frame(request.into()))
}

/// A listener in the sandbox. Dropping it closes that.
pub struct Listening {
    session: Session,
    endpoint: Endpoint,
}

impl Listening {
    /// Has the agent on `stream` listen at `endpoint`.
    pub async fn open(stream: Stream, endpoint: &Endpoint) -> Result<Self, Error> {
        let mut session = open(stream, endpoint, Capability::Listen, Frame::Listen)?;
        let port = session.ready().await?;
        let endpoint = match endpoint {
            Endpoint::Port(0) => Endpoint::Port(port),
            named => named.clone(),
        };
        Ok(Self { session, endpoint })
    }

    /// Where it listens, with the port that was picked for 0.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Keeps the listener alive until it is lost, and says why that was.
    pub async fn hold(self) -> Error {
        let ended = self.session.run(Stdio::discarding(), None, |_, _| {}).await;
        ended.err().unwrap_or(LinkError::closed().into())
    }
}

/// A connection that a program in the sandbox has made. Dropping it resets that.
pub struct Accepted(Session);

impl Accepted {
    /// Waits for the next connection of the [`Listening`] at `endpoint`. Both streams must be of one
    /// [`Link`](crate::Link), which notices a silence meanwhile.
    pub async fn next(stream: Stream, endpoint: &Endpoint) -> Result<Self, Error> {
        let mut session = open(stream, endpoint, Capability::Listen, Frame::Accept)?;
        session.wait_without_limit();
        session.ready().await?;
        Ok(Self(session))
    }

    /// Joins it to `input` and `output`, as [`forward`] does.
    pub async fn join(self, input: Reader, output: Writer) -> Result<(), Error> {
        let stdio = Stdio { stdin: Some(input), stdout: output, ..Stdio::discarding() };
        self.0.run(stdio, None, |_, _| {}).await?;
        Ok(())
    }
}

impl std::fmt::Debug for Listening {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Listening").field(&self.endpoint).finish()
    }
}

impl std::fmt::Debug for Accepted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Accepted")
    }
}

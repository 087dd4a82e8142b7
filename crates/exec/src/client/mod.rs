//! The client's side.

mod child;
mod command;
mod error;
mod session;
mod status;

use sandwire_exec_proto::extension::{Capability, Forward, Hello, VERSION};
use sandwire_exec_proto::{Frame, Reseed};
use sandwire_transport::{LinkError, Reader, Stream, Writer};

pub use self::child::{Child, Control};
pub use self::command::{Command, Output};
pub use self::error::Error;
use self::session::{Session, Stdio};
pub use self::status::ExitStatus;

/// The version and the capabilities of the agent on `stream`, or `None` if it has only plain frames.
pub async fn info(stream: Stream) -> Result<Option<Hello>, Error> {
    let first_limit = stream.patience().first_limit();
    let (mut incoming, mut outgoing, _) = crate::wire::split(stream);
    incoming.silence = Some(first_limit);
    _ = outgoing.send(&Frame::Hello(Hello { version: VERSION, ..Hello::default() })).await;
    match incoming.frame().await.map_err(|error| Error::undecodable(error, true))? {
        Some(Frame::Hello(hello)) => Ok(Some(hello)),
        Some(Frame::Error { message, .. }) if session::refuses_hello(&message) => Ok(None),
        Some(Frame::Error { message, .. }) => Err(Error::Refused { message }),
        _ => Err(LinkError::closed().into()),
    }
}

/// Has the agent on `stream` refresh the randomness of a machine that was cloned from a snapshot,
/// and set its clock if the request has one.
pub async fn reseed(stream: Stream, request: Reseed) -> Result<(), Error> {
    let needs = Vec::from_iter(request.clock_us.map(|_| Capability::Clock));
    let session = Session::open(stream, needs, &Frame::Reseed(request))?;
    match session.run(Stdio::discarding(), None, |_, _| {}).await? {
        status if status.success() => Ok(()),
        status => Err(Error::Agent { message: format!("reseed ended with {status}") }),
    }
}

/// Joins `input` and `output` to the TCP `port` on the loopback of the agent on `stream`, until both
/// directions have ended. The end of either is passed on while the other goes on.
pub async fn forward(
    stream: Stream,
    port: u16,
    input: Reader,
    output: Writer,
) -> Result<(), Error> {
    let request = Frame::Forward(Box::new(Forward { port, options: session::wishes(&stream) }));
    let session = Session::open(stream, vec![Capability::Forward], &request)?;
    session
        .run(Stdio { stdin: Some(input), stdout: output, ..Stdio::discarding() }, None, |_, _| {})
        .await
        .map(drop)
}

//! The client's side.

mod child;
mod command;
mod error;
mod forward;
mod ports;
mod session;
mod status;

use sandwire_exec_proto::extension::{Capability, Hello, VERSION};
use sandwire_exec_proto::{Frame, Reseed};
use sandwire_transport::{LinkError, Stream};

pub use self::child::{Child, Control};
pub use self::command::{Command, Output};
pub use self::error::{Error, PartialOutput};
pub use self::forward::{Accepted, Listening, forward};
pub use self::ports::{ports, wait_for_port};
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
    match session.run(Stdio::discarding(), None, |_, _| {}).await?.status {
        status if status.success() => Ok(()),
        status => Err(Error::Agent { message: format!("reseed ended with {status}") }),
    }
}

//! The client's side.

mod child;
mod command;
mod error;
mod session;
mod status;

use sandwire_exec_proto::{Frame, Reseed};
use sandwire_transport::Stream;

pub use self::child::Child;
pub use self::command::{Command, Output};
pub use self::error::Error;
use self::session::Session;
pub use self::status::ExitStatus;

/// Has the agent on `stream` refresh the randomness of a machine that was cloned from a snapshot.
pub async fn reseed(stream: Stream, request: Reseed) -> Result<(), Error> {
    let (stdin, stdout, stderr) = (None::<tokio::io::Empty>, tokio::io::sink(), tokio::io::sink());
    match Session::open(stream, Frame::Reseed(request))?.run(stdin, stdout, stderr, |_| {}).await? {
        status if status.success() => Ok(()),
        status => Err(Error::Agent { message: format!("reseed ended with {status}") }),
    }
}

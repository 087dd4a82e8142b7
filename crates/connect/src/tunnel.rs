//! A far-end binary's stdio, carried by an agent.

use std::io;
use std::os::unix::process::ExitStatusExt;

use sandwire_exec::{Command, Error, StartFailure};
use sandwire_transport::subprocess::{Failed, stderr_tail};
use sandwire_transport::{LinkError, Stream, Writer};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

/// Has `agent` run `program`. Reading the stream fails as it would for a subprocess.
pub(crate) fn open(
    agent: Stream,
    program: &str,
    arguments: &[&str],
    user: Option<&str>,
) -> io::Result<Stream> {
    // No shell is there to expand it.
    let in_home = program.strip_prefix("~/").map(|rest| format!("./{rest}"));
    let mut command = Command::new(in_home.as_deref().unwrap_or(program));
    command.args(arguments);
    if in_home.is_some() {
        command.cwd("~");
    }
    if let Some(user) = user {
        command.user(user);
    }
    let patience = agent.patience();
    let program = program.to_owned();
    let (near, far) = Stream::pair()?;
    let session = AbortOnDropHandle::new(tokio::spawn(async move {
        let (stdin, stdout, _) = far.split();
        let (stderr, complaints) = tokio::io::duplex(4096);
        let (_never, stop) = oneshot::channel::<()>();
        let (ended, stderr) = tokio::join!(
            command.run(agent, stdin, stdout, Writer::new(stderr)),
            stderr_tail(complaints, stop)
        );
        let (code, stderr) = match ended {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => (status.process_code(), stderr),
            Err(Error::Link(error)) => return Err(io::Error::other(error)),
            Err(error @ Error::Start { failure: StartFailure::NotFound, .. }) => {
                (127, error.to_string())
            }
            Err(error @ Error::Start { failure: StartFailure::User, .. }) => {
                return Err(io::Error::other(LinkError::user(format_args!("`{program}`"), error)));
            }
            Err(error) if error.never_started() => {
                let error = LinkError::unreachable(format_args!("`{program}`"), error);
                return Err(io::Error::other(error));
            }
            Err(error) => return Err(io::Error::other(error)),
        };
        let status = std::process::ExitStatus::from_raw(i32::from(code) << 8);
        Err(io::Error::other(Failed { program, status, stderr }))
    }));
    let (reader, writer, _) = near.split();
    Ok(Stream::join(reader.with_epilogue(async { session.await? }), writer).with_patience(patience))
}

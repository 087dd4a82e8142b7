//! A far-end binary's stdio, carried by an agent.

use std::io;
use std::os::unix::process::ExitStatusExt;

use sandwire_exec::{Command, Error, StartFailure};
use sandwire_transport::{Stream, carrier};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

/// Runs `command`, which starts `program`, through `agent`. It fails as any other carrier does.
pub(crate) fn open(agent: Stream, command: Command, program: String) -> io::Result<Stream> {
    let (near, far) = Stream::pair()?;
    let session = AbortOnDropHandle::new(tokio::spawn(async move {
        let ((stdin, stdout, _), (stderr, complaints)) = (far.split(), tokio::io::duplex(4096));
        let (_never, stop) = oneshot::channel::<()>();
        let (ended, stderr) = tokio::join!(
            command.run(agent, stdin, stdout, sandwire_transport::Writer::new(stderr)),
            carrier::last_words(complaints, stop)
        );
        let (code, stderr) = match ended {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => (status.process_code(), stderr),
            Err(error @ Error::Start { failure: StartFailure::NotFound, .. }) => {
                (127, error.to_string())
            }
            Err(error) if error.never_started() => (126, error.to_string()),
            Err(error) => return Err(io::Error::other(error)),
        };
        let status = std::process::ExitStatus::from_raw(i32::from(code) << 8);
        Err(io::Error::other(carrier::Failed { program, status, stderr }))
    }));
    let (reader, writer, _) = near.split();
    Ok(Stream::join(reader.with_epilogue(async { session.await? }), writer))
}

//! One command, from its start to its end or the client's.

use std::io;
use std::os::fd::AsFd;

use sandwire_exec_proto::{DecodeError, Exec, Frame};
use sandwire_process::{Child, Command, SpawnError};
use sandwire_transport::{Hangup, Reader, Writer};
use tokio::io::AsyncWriteExt;

use super::output::Pipes;
use super::refusal::Refusal;
use crate::wire::{Incoming, Outgoing};

/// The terminal frame, or `None` if the client has gone.
type Verdict = Option<Result<Frame, Refusal>>;

/// Returns the verdict, and the pipes that background jobs still hold. A command that has not ended
/// by then is killed.
pub(super) async fn run(
    exec: Exec,
    incoming: &mut Incoming,
    outgoing: &mut Outgoing,
    hangup: &Hangup,
) -> Result<(Verdict, Pipes), Refusal> {
    let name = exec.argv.first().ok_or(Refusal::EmptyArgv)?;
    let (child, stdin, mut pipes) = start(&exec).map_err(|cause| Refusal::start(name, cause))?;
    drop(exec);
    tracing::debug!("started process {}", child.id());

    _ = outgoing.queue(&Frame::Started { pid: child.id().into() });
    let output = async {
        outgoing.flush().await.ok()?;
        pipes.forward(outgoing, &child).await.ok()?;
        let code = child.wait().await.map(|status| status.code().map_or(-1, i64::from));
        Some(code.map(|code| Frame::Exit { code }).map_err(Refusal::Wait))
    };
    let input = async {
        match feed(incoming, stdin).await {
            Ok(()) if hangup.allows_half_close() => std::future::pending().await,
            Ok(()) => None,
            Err(error) => Some(Err(Refusal::Stdin(error))),
        }
    };
    // Even while the client is slow, so that no zombie waits for it.
    let reap = async {
        _ = child.wait().await;
        std::future::pending().await
    };
    let verdict = tokio::select! {
        verdict = output => verdict,
        verdict = input => verdict,
        () = hangup.wait() => None,
        never = reap => never,
    };
    Ok((verdict, if child.has_ended() { pipes } else { Pipes::default() }))
}

fn start(exec: &Exec) -> Result<(Child, Writer, Pipes), SpawnError> {
    let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let stdio = [stdin.0.as_fd(), stdout.1.as_fd(), stderr.1.as_fd()];
    let child = Command::new(&exec.argv).envs(&exec.env).spawn(stdio)?;
    let pipes = Pipes::new(Reader::pipe(stdout.0.into())?, Reader::pipe(stderr.0.into())?);
    Ok((child, Writer::pipe(stdin.1.into())?, pipes))
}

/// Passes the client's input on, one frame at a time, and reads on to the end of the stream.
async fn feed(incoming: &mut Incoming, stdin: Writer) -> Result<(), DecodeError> {
    let mut stdin = Some(stdin);
    while let Some(frame) = incoming.next().await? {
        match (frame, &mut stdin) {
            // A command that has closed its stdin is no error, and must not block the client.
            (Frame::Stdin(bytes), Some(pipe)) => match pipe.write_all(&bytes).await {
                Ok(()) => {}
                Err(_) => stdin = None,
            },
            (Frame::StdinClose, _) => break,
            _ => {}
        }
    }
    drop(stdin);
    incoming.discard().await;
    Ok(())
}

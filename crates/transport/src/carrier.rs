//! A stream through the stdio of a command, such as `ssh` or `docker exec -i`.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use shared_child::SharedChild;
use shared_child::unix::SharedChildExt;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::{Printable, Reader, Stream, Writer};

/// How long a carrier that has closed its stdout gets to exit and say why.
const LAST_WORDS_WAIT: Duration = Duration::from_secs(1);

/// The carrier ended with a failure. Reading its stream gives this inside an [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[error("`{program}` ended ({status}){}{}{}", if .stderr.is_empty() { "" } else { ": " }, Printable(.stderr), self.remedy())]
pub struct Failed {
    /// The carrier's name.
    pub program: String,
    /// How it ended.
    pub status: ExitStatus,
    /// The end of what it wrote to stderr.
    pub stderr: String,
}

impl Failed {
    /// Shells report a missing program by 127; Docker and Kubernetes only say so.
    fn remedy(&self) -> &'static str {
        let is_missing =
            self.status.code() == Some(127) || self.stderr.contains("executable file not found");
        if is_missing {
            " (to put sandwire there, run `sandwire-remote install` with this address)"
        } else {
            ""
        }
    }
}

/// Makes `command` deaf to Ctrl-C and Ctrl-\, which a terminal sends to it as well as to us. They
/// can then be passed on through it. It stays in the foreground, where it may ask for a password.
#[allow(unsafe_code)]
pub fn shield(command: &mut Command) {
    let ignore = || {
        for signal in [libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: ignoring a signal runs no code of ours.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, ignore) };
}

/// Starts `command`, whose stdin and stdout become the stream. Dropping the stream sends it
/// `SIGTERM`, since it may not be reading and so not see the end of its input.
pub fn spawn(mut command: Command) -> io::Result<Stream> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let carrier = Carrier(Arc::new(SharedChild::spawn(&mut command)?));
    let pipes = (carrier.0.take_stdin(), carrier.0.take_stdout(), carrier.0.take_stderr());
    let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
        unreachable!("all three are piped");
    };

    // A thread rather than a SIGCHLD handler, which belongs to the host program.
    let (report, exited) = oneshot::channel();
    let child = carrier.0.clone();
    std::thread::Builder::new().spawn(move || report.send(child.wait()))?;

    let (stop, stopped) = oneshot::channel::<()>();
    let stderr = tokio::spawn(last_words(Reader::pipe(stderr.into())?, stopped));
    let program = command.get_program().to_string_lossy().into_owned();
    let epilogue = async move {
        let _carrier = carrier;
        match timeout(LAST_WORDS_WAIT, exited).await {
            Ok(Ok(Ok(status))) if !status.success() => {
                drop(stop);
                Err(io::Error::other(Failed { program, status, stderr: stderr.await? }))
            }
            _ => Ok(()),
        }
    };
    let reader = Reader::pipe(stdout.into())?.with_epilogue(epilogue);
    Ok(Stream::join(reader, Writer::pipe(stdin.into())?))
}

/// Reads a far end's stderr, and returns its last lines. Once `stop` resolves, it waits only
/// briefly for the end: a process that was left behind may hold the pipe open.
pub async fn last_words(mut stderr: impl AsyncRead + Unpin, stop: impl Future) -> String {
    const KEPT_BYTES: usize = 1024;
    let (mut kept, mut piece) = (Vec::new(), [0; KEPT_BYTES]);
    let read = async {
        while let Ok(len @ 1..) = stderr.read(&mut piece).await {
            tracing::info!("far end: {}", Printable(String::from_utf8_lossy(&piece[..len]).trim()));
            kept.extend_from_slice(&piece[..len]);
            kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
        }
    };
    let stopped = async {
        stop.await;
        tokio::time::sleep(LAST_WORDS_WAIT).await;
    };
    tokio::select! {
        () = read => {}
        () = stopped => {}
    }
    String::from_utf8_lossy(&kept).trim().lines().collect::<Vec<_>>().join("; ")
}

struct Carrier(Arc<SharedChild>);

impl Drop for Carrier {
    fn drop(&mut self) {
        _ = self.0.send_signal(rustix::process::Signal::TERM.as_raw());
    }
}

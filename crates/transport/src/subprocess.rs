//! A stream through the stdio of a command, such as `ssh` or `docker exec -i`.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use shared_child::SharedChild;
use shared_child::unix::SharedChildExt;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::foreground::Foreground;
use crate::{Printable, Reader, Stream, Writer};

/// How long a command that has closed its stdout gets to exit and say why.
const EXIT_WAIT: Duration = Duration::from_secs(1);

/// The command ended with a failure. Reading its stream gives this inside an [`io::Error`].
#[derive(Debug, Clone, thiserror::Error)]
#[error("`{program}` ended ({status}){}{}{}", if .stderr.is_empty() { "" } else { ": " }, Printable(.stderr), self.remedy())]
pub struct Failed {
    /// The command's name.
    pub program: String,
    /// How it ended.
    pub status: ExitStatus,
    /// The end of what it wrote to stderr.
    pub stderr: String,
}

impl Failed {
    /// Whether the far end lacks the program. Shells say so by 127; container runtimes in words.
    pub fn is_missing_program(&self) -> bool {
        self.status.code() == Some(127)
            || (self.stderr.contains("executable file") && self.stderr.contains("not found"))
    }

    /// Whether one of sandwire's binaries has started there, and has complained.
    pub fn is_from_our_binary(&self) -> bool {
        let signs = ["Usage: sandwire-", "sandwire-remote: ", "sandwire-guardian: "];
        !self.is_missing_program() && signs.iter().any(|sign| self.stderr.contains(sign))
    }

    fn remedy(&self) -> &'static str {
        if self.is_missing_program() {
            " (to put sandwire there, run `sandwire-remote install` with this address)"
        } else {
            ""
        }
    }
}

/// The command behind a stream.
#[derive(Debug, Clone)]
pub struct Handle(Arc<Process>);

#[derive(Debug)]
struct Process {
    child: SharedChild,
    is_spared: AtomicBool,
}

impl Handle {
    /// From now on, dropping the stream only closes the command's stdio. That is right for one that
    /// is sure to notice, or that serves others too, as an ssh that is a ControlMaster does.
    pub fn spare(&self) {
        self.0.is_spared.store(true, Relaxed);
    }

    /// Whether it has exited with status 0.
    pub fn has_succeeded(&self) -> bool {
        matches!(self.0.child.try_wait(), Ok(Some(status)) if status.success())
    }

    /// Sends it `SIGTERM`.
    pub fn terminate(&self) {
        _ = self.0.child.send_signal(rustix::process::Signal::TERM.as_raw());
    }
}

struct TerminateOnDrop(Handle);

impl Drop for TerminateOnDrop {
    fn drop(&mut self) {
        if !self.0.0.is_spared.load(Relaxed) {
            self.0.terminate();
        }
    }
}

/// Starts `command`, whose stdin and stdout become the stream. Dropping the stream sends it
/// `SIGTERM`, since it may not be reading and so not see the end of its input.
///
/// It has a process group of its own, so Ctrl-C reaches only this process, which can pass it on
/// through the stream. If it asks for a password, it has the terminal until its first output.
pub fn spawn(mut command: Command) -> io::Result<(Stream, Handle)> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let child = SharedChild::spawn(&mut command)
        .map_err(|cause| crate::thread::explain("a process", cause))?;
    let pipes = (child.take_stdin(), child.take_stdout(), child.take_stderr());
    let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
        unreachable!("all three are piped");
    };
    let foreground = Arc::new(Foreground::new(child.id()));
    let handle = Handle(Arc::new(Process { child, is_spared: AtomicBool::new(false) }));
    let guard = TerminateOnDrop(handle.clone());

    // A thread rather than a SIGCHLD handler, which belongs to the host program.
    let (report, exited) = oneshot::channel();
    let watched = (handle.clone(), foreground.clone());
    crate::thread::spawn(move || {
        let (handle, foreground) = watched;
        foreground.lend_on_demand();
        report.send(handle.0.child.wait())
    })?;

    let (stop, stopped) = oneshot::channel::<()>();
    let stderr = tokio::spawn(stderr_tail(Reader::pipe(stderr.into())?, stopped));
    let program = command.get_program().to_string_lossy().into_owned();
    let epilogue = async move {
        let _guard = guard;
        match timeout(EXIT_WAIT, exited).await {
            Ok(Ok(Ok(status))) if !status.success() => {
                drop(stop);
                Err(io::Error::other(Failed { program, status, stderr: stderr.await? }))
            }
            _ => Ok(()),
        }
    };
    let loan = foreground.until_dropped();
    let reader = Reader::pipe(stdout.into())?.with_epilogue(epilogue).holding_until_read(loan);
    Ok((Stream::join(reader, Writer::pipe(stdin.into())?), handle))
}

/// Reads a far end's stderr, and returns its last lines. Once `stop` resolves, it waits only
/// briefly for the end: a process that was left behind may hold the pipe open.
pub async fn stderr_tail(mut stderr: impl AsyncRead + Unpin, stop: impl Future) -> String {
    const KEPT_BYTES: usize = 1024;
    let mut kept = Vec::new();
    let mut piece = [0; KEPT_BYTES];
    let read = async {
        while let Ok(len @ 1..) = stderr.read(&mut piece).await {
            tracing::info!("far end: {}", Printable(String::from_utf8_lossy(&piece[..len]).trim()));
            kept.extend_from_slice(&piece[..len]);
            kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
        }
    };
    let stopped = async {
        stop.await;
        tokio::time::sleep(EXIT_WAIT).await;
    };
    tokio::select! {
        () = read => {}
        () = stopped => {}
    }
    one_line(&kept)
}

/// What a far end has printed, for an error's message.
pub fn one_line(printed: &[u8]) -> String {
    String::from_utf8_lossy(printed).trim().lines().collect::<Vec<_>>().join("; ")
}

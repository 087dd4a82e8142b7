//! One command, from its start to its end or the client's.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use sandwire_exec_proto::extension::{self, Ending, Usage};
use sandwire_exec_proto::{Exec, Frame};
use sandwire_process::{Cgroup, Child, Signal, oom, pty, tree};
use sandwire_transport::until_deadline;
use tokio::sync::watch;
use tokio::time::Instant;

use super::input::{self, Progress, Sink};
use super::launch::{Launched, launch};
use super::output::{OutputSender, Pipes};
use super::refusal::Refusal;
use super::{Client, Verdict};
use crate::wire::Terms;

struct Running {
    child: Child,
    terminal: Option<OwnedFd>,
    cgroup: Option<Arc<Cgroup>>,
    began: Instant,
    memory_kills: oom::Count,
    /// Whether the client has sent `SIGKILL`, which is then not the kernel's.
    was_killed: AtomicBool,
}

/// How a command's time has ended.
#[derive(Clone, Copy)]
struct Finish {
    elapsed: Duration,
    timed_out: bool,
}

/// Returns the verdict, and the pipes that background jobs still hold. By then the command has
/// ended, or has been ended.
pub(super) async fn run(exec: Exec, client: &mut Client) -> (Verdict, Pipes) {
    client.agree(&exec.options);
    let terms = client.terms;
    let began = Instant::now();
    let deadline =
        exec.options.timeout_ms.and_then(|ms| began.checked_add(Duration::from_millis(ms)));
    let memory_kills = oom::Count::now();
    let Launched { child, stdin, mut pipes, terminal, cgroup } =
        match start(exec, deadline, client).await {
            Ok(launched) => launched,
            Err(verdict) => return (verdict, Pipes::default()),
        };
    tracing::debug!("started process {}", child.id());
    _ = client.outgoing.queue(&Frame::Started { pid: child.id().into(), granted: terms.granted() });
    let sink = if terminal.is_some() { Sink::Terminal(stdin) } else { Sink::Stream(stdin) };
    let running =
        Running { child, terminal, cgroup, began, memory_kills, was_killed: false.into() };
    let (progress, heard) = watch::channel(Progress::default());

    // It makes progress even while the client is slow: no zombie waits, and no timeout is late.
    let ended = running.supervise(deadline).shared();
    let output = async {
        let mut sender = OutputSender::new(&mut client.outgoing, terms, heard).await.ok()?;
        pipes.forward(&mut sender, &running.child).await.ok()?;
        let finish = sender.during(ended.clone()).await.ok()?;
        let status = running.child.wait().await.map_err(Refusal::Wait);
        Some(status.map(|status| running.exit_frame(status, finish, terms)))
    };
    let control = |frame| running.control(frame);
    let verdict = tokio::select! {
        verdict = output => verdict,
        verdict = input::feed(&mut client.incoming, &client.hangup, terms, sink, &progress, control) => verdict,
        () = client.stop.cancelled() => None,
        never = ended.clone().then(|_| std::future::pending()) => never,
    };
    if !running.child.has_ended() {
        // What it says as it goes must not block it.
        tokio::select! {
            () = running.end() => {}
            never = std::mem::take(&mut pipes).discard().then(|()| std::future::pending()) => never,
        }
    }
    ended.await;
    (verdict, pipes)
}

/// A start that hangs, as on a mount that does not answer, ends with the timeout or the client.
async fn start(
    exec: Exec,
    deadline: Option<Instant>,
    client: &mut Client,
) -> Result<Launched, Verdict> {
    tokio::select! {
        biased;
        launched = Box::pin(launch(exec)) => launched.map_err(|refusal| Some(Err(refusal))),
        () = until_deadline(deadline) => {
            let ending = Ending { timed_out: client.terms.status, ..Ending::default() };
            Err(Some(Ok(Frame::Exit { code: -1, ending })))
        }
        () = client.hangup.wait() => Err(None),
        () = client.stop.cancelled() => Err(None),
    }
}

impl Running {
    /// Resolves when the command has ended.
    async fn supervise(&self, deadline: Option<Instant>) -> Finish {
        let timed_out = tokio::select! {
            biased;
            _ = self.child.wait() => false,
            () = until_deadline(deadline) => true,
        };
        if timed_out {
            self.end().await;
            _ = self.child.wait().await;
        }
        Finish { elapsed: self.began.elapsed(), timed_out }
    }

    /// Ends the command's group, and all that descends from it. A daemon, which has left both its
    /// group and its parent, is spared unless a cgroup shows that it belongs to the command.
    async fn end(&self) {
        let leader = self.child.id();
        let signals: &[Signal] =
            if self.terminal.is_some() { &[Signal::HUP, Signal::TERM] } else { &[Signal::TERM] };
        let in_cgroup = self.cgroup.as_deref().map(Cgroup::members).unwrap_or_default();
        Box::pin(tree::end(tree::Scope::Machine, signals, |member| {
            [member.pid, member.group, member.session].contains(&leader)
                || in_cgroup.contains(&member.pid)
        }))
        .await;
        // Without /proc, this is all that can be done.
        self.child.signal(Signal::KILL);
        if let Some(cgroup) = &self.cgroup {
            Box::pin(cgroup.kill()).await;
        }
    }

    fn exit_frame(&self, status: ExitStatus, finish: Finish, terms: Terms) -> Frame {
        let mut ending = Ending::default();
        if terms.status {
            ending.signal = status.signal().map(|number| number as u8);
            ending.timed_out = finish.timed_out;
        }
        if terms.usage {
            ending.usage = Some(self.usage(status, finish));
        }
        Frame::Exit { code: status.code().map_or(-1, i64::from), ending }
    }

    fn usage(&self, status: ExitStatus, finish: Finish) -> Usage {
        let own = self.child.usage().unwrap_or_default();
        let used = self.cgroup.as_deref().map_or(own, Cgroup::usage);
        // A shell passes its child's death on as a code.
        let kill = Signal::KILL.as_raw();
        let died_of_kill = status.signal() == Some(kill) || status.code() == Some(128 + kill);
        let is_kernels_kill = died_of_kill && !finish.timed_out && !self.was_killed.load(Relaxed);
        let micros = |time: Duration| time.as_micros() as u64;
        Usage {
            elapsed_us: micros(finish.elapsed),
            user_us: micros(used.user_time),
            system_us: micros(used.system_time),
            peak_memory_bytes: used.peak_memory_bytes.or(own.peak_memory_bytes),
            out_of_memory: used.out_of_memory || is_kernels_kill && self.memory_kills.has_risen(),
            ..Usage::default()
        }
    }

    fn control(&self, frame: Frame) {
        match (frame, &self.terminal) {
            (Frame::Resize(size), Some(terminal)) => {
                _ = pty::resize(terminal, size.rows, size.cols)
            }
            (Frame::Signal(name), _) => self.signal(name),
            _ => {}
        }
    }

    fn signal(&self, name: extension::Signal) {
        let signal = match name {
            extension::Signal::Hup => Signal::HUP,
            extension::Signal::Int => Signal::INT,
            extension::Signal::Quit => Signal::QUIT,
            extension::Signal::Kill => Signal::KILL,
            extension::Signal::Usr1 => Signal::USR1,
            extension::Signal::Usr2 => Signal::USR2,
            extension::Signal::Term => Signal::TERM,
        };
        self.was_killed.fetch_or(signal == Signal::KILL, Relaxed);
        // As the keys would.
        let is_key = [Signal::INT, Signal::QUIT].contains(&signal);
        match self.terminal.as_ref().filter(|_| is_key).and_then(pty::foreground) {
            Some(group) => tree::signal_group(group, signal),
            None => self.child.signal(signal),
        }
    }
}

//! One command, from its start to its end or the client's.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use futures::FutureExt;
use sandwire_exec_proto::extension::{self, Ending};
use sandwire_exec_proto::{Exec, Frame};
use sandwire_process::{Child, Signal, pty, tree};
use tokio::sync::watch;

use super::input::{self, Progress, Sink};
use super::launch::{Launched, launch};
use super::output::{Pipes, Speaker};
use super::refusal::Refusal;
use super::{Client, Verdict};

/// Returns the verdict, and the pipes that background jobs still hold. By then the command has
/// ended, or has been ended.
pub(super) async fn run(exec: Exec, client: &mut Client) -> (Verdict, Pipes) {
    client.agree(&exec.options);
    let timeout = exec.options.timeout_ms.map(Duration::from_millis);
    let Launched { child, stdin, mut pipes, terminal } = match launch(exec) {
        Ok(launched) => launched,
        Err(refusal) => return (Some(Err(refusal)), Pipes::default()),
    };
    tracing::debug!("started process {}", child.id());
    let (terms, (progress, heard)) = (client.terms, watch::channel(Progress::default()));
    _ = client.outgoing.queue(&Frame::Started { pid: child.id().into(), granted: terms.granted() });

    // It makes progress even while the client is slow: no zombie waits, and no timeout is late.
    let ended = supervise(&child, timeout, terminal.is_some()).shared();
    let output = async {
        let mut speaker = Speaker::new(&mut client.outgoing, terms, heard).await.ok()?;
        pipes.forward(&mut speaker, &child).await.ok()?;
        let timed_out = speaker.during(ended.clone()).await.ok()?;
        Some(child.wait().await.map_err(Refusal::Wait).map(|status| {
            let ending = Ending {
                signal: status.signal().map(|number| number as u8),
                timed_out,
                ..Default::default()
            };
            Frame::Exit {
                code: status.code().map_or(-1, i64::from),
                ending: if terms.status { ending } else { Ending::default() },
            }
        }))
    };
    let sink = if terminal.is_some() { Sink::Terminal(stdin) } else { Sink::Stream(stdin) };
    let control = |frame| control(frame, &child, terminal.as_ref());
    let verdict = tokio::select! {
        verdict = output => verdict,
        verdict = input::feed(&mut client.incoming, &client.hangup, terms, sink, &progress, control) => verdict,
        () = client.stop.cancelled() => None,
        never = ended.clone().then(|_| std::future::pending()) => never,
    };
    if !child.has_ended() {
        // What it says as it goes must not block it.
        tokio::select! {
            () = end(&child, terminal.is_some()) => {}
            never = std::mem::take(&mut pipes).discard().then(|()| std::future::pending()) => never,
        }
    }
    ended.await;
    (verdict, pipes)
}

/// Resolves when the command has ended, and says whether its time ran out.
async fn supervise(child: &Child, timeout: Option<Duration>, has_terminal: bool) -> bool {
    let timed_out = match timeout {
        Some(timeout) => tokio::time::timeout(timeout, child.wait()).await.is_err(),
        None => false,
    };
    if timed_out {
        end(child, has_terminal).await;
    }
    _ = child.wait().await;
    timed_out
}

/// Ends the command's group, and all that descends from it. A daemon, which has left both its group
/// and its parent, is spared.
async fn end(child: &Child, has_terminal: bool) {
    let leader = child.id();
    let signals: &[Signal] =
        if has_terminal { &[Signal::HUP, Signal::TERM] } else { &[Signal::TERM] };
    Box::pin(tree::end(tree::Scope::Machine, signals, |member| {
        [member.pid, member.group, member.session].contains(&leader)
    }))
    .await;
    // Without /proc, this is all that can be done.
    child.signal(Signal::KILL);
}

fn control(frame: Frame, child: &Child, terminal: Option<&OwnedFd>) {
    match (frame, terminal) {
        (Frame::Resize(size), Some(terminal)) => _ = pty::resize(terminal, size.rows, size.cols),
        (Frame::Signal(name), _) => {
            let signal = match name {
                extension::Signal::Hup => Signal::HUP,
                extension::Signal::Int => Signal::INT,
                extension::Signal::Quit => Signal::QUIT,
                extension::Signal::Kill => Signal::KILL,
                extension::Signal::Usr1 => Signal::USR1,
                extension::Signal::Usr2 => Signal::USR2,
                extension::Signal::Term => Signal::TERM,
            };
            // As the keys would.
            let foreground = terminal
                .filter(|_| [Signal::INT, Signal::QUIT].contains(&signal))
                .and_then(pty::foreground);
            foreground
                .map_or_else(|| child.signal(signal), |group| tree::signal_group(group, signal));
        }
        _ => {}
    }
}

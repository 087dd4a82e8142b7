//! One job on a shell that is ready: its stdio, its run, and the last of its output.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use sandwire_process::blocking;
use sandwire_session_proto::stream::End;
use sandwire_transport::os_reason;
use tokio::time::sleep;

use super::filters;
use super::job::{Job, Role, State, Wiring};
use super::pipes::OutputPipes;
use super::processes::Processes;
use super::shell::{Begun, Finished, Script, Shell, Status, StdioPaths, shared_path};
use super::slot::Activity;
use super::terminal::{Modes, Terminal};

/// What has come of it. The caller concludes the job.
pub(super) enum Outcome {
    /// The main shell is still there. That of a background job has been ended.
    Returned(Status),
    ShellExited(End),
    /// Nothing has run, for this reason. The shell is still to be settled.
    Refused(String),
    /// Nothing has run, for this reason. The shell has been sent nothing.
    Unsent(String),
    /// Nothing has run, and nothing will in this shell.
    PastUse,
}

pub(super) async fn execute(job: &Job, shell: &mut Shell, processes: Processes) -> Outcome {
    if let Err(error) = job.begin_metering(shell) {
        return Outcome::Unsent(format!("cannot enforce the limits: {error}"));
    }
    let outcome = match (&job.slot.terminal, job.request.wiring) {
        (Some(terminal), Wiring::Terminal) => on_terminal(job, shell, processes, terminal).await,
        _ if shell.is_restricted() => {
            return Outcome::Unsent("a restricted shell has no pipes".into());
        }
        _ => on_pipes(job, shell, processes).await,
    };
    if job.request.role.is_background() && matches!(outcome, Ok(Outcome::Returned(_))) {
        // The kernel tells its peak memory only at its end.
        shell.kill().await;
    }
    job.finish_metering(shell);
    outcome.unwrap_or_else(|error| {
        Outcome::Unsent(format!("cannot set up the command: {}", os_reason(&error)))
    })
}

async fn on_terminal(
    job: &Job,
    shell: &mut Shell,
    processes: Processes,
    terminal: &Terminal,
) -> io::Result<Outcome> {
    let forget_input = || {
        if job.request.role != Role::Typed {
            terminal.forget_input();
        }
    };
    forget_input();
    terminal.set_modes(Modes::Usual);
    terminal.hand_over(Some(job.output.clone()));
    let outcome = run(job, shell, processes, &StdioPaths::Terminal(terminal.path().into())).await;
    if job.state() == State::Draining(processes) {
        filters::wait(processes, None, &job.output).await;
    }
    terminal.hand_over(None);
    forget_input();
    outcome
}

async fn on_pipes(job: &Job, shell: &mut Shell, processes: Processes) -> io::Result<Outcome> {
    if let Some(terminal) = &job.slot.terminal {
        terminal.forget_input();
        terminal.set_modes(Modes::Unattended);
    }
    let (mut pipes, writing_ends) = OutputPipes::open(job.output.clone())?;
    let [stdout, stderr] = writing_ends.each_ref().map(shared_path);
    let stdio = StdioPaths::Pipes { stdin: job.stdin.path(), stdout, stderr };
    let outcome = {
        let pump = async {
            pipes.pump().await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            outcome = run(job, shell, processes, &stdio) => outcome?,
            outcome = pump => outcome,
        }
    };
    drop(writing_ends);
    if job.state() == State::Draining(processes) {
        let filters_done = async {
            sleep(filters::PAUSE).await;
            filters::wait(processes, job.stdin.inode(), &job.output).await;
        };
        tokio::select! {
            biased;
            () = pipes.pump() => {}
            () = filters_done => {}
        }
        pipes.finish().await;
    }
    Ok(outcome)
}

async fn run(
    job: &Job,
    shell: &mut Shell,
    processes: Processes,
    stdio: &StdioPaths,
) -> io::Result<Outcome> {
    let request = &job.request;
    let directory = request.directory.as_deref();
    let script = Script { text: &request.text, directory, variables: &request.variables };
    match shell.run(script, stdio).await? {
        Begun::Yes => {}
        Begun::PastUse => return Ok(Outcome::PastUse),
        Begun::NoDirectory => {
            let directory = directory.unwrap_or("".as_ref()).to_owned();
            return Ok(Outcome::Refused(blocking(move || why_not_enter(&directory)).await));
        }
        Begun::NoVariable(place) => {
            let name = request.variables.keys().nth(place).map_or("", String::as_str);
            let reason = format!("cannot set {name}, which is read-only or special in the shell");
            return Ok(Outcome::Refused(reason));
        }
    }
    job.slot.set_activity(Activity::Command(processes));
    job.state.send_replace(State::Running(processes));
    let outcome = match shell.finished().await {
        Finished::Returned(status) => Outcome::Returned(status),
        Finished::Exited(code) => Outcome::ShellExited(End::Exited { code }),
        Finished::Dropped(status) => run_exit_trap(shell, stdio, status).await,
        Finished::Typed(_) | Finished::EndOfInput => Outcome::ShellExited(End::Lost),
    };
    job.slot.set_activity(Activity::Settling);
    job.state.send_replace(State::Draining(processes));
    Ok(outcome)
}

fn why_not_enter(directory: &Path) -> String {
    let cause = directory.join(".").metadata().err();
    let cause = cause.map(|error| format!(": {}", os_reason(&error))).unwrap_or_default();
    format!("cannot enter {}{cause}", directory.display())
}

/// The shell has dropped the end of our line with the command, and so the call of its EXIT trap.
async fn run_exit_trap(shell: &mut Shell, stdio: &StdioPaths, status: Status) -> Outcome {
    let text = format!(r"\__sandwire_return {}", status.code);
    let script = Script { text: &text, directory: None, variables: &BTreeMap::new() };
    if !matches!(shell.run(script, stdio).await, Ok(Begun::Yes)) {
        shell.kill().await;
    }
    match shell.finished().await {
        Finished::Exited(_) => Outcome::ShellExited(End::Exited { code: status.code }),
        _ => Outcome::Returned(status),
    }
}

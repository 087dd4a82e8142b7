//! The task that goes with each job: it keeps the deadline, ends the job by force when that is
//! asked for, and puts its end on record before anybody hears of it.

use std::time::Duration;

use sandwire_process::{Signal, tree};
use sandwire_session_proto::stream::End;
use sandwire_transport::until_deadline;
use tokio::time::{Instant, timeout};

use super::job::{Job, Persistence, Role, State};
use super::leftovers::Leftovers;
use super::processes::{Processes, end_children};
use super::records::Records;
use super::reports::Reports;
use super::termination;

/// How long a command gets to end at each step of stopping it.
const GRACE: Duration = Duration::from_secs(1);

pub(super) async fn supervise(
    job: &Job,
    records: &Records,
    leftovers: &Leftovers,
    reports: Option<Reports>,
) {
    let listen = async {
        if let Some(reports) = &reports {
            reports.pump(&job.output).await;
        }
        std::future::pending().await
    };
    let end = tokio::select! {
        end = conclusion(job) => end,
        end = listen => end,
    };
    if let Some(reports) = reports {
        reports.close(&job.output);
    }
    let mut record = job.output.record.borrow().clone();
    record.job.end = Some(end);
    record.job.usage = job.usage(Some(end));
    record.job.directory = Some(job.slot.cwd());
    record.duration_ms = Some(job.submitted.elapsed().as_millis() as u64);
    if let Some(cgroup) = job.cgroup.take() {
        leftovers.add(job.id(), cgroup);
    }
    if job.request.persistence != Persistence::Nothing {
        records.save_end(record.clone());
    }
    if job.request.persistence == Persistence::DurableRecord
        && let Err(error) = records.sync_end(job.id()).await
    {
        tracing::warn!("cannot sync the end of job {}: {error}", job.id());
    }
    job.output.record.send_replace(record);
    job.state.send_replace(State::Ended(end, Instant::now()));
}

async fn conclusion(job: &Job) -> End {
    let concluded = async || match job.reach(|state| matches!(state, State::Concluded(_))).await {
        State::Concluded(end) => end,
        _ => End::Lost,
    };
    let deadline = until_deadline(job.deadline());
    let mut forced_end = job.forced_end.subscribe();
    tokio::select! {
        biased;
        _ = forced_end.wait_for(Option::is_some) => {}
        end = concluded() => return end,
        () = deadline => job.force_end(End::TimedOut),
    }
    stop(job).await;
    if let Some(cgroup) = job.cgroup() {
        cgroup.kill().await;
    }
    concluded().await
}

async fn stop(job: &Job) {
    let has_moved_on = |state: &State| !matches!(state, State::Starting(_));
    if timeout(GRACE / 5, job.reach(has_moved_on)).await.is_err()
        && let State::Starting(processes) = job.state()
    {
        // Or the command could still begin, after its deadline.
        tree::signal_process(processes.shell, Signal::KILL);
    }
    let (State::Running(processes) | State::Draining(processes)) = job.reach(has_moved_on).await
    else {
        return;
    };
    job.sample_usage().await;
    if job.termination.borrow().is_some() {
        return termination::carry_out(job, processes).await;
    }
    match job.request.role {
        Role::Solitary => end_children(|_| true).await,
        Role::Background | Role::BareBackground | Role::Beside => {
            let in_cgroup = job.cgroup_pids();
            end_children(|it| it.session == processes.session || in_cgroup.contains(&it.pid)).await;
        }
        Role::Foreground | Role::Queued | Role::Typed => stop_in_main_shell(job, processes).await,
    }
}

/// As gently as works: Ctrl-C, then the end of the job's processes, then the end of the shell.
async fn stop_in_main_shell(job: &Job, processes: Processes) {
    let returned = || timeout(GRACE, job.reach(|state| !matches!(state, State::Running(_))));
    if matches!(job.state(), State::Running(_)) {
        job.slot.abort(processes);
        _ = returned().await;
    }
    processes.end().await;
    if returned().await.is_err() {
        tree::signal_process(processes.shell, Signal::KILL);
        processes.end().await;
    }
}

//! Shells and jobs that outlive any connection.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use sandwire::session::{self, Channel, End, Job, Piece, Source, Stdio, Wait, Waited};

use crate::failure::Failure;
use crate::feed::Feed;
use crate::lease::Lease;
use crate::operation::Operation;
use crate::runtime::runtime;
use crate::sandbox::Sandbox;
use crate::values::{Data, Seconds, Value, parsed};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    command: String,
    workspace: Option<PathBuf>,
    cwd: Option<PathBuf>,
    env: BTreeMap<String, String>,
    input: Option<Data>,
    key: Option<String>,
    timeout: Option<Seconds>,
    tty: bool,
}

impl Options {
    fn command(self) -> session::Command {
        let mut command = session::Command::new(self.command);
        command.envs(self.env);
        if let Some(directory) = self.workspace {
            command.workspace(directory);
        }
        if let Some(directory) = self.cwd {
            command.cwd(directory);
        }
        if let Some(Data(input)) = self.input {
            command.input(input);
        }
        if let Some(key) = self.key {
            command.key(key);
        }
        if let Some(Seconds(timeout)) = self.timeout {
            command.timeout(timeout);
        }
        if self.tty {
            command.stdio(Stdio::Terminal);
        }
        command
    }
}

/// The name of a job's state, and its return code if it has one.
fn state(end: Option<End>) -> (&'static str, Option<i32>) {
    match end {
        None => ("running", None),
        Some(End::Exited { code }) => ("exited", Some(code)),
        Some(End::Stopped) => ("stopped", Some(-libc::SIGTERM)),
        Some(End::TimedOut) => ("timed_out", None),
        Some(End::NotStarted) => ("not_started", None),
        Some(_) => ("lost", None),
    }
}

fn described(output: session::Output) -> impl Value {
    let usage =
        output.usage.map(|it| (it.cpu_ms as f64 / 1e3, it.peak_memory_bytes, it.out_of_memory));
    let stdout = Data::from(output.stdout);
    let stderr = Data::from(output.stderr);
    (output.job_id, state(Some(output.end)), stdout, stderr, usage, output.notices)
}

fn client(sandbox: &Sandbox) -> PyResult<session::Client> {
    Ok(sandbox.place()?.sandbox.sessions().clone())
}

#[pyclass(frozen)]
pub(crate) struct Sessions;

#[pymethods]
impl Sessions {
    /// Cancelling stops the job, unless it has a key by which it can be found again.
    #[staticmethod]
    fn run(
        sandbox: &Sandbox,
        session: String,
        options: Options,
        limit: usize,
    ) -> PyResult<Operation> {
        let client = client(sandbox)?;
        let has_key = options.key.is_some();
        let mut command = options.command();
        command.queue().output_limit(limit);
        let run = async move |command: session::Command| {
            Ok(described(client.output(&session, &command).await?))
        };
        if has_key {
            return Operation::start(&sandbox.scope()?, async move { run(command).await });
        }
        Operation::start_with_cleanup(&sandbox.scope()?, |token| async move {
            command.stop_on(token);
            run(command).await
        })
    }

    /// Gives the id of a new background job. Unless it has a key, it is ended if nobody takes that.
    #[staticmethod]
    fn start(
        sandbox: &Sandbox,
        session: String,
        options: Options,
        memory_limit: Option<u64>,
        pids_limit: Option<u32>,
    ) -> PyResult<Operation> {
        let client = client(sandbox)?;
        let has_key = options.key.is_some();
        let mut command = options.command();
        command.background();
        if let Some(bytes) = memory_limit {
            command.memory_limit(bytes);
        }
        if let Some(count) = pids_limit {
            command.pids_limit(count);
        }
        let runtime = runtime()?;
        Operation::start_with_cleanup(&sandbox.scope()?, |_| async move {
            let (job, _) = client.spawn(&session, &command).await?;
            let lease = (!has_key).then(|| Lease::of_job(runtime, client, session, job.id.clone()));
            Ok((job.id, lease))
        })
    }

    #[staticmethod]
    fn output(
        sandbox: &Sandbox,
        session: String,
        job: String,
        limit: usize,
    ) -> PyResult<Operation> {
        let client = client(sandbox)?;
        Operation::start(&sandbox.scope()?, async move {
            Ok(described(client.output_of(&session, &job, limit).await?))
        })
    }

    /// Gives the job's state and the line that has matched, or `None` after `timeout`.
    #[staticmethod]
    fn wait(
        sandbox: &Sandbox,
        session: String,
        job: String,
        pattern: Option<String>,
        timeout: Option<Seconds>,
    ) -> PyResult<Operation> {
        let client = client(sandbox)?;
        let mut wait = Wait::new();
        wait.job(job);
        if let Some(pattern) = pattern {
            wait.line_matching(pattern);
        }
        if let Some(Seconds(timeout)) = timeout {
            wait.timeout(timeout);
        }
        Operation::start(&sandbox.scope()?, async move {
            Ok(match client.wait(&session, &wait).await? {
                Waited::Matched { job, line } => Some((state(job.end), Some(Data(line)))),
                Waited::Ended { job, .. } => Some((state(job.end), None)),
                Waited::TimedOut => None,
            })
        })
    }

    /// Each item is the name of a stream, its bytes, and the offset after them.
    #[staticmethod]
    fn follow(
        sandbox: &Sandbox,
        session: &str,
        job: String,
        offset: u64,
        tail: Option<u64>,
        follow: bool,
    ) -> PyResult<Feed> {
        let client = client(sandbox)?;
        let source = Source::Job { id: Some(job) };
        let mut follower = if follow {
            client.follow(session, source, offset)
        } else {
            client.read(session, source, offset)
        };
        if let Some(lines) = tail {
            follower = follower.tail(lines);
        }
        Feed::of(
            &sandbox.scope()?,
            futures::stream::try_unfold(follower, async |mut follower| {
                loop {
                    let (stream, data) = match follower.next().await? {
                        Some(Piece::Output(Channel::Stderr, data)) => ("stderr", data),
                        Some(Piece::Output(_, data)) => ("stdout", data),
                        Some(Piece::Gone(_) | Piece::Truncated) => ("gap", Default::default()),
                        Some(_) => continue,
                        None => return Ok::<_, Failure>(None),
                    };
                    return Ok(Some(((stream, Data(data), follower.offset()), follower)));
                }
            }),
        )
    }

    #[staticmethod]
    fn send(
        sandbox: &Sandbox,
        session: String,
        job: String,
        data: Data,
        eof: bool,
    ) -> PyResult<Operation> {
        let client = client(sandbox)?;
        Operation::start(&sandbox.scope()?, async move {
            let mut stdin = client.stdin(&session, Some(&job)).await?;
            stdin.write(data.0).await?;
            if eof { Ok(stdin.close().await?) } else { Ok(stdin.finish().await?) }
        })
    }

    /// Ends one job, or without one the session.
    #[staticmethod]
    fn terminate(
        sandbox: &Sandbox,
        session: String,
        job: Option<String>,
        signal: &str,
        grace: Seconds,
    ) -> PyResult<Operation> {
        let client = client(sandbox)?;
        let signal = parsed(signal)?;
        // It goes on when it is cancelled, or a block that Ctrl-C leaves would keep its job.
        Operation::start_with_cleanup(&runtime()?.exiting, |_| async move {
            match job {
                Some(job) => _ = client.terminate_job(&session, &job, signal, grace.0).await?,
                None => _ = client.terminate(&session, signal, grace.0).await?,
            }
            Ok(())
        })
    }

    #[staticmethod]
    fn jobs(sandbox: &Sandbox, session: Option<String>) -> PyResult<Operation> {
        let client = client(sandbox)?;
        Operation::start(&sandbox.scope()?, async move {
            let listed = client.all_jobs(session.as_deref()).await?.jobs.into_iter();
            let jobs = listed.map(|it| {
                let Job { id, started_at_unix_ms, end, .. } = it.job;
                let (state, code) = if it.queued { ("queued", None) } else { state(end) };
                let started = started_at_unix_ms as f64 / 1e3;
                let seconds = it.duration_ms.map(|ms| ms as f64 / 1e3);
                (it.thread_id, id, it.key, it.command, state, code, started, seconds)
            });
            Ok(jobs.collect::<Vec<_>>())
        })
    }

    #[staticmethod]
    fn list(sandbox: &Sandbox) -> PyResult<Operation> {
        let client = client(sandbox)?;
        Operation::start(&sandbox.scope()?, async move {
            let sessions = client.list().await?.into_iter();
            Ok(sessions.map(|it| (it.thread_id, it.cwd, it.running)).collect::<Vec<_>>())
        })
    }
}

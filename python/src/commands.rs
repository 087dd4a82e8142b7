//! Commands that end with their connection.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::future::ready;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sandwire::exec::{self, ExitStatus, Signal, Size};
use sandwire::{Bytes, Reader, Writer};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;
use tokio_util::sync::DropGuard;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::Failure;
use crate::feed::{Feed, Streaming};
use crate::operation::Operation;
use crate::runtime::{Owned, Scope, runtime};
use crate::sandbox::{Place, Sandbox};
use crate::values::{Data, Seconds, within};

const PIECE_BYTES: usize = 256 << 10;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    args: Vec<OsString>,
    cwd: Option<PathBuf>,
    env: BTreeMap<OsString, OsString>,
    user: Option<String>,
    timeout: Option<Seconds>,
    /// Rows and columns.
    tty: Option<(u16, u16)>,
    memory_limit: Option<u64>,
    pids_limit: Option<u32>,
}

impl Options {
    fn command(self) -> PyResult<exec::Command> {
        let (program, arguments) =
            self.args.split_first().ok_or_else(|| PyValueError::new_err("args is empty"))?;
        let mut command = exec::Command::new(program);
        command.args(arguments).envs(self.env);
        if let Some(cwd) = self.cwd {
            command.cwd(cwd);
        }
        if let Some(user) = self.user {
            command.user(user);
        }
        if let Some(Seconds(timeout)) = self.timeout {
            command.timeout(timeout);
        }
        if let Some((rows, cols)) = self.tty {
            command.tty(Size { rows, cols });
        }
        if let Some(bytes) = self.memory_limit {
            command.memory_limit(bytes);
        }
        if let Some(count) = self.pids_limit {
            command.pids_limit(count);
        }
        Ok(command)
    }
}

/// As `subprocess` gives it, and `None` if the command's time was up.
fn return_code(status: ExitStatus) -> Option<i64> {
    match status {
        ExitStatus::Code(code) => Some(code),
        ExitStatus::Signal(number) => Some(-i64::from(number)),
        ExitStatus::TimedOut => None,
        _ => Some(-i64::from(libc::SIGKILL)),
    }
}

fn pieces(output: Option<Reader>) -> impl Stream<Item = Result<Data, Failure>> {
    let output = output.expect("a new child has its streams");
    ReaderStream::with_capacity(output, PIECE_BYTES).map_ok(Data).map_err(Failure::Stream)
}

/// CPU seconds, peak memory, and whether it was killed for lack of memory.
type Usage = (f64, Option<u64>, bool);

#[derive(IntoPyObject)]
enum Event {
    Output(u8, Data),
    End(u8, (Option<i64>, Option<Usage>)),
}

fn events(mut child: exec::Child, input: Bytes) -> impl Stream<Item = Result<Event, Failure>> {
    // If an output or the input fails, waiting for the child tells why.
    let output = |number, reader| {
        pieces(reader)
            .filter_map(move |piece| ready(piece.ok().map(|data| Ok(Event::Output(number, data)))))
    };
    let outputs =
        futures::stream::select(output(1, child.stdout.take()), output(2, child.stderr.take()));
    let mut stdin = child.stdin.take().expect("a new child has its streams");
    let feeding =
        AbortOnDropHandle::new(tokio::spawn(async move { stdin.write_all(&input).await }));
    outputs.chain(futures::stream::once(async move {
        let status = child.wait().await?;
        drop(feeding);
        let usage = child.usage().map(|usage| {
            let cpu_seconds = usage.user_us.saturating_add(usage.system_us) as f64 / 1e6;
            (cpu_seconds, usage.peak_memory_bytes, usage.out_of_memory)
        });
        Ok(Event::End(0, (return_code(status), usage)))
    }))
}

#[pyclass(frozen)]
pub(crate) struct Commands;

#[pymethods]
impl Commands {
    /// Gives each piece of output with its descriptor's number, and at last 0 with the return code
    /// and the usage. Python collects the pieces, since one large copy would hold the GIL for long.
    #[staticmethod]
    fn run(sandbox: &Sandbox, options: Options, input: Data) -> PyResult<Feed> {
        let Place { sandbox, scope, .. } = sandbox.place()?;
        let command = options.command()?;
        let started =
            async move { Ok::<_, Failure>(events(sandbox.spawn(&command).await?, input.0)) };
        Feed::of(&scope, started.try_flatten_stream())
    }

    /// Gives the process, and the feeds of its stdout and stderr.
    #[staticmethod]
    fn spawn(sandbox: &Sandbox, options: Options) -> PyResult<Operation> {
        let Place { sandbox, scope, .. } = sandbox.place()?;
        let command = options.command()?;
        Operation::start(&scope.clone(), async move {
            let mut child = sandbox.spawn(&command).await?;
            let stdout = Streaming(scope.clone(), pieces(child.stdout.take()));
            let stderr = Streaming(scope.clone(), pieces(child.stderr.take()));
            Ok((Process::new(child, &scope), stdout, stderr))
        })
    }
}

/// Dropping it ends the command.
#[pyclass(frozen)]
pub(crate) struct Process {
    #[pyo3(get)]
    pid: Option<u32>,
    running: Owned<Running>,
}

struct Running {
    stdin: Arc<tokio::sync::Mutex<Option<Writer>>>,
    control: exec::Control,
    child: Arc<tokio::sync::Mutex<Option<exec::Child>>>,
    /// Ends the calls that wait for the child, and then drops it.
    abandoned: DropGuard,
}

impl Process {
    fn new(mut child: exec::Child, scope: &Scope) -> Self {
        let pid = child.id();
        let abandoned = scope.child_token();
        let running = Running {
            stdin: Arc::new(child.stdin.take().into()),
            control: child.control(),
            child: Arc::new(Some(child).into()),
            abandoned: abandoned.clone().drop_guard(),
        };
        let child = running.child.clone();
        tokio::spawn(async move {
            abandoned.cancelled().await;
            child.lock().await.take();
        });
        Self { pid, running: Owned::new(running) }
    }
}

#[pymethods]
impl Process {
    fn write(&self, data: Data) -> PyResult<Operation> {
        let stdin = self.running.get()?.stdin.clone();
        Operation::start(&runtime()?.exiting, async move {
            let closed = || Failure::Stream(std::io::ErrorKind::BrokenPipe.into());
            let mut stdin = stdin.lock().await;
            stdin.as_mut().ok_or_else(closed)?.write_all(&data.0).await.map_err(Failure::Stream)
        })
    }

    fn close_stdin(&self) -> PyResult<Operation> {
        let stdin = self.running.get()?.stdin.clone();
        Operation::start(&runtime()?.exiting, async move {
            stdin.lock().await.take();
            Ok(())
        })
    }

    /// Gives whether it has ended within `timeout`, and its return code.
    fn wait(&self, timeout: Option<Seconds>) -> PyResult<Operation> {
        let Running { child, abandoned, .. } = self.running.get()?;
        let child = child.clone();
        let abandoned = abandoned.token().clone();
        Operation::start(&runtime()?.exiting, async move {
            let ended = async {
                match &mut *child.lock().await {
                    Some(child) => child.wait().await,
                    None => Ok(ExitStatus::Killed),
                }
            };
            let Some(ended) = within(timeout, abandoned.run_until_cancelled(ended)).await else {
                return Ok((false, None));
            };
            Ok((true, return_code(ended.unwrap_or(Ok(ExitStatus::Killed))?)))
        })
    }

    /// Closes its connection, upon which the agent ends it with all its descendants.
    fn abandon(&self) -> PyResult<()> {
        self.running.get()?.abandoned.token().cancel();
        Ok(())
    }

    fn signal(&self, name: &str) -> PyResult<()> {
        let signal = match name {
            "HUP" => Signal::Hup,
            "INT" => Signal::Int,
            "QUIT" => Signal::Quit,
            "KILL" => Signal::Kill,
            "USR1" => Signal::Usr1,
            "USR2" => Signal::Usr2,
            "TERM" => Signal::Term,
            _ => {
                return Err(PyValueError::new_err(format!(
                    "SIG{name} cannot be sent to a command"
                )));
            }
        };
        Ok(self.running.get()?.control.signal(signal).map_err(Failure::from)?)
    }

    fn resize(&self, rows: u16, cols: u16) -> PyResult<()> {
        Ok(self.running.get()?.control.resize(Size { rows, cols }).map_err(Failure::from)?)
    }
}

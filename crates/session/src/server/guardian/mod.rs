//! A guardian: the process that holds one session's shells, and outlives control.
//!
//! ```text
//! service ─▶ streams ─▶ core
//!    └─────▶ winx ───────▲
//! ```
//!
//! [`core`] has the shells, the jobs and the log, and knows no RPC. [`streams`] answers sandwire's
//! methods from it, and [`winx`] upstream's. This module is the life of the process.

mod core;
mod service;
mod streams;
mod winx;

use std::cell::OnceCell;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use sandwire_session_proto::stream::End;
use sandwire_session_proto::{Capability, Hello, Role, ThreadId};
use sandwire_transport::Listener;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio::task::LocalSet;

use self::core::{Job, Recorder, StartupFiles};
use self::streams::Streams;
use self::winx::Winx;
use super::store::{Store, is_gone};
use super::{Error, Limits, rpc};

const CAPABILITIES: [Capability; 3] = [
    Capability::AttachOrCreate,
    Capability::ConditionalSessionKill,
    Capability::SessionActivityTimestamps,
];

/// How long a guardian waits to be given a session.
const EMPTY_LIFE: Duration = Duration::from_secs(30);

/// What control tells a new guardian.
#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub(super) session: String,
    pub(super) store: Store,
    pub(super) limits: Limits,
    /// Whether its environment is a client's rather than control's.
    pub(super) has_own_environment: bool,
    pub(super) umask: Option<u32>,
}

/// ```text
/// Empty ─▶ Serving ─▶ Retiring ─▶ Retired
///   └────────────────────▲
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Life {
    Empty,
    Serving,
    /// It starts nothing more.
    Retiring,
    Retired,
}

struct Guardian {
    name: ThreadId,
    hello: Hello,
    socket: PathBuf,
    recorder: Rc<Recorder>,
    life: watch::Sender<Life>,
    streams: Streams,
    /// With the session, once there is one.
    winx: OnceCell<Winx>,
    /// For a session that upstream's methods create. Upstream's own clients get what it reads.
    winx_files: StartupFiles,
    /// The job that the session exists for has ended.
    fulfilled: Rc<Notify>,
}

/// Serves the session that `assignment` names, on the socket that is this process's stdin, until it
/// is killed or `stop` resolves. Only control starts this, and in a process of its own.
pub async fn serve(assignment: &str, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let assignment: Assignment = serde_json::from_str(assignment).map_err(io::Error::from)?;
    let name = ThreadId::new(&assignment.session).map_err(io::Error::other)?;
    let listener = Listener::adopt(io::stdin().as_fd().try_clone_to_owned()?)?;
    set_up_process(&assignment)?;

    let dir = assignment.store.session(&name);
    let lock = dir.claim(&name).map_err(|error| Error::File(dir.path().into(), error))?;
    dir.add_leader(std::process::id());
    tracing::info!("guardian {} holds the session {name}", std::process::id());
    let guardian = Rc::new(Guardian::new(name, assignment)?);
    let removed = super::removal(dir.path(), || dir.is_removed() || is_gone(&guardian.socket))?;

    let life = async {
        tokio::task::spawn_local(rpc::accept(listener, guardian.clone()));
        let (end, why) = tokio::select! {
            () = guardian.reach(Life::Retired) => (End::Stopped, "it was told to"),
            () = guardian.unused() => (End::Stopped, "it was given no session"),
            () = guardian.fulfilled.notified() => (End::Stopped, "its one job has ended"),
            () = removed => (End::Stopped, "its files have been removed"),
            // The machine is going down, which nobody has asked of the job.
            () = stop => (End::Lost, "it has got a signal"),
            never = guardian.recorder.keep_sweeping() => never,
        };
        guardian.retire(end).await;
        tracing::info!("it ends, because {why}");
        // A successor may be waiting for it.
        drop(lock);
        tokio::join!(guardian.recorder.sweep_if_due(), tokio::time::sleep(rpc::PARTING));
    };
    LocalSet::new().run_until(life).await;
    Ok(())
}

fn set_up_process(assignment: &Assignment) -> io::Result<()> {
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    if let Some(mask) = assignment.umask {
        // Our own files must stay open to us.
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(mask & 0o077));
    }
    super::survive_file_size_limit()?;
    sandwire_process::oom::protect();
    // So that every process of the session stays a descendant, and can be found.
    sandwire_process::adopt_orphans()?;
    sandwire_process::reap_orphans()
}

impl Guardian {
    fn new(name: ThreadId, assignment: Assignment) -> io::Result<Self> {
        let Assignment { store, limits, has_own_environment, .. } = assignment;
        let recorder = Rc::new(Recorder::new(store.clone(), store.session(&name), limits)?);
        Ok(Self {
            hello: super::hello(Role::Guardian, &CAPABILITIES, None),
            socket: store.socket(&name),
            name,
            life: watch::Sender::new(Life::Empty),
            streams: Streams::new(recorder.clone()),
            recorder,
            winx: OnceCell::new(),
            winx_files: if has_own_environment {
                StartupFiles::Login
            } else {
                StartupFiles::Interactive
            },
            fulfilled: Rc::default(),
        })
    }

    fn is_retiring(&self) -> bool {
        matches!(*self.life.borrow(), Life::Retiring | Life::Retired)
    }

    async fn reach(&self, wanted: Life) {
        _ = self.life.subscribe().wait_for(|life| *life == wanted).await;
    }

    /// Resolves only if it is not given a session in time.
    async fn unused(&self) {
        if tokio::time::timeout(EMPTY_LIFE, self.reach(Life::Serving)).await.is_ok() {
            std::future::pending().await
        }
    }

    /// Has the session end with `job`, or at once without one.
    fn end_with(&self, job: Option<Rc<Job>>) {
        let fulfilled = self.fulfilled.clone();
        tokio::task::spawn_local(async move {
            if let Some(job) = job {
                job.ended().await;
            }
            fulfilled.notify_one();
        });
    }

    /// Ends the session's processes, and then this one. `end` becomes that of its running jobs.
    async fn retire(&self, end: End) {
        if self.is_retiring() {
            return self.reach(Life::Retired).await;
        }
        self.life.send_replace(Life::Retiring);
        if let Some(session) = self.any_session() {
            session.end(end).await;
        }
        // Only now, or control would read a job's record before its end is in it. Once the files
        // have been removed, a socket of that name is a successor's.
        if !self.recorder.dir.is_removed() {
            _ = std::fs::remove_file(&self.socket);
        }
        self.recorder.dir.remove_own_leaders();
        self.recorder.close();
        self.life.send_replace(Life::Retired);
    }
}

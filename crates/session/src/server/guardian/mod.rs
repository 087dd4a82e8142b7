//! A guardian: the process that holds one session's terminals, and outlives control.
//!
//! A [`Session`] has a main [`Lane`](lane::Lane) and some background ones. A lane is a terminal with
//! a shell on it, which runs one [`Job`](job::Job) at a time. All that the terminals print goes
//! through the [`Recorder`] into the log, and every way of reading is a view of that log.

mod actions;
mod admission;
mod body;
mod job;
mod journal;
mod keyed;
mod lane;
mod prompt;
mod recent;
mod recorder;
mod render;
mod replay;
mod reports;
mod screen;
mod service;
mod session;
mod shell;
mod shell_reports;
mod spill;
mod streams;
mod terminal;
mod turns;
mod viewer;

use std::cell::{Cell, OnceCell};
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use sandwire_session_proto::stream::End;
use sandwire_session_proto::{Capability, Hello, Role, ThreadId};
use sandwire_transport::Listener;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::task::LocalSet;

use self::recorder::Recorder;
use self::session::Session;
use super::store::Store;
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
}

struct Guardian {
    name: ThreadId,
    hello: Hello,
    socket: PathBuf,
    recorder: Rc<Recorder>,
    session: OnceCell<Rc<Session>>,
    /// It starts nothing more.
    retiring: Cell<bool>,
    retired: Notify,
}

/// Serves the session that `assignment` names, on the socket that is this process's stdin, until it
/// is killed or `stop` resolves. Only control starts this, and in a process of its own.
pub async fn serve(assignment: &str, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let Assignment { session, store, limits } =
        serde_json::from_str(assignment).map_err(io::Error::from)?;
    let name = ThreadId::new(&session).map_err(io::Error::other)?;
    let listener = Listener::adopt(io::stdin().as_fd().try_clone_to_owned()?)?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?).map_err(io::Error::from)?;
    // So that every process of the session stays a descendant, and can be found.
    sandwire_process::adopt_orphans()?;
    sandwire_process::reap_orphans()?;

    let dir = store.session(&name);
    let lock = dir.claim(&name).map_err(|error| Error::File(dir.path().into(), error))?;
    let guardian = Rc::new(Guardian {
        hello: super::hello(Role::Guardian, &CAPABILITIES, None),
        socket: store.socket(&name),
        recorder: Rc::new(Recorder::new(store, dir, limits)?),
        name,
        session: OnceCell::new(),
        retiring: Cell::new(false),
        retired: Notify::new(),
    });
    let life = async {
        tokio::task::spawn_local(rpc::accept(listener, guardian.clone()));
        let unused = async {
            guardian.recorder.until(EMPTY_LIFE, || guardian.session.get().is_some()).await;
            if guardian.session.get().is_some() {
                std::future::pending().await
            }
        };
        tokio::select! {
            () = guardian.retired.notified() => {}
            () = unused => guardian.retire(End::Stopped).await,
            () = guardian.recorder.fulfilled.notified() => guardian.retire(End::Stopped).await,
            // The machine is going down, which nobody has asked of the job.
            () = stop => guardian.retire(End::Lost).await,
        }
        guardian.recorder.until(Duration::MAX, || guardian.recorder.is_closed()).await;
        // A successor may be waiting for it.
        drop(lock);
        tokio::time::sleep(rpc::PARTING).await;
    };
    LocalSet::new().run_until(life).await;
    Ok(())
}

impl Guardian {
    /// Ends the session's processes, and then this one. `doom` becomes the end of its running jobs.
    async fn retire(&self, doom: End) {
        if self.retiring.replace(true) {
            return;
        }
        if let Some(session) = self.session.get() {
            session.end(doom).await;
        }
        // Only now, or control would read a job's record before its end is in it.
        _ = std::fs::remove_file(&self.socket);
        self.recorder.close();
        self.retired.notify_one();
    }
}

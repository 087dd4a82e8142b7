//! Control: the daemon that clients connect to. It holds nothing that its death would lose.

mod ended;
mod faults;
mod fleet;
mod guardian;
mod jobs;
mod pruning;
mod relay;
mod routing;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use sandwire_connect::Backoff;
use sandwire_session_proto::{Capability, Hello, Role};
use sandwire_transport::{ListenAddress, Listener};
use tokio::sync::{Mutex, Notify};
use tokio::task::LocalSet;

use super::store::{Store, create_private_dir, is_gone, private};
use super::{Error, Limits, rpc};

/// Not `planned_control_restart`, which lets a foreign client put its own daemon in our place.
const CAPABILITIES: [Capability; 7] = [
    Capability::PerSessionGuardians,
    Capability::GuardianQuota,
    Capability::GuardianIdleTtl,
    Capability::GuardianActivityClock,
    Capability::UnusedSessionTtl,
    Capability::QuotaReclaimsUnused,
    Capability::SessionPrune,
];

/// A control process's settings.
#[derive(Debug, Clone)]
pub struct Control {
    /// Where it listens.
    pub socket: PathBuf,
    /// Where guardians' sockets, logs and records are.
    pub state_dir: PathBuf,
    /// The name and arguments with which this same program calls [`serve_guardian`] on the one
    /// argument that follows them.
    ///
    /// [`serve_guardian`]: super::serve_guardian
    pub guardian_argv: Vec<OsString>,
    /// What its hello gives as `build.display`, for clients that insist on their own.
    pub reported_build: Option<String>,
    /// The most live sessions.
    pub max_sessions: usize,
    /// How long a session may be idle; zero for no limit.
    pub idle_ttl: Duration,
    /// The same, for one that never ran a command.
    pub unused_ttl: Duration,
    /// What stays on disk.
    pub limits: Limits,
}

struct Daemon {
    settings: Control,
    hello: Hello,
    store: Store,
    /// Held while a guardian is started, so that the quota holds.
    admission: Mutex<()>,
    shutdown: Notify,
}

/// Serves until `stop` resolves, a client asks for a shutdown, or its socket or state directory is
/// removed. Sessions live on. It handles `SIGIO` and `SIGXFSZ`.
pub async fn serve(settings: Control, stop: impl Future<Output = ()>) -> Result<(), Error> {
    super::survive_file_size_limit()?;
    let store = Store::create(&settings.state_dir)
        .map_err(|error| Error::File(settings.state_dir.clone(), error))?;
    let _lock = lock(&settings.socket).await?;
    let address = ListenAddress::Unix(settings.socket.clone());
    let listener = Listener::bind(&address)?;
    tracing::info!("listening on {address}");

    let hello = super::hello(Role::Control, &CAPABILITIES, settings.reported_build.clone());
    let daemon = Rc::new(Daemon {
        settings,
        hello,
        store,
        admission: Mutex::new(()),
        shutdown: Notify::new(),
    });
    let is_out_of_reach = || !daemon.store.exists() || is_gone(&daemon.settings.socket);
    let removed = super::removal(daemon.store.root(), is_out_of_reach)?;
    let served = async {
        tokio::select! {
            () = rpc::accept(listener, daemon.clone()) => {}
            () = daemon.tend() => {}
            () = daemon.shutdown.notified() => {}
            () = removed => tracing::warn!("ending, because the socket or the state is gone"),
            () = stop => {}
        }
        tokio::time::sleep(rpc::PARTING).await;
    };
    LocalSet::new().run_until(served).await;
    Ok(())
}

/// The file is never removed, or two processes could lock two files of one name.
async fn lock(socket: &Path) -> Result<File, Error> {
    /// Longer than a predecessor takes to part.
    const PATIENCE: Duration = Duration::from_millis(250);
    let path = socket.with_added_extension("lock");
    let opened = create_private_dir(path.parent().unwrap_or(&path))
        .and_then(|()| private().create(true).open(&path));
    let file = opened.map_err(|error| Error::File(path, error))?;
    let mut backoff = Backoff::new(PATIENCE);
    while file.try_lock().is_err() {
        if !backoff.pause().await {
            return Err(Error::AlreadyRunning(socket.into()));
        }
    }
    Ok(file)
}

//! The two daemons, and the files that they share.

mod abridging;
mod control;
mod delivery;
mod guardian;
mod listing;
mod reading;
mod rpc;
mod search;
mod store;
mod tail;
mod waiting;

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sandwire_process::{Removals, Signal};
use sandwire_session_proto::{Build, Capability, Hello, Role};
use sandwire_transport::{ListenError, os_reason};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

pub use self::control::{Control, serve as serve_control};
pub use self::guardian::serve as serve_guardian;

/// Holds the session's name in each of its shells.
const SESSION_VARIABLE: &str = "SANDWIRE_SESSION";

/// How much output and history stays on disk.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// The most output of one session.
    pub session_bytes: u64,
    /// The most that all sessions together keep on disk.
    pub total_bytes: u64,
    /// For how long output and the records of ended jobs are kept.
    pub retention: Duration,
}

/// Why a daemon cannot run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another control process serves this socket.
    #[error("a control process already serves {}", .0.display())]
    AlreadyRunning(PathBuf),
    /// A file or directory cannot be used.
    #[error("cannot use {}: {}", .0.display(), os_reason(.1))]
    File(PathBuf, io::Error),
    /// The socket cannot be made.
    #[error(transparent)]
    Listen(#[from] ListenError),
    /// Anything else that the system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn hello(role: Role, own: &[Capability], reported_build: Option<String>) -> Hello {
    use Capability::*;
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    let common = [
        TypedActionResult,
        CompactActionOutput,
        GenerationBoundActions,
        CancellableActionReservations,
        BuildIdentity,
        ProcessShutdown,
        SessionNegotiate,
        SessionConfigure,
        ShellRunAction,
        SessionList,
        SessionReadOutput,
        SessionKill,
        MultiConsumerCursors,
        Idempotency,
        Streams,
        Pipes,
        Jobs,
    ];
    let build = Build {
        package_version: VERSION.into(),
        display: reported_build.unwrap_or_else(|| format!("sandwire-{VERSION}")),
        revision: "package".into(),
        dirty: false,
    };
    let hello =
        Hello::new(role, &[&common, own].concat(), crate::random_name(), std::process::id());
    Hello { build: Some(build), ..hello }
}

/// Resolves once `is_gone` holds, which is checked whenever an entry of `directory` is removed.
fn removal(directory: &Path, is_gone: impl Fn() -> bool) -> io::Result<impl Future<Output = ()>> {
    /// For what gives no sign there, such as a move of the whole state directory.
    const RECHECK: Duration = Duration::from_secs(5 * 60);
    let mut removals = Removals::watch(directory)?;
    Ok(async move {
        while !is_gone() {
            _ = tokio::time::timeout(RECHECK, removals.next()).await;
        }
    })
}

/// Has a write past the limit on file size fail, where it would have ended this process.
fn survive_file_size_limit() -> io::Result<()> {
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}

fn unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

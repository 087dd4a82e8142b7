//! The three roles that this binary has where the sessions are: control, a guardian, and the bridge
//! from a remote client to control.

use std::fs::{DirBuilder, File};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use bytesize::ByteSize;
use sandwire_cli::duration;
use sandwire_process::{Command, Leader, SpawnError};
use sandwire_session::server::{Control, Limits};
use sandwire_transport::{ListenAddress, relay, stdio, thread};

use crate::NAME;

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// unix:PATH, or stdio for a bridge to this user's daemon [default: the user's own socket]
    #[arg(long, value_name = "ADDR")]
    listen: Option<ListenAddress>,

    /// Where logs and records are kept [default: the user's own, or PATH.state for another socket]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,

    /// Start in the background, logging to control.log in the state directory
    #[arg(long)]
    detach: bool,

    /// The build to claim, for a client that insists on its own
    #[arg(long, value_name = "STRING")]
    report_build: Option<String>,

    /// The most live sessions
    #[arg(long, env = "SANDWIRE_MAX_SESSIONS", value_name = "N", default_value = "1024")]
    max_sessions: std::num::NonZeroUsize,

    /// End a session that has been idle for this long; 0 for never
    #[arg(long, env = "SANDWIRE_IDLE_TTL", value_name = "DURATION", default_value = "24h", value_parser = duration)]
    idle_ttl: Duration,

    /// The same, for a session that never ran a command
    #[arg(long, env = "SANDWIRE_UNUSED_TTL", value_name = "DURATION", default_value = "30m", value_parser = duration)]
    unused_ttl: Duration,

    /// The most output to keep of one session
    #[arg(long, env = "SANDWIRE_SESSION_LOG_LIMIT", value_name = "SIZE", default_value = "256MiB")]
    session_log_limit: ByteSize,

    /// The most output to keep of all sessions
    #[arg(long, env = "SANDWIRE_TOTAL_LOG_LIMIT", value_name = "SIZE", default_value = "4GiB")]
    total_log_limit: ByteSize,

    /// For how long to keep output and the records of ended jobs
    #[arg(long, env = "SANDWIRE_RETENTION", value_name = "DURATION", default_value = "7days", value_parser = duration)]
    retention: Duration,
}

impl Serve {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let own = || sandwire_session::state_dir().map(|dir| (dir.join("control.sock"), dir));
        let (socket, state_dir) = match self.listen {
            Some(ListenAddress::Stdio) => return bridge().await,
            Some(ListenAddress::Vsock(_)) => {
                bail!("only the agent listens on vsock; clients reach this through it")
            }
            Some(ListenAddress::Unix(path)) if !own().is_ok_and(|(socket, _)| socket == path) => {
                (path.clone(), path.with_added_extension("state"))
            }
            _ => own()?,
        };
        let state_dir = self.state_dir.unwrap_or(state_dir);
        if self.detach {
            return detach(&state_dir);
        }
        let socket = std::path::absolute(socket)?;
        let state_dir = std::path::absolute(state_dir)?;
        // Or it would keep its first client's directory busy.
        std::env::set_current_dir("/")?;
        sandwire_process::raise_descriptor_limit()?;
        sandwire_process::reap_orphans()?;
        sandwire_process::oom::protect();
        let limits = Limits {
            session_bytes: self.session_log_limit.as_u64(),
            total_bytes: self.total_log_limit.as_u64(),
            retention: self.retention,
        };
        let control = Control {
            socket,
            state_dir,
            guardian_argv: vec![NAME.into(), "guard".into()],
            reported_build: self.report_build,
            max_sessions: self.max_sessions.get(),
            idle_ttl: self.idle_ttl,
            unused_ttl: self.unused_ttl,
            limits,
        };
        sandwire_session::server::serve_control(control, sandwire_cli::stop_signal()?).await?;
        Ok(0)
    }
}

/// This process then exits, which leaves the daemon with no parent, terminal or pipe of the link's.
fn detach(state_dir: &Path) -> anyhow::Result<u8> {
    let log = open_log(state_dir).with_context(|| format!("cannot use {}", state_dir.display()))?;
    let mut daemon = Command::new(std::env::args_os().filter(|argument| argument != "--detach"));
    daemon.program(std::env::current_exe()?).leader(Leader::Session);
    let null = File::open("/dev/null")?;
    match daemon.spawn([null.as_fd(), log.as_fd(), log.as_fd()]) {
        Err(SpawnError::System(cause)) => bail!(thread::explain("the daemon", cause)),
        spawned => spawned?.detach(),
    }
    Ok(0)
}

fn open_log(state_dir: &Path) -> std::io::Result<File> {
    const MAX_LOG_BYTES: u64 = 1 << 20;
    DirBuilder::new().recursive(true).mode(0o700).create(state_dir)?;
    let log = File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(state_dir.join("control.log"))?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    Ok(log)
}

async fn bridge() -> anyhow::Result<u8> {
    let own = std::env::current_exe()?;
    let daemon = sandwire_session::connect_local(&own.to_string_lossy())
        .await
        .context("cannot start the daemon")?;
    let ((from_client, to_client, _), (from_daemon, to_daemon, _)) =
        (stdio::stream()?.split(), daemon.split());
    // The daemon closes once it has answered what it got.
    tokio::select! {
        Err(error) = relay(from_client, to_daemon) => Err(error)?,
        relayed = relay(from_daemon, to_client) => relayed?,
    }
    Ok(0)
}

#[derive(clap::Args)]
pub(crate) struct Guard {
    assignment: String,
}

impl Guard {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        // It was started as /proc/self/exe.
        rustix::thread::set_name(c"sandwire-guard")?;
        sandwire_session::server::serve_guardian(&self.assignment, sandwire_cli::stop_signal()?)
            .await?;
        Ok(0)
    }
}

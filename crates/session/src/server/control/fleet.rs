//! Finding and starting guardians. Their sockets are the only list of them.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use futures::StreamExt;
use sandwire_process::{Command, Leader, SpawnError, blocking};
use sandwire_session_proto::follow::Environment;
use sandwire_session_proto::{Code, HelloParams, NoParams, RpcError, SessionInfo, ThreadId, call};
use sandwire_transport::{os_reason, thread, unix};

use super::Daemon;
use super::guardian::{Guardian, unavailable};
use crate::server::guardian::Assignment;
use crate::server::store::private;

/// Enough to hide stalled guardians behind each other, and few enough to spare descriptors.
pub(super) const ASKED_AT_ONCE: usize = 64;

/// A longer log of earlier guardians is emptied.
const GUARDIAN_LOG_BYTES: u64 = 64 << 10;

/// What a look at every guardian has found.
#[derive(Default)]
pub(super) struct GuardianScan {
    /// Sorted by name.
    pub(super) sessions: Vec<SessionInfo>,
    /// The sockets of guardians that have died.
    pub(super) dead: Vec<PathBuf>,
    /// The sockets of guardians that do not answer.
    pub(super) stalled: Vec<PathBuf>,
}

impl Daemon {
    pub(super) async fn sockets(&self) -> io::Result<Vec<PathBuf>> {
        let store = self.store.clone();
        blocking(move || store.sockets()).await
    }

    pub(super) async fn scan(&self) -> io::Result<GuardianScan> {
        let look = async |socket: PathBuf| {
            let seen = async {
                let Some(mut guardian) = Guardian::connect(&socket).await? else { return Ok(None) };
                let hello = guardian.ask::<call::Hello>(&HelloParams::default()).await?;
                Ok::<_, RpcError>(Some((hello, guardian.ask::<call::List>(&NoParams {}).await?)))
            };
            (seen.await, socket)
        };
        let mut looks =
            futures::stream::iter(self.sockets().await?).map(look).buffer_unordered(ASKED_AT_ONCE);
        let mut scan = GuardianScan::default();
        while let Some((seen, socket)) = looks.next().await {
            match seen {
                Ok(Some((hello, sessions))) => {
                    let with_runtime = |info| SessionInfo { runtime: Some(hello.clone()), ..info };
                    scan.sessions.extend(sessions.into_iter().map(with_runtime));
                }
                Ok(None) => scan.dead.push(socket),
                // It has ended meanwhile.
                Err(error) if error.code == Code::RELAY_BROKEN => {}
                Err(_) => scan.stalled.push(socket),
            }
        }
        scan.sessions.sort_by(|a, b| a.thread_id.cmp(&b.thread_id));
        Ok(scan)
    }

    pub(super) async fn find(&self, session: &ThreadId) -> Result<Option<Guardian>, RpcError> {
        Guardian::connect(&self.store.socket(session)).await
    }

    /// A new guardian gets `environment`, or else this process's own.
    pub(super) async fn find_or_start(
        &self,
        session: &ThreadId,
        environment: Option<&Environment>,
    ) -> Result<Guardian, RpcError> {
        let _admission = self.admission.lock().await;
        if let Some(guardian) = self.find(session).await? {
            return Ok(guardian);
        }
        if self.sockets().await.map_err(unavailable)?.len() >= self.settings.max_sessions {
            self.make_room().await?;
        }
        self.start(session, environment).map_err(|error| unavailable(os_reason(&error)))?;
        self.find(session).await?.ok_or_else(|| unavailable("it ended at once"))
    }

    /// The guardian inherits its socket, so it can be dialled before it runs.
    fn start(&self, session: &ThreadId, environment: Option<&Environment>) -> io::Result<()> {
        let dir = self.store.session(session);
        dir.create(session)?;
        let log = private().create(true).open(dir.guardian_log())?;
        if log.metadata()?.len() > GUARDIAN_LOG_BYTES {
            log.set_len(0)?;
        }
        let assignment = Assignment {
            session: session.to_string(),
            store: self.store.clone(),
            limits: self.settings.limits,
            has_own_environment: environment.is_some(),
            umask: environment.and_then(|environment| environment.umask),
        };
        let mut argv = self.settings.guardian_argv.clone();
        argv.push(serde_json::to_string(&assignment)?.into());
        let mut command = Command::new(argv);
        if let Some(environment) = environment {
            command.env_clear().envs(variables(environment));
        }
        // This very program, even if an upgrade has replaced its file.
        command.program("/proc/self/exe").leader(Leader::Session).cwd("/");

        let socket = unix::listen(&self.store.socket(session))?;
        let null = File::options().write(true).open("/dev/null")?;
        match command.spawn([socket.as_fd(), null.as_fd(), log.as_fd()]) {
            Ok(guardian) => guardian.detach(),
            Err(SpawnError::System(cause)) => return Err(thread::explain("a process", cause)),
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }
}

fn variables(environment: &Environment) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    environment.variables.split(|&byte| byte == 0).filter_map(|entry| {
        let equals = memchr::memchr(b'=', entry)?;
        Some((OsStr::from_bytes(&entry[..equals]), OsStr::from_bytes(&entry[equals + 1..])))
    })
}

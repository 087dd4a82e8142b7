//! From an `exec` frame to a running process, on pipes or on a terminal.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandwire_exec_proto::extension::{Binary, Size};
use sandwire_exec_proto::{Channel, Exec};
use sandwire_process::pty::Pty;
use sandwire_process::{Cgroup, Child, Command, Leader, Limits, SpawnError, User, blocking};
use sandwire_transport::{Reader, Writer};

use super::output::Pipes;
use super::refusal::Refusal;

pub(super) struct Launched {
    pub(super) child: Child,
    pub(super) stdin: Writer,
    pub(super) pipes: Pipes,
    /// The master, if it has a terminal.
    pub(super) terminal: Option<OwnedFd>,
    /// If it has limits.
    pub(super) cgroup: Option<Arc<Cgroup>>,
}

fn os(bytes: &Binary) -> &OsStr {
    OsStr::from_bytes(&bytes.0)
}

/// Dropping the future ends the start, which can hang on a file system.
pub(super) async fn launch(Exec { argv, env, options }: Exec) -> Result<Launched, Refusal> {
    let argv: Vec<&OsStr> = if options.argv.is_empty() {
        argv.iter().map(OsStr::new).collect()
    } else {
        options.argv.iter().map(os).collect()
    };
    let name = argv.first().ok_or(Refusal::EmptyArgv)?.to_string_lossy();
    let user = options.user.as_deref().map(User::find).transpose();
    let user = user.map_err(|cause| Refusal::start(&name, SpawnError::User(cause)))?;

    let mut command = Command::new(&argv);
    if let Some(user) = &user {
        command.user(user);
    }
    if let Some(cwd) = &options.cwd {
        command.cwd(expand_home(Path::new(os(cwd)), user.as_ref()));
    }
    command.envs(&env).envs(options.env.iter().map(|(name, value)| (os(name), os(value))));
    if options.search_env_path {
        command.search_own_path();
    }
    let limits = Limits { memory_bytes: options.memory_bytes, pids: options.pids };
    let mut cgroup = None;
    if !limits.is_empty() {
        let created =
            Arc::new(blocking(move || Cgroup::create(limits)).await.map_err(Refusal::Limit)?);
        command.cgroup(created.clone());
        cgroup = Some(created);
    }
    let launched = match options.tty {
        Some(size) => on_terminal(command, size, user.as_ref()).await,
        None => on_pipes(command, user.as_ref()).await,
    };
    Ok(Launched { cgroup, ..launched.map_err(|cause| Refusal::start(&name, cause))? })
}

/// `~` is the home of the user that the command runs as.
fn expand_home(path: &Path, user: Option<&User>) -> PathBuf {
    let home = || user.map(|user| user.home.clone()).or_else(std::env::home_dir);
    match path.strip_prefix("~") {
        // The components leave out the slash that joining nothing would add.
        Ok(rest) => home().map_or(path.into(), |home| home.join(rest).components().collect()),
        Err(_) => path.into(),
    }
}

/// Or the user could not open /dev/stdout or its terminal by name.
fn hand_over(stdio: &[OwnedFd], user: Option<&User>) {
    if let Some(user) = user {
        for descriptor in stdio {
            _ = std::os::unix::fs::fchown(descriptor, Some(user.uid), None);
        }
    }
}

async fn on_pipes(command: Command, user: Option<&User>) -> Result<Launched, SpawnError> {
    let (child_stdin, stdin) = io::pipe()?;
    let (stdout, child_stdout) = io::pipe()?;
    let (stderr, child_stderr) = io::pipe()?;
    let stdio = [child_stdin.into(), child_stdout.into(), child_stderr.into()];
    hand_over(&stdio, user);
    let stdin = Writer::pipe(stdin.into())?;
    let outputs = [
        (Channel::Stdout, Reader::pipe(stdout.into())?),
        (Channel::Stderr, Reader::pipe(stderr.into())?),
    ];
    let child = command.start(stdio).await?;
    Ok(Launched { child, stdin, pipes: Pipes::new(outputs), terminal: None, cgroup: None })
}

async fn on_terminal(
    mut command: Command,
    size: Size,
    user: Option<&User>,
) -> Result<Launched, SpawnError> {
    let Pty { master, slave, .. } = Pty::open(size.rows, size.cols)?;
    let stdio = [slave.try_clone()?, slave.try_clone()?, slave];
    hand_over(&stdio, user);
    let stdin = Writer::pipe(master.try_clone()?)?;
    let pipes = Pipes::new([(Channel::Stdout, Reader::pipe(master.try_clone()?)?)]);
    command.leader(Leader::Terminal);
    let child = command.start(stdio).await?;
    Ok(Launched { child, stdin, pipes, terminal: Some(master), cgroup: None })
}

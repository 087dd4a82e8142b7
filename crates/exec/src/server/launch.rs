//! From an `exec` frame to a running process, on pipes or on a terminal.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sandwire_exec_proto::extension::{Binary, Size};
use sandwire_exec_proto::{Channel, Exec};
use sandwire_process::pty::Pty;
use sandwire_process::{Child, Command, Leader, SpawnError, User};
use sandwire_transport::{Reader, Writer};

use super::output::Pipes;
use super::refusal::Refusal;

pub(super) struct Launched {
    pub(super) child: Child,
    pub(super) stdin: Writer,
    pub(super) pipes: Pipes,
    /// The master, if it has a terminal.
    pub(super) terminal: Option<OwnedFd>,
}

fn os(bytes: &Binary) -> &OsStr {
    OsStr::from_bytes(&bytes.0)
}

pub(super) fn launch(Exec { argv, env, options }: Exec) -> Result<Launched, Refusal> {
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
    // Or the user could not open /dev/stdout or its terminal by name.
    let hand_over = |fd: &dyn AsFd| {
        _ = std::os::unix::fs::fchown(fd.as_fd(), user.as_ref().map(|user| user.uid), None)
    };
    let hand_over = user.is_some().then_some(&hand_over as &dyn Fn(&dyn AsFd));
    let launched = match options.tty {
        Some(size) => on_terminal(command, size, hand_over),
        None => on_pipes(&command, hand_over),
    };
    launched.map_err(|cause| Refusal::start(&name, cause))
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

type HandOver<'a> = Option<&'a dyn Fn(&dyn AsFd)>;

fn on_pipes(command: &Command, hand_over: HandOver) -> Result<Launched, SpawnError> {
    let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let stdio = [stdin.0.as_fd(), stdout.1.as_fd(), stderr.1.as_fd()];
    hand_over.inspect(|hand_over| stdio.iter().for_each(|fd| hand_over(fd)));
    let child = command.spawn(stdio)?;
    let outputs = [
        (Channel::Stdout, Reader::pipe(stdout.0.into())?),
        (Channel::Stderr, Reader::pipe(stderr.0.into())?),
    ];
    Ok(Launched {
        child,
        stdin: Writer::pipe(stdin.1.into())?,
        pipes: Pipes::new(outputs),
        terminal: None,
    })
}

fn on_terminal(
    mut command: Command,
    size: Size,
    hand_over: HandOver,
) -> Result<Launched, SpawnError> {
    let Pty { master, slave, .. } = Pty::open(size.rows, size.cols)?;
    hand_over.inspect(|hand_over| hand_over(&slave));
    let (stdin, output) = (Writer::pipe(master.try_clone()?)?, Reader::pipe(master.try_clone()?)?);
    let child = command.leader(Leader::Terminal).spawn([slave.as_fd(); 3])?;
    Ok(Launched {
        child,
        stdin,
        pipes: Pipes::new([(Channel::Stdout, output)]),
        terminal: Some(master),
    })
}

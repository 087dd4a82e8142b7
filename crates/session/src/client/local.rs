//! This user's own daemon, which is started on demand.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use sandwire_connect::Backoff;
use sandwire_transport::{Stream, os_reason, unix};

/// How long one start gets to listen, and how many are tried: a daemon that is just ending can
/// turn a new one away.
const START_WAIT: Duration = Duration::from_secs(2);
const STARTS: usize = 5;

/// Where this user's daemon keeps its socket, `control.sock`, and its files. Unlike the runtime
/// directory, it outlasts a logout.
pub fn state_dir() -> io::Result<PathBuf> {
    let xdg =
        std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = xdg.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    Ok(base
        .ok_or_else(|| io::Error::other("neither XDG_STATE_HOME nor HOME is set"))?
        .join("sandwire"))
}

/// Connects to this user's daemon. If none listens, `program serve --detach` starts one.
pub async fn connect_local(program: &str) -> io::Result<Stream> {
    let directory = state_dir()?;
    let socket = directory.join("control.sock");
    let (mut backoff, mut starts) = (Backoff::new(Duration::ZERO), 0..STARTS);
    loop {
        match unix::connect(&socket).await {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {}
            connected => return connected,
        }
        if !backoff.pause().await {
            let log = directory.join("control.log");
            starts.next().ok_or_else(|| {
                io::Error::other(format!("it does not listen; see {}", log.display()))
            })?;
            start(program.to_owned()).await?;
            backoff = Backoff::new(START_WAIT);
        }
    }
}

async fn start(program: String) -> io::Result<()> {
    let run = move || {
        let output =
            Command::new(&program).args(["serve", "--detach"]).stdin(Stdio::null()).output();
        output.map_err(|error| {
            io::Error::other(format!("cannot run `{program}`: {}", os_reason(&error)))
        })
    };
    match tokio::task::spawn_blocking(run).await?? {
        output if output.status.success() => Ok(()),
        output => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}

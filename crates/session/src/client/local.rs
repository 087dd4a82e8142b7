//! This user's own daemon, which is started on demand.

use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};
use std::time::Duration;

use bytes::BytesMut;
use sandwire_connect::{Backoff, state_dir};
use sandwire_session_proto::follow::Environment;
use sandwire_session_proto::{Request, call, frame};
use sandwire_transport::{Stream, os_reason, unix, unless_silent};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// How long one start gets to listen, and how many are tried: a daemon that is just ending can
/// turn a new one away.
const START_WAIT: Duration = Duration::from_secs(2);
const STARTS: usize = 5;

const ANSWER_WAIT: Duration = Duration::from_secs(15);

/// No daemon listens, or it is just ending.
const NOBODY_THERE: [ErrorKind; 5] = [
    ErrorKind::NotFound,
    ErrorKind::ConnectionRefused,
    ErrorKind::ConnectionReset,
    ErrorKind::BrokenPipe,
    ErrorKind::UnexpectedEof,
];

/// Connects to this user's daemon. If none listens, `program serve --detach` starts one. The
/// sessions that are created over this connection get this process's environment.
pub async fn connect_local(program: &str) -> io::Result<Stream> {
    let directory = state_dir()?;
    let socket = directory.join("control.sock");
    let mut backoff = Backoff::new(Duration::ZERO);
    let mut starts = 0..STARTS;
    loop {
        match async { send_environment(unix::connect(&socket).await?).await }.await {
            Err(error) if NOBODY_THERE.contains(&error.kind()) => {}
            connected => return connected,
        }
        if !backoff.pause().await {
            let log = directory.join("control.log");
            starts.next().ok_or_else(|| {
                io::Error::other(format!("its daemon does not listen; see {}", log.display()))
            })?;
            start(program.to_owned()).await?;
            backoff = Backoff::new(START_WAIT);
        }
    }
}

/// An older daemon answers with an error, which changes nothing.
async fn send_environment(mut stream: Stream) -> io::Result<Stream> {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        variables.extend([name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\0"].concat());
    }
    let environment =
        Environment { variables: variables.into(), umask: umask(), ..Default::default() };
    let mut bytes = BytesMut::new();
    frame::write(&Request::new::<call::Environment>(0, &environment)?, &mut bytes)
        .map_err(io::Error::other)?;
    let exchange = async {
        stream.write_all_buf(&mut bytes).await?;
        while frame::split(&mut bytes).map_err(io::Error::other)?.is_none() {
            if stream.read_buf(&mut bytes).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    };
    unless_silent(ANSWER_WAIT, exchange).await?;
    Ok(stream)
}

/// The system call would change it for a moment, under the other threads of the host program.
fn umask() -> Option<u32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
    u32::from_str_radix(mask.trim(), 8).ok()
}

async fn start(program: String) -> io::Result<()> {
    let run = move || {
        let output =
            Command::new(&program).args(["serve", "--detach"]).stdin(Stdio::null()).output();
        output.map_err(|error| {
            let error = sandwire_transport::thread::explain("a process", error);
            io::Error::other(format!("cannot run `{program}`: {}", os_reason(&error)))
        })
    };
    match sandwire_transport::thread::run(run).await?? {
        output if output.status.success() => Ok(()),
        output => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}

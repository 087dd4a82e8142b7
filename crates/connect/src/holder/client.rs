//! Finding a holder, or starting one.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use sandwire_transport::{LinkError, Stream, subprocess, unix, unless_silent};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::Mutex;

use super::name::Place;
use super::{Holder, NO_LINK, READY, Request};
use crate::Address;
use crate::shared_link::ASK_AGAIN_AFTER;

/// How often a client looks whether another's login is over.
const LOCK_PAUSE: Duration = Duration::from_millis(5);

pub(crate) enum Opened {
    Stream(Stream),
    /// The far end has no agent with links.
    NoLink,
    /// None can be had here, as without a directory for its socket.
    NoHolder,
}

/// It remembers the last holder's socket, since asking ssh for its settings takes milliseconds.
#[derive(Debug, Default)]
pub(crate) struct Client(Mutex<Option<PathBuf>>);

impl Client {
    pub(crate) async fn open(
        &self,
        holder: &Holder,
        request: &Request,
    ) -> Result<Opened, LinkError> {
        let mut known = self.0.lock().await;
        if let Some(socket) = &*known
            && let Some(stream) = connect(socket, request).await
        {
            return Ok(Opened::Stream(stream));
        }
        let (Some(place), Ok(directory)) = (Place::of(&request.destination), super::directory())
        else {
            return Ok(Opened::NoHolder);
        };
        let socket = known.insert(directory.join(place.holder_name(request) + ".sock"));
        if let Some(stream) = connect(socket, request).await {
            return Ok(Opened::Stream(stream));
        }
        match lock(&directory, socket).await {
            Ok(lock) => find_or_start(holder, request, socket, lock).await,
            Err(_) => Ok(Opened::NoHolder),
        }
    }
}

/// `None` unless a holder has confirmed that its link is up, so nothing is sent into a dead one.
async fn connect(socket: &Path, request: &Request) -> Option<Stream> {
    let mut stream = unix::connect(socket).await.ok()?;
    let patience = request.silence.map_or(Duration::MAX, |silence| silence.saturating_mul(2));
    unless_silent(patience, stream.read_u8()).await.ok()?;
    Some(stream)
}

struct Lock {
    file: File,
    /// Whether another client's login has ended while this one waited.
    has_waited: bool,
}

async fn lock(directory: &Path, socket: &Path) -> io::Result<Lock> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let path = socket.with_extension("lock");
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    let mut has_waited = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Lock { file, has_waited }),
            Err(fs::TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
            Err(fs::TryLockError::Error(error)) => return Err(error),
        }
        has_waited = true;
    }
}

async fn find_or_start(
    holder: &Holder,
    request: &Request,
    socket: &Path,
    lock: Lock,
) -> Result<Opened, LinkError> {
    if let Some(stream) = connect(socket, request).await {
        return Ok(Opened::Stream(stream));
    }
    let plain = socket.with_extension("plain");
    let found_at = plain.metadata().and_then(|file| file.modified());
    if found_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < ASK_AGAIN_AFTER)) {
        return Ok(Opened::NoLink);
    }
    let address = Address::Ssh(request.destination.clone());
    let failure = io::read_to_string(&lock.file).unwrap_or_default();
    if lock.has_waited && !failure.is_empty() {
        return Err(LinkError::unreachable(address, failure));
    }
    _ = lock.file.set_len(0);
    // It may be that of a holder which hangs.
    _ = fs::remove_file(socket);
    let Ok(report) = start(holder, request, socket).await else { return Ok(Opened::NoHolder) };
    match report.as_str() {
        READY => match connect(socket, request).await {
            Some(stream) => Ok(Opened::Stream(stream)),
            None => Ok(Opened::NoHolder),
        },
        NO_LINK => {
            _ = File::create(plain).and_then(|file| file.set_modified(SystemTime::now()));
            Ok(Opened::NoLink)
        }
        failure => {
            _ = lock.file.write_all_at(failure.as_bytes(), 0);
            Err(LinkError::unreachable(address, failure))
        }
    }
}

/// Returns the line that the holder prints once its login is over.
async fn start(holder: &Holder, request: &Request, socket: &Path) -> io::Result<String> {
    let (program, arguments) = holder.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).args(request.arguments(socket.into(), holder.idle));
    let (stream, subprocess) = subprocess::spawn(command)?;
    let mut stream = BufReader::new(stream);
    let mut report = String::new();
    if stream.read_line(&mut report).await? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    subprocess.spare();
    Ok(report.trim_end().into())
}

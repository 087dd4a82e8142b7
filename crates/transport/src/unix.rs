//! Unix sockets, under paths of any length.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::{Origin, Stream};

/// What `sun_path` holds besides its NUL.
const MAX_PATH_BYTES: usize = if cfg!(target_os = "linux") { 107 } else { 103 };

/// Connects to the socket at `path`. With nobody there it fails at once.
pub async fn connect(path: &Path) -> io::Result<Stream> {
    Stream::socket(connect_socket(path).await?, Origin::Unix)
}

pub(crate) async fn connect_socket(path: &Path) -> io::Result<std::os::fd::OwnedFd> {
    /// A full backlog means a busy server, which gets 5 s in all to catch up.
    const PAUSE: Duration = Duration::from_millis(10);
    const ATTEMPTS: usize = 500;
    for _ in 1..ATTEMPTS {
        match try_connect(path) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                tokio::time::sleep(PAUSE).await;
            }
            connected => return connected,
        }
    }
    try_connect(path)
}

/// Connecting to a Unix socket never has to wait: it works, or it fails.
fn try_connect(path: &Path) -> io::Result<std::os::fd::OwnedFd> {
    let socket = new_socket()?;
    with_address(path, |address| socket.connect(address))?;
    Ok(socket.into())
}

fn new_socket() -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Calls `act` with an address for `path`. A long path goes through its directory's descriptor.
fn with_address<T>(
    path: &Path,
    act: impl FnOnce(&socket2::SockAddr) -> io::Result<T>,
) -> io::Result<T> {
    let len = path.as_os_str().len();
    if len <= MAX_PATH_BYTES {
        return act(&socket2::SockAddr::unix(path)?);
    }
    #[cfg(target_os = "linux")]
    if let (Some(parent), Some(name)) = (path.parent(), path.file_name()) {
        use rustix::fs::{Mode, OFlags};
        use std::os::fd::AsRawFd;
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let directory = rustix::fs::open(parent.join("."), flags, Mode::empty())?;
        let short = Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string());
        if short.exists() && short.join(name).as_os_str().len() <= MAX_PATH_BYTES {
            return act(&socket2::SockAddr::unix(short.join(name))?);
        }
    }
    let complaint = format!("the path has {len} bytes, and a socket's may have {MAX_PATH_BYTES}");
    Err(io::Error::new(io::ErrorKind::InvalidInput, complaint))
}

pub use listen::{Bound, listen};

mod listen {
    use std::fs;
    use std::io;
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    use std::path::{Path, PathBuf};

    use tokio::net::UnixListener;

    use crate::{Origin, Stream};

    /// A socket that listens at `path` for this user alone, in place of a dead one.
    pub fn listen(path: &Path) -> io::Result<OwnedFd> {
        let socket = super::new_socket()?;
        // The file takes this mode at birth, so it is never open to others.
        #[cfg(target_os = "linux")]
        rustix::fs::fchmod(&socket, rustix::fs::Mode::RUSR | rustix::fs::Mode::WUSR)?;
        if is_stale(path) {
            fs::remove_file(path)?;
        }
        super::with_address(path, |address| socket.bind(address))?;
        #[cfg(not(target_os = "linux"))]
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        socket.listen(i32::MAX)?;
        Ok(socket.into())
    }

    /// A socket that accepts this user alone. Dropping it removes its file.
    #[derive(Debug)]
    pub struct Bound {
        socket: UnixListener,
        /// Its file and that file's inode, if it is ours to remove.
        file: Option<(PathBuf, u64)>,
    }

    impl Bound {
        /// Listens at `path`, in place of a dead socket.
        pub fn new(path: &Path) -> io::Result<Self> {
            let mut bound = Self::adopt(listen(path)?)?;
            bound.file = Some((path.to_owned(), fs::symlink_metadata(path)?.ino()));
            Ok(bound)
        }

        pub(crate) fn adopt(socket: OwnedFd) -> io::Result<Self> {
            Ok(Self { socket: UnixListener::from_std(socket.into())?, file: None })
        }

        /// The next connection of this user's. Dropping the future loses none.
        pub async fn next(&self) -> Stream {
            loop {
                match self.accept().await {
                    Ok(Some(stream)) => return stream,
                    Ok(None) => {}
                    Err(_) => tokio::time::sleep(crate::endpoint::ACCEPT_PAUSE).await,
                }
            }
        }

        /// The next connection, or `None` if it came from another user.
        pub(crate) async fn accept(&self) -> io::Result<Option<Stream>> {
            let (socket, _) = self.socket.accept().await?;
            let uid = socket.peer_cred()?.uid();
            if uid != rustix::process::geteuid().as_raw() {
                tracing::warn!("refused a connection from uid {uid}, another user");
                return Ok(None);
            }
            Stream::socket(socket.into_std()?.into(), Origin::Unix).map(Some)
        }
    }

    fn is_stale(path: &Path) -> bool {
        fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
            && super::try_connect(path).is_err_and(|e| e.kind() == io::ErrorKind::ConnectionRefused)
    }

    impl Drop for Bound {
        fn drop(&mut self) {
            // A successor may have taken the name.
            if let Some((path, inode)) = &self.file
                && fs::symlink_metadata(path).is_ok_and(|file| file.ino() == *inode)
            {
                _ = fs::remove_file(path);
            }
        }
    }
}

//! What lasts on disk. All of it is private to the user.
//!
//! ```text
//! guardians/H.sock         a live session's guardian; H is a hash of the session's name
//! claims/H                 the sessions of some named work
//! sessions/H/              locked by that guardian
//!   session.json           the format's version, and the name
//!   guardian.log           what its guardians have said
//!   leaders.PID            how to find that guardian's processes
//!   jobs/ID                a job's record
//!   recent.BOOT            the ids of the newest jobs, in order
//!   reports                what a solitary job has said about itself
//!   log/OFFSET.{out,idx}   a segment of output, and whose output it is
//! ```

mod claim;
mod leaders;
mod log;
mod recent;
mod record;
mod segment;
mod sweep;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sandwire_session_proto::ThreadId;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) use self::leaders::Leader;
pub(super) use self::log::{Log, LogLimits, SegmentRuns};
pub(super) use self::record::{Record, Written, job_id};
pub(super) use self::segment::{Owner, Run};

/// Of everything in a session's directory. Each version only adds, so the files of all earlier ones
/// are valid in it.
const VERSION: u32 = 3;

/// What even the smallest file or directory takes on a usual disk.
pub(super) const BLOCK_BYTES: u64 = 4096;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Store {
    root: PathBuf,
}

impl Store {
    pub(super) fn create(root: &Path) -> io::Result<Self> {
        let store = Self { root: std::path::absolute(root)? };
        create_private_dir(&store.guardians())?;
        create_private_dir(&store.sessions())?;
        create_private_dir(&store.claims())?;
        Ok(store)
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// False once somebody has removed it.
    pub(super) fn exists(&self) -> bool {
        !is_gone(&self.sessions())
    }

    fn guardians(&self) -> PathBuf {
        self.root.join("guardians")
    }

    fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    pub(super) fn socket(&self, session: &ThreadId) -> PathBuf {
        self.guardians().join(digest(session.as_str(), 12) + ".sock")
    }

    pub(super) fn sockets(&self) -> io::Result<Vec<PathBuf>> {
        entries(&self.guardians())
    }

    /// The session whose guardian has `socket`.
    pub(super) fn session_of(&self, socket: &Path) -> SessionDir {
        SessionDir(self.sessions().join(socket.file_stem().unwrap_or_default()))
    }

    pub(super) fn session(&self, session: &ThreadId) -> SessionDir {
        SessionDir(self.sessions().join(digest(session.as_str(), 12)))
    }
}

/// One session's directory.
#[derive(Debug, Clone)]
pub(super) struct SessionDir(PathBuf);

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    thread_id: String,
}

impl SessionDir {
    /// Creates the directory if need be, and waits until nobody else has it.
    pub(super) fn claim(&self, session: &ThreadId) -> io::Result<File> {
        let lock = loop {
            create_private_dir(&self.0)?;
            // A sweep may remove it at any moment until it is locked.
            let lock = match File::open(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            lock.lock()?;
            if lock.metadata()?.nlink() > 0 {
                break lock;
            }
        };
        self.create(session)?;
        Ok(lock)
    }

    /// Makes what is missing, and brings an older version up to this one.
    pub(super) fn create(&self, session: &ThreadId) -> io::Result<()> {
        let version = self.read_manifest()?.map(|manifest| manifest.version);
        create_private_dir(&self.jobs())?;
        create_private_dir(&self.log())?;
        if version != Some(VERSION) {
            let manifest = Manifest { version: VERSION, thread_id: session.to_string() };
            // In place, which needs no room. On a full disk a new one stays empty.
            let mut file =
                private().append(false).write(true).create(true).open(self.manifest())?;
            _ = file.write_all(&serde_json::to_vec(&manifest)?);
        }
        Ok(())
    }

    /// `None` if there is none, or it is empty after a power cut. It fails for a newer format.
    fn read_manifest(&self) -> io::Result<Option<Manifest>> {
        let bytes = match fs::read(self.manifest()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        match serde_json::from_slice(&bytes) {
            Ok(Manifest { version, .. }) if version > VERSION => Err(io::Error::other(format!(
                "its files have version {version}, from a newer sandwire"
            ))),
            manifest => Ok(manifest.ok()),
        }
    }

    /// Whether the session has ever had a guardian. It fails for a newer format.
    pub(super) fn exists(&self) -> io::Result<bool> {
        Ok(self.read_manifest()?.is_some() || self.jobs().exists())
    }

    pub(super) fn name(&self) -> Option<String> {
        Some(self.read_manifest().ok()??.thread_id)
    }

    /// Whether somebody has removed it, or is at it.
    pub(super) fn is_removed(&self) -> bool {
        is_gone(&self.manifest())
    }

    pub(super) fn guardian_log(&self) -> PathBuf {
        self.0.join("guardian.log")
    }

    /// The lock, unless a guardian holds it.
    fn try_claim(&self) -> Option<File> {
        File::open(&self.0).ok().filter(|lock| lock.try_lock().is_ok())
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn reports(&self) -> PathBuf {
        self.0.join("reports")
    }

    fn manifest(&self) -> PathBuf {
        self.0.join("session.json")
    }

    fn jobs(&self) -> PathBuf {
        self.0.join("jobs")
    }

    fn log(&self) -> PathBuf {
        self.0.join("log")
    }
}

/// The first `bytes` of a SHA-256, in hex.
pub(super) fn digest(text: impl AsRef<[u8]>, bytes: usize) -> String {
    hex::encode(&Sha256::digest(text)[..bytes])
}

/// Directories that exist keep their mode.
pub(super) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens for appending, and creates for this user alone.
pub(super) fn private() -> fs::OpenOptions {
    File::options().append(true).mode(0o600).clone()
}

/// A directory that is gone is empty.
pub(super) fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing?.map(|entry| Ok(entry?.path())).collect(),
    }
}

/// Certainly not there, as opposed to out of reach for the moment.
pub(super) fn is_gone(path: &Path) -> bool {
    matches!(path.try_exists(), Ok(false))
}

fn modified(path: &Path) -> SystemTime {
    path.metadata().and_then(|file| file.modified()).unwrap_or_else(|_| SystemTime::now())
}

//! What lasts on disk. All of it is private to the user.
//!
//! ```text
//! guardians/H.sock         a live session's guardian; H is a hash of the session's name
//! claims/H                 the sessions of some named work
//! sessions/H/              locked by that guardian
//!   session.json           the format's version, and the name
//!   jobs/ID                a job's record
//!   reports                what a solitary job has said about itself
//!   log/OFFSET.{out,idx}   a segment of output, and whose output it is
//! ```

mod claim;
mod log;
mod record;
mod sweep;

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use sandwire_session_proto::ThreadId;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) use self::log::{Log, Owner};
pub(super) use self::record::{Record, job_id};

/// Of everything in a session's directory.
const VERSION: u32 = 1;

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
        if !self.exists()? {
            let manifest = Manifest { version: VERSION, thread_id: session.to_string() };
            serde_json::to_writer(
                io::BufWriter::new(private().create(true).open(self.manifest())?),
                &manifest,
            )?;
        }
        create_private_dir(&self.jobs())?;
        create_private_dir(&self.log())?;
        Ok(lock)
    }

    /// Whether the session has ever had a guardian. It fails for a format that is not ours.
    pub(super) fn exists(&self) -> io::Result<bool> {
        match fs::read(self.manifest()).map(|bytes| serde_json::from_slice::<Manifest>(&bytes)) {
            Ok(Ok(Manifest { version: VERSION, .. })) => Ok(true),
            Ok(Ok(Manifest { version, .. })) => Err(io::Error::other(format!(
                "its files have version {version}, from a newer sandwire"
            ))),
            // Empty after a power cut.
            Ok(Err(_)) => Ok(self.jobs().exists()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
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

//! Writing a tree. One [`Batch`] goes to disk, on a thread of its own, while the next is written.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustix::fs::{AtFlags, Mode};
use rustix::io::Errno;
use sandwire_fs_proto::{Basis, Failure, Node, NodeKind, Span};

use super::assembly::Assembly;
use super::batch::{Batch, CopyState, Entry, Outcome, Waiting, replace_with};
use super::dirs::{Dir, Dirs, open_dir};
use super::metadata::{CLOCK_TICK, file_clock, set_metadata, times};
use super::part::{self, Part, STALE_AFTER};
use super::{MAX_PIECE_BYTES, Switch};
use crate::error::invalid;
use crate::path::from_wire;

/// A batch goes at the first size if the disk is free, and at the second in any case.
const BATCH_FILES: std::ops::Range<usize> = 512..4096;
const BATCH_BYTES: u64 = 256 << 20;

/// Of the large files that are written at one time.
const MAX_ASSEMBLIES: usize = 64;

/// Further ones are not reported.
pub(crate) const MAX_FAILURES: usize = 1000;
pub(crate) const MAX_RECEIPTS: usize = 1 << 20;

/// One change to a tree. The requests of the same names say what each does.
#[derive(Debug)]
pub(crate) enum Edit {
    Create { path: String, basis: Basis },
    Store { node: Node, offset: u64, len: u32, data: Bytes },
    Finish(Node),
    Discard(String),
    Place(Node),
    Seal(Node),
    Remove(String),
    Sweep(String),
}

/// When it is dropped, what has not been committed never gets its name.
pub(crate) struct Sink {
    dirs: Dirs,
    switch: Switch,
    assemblies: HashMap<String, Assembly>,
    batch: Batch,
    committing: Option<JoinHandle<Outcome>>,
    /// The most files of a batch, which stay open.
    room: usize,
    /// On the file clock.
    #[cfg_attr(
        not(all(feature = "server", target_os = "linux")),
        expect(dead_code, reason = "only a server is disconnected")
    )]
    began: Duration,
    outcome: Outcome,
}

impl Sink {
    pub(super) fn new(dirs: Dirs, switch: Switch) -> Self {
        let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        Self {
            dirs,
            switch,
            assemblies: HashMap::new(),
            batch: Batch::default(),
            committing: None,
            room: BATCH_FILES.end.min((descriptors.current.unwrap_or(u64::MAX) / 5) as usize),
            began: file_clock(),
            outcome: Outcome::default(),
        }
    }

    pub(crate) fn apply(&mut self, edit: Edit) -> io::Result<()> {
        match edit {
            Edit::Create { path, basis } => self.create(path, basis),
            Edit::Store { node, offset, len, data } => self.store(node, offset, len, &data),
            Edit::Finish(node) => {
                let part = self.take_assembly(&node.path)?.finish(node.size)?;
                self.enqueue(node, part)
            }
            Edit::Discard(path) => {
                self.assemblies.remove(&path);
                Ok(())
            }
            Edit::Place(node) => self.place(node),
            Edit::Seal(node) => {
                let entry = self.touch(&node.path)?;
                self.batch.add(node, Waiting::Seal(entry));
                Ok(())
            }
            Edit::Remove(path) => self.remove(&path),
            Edit::Sweep(path) => self.sweep(&path),
        }
    }

    /// Returns the indexes of the spans that must be sent.
    pub(crate) fn assemble(
        &mut self,
        path: String,
        chunk_bytes: u32,
        spans: Vec<Span>,
    ) -> io::Result<Vec<u32>> {
        let mut assembly = self.take_assembly(&path)?;
        let missing = assembly.fill(chunk_bytes, spans)?;
        self.assemblies.insert(path, assembly);
        Ok(missing)
    }

    /// Returns what has failed since the last call.
    pub(crate) fn commit(&mut self) -> Vec<Failure> {
        self.commit_as(CopyState::Live);
        std::mem::take(&mut self.outcome.failures)
    }

    /// Keeps what a copy has achieved when its link was cut, so that the next attempt gets further.
    #[cfg(all(feature = "server", target_os = "linux"))]
    pub(crate) fn commit_after_disconnect(&mut self) {
        self.release_assemblies();
        self.commit_as(CopyState::Disconnected(self.began));
    }

    /// A receipt holds only if the file's next change gets a later ctime, so this waits for the
    /// file clock to tick.
    pub(crate) fn receipts(&mut self) -> Vec<u64> {
        let deadline = Instant::now() + 2 * CLOCK_TICK;
        while file_clock() <= self.outcome.latest_change && Instant::now() < deadline {
            std::thread::sleep(CLOCK_TICK / 20);
        }
        std::mem::take(&mut self.outcome.receipts)
    }

    fn create(&mut self, path: String, basis: Basis) -> io::Result<()> {
        if self.assemblies.len() >= MAX_ASSEMBLIES {
            return Err(invalid("too many files are being written"));
        }
        let (dir, name) = self.dirs.locate(&path)?;
        let assembly = self.switch.while_on(|| Assembly::begin(dir.clone(), name, basis))?;
        if path.is_empty() {
            // No scan lists the directory of a single file.
            _ = part::sweep(&dir, STALE_AFTER);
        }
        self.assemblies.insert(path, assembly);
        Ok(())
    }

    /// If the caller fails before putting it back, the file is dropped and its later pieces fail too.
    fn take_assembly(&mut self, path: &str) -> io::Result<Assembly> {
        self.assemblies.remove(path).ok_or_else(|| invalid("an earlier piece is missing"))
    }

    fn store(&mut self, node: Node, offset: u64, len: u32, data: &[u8]) -> io::Result<()> {
        let is_whole = offset == 0 && u64::from(len) == node.size;
        if is_whole && !self.assemblies.contains_key(&node.path) {
            let (dir, name) = self.dirs.locate(&node.path)?;
            let part = self.switch.while_on(|| Part::create(dir, name))?;
            part.write(0, &decompressed(data, len)?)?;
            return self.enqueue(node, part);
        }
        let mut assembly = self.take_assembly(&node.path)?;
        if offset.checked_add(len.into()).is_none_or(|end| end > node.size) {
            return Err(invalid("a piece lies outside its file"));
        }
        assembly.store(offset, &decompressed(data, len)?)?;
        self.assemblies.insert(node.path, assembly);
        Ok(())
    }

    fn enqueue(&mut self, node: Node, part: Part) -> io::Result<()> {
        set_metadata(&part.file, &node)?;
        self.touch_dir(&part.dir);
        self.batch.add(node, Waiting::Rename(part));
        Ok(())
    }

    fn place(&mut self, node: Node) -> io::Result<()> {
        let (dir, name) = self.touch(&node.path)?;
        match node.kind {
            NodeKind::File => {
                // The original may itself be waiting for its name.
                let original = self.dirs.locate(&node.text)?;
                self.batch.touch(&original.0);
                self.batch.add(node, Waiting::HardLink { link: (dir, name), original });
                Ok(())
            }
            NodeKind::Link => self.switch.while_on(|| {
                replace_with(&dir, &name, |temporary| {
                    rustix::fs::symlinkat(&*from_wire(&node.text)?, &dir, temporary)?;
                    let no_follow = AtFlags::SYMLINK_NOFOLLOW;
                    Ok(rustix::fs::utimensat(&dir, temporary, &times(&node), no_follow)?)
                })
            }),
            _ => self.switch.while_on(|| make_writable_dir(&(dir, name))),
        }
    }

    fn remove(&mut self, path: &str) -> io::Result<()> {
        let (dir, name) = self.touch(path)?;
        let mut flags = AtFlags::empty();
        if let Ok(inside) = open_dir(&dir, &name) {
            self.dirs.forget();
            part::remove_all(&inside.into())?;
            flags = AtFlags::REMOVEDIR;
        }
        self.switch.while_on(|| match rustix::fs::unlinkat(&dir, &name, flags) {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(error) => Err(error.into()),
        })
    }

    fn sweep(&mut self, path: &str) -> io::Result<()> {
        let (dir, name) = self.touch(path)?;
        match open_dir(&dir, &name) {
            Ok(inside) => part::sweep(&inside.into(), Duration::ZERO),
            Err(_) => {
                drop(Part::find(dir, name));
                Ok(())
            }
        }
    }

    /// Finds `path`, whose directory is about to change.
    fn touch(&mut self, path: &str) -> io::Result<Entry> {
        let (dir, name) = self.dirs.locate(path)?;
        self.touch_dir(&dir);
        Ok((dir, name))
    }

    fn touch_dir(&mut self, dir: &Dir) {
        let is_free = self.committing.as_ref().is_none_or(JoinHandle::is_finished);
        let enough = if is_free { BATCH_FILES.start.min(self.room) } else { self.room };
        if self.batch.len() >= enough || self.batch.bytes >= BATCH_BYTES {
            self.join();
            let (sender, receiver) = std::sync::mpsc::channel::<Batch>();
            let switch = self.switch.clone();
            let commit =
                move || receiver.recv().unwrap_or_default().commit(CopyState::Live, &switch);
            match sandwire_transport::thread::spawn(commit) {
                Ok(thread) => {
                    _ = sender.send(std::mem::take(&mut self.batch));
                    self.committing = Some(thread);
                }
                // At a limit on threads it only takes longer.
                Err(_) => self.commit_as(CopyState::Live),
            }
        }
        self.batch.touch(dir);
    }

    fn join(&mut self) {
        if let Some(committing) = self.committing.take() {
            self.note(committing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    }

    fn commit_as(&mut self, copy_state: CopyState) {
        self.join();
        let outcome = std::mem::take(&mut self.batch).commit(copy_state, &self.switch);
        self.note(outcome);
    }

    fn note(&mut self, outcome: Outcome) {
        self.outcome.failures.extend(outcome.failures);
        self.outcome.failures.truncate(MAX_FAILURES);
        self.outcome.receipts.extend(outcome.receipts);
        self.outcome.receipts.truncate(MAX_RECEIPTS);
        self.outcome.latest_change = self.outcome.latest_change.max(outcome.latest_change);
    }

    fn release_assemblies(&mut self) {
        for (_, assembly) in self.assemblies.drain() {
            assembly.part.keep();
        }
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        self.release_assemblies();
        std::mem::take(&mut self.batch).discard();
        self.join();
    }
}

pub(crate) fn decompressed(data: &[u8], len: u32) -> io::Result<Cow<'_, [u8]>> {
    if len > MAX_PIECE_BYTES {
        return Err(invalid("the piece is too large"));
    }
    if data.len() == len as usize {
        return Ok(data.into());
    }
    match lz4_flex::block::decompress(data, len as usize) {
        Ok(raw) if raw.len() == len as usize => Ok(raw.into()),
        _ => Err(invalid("a piece does not decompress")),
    }
}

/// A new directory is private until it is sealed.
fn make_writable_dir((dir, name): &Entry) -> io::Result<()> {
    match rustix::fs::mkdirat(dir, name, Mode::RWXU) {
        Err(Errno::EXIST) => {
            let existing = open_dir(dir, name)?;
            let mode = Mode::from_raw_mode(rustix::fs::fstat(&existing)?.st_mode);
            if !mode.contains(Mode::RWXU) {
                _ = rustix::fs::fchmod(existing, mode | Mode::RWXU);
            }
            Ok(())
        }
        made => Ok(made?),
    }
}

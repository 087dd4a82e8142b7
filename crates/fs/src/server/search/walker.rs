//! Which files a search visits, by ripgrep's rules.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};
use ignore::{DirEntry, WalkBuilder, WalkState};
use landlock::{AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr};
use rustix::io::Errno;
use sandwire_fs_proto::{Finding, Totals, Walk, name};
use sandwire_transport::os_reason;

use super::outbox::{Batch, Outbox, State};
use crate::error::{invalid, kind_of};
use crate::path::{from_wire, join};
use crate::server::paths::Paths;
use crate::tree::Namespace;

/// Each glob is compiled, at some hundred bytes of memory for each of its own.
const MAX_GLOB_BYTES: usize = 64 << 10;

/// As in ripgrep: more threads only wait for the kernel.
const MAX_THREADS: usize = 12;

pub(super) struct Walker {
    pub(super) paths: Arc<Paths>,
    pub(super) outbox: Arc<Outbox>,
    builder: WalkBuilder,
    is_parallel: bool,
    /// For each absolute path at which the walk starts, what the client has called it.
    starts: HashMap<PathBuf, String>,
    /// A problem for each path at which it cannot start.
    missing: Vec<Finding>,
    max_results: Option<u64>,
    results: AtomicU64,
    is_capped: AtomicBool,
    files: AtomicU64,
    bytes: AtomicU64,
}

impl Walker {
    pub(super) fn new(paths: Arc<Paths>, walk: Walk, outbox: Arc<Outbox>) -> io::Result<Self> {
        let directory = paths.expand(&walk.directory)?;
        if !paths.target(&directory)?.metadata()?.is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        let mut builder = configured(&walk, &directory)?;
        let mut starts = HashMap::new();
        let mut has_tree = false;
        let mut missing = Vec::new();
        let named = if walk.paths.is_empty() { vec![String::new()] } else { walk.paths };
        for name in named {
            let is_from_home = name == "~" || name.starts_with("~/");
            let path = if is_from_home {
                paths.expand(&name)?
            } else {
                directory.join(from_wire(&name)?).components().collect()
            };
            match paths.target(&path).and_then(|target| target.metadata()) {
                Ok(found) => {
                    has_tree |= found.is_dir();
                    builder.add(&path);
                    starts.insert(path, name);
                }
                Err(_) if name == "-" => {
                    missing.push(problem(name, &invalid("stdin is not searched")))
                }
                Err(error) => missing.push(problem(name, &error)),
            }
        }
        Ok(Self {
            is_parallel: !walk.sorted && (has_tree || starts.len() > 1),
            paths,
            outbox,
            missing,
            builder,
            starts,
            max_results: walk.max_results,
            results: 0.into(),
            is_capped: false.into(),
            files: 0.into(),
            bytes: 0.into(),
        })
    }

    /// The walk opens directories and ignore files by their paths. Under a root, Landlock keeps
    /// this thread and those that it starts from reading any file outside. Whatever is reported is
    /// also looked up beneath the root, which holds on kernels without Landlock too.
    pub(super) fn confine_thread(&self) {
        let Some(root) = self.paths.root() else { return };
        // Directories stay open to it, since it looks for loops among all above a link.
        let reading = AccessFs::ReadFile;
        _ = Ruleset::default()
            .handle_access(reading)
            .and_then(|ruleset| ruleset.create())
            .and_then(|ruleset| ruleset.add_rule(PathBeneath::new(root, reading)))
            .and_then(|ruleset| ruleset.restrict_self());
    }

    /// Calls a visitor for each entry. Each thread has a visitor of its own.
    pub(super) fn run<V>(&self, new_visitor: impl Fn() -> V)
    where
        V: FnMut(&DirEntry, &mut Batch) + Send,
    {
        let mut batch = Batch::new(&self.outbox);
        for problem in &self.missing {
            batch.add(problem);
        }
        batch.flush();
        if self.is_parallel {
            self.builder.build_parallel().run(|| {
                let mut visitor = new_visitor();
                Box::new(move |entry| self.visit(entry, &mut visitor))
            });
        } else {
            let mut visitor = new_visitor();
            for entry in self.builder.build() {
                if self.visit(entry, &mut visitor) == WalkState::Quit {
                    break;
                }
            }
        }
    }

    fn visit(
        &self,
        entry: Result<DirEntry, ignore::Error>,
        visitor: &mut impl FnMut(&DirEntry, &mut Batch),
    ) -> WalkState {
        let mut batch = Batch::new(&self.outbox);
        let mut next = WalkState::Continue;
        match entry {
            Ok(entry) => match self.check_beneath_root(&entry) {
                Ok(()) => {
                    if let Some(error) = entry.error() {
                        self.report(error, entry.path(), &mut batch);
                    }
                    visitor(&entry, &mut batch);
                }
                Err(error) => {
                    batch.add(&problem(self.shown(&entry), &error));
                    next = WalkState::Skip;
                }
            },
            Err(error) => self.report(&error, Path::new(""), &mut batch),
        }
        batch.flush();
        if self.should_stop() { WalkState::Quit } else { next }
    }

    fn check_beneath_root(&self, entry: &DirEntry) -> io::Result<()> {
        let is_unfollowed_link = entry.file_type().is_some_and(|kind| kind.is_symlink());
        match self.paths.root() {
            None => Ok(()),
            Some(_) if is_unfollowed_link => self.paths.describe(entry.path()).map(drop),
            Some(_) => self.paths.target(entry.path()).map(drop),
        }
    }

    fn report(&self, error: &ignore::Error, path: &Path, batch: &mut Batch) {
        use ignore::Error::*;
        let shown = || self.shown_by_prefix(path);
        match error {
            Partial(errors) => {
                for error in errors {
                    self.report(error, path, batch);
                }
            }
            WithPath { path, err } => self.report(err, path, batch),
            WithDepth { err, .. } => self.report(err, path, batch),
            Loop { child, .. } => {
                let error = invalid("it links to a directory above it");
                batch.add(&problem(self.shown_by_prefix(child), &error));
            }
            // Without Landlock, neither the name nor the line of a file outside may get out.
            _ if self.paths.root().is_some() && self.paths.target(path).is_err() => {}
            Io(error) => batch.add(&problem(shown(), error)),
            _ => {
                batch.add(&Finding::Warning { path: shown(), message: clipped(error.to_string()) })
            }
        }
    }

    /// The entry's path as it continues the one that the client has given.
    pub(super) fn shown(&self, entry: &DirEntry) -> String {
        let start = entry.path().ancestors().nth(entry.depth());
        start.and_then(|start| self.shown_from(start, entry.path())).unwrap_or_default()
    }

    fn shown_by_prefix(&self, path: &Path) -> String {
        let shown = path.ancestors().find_map(|start| self.shown_from(start, path));
        shown.unwrap_or_else(|| self.paths.show(path))
    }

    fn shown_from(&self, start: &Path, path: &Path) -> Option<String> {
        let rest = path.strip_prefix(start).ok()?;
        Some(join(self.starts.get(start)?, &name::escape(rest.as_os_str().as_bytes())))
    }

    /// Counts one more result. Returns false, and stops the search, if it is past the cap.
    pub(super) fn admit_result(&self) -> bool {
        let is_over = self.max_results.is_some_and(|max| self.results.fetch_add(1, Relaxed) >= max);
        if is_over {
            self.is_capped.store(true, Relaxed);
        }
        !is_over
    }

    pub(super) fn has_room_for_result(&self) -> bool {
        self.max_results.is_none_or(|max| self.results.load(Relaxed) < max)
    }

    pub(super) fn count_file(&self, bytes: u64) {
        self.files.fetch_add(1, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    pub(super) fn should_stop(&self) -> bool {
        self.outbox.is_closed() || self.is_capped.load(Relaxed)
    }

    pub(super) fn end(&self) {
        let totals = Totals {
            files: self.files.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            is_capped: self.is_capped.load(Relaxed),
        };
        let mut batch = Batch::new(&self.outbox);
        batch.add(&Finding::End { totals });
        batch.flush();
        self.outbox.conclude(State::Finished);
    }
}

/// The walk panics if it cannot start its threads. The client must not wait for ever then.
impl Drop for Walker {
    fn drop(&mut self) {
        self.outbox.conclude(State::Failed);
    }
}

pub(super) fn problem(path: String, error: &io::Error) -> Finding {
    // The sequential walk wraps the system's error in one that repeats the path.
    let source = error.get_ref().and_then(|inner| inner.source());
    let error = source.and_then(|source| source.downcast_ref()).unwrap_or(error);
    Finding::Problem { path, kind: kind_of(error), message: os_reason(error) }
}

/// The message quotes a line of an ignore file, which may be of any length.
fn clipped(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(1000));
    message
}

fn configured(walk: &Walk, directory: &Path) -> io::Result<WalkBuilder> {
    let uses_ignore_files = !walk.no_ignore;
    let mut builder = WalkBuilder::empty();
    builder
        .current_dir(directory)
        .threads(std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS))
        .standard_filters(uses_ignore_files)
        .hidden(!walk.hidden)
        .follow_links(walk.follow_links)
        .max_depth(walk.max_depth.map(|depth| depth as usize))
        .max_filesize(walk.max_file_bytes)
        .overrides(globs(walk, directory)?)
        .types(types(walk)?);
    if uses_ignore_files {
        builder.add_custom_ignore_filename(".rgignore");
    }
    if walk.sorted {
        builder.sort_by_file_name(Ord::cmp);
    }
    Ok(builder)
}

fn globs(walk: &Walk, directory: &Path) -> io::Result<Override> {
    if walk.globs.iter().chain(&walk.caseless_globs).map(String::len).sum::<usize>()
        > MAX_GLOB_BYTES
    {
        return Err(invalid(&format!("the globs may have up to {} KiB", MAX_GLOB_BYTES >> 10)));
    }
    let mut builder = OverrideBuilder::new(directory);
    for glob in &walk.globs {
        builder.add(glob).map_err(refused)?;
    }
    builder.case_insensitive(true).map_err(refused)?;
    for glob in &walk.caseless_globs {
        builder.add(glob).map_err(refused)?;
    }
    builder.build().map_err(refused)
}

fn types(walk: &Walk) -> io::Result<Types> {
    if walk.types.is_empty() && walk.excluded_types.is_empty() {
        return Ok(Types::empty());
    }
    let mut builder = TypesBuilder::new();
    builder.add_defaults();
    for name in &walk.types {
        builder.select(name);
    }
    for name in &walk.excluded_types {
        builder.negate(name);
    }
    builder.build().map_err(refused)
}

fn refused(error: ignore::Error) -> io::Error {
    invalid(&clipped(error.to_string()))
}

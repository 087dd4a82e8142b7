//! Turns events into changes, and keeps a watch on every directory that is not skipped.
//!
//! Two rules keep changes from slipping through. A directory is watched before it is listed, so
//! each entry is listed or has an event. And moves are not paired: when a path comes or goes, all
//! watches below it are dropped, and whatever is on the disk there now is walked and reported.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::backend::{Action, Backend, Change, Event, Interest};
use super::disk::{is_gone, is_out_of_reach, is_real_dir, list};
use super::pending::Pending;
use super::rules::{Rules, at_or_below};
use super::{ChangeKind, WatchFilter};

/// What an event meant for the tree.
#[derive(PartialEq, Eq)]
pub(super) enum Outcome {
    Unrelated,
    Changed,
    RootLost,
}

/// The work that waits for the end of a burst. Each includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum DeferredWork {
    Nothing,
    ListRuleFiles,
    Reload,
}

/// Whether a walk reports what it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Entries {
    Report,
    Silent,
}

pub(super) struct Tree {
    pub(super) backend: Backend,
    pub(super) pending: Pending,
    root: PathBuf,
    /// The directory without which nothing can be watched: the root, or a single file's parent.
    base: PathBuf,
    rules: Rules,
    /// The watched directories of the tree.
    dirs: BTreeSet<PathBuf>,
    /// The directories that are watched for the filter's rule files.
    rule_dirs: BTreeSet<PathBuf>,
    due: DeferredWork,
    stopped: Arc<AtomicBool>,
}

impl Tree {
    pub(super) fn watch(
        root: &Path,
        filter: Box<dyn WatchFilter>,
        backend: Backend,
        stopped: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        let metadata = root.symlink_metadata().map_err(|error| cannot_watch(root, &error))?;
        let base = match root.parent() {
            Some(parent) if !metadata.is_dir() => parent,
            _ => root,
        };
        let mut tree = Self {
            backend,
            pending: Pending::default(),
            root: root.to_owned(),
            base: base.to_owned(),
            rules: Rules::new(filter),
            dirs: BTreeSet::new(),
            rule_dirs: BTreeSet::new(),
            due: DeferredWork::Nothing,
            stopped,
        };
        // Files that the filter can name now do not cost a second walk.
        tree.watch_rule_files()?;
        tree.watch_all()?;
        Ok(tree)
    }

    pub(super) fn handle(&mut self, event: &Event) -> io::Result<Outcome> {
        let Event::Change(change) = event else {
            return Ok(self.distrust_watches());
        };
        if change.action.replaces() && self.base.starts_with(&change.path) {
            return Ok(match change.action {
                Action::Removed => Outcome::RootLost,
                _ => self.distrust_watches(),
            });
        }
        let is_in_tree = change.path == self.root
            || change.path.parent().is_some_and(|parent| self.dirs.contains(parent));
        let is_rule = self.rules.are_hit_by(change) || (is_in_tree && self.is_rule(&change.path));
        if is_rule {
            self.due = DeferredWork::Reload;
        }
        let is_reported = is_in_tree && self.apply(change)?;
        Ok(if is_rule || is_reported { Outcome::Changed } else { Outcome::Unrelated })
    }

    /// Catches up with the rules at the end of a burst, when their files are completely written.
    pub(super) fn settle(&mut self) -> io::Result<()> {
        let must_reload = match mem::replace(&mut self.due, DeferredWork::Nothing) {
            DeferredWork::Nothing => false,
            DeferredWork::ListRuleFiles => self.watch_rule_files()?,
            DeferredWork::Reload => true,
        };
        if must_reload { self.reload() } else { Ok(()) }
    }

    /// Starts over after [`Self::release`].
    pub(super) fn restart(&mut self) -> io::Result<()> {
        self.pending.set_missed();
        self.reload()
    }

    /// Ends all watches.
    pub(super) fn release(&mut self) {
        for dir in mem::take(&mut self.dirs).iter().chain(&mem::take(&mut self.rule_dirs)) {
            self.backend.unwatch(dir);
        }
        for dir in self.base.ancestors() {
            self.backend.unwatch(dir);
        }
    }

    pub(super) fn is_root_lost(&self) -> bool {
        !is_real_dir(&self.base)
    }

    fn distrust_watches(&mut self) -> Outcome {
        self.pending.set_missed();
        // The lost events may have been about the rules too.
        self.due = DeferredWork::Reload;
        Outcome::Changed
    }

    /// Handles a change of a path in the tree. Returns whether it was reported.
    fn apply(&mut self, change: &Change) -> io::Result<bool> {
        let kind = match change.action {
            Action::Opened | Action::Added => ChangeKind::Created,
            Action::Removed => ChangeKind::Removed,
            Action::Written | Action::Closed | Action::Attributes => ChangeKind::Modified,
        };
        let is_reported = self.report(&change.path, change.is_dir, kind);
        if change.action.replaces() {
            let is_reported_now = self.look_again(change)?;
            return Ok(is_reported || is_reported_now);
        }
        if is_reported && change.is_dir {
            // It may have become readable.
            self.walk(&change.path, Entries::Silent)?;
        }
        Ok(is_reported)
    }

    /// Handles what is at a path now, and returns whether that was reported. The event alone does
    /// not tell: when two paths are exchanged, the last event of one says that it was moved away.
    fn look_again(&mut self, change: &Change) -> io::Result<bool> {
        let path = &change.path;
        let old_dirs: Vec<_> = at_or_below(&self.dirs, path).cloned().collect();
        for dir in old_dirs {
            self.dirs.remove(&dir);
            self.unwatch_if_unused(&dir);
        }
        let is_dir = match path.symlink_metadata() {
            Ok(metadata) => metadata.is_dir(),
            Err(error) if is_gone(&error) => {
                return Ok(self.report(path, change.is_dir, ChangeKind::Removed));
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(false),
            Err(error) => return Err(cannot_watch(path, &error)),
        };
        let is_reported = self.report(path, is_dir, ChangeKind::Created);
        if is_reported && is_dir {
            self.walk(path, Entries::Report)?;
        }
        Ok(is_reported)
    }

    /// Records a change unless the path is skipped. Returns whether it did.
    fn report(&mut self, path: &Path, is_dir: bool, kind: ChangeKind) -> bool {
        if self.skips(path, is_dir) {
            return false;
        }
        self.pending.record(self.relative(path), kind);
        true
    }

    fn reload(&mut self) -> io::Result<()> {
        self.pending.set_rules_changed();
        self.rules.reload();
        self.watch_all()
    }

    /// Adds the watches that are missing and drops those that are left over. The others stay in
    /// place, so that no event is lost meanwhile.
    fn watch_all(&mut self) -> io::Result<()> {
        self.watch_base()?;
        loop {
            let old_dirs = mem::take(&mut self.dirs);
            let walked = self.walk(&self.root.clone(), Entries::Silent);
            for dir in old_dirs {
                self.unwatch_if_unused(&dir);
            }
            walked?;
            if !self.watch_rule_files()? {
                self.due = DeferredWork::Nothing;
                return Ok(());
            }
            self.rules.reload();
        }
    }

    fn watch_base(&mut self) -> io::Result<()> {
        if self.is_root_lost() {
            let gone = io::Error::new(ErrorKind::NotFound, "the directory was removed or moved");
            return Err(cannot_watch(&self.base, &gone));
        }
        let base = self.base.clone();
        for (height, dir) in base.ancestors().skip(1).enumerate() {
            // A directory learns of its own deletion only once no process is in it. Its parent
            // learns at once.
            let interest = if height == 0 { Interest::Removals } else { Interest::Itself };
            self.watch_if_possible(dir, interest)?;
        }
        self.backend.watch(&base, Interest::Everything).map_err(|error| cannot_watch(&base, &error))
    }

    /// Returns whether there is a new file. The filter read it before it was watched, so what the
    /// filter knows may be out of date.
    fn watch_rule_files(&mut self) -> io::Result<bool> {
        let has_new = self.rules.update_listed();
        let new_dirs = self.rules.listed_dirs();
        for dir in mem::replace(&mut self.rule_dirs, new_dirs.clone()) {
            self.unwatch_if_unused(&dir);
        }
        for dir in new_dirs {
            if !self.watch_if_possible(&dir, Interest::Everything)? {
                self.rule_dirs.remove(&dir);
                self.unwatch_if_unused(&dir);
            }
        }
        Ok(has_new)
    }

    /// Watches `top` and the directories below it.
    fn walk(&mut self, top: &Path, entries: Entries) -> io::Result<()> {
        // The event may be older than a link that has taken the place of a parent.
        if !top.ancestors().take_while(|dir| dir.starts_with(&self.root)).all(is_real_dir) {
            return Ok(());
        }
        self.due = self.due.max(DeferredWork::ListRuleFiles);
        let mut unvisited = vec![top.to_owned()];
        while let Some(dir) = unvisited.pop()
            && !self.stopped.load(Ordering::Relaxed)
        {
            if !self.watch_if_possible(&dir, Interest::Everything)? {
                continue;
            }
            self.dirs.insert(dir.clone());
            for (path, is_dir) in list(&dir).map_err(|error| cannot_watch(&dir, &error))? {
                if self.is_rule(&path) && self.rules.add_found(&path) {
                    self.due = DeferredWork::Reload;
                }
                let is_wanted = match entries {
                    Entries::Report => self.report(&path, is_dir, ChangeKind::Created),
                    Entries::Silent => is_dir && !self.skips(&path, is_dir),
                };
                if is_wanted && is_dir {
                    unvisited.push(path);
                }
            }
        }
        Ok(())
    }

    /// Returns whether `dir` is watched now.
    fn watch_if_possible(&mut self, dir: &Path, interest: Interest) -> io::Result<bool> {
        match self.backend.watch(dir, interest) {
            Ok(()) => Ok(true),
            Err(error) if is_out_of_reach(&error) => Ok(false),
            Err(error) => Err(cannot_watch(dir, &error)),
        }
    }

    fn unwatch_if_unused(&mut self, dir: &Path) {
        if !self.dirs.contains(dir) && !self.rule_dirs.contains(dir) && !self.base.starts_with(dir)
        {
            self.backend.unwatch(dir);
        }
    }

    fn is_rule(&self, path: &Path) -> bool {
        let relative = self.relative(path);
        !relative.is_empty() && self.rules.filter.is_rule(relative)
    }

    fn skips(&mut self, path: &Path, is_dir: bool) -> bool {
        let relative = self.relative(path);
        !relative.is_empty() && self.rules.filter.skips(relative, is_dir)
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a [u8] {
        path.strip_prefix(&self.root).expect("a path in the tree").as_os_str().as_bytes()
    }
}

fn cannot_watch(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot watch {}: {error}", path.display()))
}

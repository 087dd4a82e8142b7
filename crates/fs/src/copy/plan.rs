//! What has to happen at the destination, from the two scans side by side.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sandwire_fs_proto::{Flag, Node, NodeKind, name};
use tokio::sync::mpsc;
use twox_hash::XxHash3_64;

use super::Change;
use super::ends::Direction;
use super::flow::{Flow, PIECE_BYTES};
use super::pass::{Findings, Kind, Pass};
use super::removal::Remover;
use super::scan::Scan;
use super::tally::Side;
use crate::path::{is_inside, order};
use crate::tree::Edit;
use crate::{Error, Hazard};

/// How far the plan runs ahead of the data, and so how many files are compared at once.
pub(super) const STEPS_AHEAD: usize = 1024;

pub(super) const SETUID: u32 = 0o4000;
pub(super) const SETGID: u32 = 0o2000;
const STICKY: u32 = 0o1000;
const OWNER_RWX: u32 = 0o700;

/// Of the files whose other names become hard links.
const MAX_LINKED_FILES: usize = 1 << 20;

/// What reading one more file costs besides its bytes, in bytes.
const FILE_WEIGHT: u64 = 16 << 10;

pub(super) enum Step {
    File(FileStep),
    /// The steps from here on wait until those before them have been sent.
    HardLink {
        node: Node,
        was_linked: bool,
        directory: Arc<Directory>,
    },
    Sweep(String),
    /// A directory gets its mode and time once nothing more is written in it.
    Seal {
        node: Node,
        directory: Arc<Directory>,
    },
}

/// A file that may have to be copied.
pub(super) struct FileStep {
    pub(super) node: Node,
    /// The regular file that it replaces.
    pub(super) old: Option<Node>,
    /// Whether only their contents can tell.
    pub(super) may_be_equal: bool,
    pub(super) directory: Arc<Directory>,
}

/// A directory of the destination.
#[derive(Default)]
pub(super) struct Directory {
    pub(super) has_partials: bool,
    has_changed: AtomicBool,
}

impl Directory {
    pub(super) fn note_change(&self) {
        self.has_changed.store(true, Relaxed);
    }

    pub(super) fn has_changed(&self) -> bool {
        self.has_changed.load(Relaxed)
    }
}

/// Whether the plan goes on into a node.
#[derive(PartialEq, Eq)]
enum Descent {
    Enter,
    Skip,
}

pub(super) struct Planner<'a> {
    pass: &'a Pass<'a>,
    flow: &'a Flow<'a>,
    steps: mpsc::Sender<Step>,
    from: Scan<'a>,
    to: Scan<'a>,
    remover: Remover<'a>,
    /// The one that holds the root.
    above_root: Arc<Directory>,
    /// The directories that the plan is inside.
    open: Vec<(Node, Arc<Directory>)>,
    /// The [keys](path_key) of the files that later names can be hard links of.
    linked: HashSet<u64>,
    findings: Findings,
}

impl<'a> Planner<'a> {
    pub(super) fn new(
        pass: &'a Pass<'a>,
        flow: &'a Flow<'a>,
        steps: mpsc::Sender<Step>,
        from: Scan<'a>,
        to: Scan<'a>,
    ) -> Self {
        let above_root =
            Directory { has_partials: to.location.has_partial, ..Directory::default() };
        Self {
            remover: Remover::new(pass, flow, from.root()),
            pass,
            flow,
            steps,
            from,
            to,
            above_root: above_root.into(),
            open: Vec::new(),
            linked: HashSet::new(),
            findings: Findings::default(),
        }
    }

    pub(super) async fn run(mut self) -> Result<Findings, Error> {
        while let Some((new, old)) = self.next_pair().await? {
            let Some(path) = new.as_ref().or(old.as_ref()).map(|node| node.path.clone()) else {
                break;
            };
            self.leave_directories(Some(&path)).await;
            if let Some(Err(reason)) = new.as_ref().map(|new| self.admit(new)) {
                // What has been planned still happens.
                self.findings.stop = Some((path, reason));
                break;
            }
            let is_dir =
                |node: &Option<Node>| node.as_ref().is_some_and(|it| it.kind == NodeKind::Dir);
            let may_have_contents = is_dir(&new) || is_dir(&old);
            if self.plan(new, old).await? == Descent::Skip && may_have_contents {
                self.from.skip_inside(&path).await?;
                self.to.skip_inside(&path).await?;
            }
        }
        self.leave_directories(None).await;
        if self.above_root.has_partials {
            self.push(Step::Sweep(String::new())).await;
        }
        Ok(self.findings)
    }

    /// The nodes of the next path at the source and at the destination.
    async fn next_pair(&mut self) -> Result<Option<(Option<Node>, Option<Node>)>, Error> {
        let new = self.from.peek().await?;
        if new.is_none() && !self.pass.options.delete {
            return Ok(None);
        }
        let next = match (new, self.to.peek().await?) {
            (None, None) => return Ok(None),
            (Some(new), Some(old)) => order(&new.path, &old.path),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        };
        let new = if next.is_le() { self.from.take() } else { None };
        let old = if next.is_ge() { self.to.take() } else { None };
        Ok(Some((new, old)))
    }

    /// What a pick leaves to a pass of its own is counted there.
    fn admit(&self, new: &Node) -> Result<(), Error> {
        if self.pass.kind == Kind::Pick && !is_small_file(new) {
            return Ok(());
        }
        self.pass.tally.admit(new)
    }

    async fn plan(&mut self, new: Option<Node>, old: Option<Node>) -> Result<Descent, Error> {
        let is_dir = |node: &Option<Node>| node.as_ref().is_some_and(|it| it.kind == NodeKind::Dir);
        match (new, old) {
            (Some(new), _) if self.pass.excludes.matches(&new.path, new.kind == NodeKind::Dir) => {
                self.from.pass_over(&new)?;
            }
            (Some(new), old) if self.pass.kind == Kind::Pick => return self.pick(new, old).await,
            (Some(new), Some(old))
                if old.kind == NodeKind::Excluded && self.pass.has_sink_rules() =>
            {
                // Only the destination's own rules have matched it, and those do not stop a copy.
                self.findings.unfinished.push(new.path);
            }
            (Some(new), old) if self.pass.scope.covers(&new.path) => {
                return self.bring(new, old).await;
            }
            // From here on it is a directory above the scanned paths, or has been one.
            (Some(new), old) if new.kind == NodeKind::Dir && is_dir(&old) => {
                return self.bring(new, old).await;
            }
            (Some(new), _) => self.findings.unfinished.push(new.path),
            (None, Some(old)) => {
                self.to.pass_over(&old)?;
                if !self.pass.options.delete || self.pass.kind == Kind::Pick {
                    return Ok(Descent::Skip);
                }
                if self.pass.scope.covers(&old.path) {
                    self.remove(old).await?;
                } else if old.kind != NodeKind::Excluded {
                    self.findings.unfinished.push(old.path);
                }
            }
            (None, None) => {}
        }
        Ok(Descent::Skip)
    }

    /// Copies a small file that needs nothing of what a source of its own gets.
    async fn pick(&mut self, mut new: Node, old: Option<Node>) -> Result<Descent, Error> {
        if new.path.is_empty() {
            return Ok(Descent::Enter);
        }
        let is_plain = |node: &Node| node.kind == NodeKind::File && !node.has(Flag::Linked);
        if is_small_file(&new) && old.as_ref().is_none_or(is_plain) {
            new.text.clear();
            self.findings.picked.insert(new.path.clone());
            self.bring(new, old).await?;
        }
        Ok(Descent::Skip)
    }

    /// Plans the arrival of `new`.
    async fn bring(&mut self, mut new: Node, mut old: Option<Node>) -> Result<Descent, Error> {
        if let Some(obstacle) = self.obstacle_at_source(&new) {
            self.from.pass_over(&new)?;
            self.pass.tally.fail(Side::Source, &new.path, obstacle);
            return Ok(Descent::Skip);
        }
        if old.as_ref().is_some_and(|old| new.kind != NodeKind::Dir && self.is_newer(old, &new)) {
            self.pass.tally.unchanged();
            return Ok(Descent::Skip);
        }
        // A rename replaces anything but a directory, and a directory replaces nothing.
        let is_in_the_way = |old: &mut Node| {
            matches!(old.kind, NodeKind::Unreadable | NodeKind::Excluded)
                || (old.kind == NodeKind::Dir) != (new.kind == NodeKind::Dir)
        };
        if let Some(other) = old.take_if(is_in_the_way)
            && let Some(obstacle) = self.clear_away(other, &new).await?
        {
            self.pass.tally.fail(Side::Sink, &new.path, obstacle);
            return Ok(Descent::Skip);
        }
        self.limit_privileges(&mut new).await?;
        match new.kind {
            NodeKind::Dir => {
                self.bring_directory(new, old).await?;
                return Ok(Descent::Enter);
            }
            NodeKind::Link => self.bring_link(new, old).await,
            _ => self.bring_file(new, old.filter(|old| old.kind == NodeKind::File)).await,
        }
        Ok(Descent::Skip)
    }

    fn obstacle_at_source(&self, new: &Node) -> Option<String> {
        let checks_links =
            self.pass.ends.direction == Direction::Get && !self.pass.options.unsafe_links;
        match new.kind {
            NodeKind::Unreadable => Some(new.text.clone()),
            NodeKind::Special | NodeKind::Excluded => {
                Some("it is a pipe, a socket or a device".into())
            }
            NodeKind::Link if checks_links && !stays_inside(new) => {
                let target = name::display(&new.text);
                Some(format!(
                    "it links to {target}, which may be outside the copy (unsafe-links allows that)"
                ))
            }
            _ => None,
        }
    }

    /// Whether `old` must stay because the copy only updates.
    fn is_newer(&self, old: &Node, new: &Node) -> bool {
        self.pass.options.update
            && matches!(old.kind, NodeKind::File | NodeKind::Link)
            && (old.mtime, old.mtime_nanos) > (new.mtime, new.mtime_nanos)
    }

    /// Returns why `other` stays, if it does.
    async fn clear_away(&mut self, other: Node, new: &Node) -> Result<Option<String>, Error> {
        let obstacle = match other.kind {
            NodeKind::Unreadable => return Ok(Some(other.text)),
            NodeKind::Excluded => "something that is excluded is in the way",
            _ if !self.pass.options.delete => {
                "another kind of file is in the way; a copy that deletes would replace it"
            }
            _ if self.is_newer(&other, new) => "a newer file is in the way",
            _ if self.remove(other).await? => return Ok(None),
            _ => "a directory that holds excluded files is in the way",
        };
        Ok(Some(obstacle.into()))
    }

    async fn remove(&mut self, old: Node) -> Result<bool, Error> {
        let directory = self.directory().clone();
        self.remover.remove(old, &mut self.to, &directory).await
    }

    /// A copy belongs to whoever writes it, and must not run as that user for somebody else.
    async fn limit_privileges(&self, new: &mut Node) -> Result<(), Error> {
        let is_trusted_dir =
            new.kind == NodeKind::Dir && self.pass.ends.direction == Direction::Put;
        if new.mode & (SETUID | SETGID) == 0 || is_trusted_dir {
            return Ok(());
        }
        let owner = self.pass.ends.source().owner(&new.path).await?;
        if owner.is_none_or(|(user, _)| user != self.to.location.user) {
            new.mode &= !SETUID;
        }
        if owner.is_none_or(|(_, group)| group != self.to.location.group) {
            new.mode &= !SETGID;
        }
        Ok(())
    }

    async fn bring_directory(&mut self, mut new: Node, old: Option<Node>) -> Result<(), Error> {
        if old.as_ref().is_some_and(|old| self.remover.is_source_root(old)) {
            return Err(self.pass.refusal(Hazard::HoldsSource));
        }
        // The modes of a home and of a shared directory such as /tmp protect more than the copy.
        if let Some(old) = old.as_ref().filter(|old| old.path.is_empty())
            && (self.to.location.holds_home || old.mode & STICKY != 0)
        {
            new.mode = old.mode;
        }
        let has_partials = old.as_ref().is_some_and(|old| old.has(Flag::HasPartials));
        let is_writable = old.as_ref().is_some_and(|old| old.mode & OWNER_RWX == OWNER_RWX);
        let is_in_order = old.as_ref().is_some_and(|old| has_same_metadata(&new, old));
        let has_changed = has_partials || !is_writable || !is_in_order;
        if old.is_none() {
            self.directory().note_change();
        }
        if !is_writable {
            self.flow.edit(Edit::Place(new.clone()), old.is_none().then_some(Change::Mkdir)).await;
        }
        self.open.push((new, Directory { has_partials, has_changed: has_changed.into() }.into()));
        Ok(())
    }

    async fn bring_link(&mut self, new: Node, old: Option<Node>) {
        if old.is_some_and(|old| old.kind == NodeKind::Link && old.text == new.text) {
            self.pass.tally.unchanged();
        } else {
            self.directory().note_change();
            self.flow.edit(Edit::Place(new), Some(Change::Copy)).await;
        }
    }

    async fn bring_file(&mut self, mut node: Node, old: Option<Node>) {
        let directory = self.directory().clone();
        let is_plain = self.pass.ends.far().is_plain();
        if node.has(Flag::Linked) && !is_plain {
            self.findings.has_hard_links = true;
            if !node.text.is_empty() && self.linked.contains(&path_key(&node.text)) {
                let was_linked = old.is_some_and(|old| old.text == node.text);
                return self.push(Step::HardLink { node, was_linked, directory }).await;
            }
            if self.linked.len() < MAX_LINKED_FILES {
                self.linked.insert(path_key(&node.path));
            } else {
                node.set(Flag::Linked, false);
            }
        }
        // A file that is another name of an earlier one there must become a file of its own.
        let twin = old.as_ref().filter(|old| old.size == node.size && old.text == node.text);
        node.text.clear();
        self.pass.add_weight(FILE_WEIGHT.saturating_add(node.size));
        let is_equal = match twin {
            Some(twin) => self.is_equal_at_sight(&node, twin).await,
            None => Some(false),
        };
        if let (Some(true), Some(twin)) = (is_equal, twin) {
            self.pass.tally.unchanged();
            if !has_same_metadata(&node, twin) {
                self.flow.edit(Edit::Seal(node), None).await;
            }
            return;
        }
        self.pass.tally.found(node.size);
        let may_be_equal = is_equal.is_none();
        self.push(Step::File(FileStep { node, old, may_be_equal, directory })).await;
    }

    /// For two files of one size. `None` if it takes reading them to tell.
    async fn is_equal_at_sight(&mut self, new: &Node, old: &Node) -> Option<bool> {
        let is_plain = self.pass.ends.far().is_plain();
        // A plain server knows only milliseconds.
        let nanos_per_unit = if is_plain { 1_000_000 } else { 1 };
        let time = |node: &Node| (node.mtime, node.mtime_nanos / nanos_per_unit);
        let looks_equal = self.pass.options.quick && time(new) == time(old);
        if is_plain {
            return Some(looks_equal);
        }
        if self.pass.cache.vouches_for(new, old) || looks_equal {
            return Some(true);
        }
        Some(self.from.early_hash(new).await? == self.to.early_hash(old).await?)
    }

    /// The one that the plan is in.
    fn directory(&self) -> &Arc<Directory> {
        self.open.last().map_or(&self.above_root, |(_, directory)| directory)
    }

    async fn leave_directories(&mut self, next: Option<&str>) {
        let is_left =
            |(dir, _): &mut (Node, _)| next.is_none_or(|next| !is_inside(next, &dir.path));
        while let Some((node, directory)) = self.open.pop_if(is_left) {
            if directory.has_partials && self.findings.stop.is_none() {
                self.push(Step::Sweep(node.path.clone())).await;
            }
            self.push(Step::Seal { node, directory }).await;
        }
    }

    /// If nobody takes it, the copy has failed and says why.
    async fn push(&self, step: Step) {
        _ = self.steps.send(step).await;
    }
}

/// Stands for a path in a set that may grow large.
pub(super) fn path_key(path: &str) -> u64 {
    XxHash3_64::oneshot(path.as_bytes())
}

pub(super) fn has_same_metadata(a: &Node, b: &Node) -> bool {
    (a.permissions(), a.mtime, a.mtime_nanos) == (b.permissions(), b.mtime, b.mtime_nanos)
}

fn is_small_file(node: &Node) -> bool {
    node.kind == NodeKind::File && node.size <= PIECE_BYTES.into()
}

/// Only leading `..` can be judged: after a name, which may be a link, it could lead anywhere.
fn stays_inside(link: &Node) -> bool {
    let parts: Vec<_> = link.text.split('/').filter(|part| !["", "."].contains(part)).collect();
    let up = parts.iter().take_while(|&&part| part == "..").count();
    !link.path.is_empty()
        && !link.text.starts_with('/')
        && up <= link.path.matches('/').count()
        && !parts[up..].contains(&"..")
}

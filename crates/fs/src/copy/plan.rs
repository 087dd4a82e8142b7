//! What has to happen at the destination, from the two scans side by side.

use std::cmp::Ordering;

use sandwire_fs_proto::{ErrorKind, Node, NodeKind, Request};
use tokio::sync::mpsc;

use super::ends::End;
use super::scan::{Scan, is_inside, order};
use super::tally::{Side, Tally};
use super::{Change, CopyOptions, Event};
use crate::Error;
use crate::client::Answer;
use crate::tree::{Filter, RESUMABLE_BYTES};

/// How far the plan runs ahead of the data. Hashes are asked for that far ahead too.
pub(super) const STEPS_AHEAD: usize = 2048;

const SETUID_AND_SETGID: u32 = 0o6000;

pub(super) enum Step {
    /// One request to the sink.
    Tell { request: Request, path: String, change: Option<Change> },
    /// A file that may have to be copied.
    File {
        node: Node,
        old: Option<Node>,
        /// The source's and the sink's, if the sizes are equal.
        hashes: Option<[Answer; 2]>,
        /// The hash of what a broken copy has left, if it has.
        partial: Option<Answer>,
    },
    /// The source has gone past a cap. What was planned before still happens.
    Stop { path: String, reason: Error },
}

pub(super) struct Planner<'a> {
    source: &'a End,
    sink: &'a End,
    options: &'a CopyOptions,
    tally: &'a Tally<'a>,
    steps: mpsc::Sender<Step>,
    trusts_source: bool,
    /// By the source's rules, so that they also protect the destination from deletion.
    filter: Filter,
    /// The directories that the plan is inside.
    open: Vec<Node>,
    files: u64,
    bytes: u64,
}

impl<'a> Planner<'a> {
    pub(super) fn new(
        source: &'a End,
        sink: &'a End,
        options: &'a CopyOptions,
        tally: &'a Tally,
        steps: mpsc::Sender<Step>,
        trusts_source: bool,
    ) -> Result<Self, Error> {
        let filter = Filter::new(&options.exclude)
            .map_err(|error| Error::file(&source.path, ErrorKind::Invalid, error.to_string()))?;
        Ok(Self {
            source,
            sink,
            options,
            tally,
            steps,
            trusts_source,
            filter,
            open: Vec::new(),
            files: 0,
            bytes: 0,
        })
    }

    pub(super) async fn run(mut self, (mut from, mut to): (Scan, Scan)) -> Result<(), Error> {
        loop {
            let next = match (from.peek().await?, to.peek().await?) {
                (None, None) => break,
                (Some(new), Some(old)) => order(&new.path, &old.path),
                (new, _) => {
                    if new.is_some() {
                        Ordering::Less
                    } else {
                        Ordering::Greater
                    }
                }
            };
            let (new, old) = (
                next.is_le().then(|| from.take()).flatten(),
                next.is_ge().then(|| to.take()).flatten(),
            );
            let Some(node) = new.as_ref().or(old.as_ref()) else { break };
            let path = node.path.clone();
            self.leave_directories(Some(&path)).await;
            let entered = match (self.filter.skips(node), new, old) {
                (false, Some(new), old) => {
                    if let Err(reason) = self.count(&new) {
                        self.leave_directories(None).await;
                        self.push(Step::Stop { path, reason }).await;
                        return Ok(());
                    }
                    // What only the destination's own rules match is still brought.
                    self.bring(new, old.filter(|old| old.kind != NodeKind::Excluded), &mut to)
                        .await?
                }
                (false, None, Some(old)) if self.options.delete => {
                    self.remove(old, &mut to).await.map(|_| false)?
                }
                _ => false,
            };
            if !entered {
                from.skip_inside(&path).await?;
                to.skip_inside(&path).await?;
            }
        }
        self.leave_directories(None).await;
        Ok(())
    }

    fn count(&mut self, node: &Node) -> Result<(), Error> {
        self.files += u64::from(!node.path.is_empty() || node.kind != NodeKind::Dir);
        self.bytes = self.bytes.saturating_add(node.size);
        if self.files > self.options.max_files {
            return Err(Error::OverLimit(self.options.max_files, "files"));
        }
        if self.bytes > self.options.max_bytes {
            Err(Error::OverLimit(self.options.max_bytes, "bytes"))
        } else {
            Ok(())
        }
    }

    /// Plans the arrival of `new`. Returns whether it is a directory whose contents follow.
    async fn bring(
        &mut self,
        mut new: Node,
        mut old: Option<Node>,
        to: &mut Scan,
    ) -> Result<bool, Error> {
        if !self.trusts_source {
            new.mode &= 0o7777 & !SETUID_AND_SETGID;
        }
        if let Some(obstacle) = self.obstacle(&new) {
            self.tally.fail(Side::Source, &new.path, obstacle);
            return Ok(false);
        }
        // A rename replaces anything but a directory, and a directory replaces nothing.
        if let Some(other) = old.take_if(|old| {
            old.kind == NodeKind::Unreadable
                || (old.kind == NodeKind::Dir) != (new.kind == NodeKind::Dir)
        }) {
            let obstacle = match other.kind {
                NodeKind::Unreadable => Some(other.text),
                _ if !self.options.delete => Some(
                    "another kind of file is in the way; a copy that deletes would replace it"
                        .into(),
                ),
                _ => (!self.remove(other, to).await?)
                    .then(|| "a directory that holds excluded files is in the way".into()),
            };
            if let Some(obstacle) = obstacle {
                self.tally.fail(Side::Sink, &new.path, obstacle);
                return Ok(false);
            }
        }
        match new.kind {
            NodeKind::Dir => {
                new.text.clear();
                self.tell(
                    Request::Place { node: new.clone() },
                    &new.path,
                    old.is_none().then_some(Change::Mkdir),
                )
                .await;
                self.open.push(new);
                return Ok(true);
            }
            NodeKind::Link
                if old
                    .as_ref()
                    .is_some_and(|old| old.kind == NodeKind::Link && old.text == new.text) =>
            {
                self.tally.state().report.unchanged += 1;
            }
            NodeKind::Link => {
                self.tell(Request::Place { node: new.clone() }, &new.path, Some(Change::Copy)).await
            }
            _ => self.bring_file(new, old).await,
        }
        Ok(false)
    }

    fn obstacle(&mut self, new: &Node) -> Option<String> {
        match new.kind {
            NodeKind::Unreadable => Some(new.text.clone()),
            NodeKind::Special => Some("it is a pipe, a socket or a device".into()),
            NodeKind::Link
                if !self.trusts_source && !self.options.unsafe_links && !stays_inside(new) =>
            {
                Some(format!(
                    "it is a link that may point outside the copy, to {}",
                    sandwire_fs_proto::name::display(&new.text)
                ))
            }
            NodeKind::Dir if self.options.gitignore => {
                self.filter.enter(new).err().map(|error| error.to_string())
            }
            _ => None,
        }
    }

    async fn bring_file(&mut self, mut node: Node, old: Option<Node>) {
        node.text.clear();
        self.tally.tell(Event::Found(node.size));
        let old = old.filter(|old| old.kind == NodeKind::File && old.size == node.size);
        let can_hash = !self.source.is_plain && !self.sink.is_plain;
        let hash = |end: &End, partial| {
            end.send(Request::Hash { path: node.path.clone(), partial, len: node.size })
        };
        // A plain server knows only milliseconds.
        let time =
            |node: &Node| (node.mtime, node.mtime_nanos / if can_hash { 1 } else { 1_000_000 });
        let looks_same =
            self.options.quick && old.as_ref().is_some_and(|old| time(old) == time(&node));
        let hashes = (can_hash && old.is_some() && !looks_same)
            .then(|| [hash(self.source, false), hash(self.sink, false)]);
        let may_resume =
            can_hash && node.size >= RESUMABLE_BYTES && !looks_same && !self.options.dry_run;
        let partial = may_resume.then(|| hash(self.sink, true));
        self.push(Step::File {
            old: old.filter(|_| looks_same || hashes.is_some()),
            node,
            hashes,
            partial,
        })
        .await;
    }

    /// Plans the removal of `old` with what it holds. Returns false if something of it must stay.
    async fn remove(&mut self, old: Node, to: &mut Scan) -> Result<bool, Error> {
        let top = old.path.clone();
        // The directories that are being emptied, and whether each can go.
        let (mut emptying, mut next, mut whole) = (Vec::<(String, bool)>::new(), Some(old), true);
        loop {
            let is_done = |(dir, _): &mut (String, bool)| {
                next.as_ref().is_none_or(|next| !is_inside(&next.path, dir))
            };
            while let Some((dir, can_go)) = emptying.pop_if(is_done) {
                if can_go {
                    self.tell(Request::Remove { path: dir.clone() }, &dir, Some(Change::Delete))
                        .await;
                }
            }
            let Some(node) = next else { return Ok(whole) };
            if node.kind == NodeKind::Unreadable {
                self.tally.fail(Side::Sink, &node.path, &node.text);
            }
            if node.kind == NodeKind::Unreadable || self.filter.skips(&node) {
                whole = false;
                emptying.iter_mut().for_each(|(_, can_go)| *can_go = false);
                to.skip_inside(&node.path).await?;
            } else if node.kind == NodeKind::Dir {
                // Placing it makes it writable.
                self.tell(
                    Request::Place { node: Node { text: String::new(), ..node.clone() } },
                    &node.path,
                    None,
                )
                .await;
                emptying.push((node.path, true));
            } else {
                self.tell(
                    Request::Remove { path: node.path.clone() },
                    &node.path,
                    Some(Change::Delete),
                )
                .await;
            }
            next = to.next_inside(&top).await?;
        }
    }

    /// A directory gets its mode and time once nothing more is written in it.
    async fn leave_directories(&mut self, next: Option<&str>) {
        while let Some(dir) =
            self.open.pop_if(|dir| next.is_none_or(|next| !is_inside(next, &dir.path)))
        {
            self.tally.sealed_directory();
            self.tell(Request::Seal { node: dir.clone() }, &dir.path, None).await;
        }
    }

    async fn tell(&self, request: Request, path: &str, change: Option<Change>) {
        self.push(Step::Tell { request, path: path.into(), change }).await;
    }

    /// If nobody takes it, the copy has failed and says why.
    async fn push(&self, step: Step) {
        _ = self.steps.send(step).await;
    }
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

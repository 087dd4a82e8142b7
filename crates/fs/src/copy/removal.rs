//! Removing from a mirror what its source does not have.

use std::collections::HashMap;

use sandwire_fs_proto::{Flag, Node, NodeKind};

use super::Change;
use super::flow::Flow;
use super::pass::Pass;
use super::plan::Directory;
use super::scan::Scan;
use super::tally::Side;
use crate::path::is_inside;
use crate::tree::Edit;
use crate::{Error, Hazard};

pub(super) struct Remover<'a> {
    pass: &'a Pass<'a>,
    flow: &'a Flow<'a>,
    source_stamp: Option<u64>,
    /// Whether the source's rules ignore them, for the destination's next paths.
    verdicts: HashMap<String, bool>,
}

/// A directory that is being emptied.
struct Emptying {
    node: Node,
    keeps_something: bool,
}

impl<'a> Remover<'a> {
    pub(super) fn new(pass: &'a Pass<'a>, flow: &'a Flow<'a>, source_root: Option<&Node>) -> Self {
        let source_stamp =
            source_root.filter(|_| !pass.ends.far().is_plain()).map(|root| root.stamp);
        Self { pass, flow, source_stamp, verdicts: HashMap::new() }
    }

    /// Whether a directory below a mirror's root is the source. A bind mount or a shared file system
    /// hides that from the directories above the two roots, but shows it in the stamp.
    pub(super) fn is_source_root(&self, old: &Node) -> bool {
        self.pass.options.delete
            && old.kind == NodeKind::Dir
            && !old.path.is_empty()
            && Some(old.stamp) == self.source_stamp
    }

    /// Plans the removal of `top` from `parent`, with what it holds. Returns false if something of
    /// it must stay.
    pub(super) async fn remove(
        &mut self,
        top: Node,
        scan: &mut Scan<'_>,
        parent: &Directory,
    ) -> Result<bool, Error> {
        let top_path = top.path.clone();
        let mut emptying = Vec::<Emptying>::new();
        let mut is_all_gone = true;
        let mut next = Some(top);
        while let Some(node) = next {
            if self.is_source_root(&node) {
                return Err(self.pass.refusal(Hazard::HoldsSource));
            }
            if self.must_stay(&node, scan).await? {
                is_all_gone = false;
                for dir in &mut emptying {
                    dir.keeps_something = true;
                }
                scan.skip_inside(&node.path).await?;
            } else if node.kind == NodeKind::Dir {
                // Placing it makes it writable.
                self.flow.edit(Edit::Place(node.clone()), None).await;
                emptying.push(Emptying { node, keeps_something: false });
            } else {
                self.flow.edit(Edit::Remove(node.path), Some(Change::Delete)).await;
            }
            next = scan.next_inside(&top_path).await?;
            let is_done = |dir: &mut Emptying| {
                next.as_ref().is_none_or(|next| !is_inside(&next.path, &dir.node.path))
            };
            while let Some(Emptying { node, keeps_something }) = emptying.pop_if(is_done) {
                if keeps_something {
                    self.flow.edit(Edit::Seal(node), None).await;
                } else {
                    self.flow.edit(Edit::Remove(node.path), Some(Change::Delete)).await;
                }
            }
        }
        if is_all_gone {
            parent.note_change();
        }
        Ok(is_all_gone)
    }

    async fn must_stay(&mut self, node: &Node, scan: &mut Scan<'_>) -> Result<bool, Error> {
        if node.kind == NodeKind::Unreadable {
            self.pass.tally.fail(Side::Sink, &node.path, &node.text);
            return Ok(true);
        }
        if node.kind == NodeKind::Excluded
            || self.pass.excludes.matches(&node.path, node.kind == NodeKind::Dir)
        {
            return Ok(true);
        }
        // What was committed there by force is no build product, and goes with its branch.
        if !self.pass.options.gitignore || node.has(Flag::ForceAdded) {
            return Ok(false);
        }
        if !self.verdicts.contains_key(&node.path) {
            // One round trip serves the whole page.
            let nodes = Vec::from_iter([node].into_iter().chain(scan.at_hand()).cloned());
            let paths = Vec::from_iter(nodes.iter().map(|node| node.path.clone()));
            let verdicts = self.pass.ends.source().skips(nodes).await?;
            if verdicts.len() != paths.len() {
                return Err(Error::protocol("verdicts on other paths than were named"));
            }
            self.verdicts = paths.into_iter().zip(verdicts).collect();
        }
        Ok(self.verdicts[&node.path])
    }
}

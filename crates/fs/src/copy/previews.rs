//! Writing small files that have just changed, without first asking what the destination has.
//!
//! That saves an edit a round trip. The pass that follows checks them, and reports any failure.

use futures::future::join_all;
use sandwire_fs_proto::{Changes, Node};

use super::Change;
use super::plan::{SETGID, SETUID};
use super::tally::Tally;
use crate::end::End;
use crate::tree::{Edit, Excludes, Selection};

/// Sends them at once. Gives those that are in place.
pub(super) fn write(
    sink: &dyn End,
    root: &str,
    changes: &mut Changes,
    excludes: &Excludes,
) -> impl Future<Output = Vec<Node>> + use<> {
    let mut stored = Vec::new();
    // Taken, since they are stale if the round has to be repeated.
    for mut node in std::mem::take(&mut changes.previews) {
        let data = changes.data.split_to(node.size as usize);
        if excludes.covers(&node.path) || sink.is_plain() {
            continue;
        }
        if stored.is_empty() {
            drop(sink.open(Selection::shallow(root.into())));
        }
        node.mode &= !(SETUID | SETGID);
        let edit = Edit::Store { node: node.clone(), offset: 0, len: data.len() as u32, data };
        let answer = sink.apply(edit);
        stored.push(async { answer.await.ok().map(|()| node) });
    }
    let committed = if stored.is_empty() { None } else { Some(sink.commit()) };
    async move {
        let Some(committed) = committed else { return Vec::new() };
        let Ok(failures) = committed.await else { return Vec::new() };
        let has_landed = |node: &Node| failures.iter().all(|failure| failure.path != node.path);
        join_all(stored).await.into_iter().flatten().filter(has_landed).collect()
    }
}

pub(super) fn report(written: Vec<Node>, tally: &Tally) {
    for node in written {
        tally.sent(node.size as usize);
        tally.changed(Change::Copy, &node.path);
        // The pass has found it there, and counted it.
        let report = &mut tally.state().report;
        report.unchanged = report.unchanged.saturating_sub(1);
    }
}

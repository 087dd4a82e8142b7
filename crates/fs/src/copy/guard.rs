//! Refusing a copy of a directory that would destroy what nobody meant to lose.

use sandwire_fs_proto::{FileId, Location, Node};

use crate::Hazard;

/// A kernel that does not tell its boot id may be the same one.
fn may_share_kernel(a: &Location, b: &Location) -> bool {
    a.machine == b.machine || a.machine.is_empty() || b.machine.is_empty()
}

/// Whether `outer`'s root is above `inner`'s.
fn holds(outer: &Location, inner: &Location) -> bool {
    let is_above = |id: &FileId| inner.ancestors.contains(id);
    may_share_kernel(outer, inner) && outer.root.iter().any(is_above)
}

/// Whether the two roots are one directory.
pub(super) fn is_same_tree(source: (&Location, &Node), sink: (&Location, Option<&Node>)) -> bool {
    let (source, source_root) = source;
    let (sink, sink_root) = sink;
    let is_one_kernel = !source.machine.is_empty() && source.machine == sink.machine;
    let has_one_stamp = sink_root.is_some_and(|root| root.stamp == source_root.stamp);
    !source.root.is_empty()
        && source.root == sink.root
        && (is_one_kernel || (may_share_kernel(source, sink) && has_one_stamp))
}

pub(super) fn check_copy(source: &Location, sink: &Location) -> Result<(), Hazard> {
    if holds(source, sink) { Err(Hazard::InsideSource) } else { Ok(()) }
}

/// The same, for a destination whose parent is missing; `existing` is the nearest that is not.
pub(super) fn check_parent(source: &Location, existing: &Location) -> Result<(), Hazard> {
    check_copy(source, existing)?;
    let is_source = !source.root.is_empty() && source.root == existing.root;
    if is_source && may_share_kernel(source, existing) { Err(Hazard::InsideSource) } else { Ok(()) }
}

/// For a copy that deletes; `others` are the same copy's other sources.
pub(super) fn check_mirror(
    source: &Location,
    others: &[Location],
    sink: &Location,
) -> Result<(), Hazard> {
    let is_endangered = |other: &Location| {
        holds(sink, other)
            || (!sink.root.is_empty() && sink.root == other.root && may_share_kernel(sink, other))
    };
    if holds(sink, source) || others.iter().any(is_endangered) {
        return Err(Hazard::HoldsSource);
    }
    if sink.holds_home { Err(Hazard::HoldsHome) } else { Ok(()) }
}

//! One pass over a tree, or over some paths in it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::mpsc;

use super::CopyOptions;
use super::cache::Cache;
use super::ends::Ends;
use super::flow::{Flow, Leftovers, OnChange};
use super::plan::{Planner, STEPS_AHEAD};
use super::scan::Scan;
use super::tally::Tally;
use super::transfer::Transfers;
use crate::tree::{Excludes, Scope};
use crate::{Error, Hazard};

/// How often a file that keeps changing is tried again.
const RETRIES: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Over the whole tree.
    Full,
    /// Over the paths that a watch has reported.
    Changes,
    /// Over what an earlier pass has left unfinished. The destination's own rules hide nothing.
    Remainder,
    /// Over the files that changed while they were being copied. This many have come before it.
    Retry(u32),
    /// Over small files of one directory, each of which was named as a source.
    Pick,
}

/// The scans of the source and of the destination.
pub(super) type Scans<'a> = (Scan<'a>, Scan<'a>);

/// What a pass has come across.
#[derive(Default)]
pub(super) struct Findings {
    /// Paths of which one of the scans has not shown enough.
    pub(super) unfinished: Vec<String>,
    pub(super) leftovers: Leftovers,
    /// The names that a pick has dealt with.
    pub(super) picked: HashSet<String>,
    /// Other names of those files may lie outside the pass.
    pub(super) has_hard_links: bool,
    /// Where and why the pass has stopped early.
    pub(super) stop: Option<(String, Error)>,
    /// Whether its files are enough for the cache to be saved.
    pub(super) is_worth_caching: bool,
}

/// What all passes of a copy share.
pub(super) struct Context<'a> {
    pub(super) options: &'a CopyOptions,
    pub(super) excludes: Excludes,
    pub(super) tally: Tally<'a>,
    /// The server's, which keeps the caches of different sandboxes apart.
    pub(super) address: String,
}

pub(super) struct Pass<'a> {
    pub(super) kind: Kind,
    pub(super) scope: Scope,
    pub(super) destination: &'a str,
    pub(super) ends: &'a Ends,
    pub(super) options: &'a CopyOptions,
    pub(super) excludes: &'a Excludes,
    pub(super) tally: &'a Tally<'a>,
    pub(super) cache: &'a Cache,
    /// How much more its files must weigh for the cache to be worth it.
    pub(super) weight_to_go: AtomicU64,
}

impl Kind {
    /// Whether the destination's scan follows the git rules that it finds there.
    pub(super) fn has_sink_rules(self, options: &CopyOptions) -> bool {
        options.gitignore && matches!(self, Self::Full | Self::Changes)
    }
}

impl Pass<'_> {
    pub(super) async fn run(&self, (from, to): Scans<'_>) -> Result<Findings, Error> {
        let is_last_try = matches!(self.kind, Kind::Retry(earlier) if earlier + 1 >= RETRIES);
        let on_change = if is_last_try { OnChange::Fail } else { OnChange::Retry };
        let (flow, queue) = Flow::new(self.ends, self.options, self.tally, on_change);
        let (steps, planned) = mpsc::channel(STEPS_AHEAD);
        let transferred = async {
            Transfers::new(self, &flow).run(planned).await?;
            flow.end();
            Ok(())
        };
        let is_worth_caching = || self.weight_to_go.load(Relaxed) == 0;
        let (mut findings, (), receipts) = tokio::try_join!(
            biased;
            Planner::new(self, &flow, steps, from, to).run(),
            transferred,
            flow.run(queue, is_worth_caching),
        )?;
        self.cache.add(receipts);
        findings.is_worth_caching = is_worth_caching();
        findings.leftovers = flow.into_leftovers();
        match findings.stop.take() {
            Some((path, reason)) => {
                self.tally.state().at = path;
                Err(reason)
            }
            None => Ok(findings),
        }
    }

    pub(super) fn has_sink_rules(&self) -> bool {
        self.kind.has_sink_rules(self.options)
    }

    pub(super) fn add_weight(&self, weight: u64) {
        self.weight_to_go.store(self.weight_to_go.load(Relaxed).saturating_sub(weight), Relaxed);
    }

    pub(super) fn refusal(&self, hazard: Hazard) -> Error {
        Error::Refused { path: self.destination.into(), hazard }
    }
}

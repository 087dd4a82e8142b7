//! The nodes of one end, checked.

use std::collections::VecDeque;

use bytes::Bytes;
use sandwire_fs_proto::{Location, Node, NodeKind, Role};

use crate::Error;
use crate::end::{End, Pending};
use crate::path::{MAX_DEPTH, MAX_LINK_BYTES, MAX_PATH_BYTES, is_inside, is_name, order};
use crate::tree::{Page, Selection};

/// Pages that are asked for before they are needed: 20,000 names, so most trees take one round trip.
const PAGES_AHEAD: usize = 16;

/// Each page but the last weighs at least this, so a scan cannot go on without getting anywhere.
const MIN_PAGE_WEIGHT: u64 = 4096;

/// The most that a copy reads of nodes that lead to no file: about ten million.
const MAX_PASSED_WEIGHT: u64 = 1 << 30;

/// Of a file that is hashed before it is known to need it.
const EARLY_HASH_BYTES: u64 = 64 << 10;

/// Whatever the end sends, the nodes come out in order, each directly inside a directory that came
/// before.
pub(super) struct Scan<'a> {
    end: &'a dyn End,
    path: String,
    pub(super) location: Location,
    nodes: VecDeque<Node>,
    /// Empty once the scan is done.
    pages: VecDeque<Pending<Page>>,
    /// The last node that came in, and whether it is a directory.
    last: Option<(String, bool)>,
    passed_weight: u64,
    /// Asked for along with the scan, which saves the copy of a small file a round trip.
    root_hash: Option<Pending<(u64, Bytes)>>,
}

fn weight(node: &Node) -> u64 {
    (size_of::<Node>() + node.path.len() + node.text.len()) as u64
}

impl<'a> Scan<'a> {
    /// Of a tree that does not exist.
    pub(super) fn empty(end: &'a dyn End, path: &str) -> Self {
        Self {
            end,
            path: path.into(),
            location: Location::default(),
            nodes: VecDeque::new(),
            pages: VecDeque::new(),
            last: None,
            passed_weight: 0,
            root_hash: None,
        }
    }

    /// Opens the end's tree, and scans `paths` in it.
    pub(super) async fn open(
        end: &'a dyn End,
        selection: Selection,
        role: Role,
        paths: &[String],
    ) -> Result<Self, Error> {
        let mut scan = Self::empty(end, &selection.path);
        let is_short = !selection.recursive || end.is_plain();
        let opened = end.open(selection);
        let selected = end.select(role, paths.into());
        scan.pages = (0..if is_short { 1 } else { PAGES_AHEAD }).map(|_| end.scan()).collect();
        if is_short {
            scan.root_hash = Some(end.hash(&Node { size: EARLY_HASH_BYTES, ..Node::default() }));
        }
        scan.location = opened.await.map_err(|error| error.at(&scan.path))?;
        selected.await.map_err(|error| error.at(&scan.path))?;
        scan.peek().await?;
        Ok(scan)
    }

    /// `None` if the tree does not exist. Good until the first node is taken.
    pub(super) fn root(&self) -> Option<&Node> {
        self.nodes.front()
    }

    /// The hash of `node`, if it is a small file that is the root, and that has been asked for.
    pub(super) async fn early_hash(&mut self, node: &Node) -> Option<(u64, Bytes)> {
        let is_covered = node.path.is_empty() && node.size < EARLY_HASH_BYTES;
        self.root_hash.take().filter(|_| is_covered)?.await.ok()
    }

    /// The nodes that have come, and have not been taken.
    pub(super) fn at_hand(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter()
    }

    pub(super) async fn peek(&mut self) -> Result<Option<&Node>, Error> {
        if self.nodes.is_empty()
            && let Some(page) = self.pages.pop_front()
        {
            let page = page.await.map_err(|error| error.at(&self.path))?;
            self.accept(page)?;
        }
        Ok(self.nodes.front())
    }

    fn accept(&mut self, page: Page) -> Result<(), Error> {
        if page.is_last {
            self.pages.clear();
        } else if page.nodes.iter().map(weight).sum::<u64>() < MIN_PAGE_WEIGHT {
            return Err(Error::protocol("a page of a scan that is neither full nor the last"));
        } else {
            self.pages.push_back(self.end.scan());
        }
        for node in &page.nodes {
            self.check(node)?;
        }
        self.nodes = page.nodes.into();
        Ok(())
    }

    /// The node that [`peek`](Self::peek) has shown.
    pub(super) fn take(&mut self) -> Option<Node> {
        self.nodes.pop_front()
    }

    /// Counts a node that leads to no file.
    pub(super) fn pass_over(&mut self, node: &Node) -> Result<(), Error> {
        self.passed_weight += weight(node);
        if self.passed_weight > MAX_PASSED_WEIGHT {
            return Err(Error::OverLimit(
                MAX_PASSED_WEIGHT,
                "bytes of names that it does not copy",
            ));
        }
        Ok(())
    }

    /// The next node, if it lies inside `dir`. It counts as passed over.
    pub(super) async fn next_inside(&mut self, dir: &str) -> Result<Option<Node>, Error> {
        self.peek().await?;
        let next = self.nodes.pop_front_if(|node| is_inside(&node.path, dir));
        if let Some(node) = &next {
            self.pass_over(node)?;
        }
        Ok(next)
    }

    pub(super) async fn skip_inside(&mut self, dir: &str) -> Result<(), Error> {
        let mut pages_since_prune = 0;
        while self.next_inside(dir).await?.is_some() {
            if !self.nodes.is_empty() || self.pages.is_empty() {
                continue;
            }
            // The pages that have been asked for come in any case, and later ones are past it.
            if pages_since_prune == 0 {
                drop(self.end.prune(dir.into()));
            }
            pages_since_prune += 1;
            if pages_since_prune > PAGES_AHEAD + 1 {
                return Err(Error::protocol("a scan that goes on where it was told to stop"));
            }
        }
        Ok(())
    }

    fn check(&mut self, node: &Node) -> Result<(), Error> {
        let (parent, name) = node.path.rsplit_once('/').unwrap_or(("", &node.path));
        let is_in_place = match &self.last {
            None => node.path.is_empty(),
            Some((last, is_dir)) => {
                let has_parent = is_inside(last, parent) || (*is_dir && last == parent);
                is_name(name)
                    && has_parent
                    && !node.path.starts_with('/')
                    && order(last, &node.path).is_lt()
            }
        };
        let is_dir = node.kind == NodeKind::Dir;
        let is_bounded = node.path.len() <= MAX_PATH_BYTES
            && node.text.len() <= MAX_LINK_BYTES
            && (!is_dir || parent.matches('/').count() < MAX_DEPTH);
        if !is_in_place || !is_bounded {
            return Err(Error::protocol("a name that is no part of the tree"));
        }
        let (last, last_is_dir) = self.last.get_or_insert_default();
        last.clone_from(&node.path);
        *last_is_dir = is_dir;
        Ok(())
    }
}

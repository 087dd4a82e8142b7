use std::cmp::Ordering;
use std::collections::VecDeque;

use sandwire_fs_proto::{Node, NodeKind, Reply, Request, name};

use super::CopyOptions;
use super::ends::End;
use crate::Error;
use crate::client::{Answer, Pipeline};
use crate::tree::{MAX_DEPTH, MAX_RULES_BYTES};

/// Pages that are asked for before they are needed.
const PAGES_AHEAD: usize = 3;

/// The longest name, and the longest link, with every byte escaped.
const MAX_NAME_BYTES: usize = 3 * 255;
const MAX_LINK_BYTES: usize = 3 * 4096;

/// The nodes of one end. Whatever that end sends, they come out in order, each directly inside a
/// directory that came before.
pub(super) struct Scan {
    pipeline: Pipeline,
    path: String,
    nodes: VecDeque<Node>,
    /// Empty once the scan is done.
    pages: VecDeque<Answer>,
    /// The last node that came in, and whether it is a directory.
    last: Option<(String, bool)>,
}

/// The order of a scan.
pub(super) fn order(a: &str, b: &str) -> Ordering {
    a.split('/').cmp(b.split('/'))
}

pub(super) fn is_inside(path: &str, dir: &str) -> bool {
    path.strip_prefix(dir)
        .is_some_and(|rest| if dir.is_empty() { !rest.is_empty() } else { rest.starts_with('/') })
}

impl Scan {
    pub(super) fn empty(end: &End) -> Self {
        Self {
            pipeline: end.pipeline.clone(),
            path: end.path.clone(),
            nodes: VecDeque::new(),
            pages: VecDeque::new(),
            last: None,
        }
    }

    pub(super) async fn open(end: &End, options: &CopyOptions) -> Result<Self, Error> {
        let CopyOptions { recursive, gitignore, exclude, .. } = options.clone();
        let mut scan = Self::empty(end);
        scan.pages.push_back(end.send(Request::Open {
            path: end.path.clone(),
            recursive,
            gitignore,
            exclude,
        }));
        scan.pages
            .extend((1..PAGES_AHEAD).filter(|_| recursive).map(|_| end.send(Request::Scan {})));
        scan.peek().await?;
        Ok(scan)
    }

    /// `None` if the tree does not exist. Good until the first node is taken.
    pub(super) fn root(&self) -> Option<&Node> {
        self.nodes.front()
    }

    pub(super) async fn peek(&mut self) -> Result<Option<&Node>, Error> {
        while self.nodes.is_empty()
            && let Some(page) = self.pages.pop_front()
        {
            let (done, nodes) = match page.await? {
                Reply::Nodes { done, nodes } => (done, nodes),
                other => return Err(Error::unexpected(&self.path, other)),
            };
            nodes.iter().try_for_each(|node| self.check(node))?;
            self.nodes = nodes.into();
            if done {
                self.pages.clear()
            } else {
                self.pages.push_back(self.pipeline.send(Request::Scan {}))
            }
        }
        Ok(self.nodes.front())
    }

    /// The node that [`peek`](Self::peek) has shown.
    pub(super) fn take(&mut self) -> Option<Node> {
        self.nodes.pop_front()
    }

    /// The next node, if it lies inside `dir`.
    pub(super) async fn next_inside(&mut self, dir: &str) -> Result<Option<Node>, Error> {
        let is_next = self.peek().await?.is_some_and(|node| is_inside(&node.path, dir));
        Ok(if is_next { self.take() } else { None })
    }

    pub(super) async fn skip_inside(&mut self, dir: &str) -> Result<(), Error> {
        while self.next_inside(dir).await?.is_some() {}
        Ok(())
    }

    fn check(&mut self, node: &Node) -> Result<(), Error> {
        let (parent, name) = node.path.rsplit_once('/').unwrap_or(("", &node.path));
        let is_in_place = match &self.last {
            None => node.path.is_empty(),
            Some((last, is_dir)) => {
                let is_name = name.len() <= MAX_NAME_BYTES
                    && !["", ".", ".."].contains(&name)
                    && name::unescape(name).is_some();
                let has_parent = is_inside(last, parent) || (*is_dir && last == parent);
                is_name
                    && has_parent
                    && !node.path.starts_with('/')
                    && order(last, &node.path).is_lt()
            }
        };
        let most_text = if node.kind == NodeKind::Dir { MAX_RULES_BYTES } else { MAX_LINK_BYTES };
        if !is_in_place || node.text.len() > most_text || parent.matches('/').count() >= MAX_DEPTH {
            return Err(Error::protocol("a name that is no part of the tree"));
        }
        self.last = Some((node.path.clone(), node.kind == NodeKind::Dir));
        Ok(())
    }
}

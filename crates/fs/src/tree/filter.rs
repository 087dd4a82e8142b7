//! What a copy leaves alone.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use sandwire_fs_proto::{Flag, Node, NodeKind, Role};

use super::{Namespace, Selection};
use crate::error::invalid;
use crate::git::{Files, Ignores, Reach};
use crate::path::{from_wire, is_in_tree};

/// The user's own patterns, which are those of a `.gitignore` at the tree's root.
pub(crate) struct Excludes(Gitignore);

impl Excludes {
    pub(crate) fn new(patterns: &[String]) -> io::Result<Self> {
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            // Here it is no comment.
            let pattern = if pattern.starts_with('#') {
                &format!("\\{pattern}")
            } else {
                pattern.trim_start_matches("./")
            };
            builder.add_line(None, pattern).map_err(|error| invalid(&error.to_string()))?;
        }
        Ok(Self(builder.build().map_err(io::Error::other)?))
    }

    /// Judges `path` alone, and not the directories above it.
    pub(crate) fn matches(&self, path: &str, is_dir: bool) -> bool {
        !self.0.is_empty()
            && !path.is_empty()
            && from_wire(path).is_ok_and(|path| self.0.matched(&*path, is_dir).is_ignore())
    }

    /// Whether the file at `path`, or a directory above it, is excluded.
    pub(crate) fn covers(&self, path: &str) -> bool {
        self.matches(path, false)
            || path.match_indices('/').any(|(slash, _)| self.matches(&path[..slash], true))
    }
}

type LoadRules = Box<dyn Fn() -> io::Result<Ignores> + Send>;

/// Those patterns and, if asked for, git's rules.
pub(crate) struct Filter {
    role: Role,
    excludes: Excludes,
    load_rules: Option<LoadRules>,
    rules: Option<Ignores>,
}

impl Filter {
    /// `find` gives the files around the tree, and its resolved root. It is called when needed,
    /// since a root that is missing or no directory has no rules.
    pub(crate) fn new(
        selection: &Selection,
        role: Role,
        find: impl Fn() -> io::Result<(Box<dyn Files>, PathBuf)> + Send + 'static,
    ) -> io::Result<Self> {
        let load_rules: LoadRules = Box::new(move || {
            let (files, root) = find()?;
            let reach = match role {
                Role::Source => Reach::Everywhere,
                // What lies around the destination says nothing about the tree that is copied.
                Role::Destination => Reach::InsideTree,
            };
            Ignores::new(files, &root, reach)
        });
        Ok(Self {
            role,
            excludes: Excludes::new(&selection.exclude)?,
            load_rules: selection.gitignore.then_some(load_rules),
            rules: None,
        })
    }

    pub(super) fn on_disk(
        namespace: &Arc<dyn Namespace>,
        selection: &Selection,
        role: Role,
    ) -> io::Result<Self> {
        let namespace = namespace.clone();
        let root = namespace.expand(&selection.path)?;
        Self::new(selection, role, move || {
            Ok((Box::new(namespace.clone()), namespace.resolved(&root)?))
        })
    }

    pub(super) fn skips(&mut self, path: &str, is_dir: bool) -> io::Result<bool> {
        if self.excludes.matches(path, is_dir) {
            return Ok(true);
        }
        let Some(load_rules) = self.load_rules.as_ref().filter(|_| !path.is_empty()) else {
            return Ok(false);
        };
        let rules = match &mut self.rules {
            Some(rules) => rules,
            None => self.rules.insert(load_rules()?),
        };
        rules.is_ignored(from_wire(path)?.as_bytes(), is_dir)
    }

    /// `node` as a scan lists it, if it does.
    pub(crate) fn apply(&mut self, mut node: Node) -> Option<Node> {
        let skips = self.skips(&node.path, node.kind == NodeKind::Dir);
        match (skips, self.role) {
            (Ok(false), Role::Source) => Some(node),
            (Ok(false), Role::Destination) => {
                let is_force_added = self.is_force_added(&node).unwrap_or(false);
                node.set(Flag::ForceAdded, is_force_added);
                Some(node)
            }
            (Ok(true), Role::Source) => None,
            (Err(error), Role::Source) => {
                Some(Node { kind: NodeKind::Unreadable, text: error.to_string(), ..node })
            }
            // Rules that cannot be read protect everything, and the copy can still repair them.
            (Ok(true) | Err(_), Role::Destination) => {
                Some(Node { path: node.path, kind: NodeKind::Excluded, ..Node::default() })
            }
        }
    }

    fn is_force_added(&mut self, node: &Node) -> io::Result<bool> {
        match self.rules.as_mut().filter(|_| !node.path.is_empty()) {
            Some(rules) => {
                rules.is_force_added(from_wire(&node.path)?.as_bytes(), node.kind == NodeKind::Dir)
            }
            None => Ok(false),
        }
    }

    /// Which of the destination's `nodes` a mirror must keep. In doubt, it must.
    pub(crate) fn protects(&mut self, nodes: &[Node]) -> Vec<bool> {
        let protects = |node: &Node| {
            !is_in_tree(&node.path)
                || self.skips(&node.path, node.kind == NodeKind::Dir).unwrap_or(true)
        };
        nodes.iter().map(protects).collect()
    }

    pub(super) fn follows_git(&self) -> bool {
        self.load_rules.is_some()
    }

    pub(super) fn rule_files(&self) -> Vec<PathBuf> {
        self.rules.as_ref().map(Ignores::rule_files).unwrap_or_default()
    }

    /// The rules are read again when next needed.
    pub(super) fn forget_rules(&mut self) {
        self.rules = None;
    }
}

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use sandwire_fs_proto::{Node, NodeKind, name};

use crate::error::invalid;

/// Of the `.gitignore` files that hold at one place, together.
pub(crate) const MAX_RULES_BYTES: usize = 1 << 20;

/// What a copy leaves alone. It is shown a tree's nodes in the order of a scan.
pub(crate) struct Filter {
    exclude: Gitignore,
    /// For each directory on the way here that has rules: its path with a `/`, and their size.
    rules: Vec<(String, usize, Gitignore)>,
}

impl Filter {
    /// The patterns are those of a `.gitignore` at the tree's root.
    pub(crate) fn new(exclude: &[String]) -> io::Result<Self> {
        let mut builder = GitignoreBuilder::new(".");
        for pattern in exclude {
            // Here it is no comment.
            let pattern = if pattern.starts_with('#') {
                &format!("\\{pattern}")
            } else {
                pattern.trim_start_matches("./")
            };
            builder.add_line(None, pattern).map_err(|error| invalid(&error.to_string()))?;
        }
        Ok(Self { exclude: builder.build().map_err(io::Error::other)?, rules: Vec::new() })
    }

    /// Takes in the rules of a directory that is entered.
    pub(crate) fn enter(&mut self, dir: &Node) -> io::Result<()> {
        if dir.text.is_empty() {
            return Ok(());
        }
        self.leave_for(&dir.path);
        if self.rules.iter().map(|(_, bytes, _)| bytes).sum::<usize>() + dir.text.len()
            > MAX_RULES_BYTES
        {
            return Err(invalid("its .gitignore rules are too long"));
        }
        let mut builder = GitignoreBuilder::new(".");
        // git passes over a line that it cannot read, too.
        dir.text
            .trim_start_matches('\u{feff}')
            .lines()
            .for_each(|line| _ = builder.add_line(None, line));
        let prefix = if dir.path.is_empty() { String::new() } else { format!("{}/", dir.path) };
        self.rules.push((prefix, dir.text.len(), builder.build().map_err(io::Error::other)?));
        Ok(())
    }

    pub(crate) fn skips(&mut self, node: &Node) -> bool {
        self.leave_for(&node.path);
        let verdict = |rules: &Gitignore, path: &str| {
            let path = OsString::from_vec(name::unescape(path)?);
            let found = rules.matched(path, node.kind == NodeKind::Dir);
            (!found.is_none()).then(|| found.is_ignore())
        };
        let mut innermost_first = self.rules.iter().rev();
        !node.path.is_empty()
            && (node.kind == NodeKind::Excluded
                || verdict(&self.exclude, &node.path) == Some(true)
                || innermost_first
                    .find_map(|(prefix, _, rules)| verdict(rules, &node.path[prefix.len()..]))
                    == Some(true))
    }

    fn leave_for(&mut self, path: &str) {
        while self.rules.pop_if(|(prefix, ..)| !path.starts_with(&*prefix)).is_some() {}
    }
}

//! Compares verdicts with those of real git, on random repositories.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::scratch::Scratch;

const SEEDS: u64 = 60;

// No two names differ only in case, and all are ASCII, which suits every file system.
const DIR_NAMES: &[&str] = &["a", "b", "ab", "Cd", "x.d", "s p"];
const FILE_NAMES: &[&str] = &[
    "f", "fa", "aab", "G", "a.o", "b.o", "b.C", "1", "-", "]", "[a]", "*", "t ", "#h", "!n", "\\",
    "{a,b}",
];
#[rustfmt::skip]
const WILDCARDS: &[&str] = &[
    "*", "*", "*", "**", "**", "***", "?", "??", "*.o", "*.c", "a*", "*b", "*a*", "?**", "**b", "g",
    "cd", "[ab]", "[!a]*", "[^a-c]", "[a-c]*", "[A-H]*", "[f-a]", "[]]", "[]-a]", "[a-]", "[\\]]",
    "[a-c-g]", "[[:digit:]]", "[[:upper:]]*", "[[:alpha:][:punct:]]", "[[:odd:]]", "[[:a]*", "[a",
    "[G]", "\\G", "\\*", "\\[a]", "\\#h", "\\!n", "\\\\", "t\\ ", "**\\", "a\\", "a[/]b", "",
];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn random_rule(rng: &mut Rng) -> String {
    let mut parts = Vec::new();
    for _ in 0..[1, 1, 1, 2, 2, 3, 4][rng.usize(..7)] {
        let choices = [DIR_NAMES, FILE_NAMES, WILDCARDS, WILDCARDS, &["*", "**"]][rng.usize(..5)];
        parts.push(pick(rng, choices));
    }
    let start = pick(rng, &["", "", "", "", "!", "!", "/", "!/"]);
    let end = pick(rng, &["\n", "\n", "\n", "\n", "/\n", "  \n", "/ \n", "\r\n"]);
    format!("{start}{}{end}", parts.join("/"))
}

fn random_rules(rng: &mut Rng) -> String {
    (0..rng.usize(1..8)).map(|_| random_rule(rng)).collect()
}

/// Paths are relative to the scratch directory.
struct RandomTree {
    scratch: Scratch,
    rng: Rng,
    dirs: Vec<String>,
    files: Vec<String>,
}

impl RandomTree {
    fn new(seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        let mut tree = Self { scratch: Scratch::new(), rng, dirs: Vec::new(), files: Vec::new() };
        tree.maybe_write_rules("home/.config/git/ignore");
        tree.make_repository("repo", 0);
        tree
    }

    fn maybe_write_rules(&mut self, path: &str) -> bool {
        let writes = self.rng.bool();
        if writes {
            self.scratch.write(path, random_rules(&mut self.rng));
        }
        writes
    }

    fn make_repository(&mut self, top: &str, depth: usize) {
        self.scratch.init(top);
        self.maybe_write_rules(&format!("{top}/.git/info/exclude"));
        let own_files = self.fill(top, top, depth);
        let own_files: Vec<_> = own_files.iter().map(|file| &file[top.len() + 1..]).collect();
        let tracked: Vec<_> = own_files.into_iter().filter(|_| self.rng.u8(..5) == 0).collect();
        let (early, late) = tracked.split_at(tracked.len() * 3 / 4);

        let git = |command: &[&str], files: &[&str]| {
            self.scratch
                .git(top, &[&["-c", "splitIndex.maxPercentChange=100"], command, files].concat())
        };
        git(&["add", "--force", "--"], early);
        let version = pick(&mut self.rng, &["--index-version=2", "--index-version=4"]);
        let split = pick(&mut self.rng, &["--split-index", "--no-split-index"]);
        git(&["update-index", version, split], &[]);
        git(&["add", "--force", "--intent-to-add", "--"], late);
        git(&["update-index", "--force-remove", "--"], &early[..early.len() / 3]);
        git(&["config", "core.ignoreCase", pick(&mut self.rng, &["true", "false", "false"])], &[]);
    }

    /// Returns the new files that belong to the repository at `top`.
    fn fill(&mut self, top: &str, dir: &str, depth: usize) -> Vec<String> {
        let names = self.rng.choose_multiple(FILE_NAMES, 5);
        let mut own_files: Vec<_> = names.iter().map(|name| format!("{dir}/{name}")).collect();
        for file in &own_files {
            self.scratch.write(file, "");
        }
        let gitignore = format!("{dir}/.gitignore");
        if self.maybe_write_rules(&gitignore) {
            own_files.push(gitignore);
        }
        self.files.extend(own_files.clone());
        self.dirs.push(dir.to_owned());

        for name in self.rng.choose_multiple(DIR_NAMES, 3 - depth) {
            let child = format!("{dir}/{name}");
            if self.rng.u8(..12) > 0 {
                own_files.extend(self.fill(top, &child, depth + 1));
                continue;
            }
            self.make_repository(&child, depth + 1);
            if self.rng.bool() {
                self.scratch.track_submodule(top, &child[top.len() + 1..]);
            }
        }
        own_files
    }

    /// What git lists below `dir`, and in each nested repository that it lists.
    fn kept_by_git(&self, dir: &str) -> BTreeSet<String> {
        let listing = self.scratch.git(dir, &["ls-files", "-coz", "--exclude-standard"]);
        let mut kept = BTreeSet::new();
        for entry in listing.split_terminator('\0') {
            let path = format!("{dir}/{}", entry.trim_end_matches('/'));
            if self.dirs.contains(&path) {
                kept.extend(self.kept_by_git(&path));
            } else {
                kept.insert(path);
            }
        }
        kept
    }

    fn assert_keeps(&self, root: &str, kept: &BTreeSet<String>, seed: u64) {
        let mut ignores = self.scratch.open(root);
        for file in &self.files {
            let Some(path) = file.strip_prefix(&format!("{root}/")) else { continue };
            let ignored = ignores.is_ignored(path.as_bytes(), false).unwrap();
            assert_eq!(ignored, !kept.contains(file), "seed {seed}, root {root:?}: {path:?}");
            if !ignored && let Some((parent, _)) = path.rsplit_once('/') {
                let hidden = ignores.is_ignored(parent.as_bytes(), true).unwrap();
                assert!(!hidden, "seed {seed}, root {root:?}: the parent of {path:?}");
            }
        }
    }
}

#[test]
fn keeps_the_files_that_git_lists() {
    let mut kept_count = 0;
    let mut ignored_count = 0;
    for seed in 0..SEEDS {
        let mut tree = RandomTree::new(seed);
        let kept = tree.kept_by_git("repo");
        tree.assert_keeps("repo", &kept, seed);
        tree.rng.shuffle(&mut tree.files);
        tree.assert_keeps("repo", &kept, seed);
        kept_count += kept.len();
        ignored_count += tree.files.len() - kept.len();

        // The directory of a kept file is never an ignored root, where we differ on purpose.
        for file in tree.rng.choose_multiple(&kept, 2) {
            let (root, _) = file.rsplit_once('/').unwrap();
            tree.assert_keeps(root, &tree.kept_by_git(root), seed);
        }
    }
    assert!(kept_count > 1000 && ignored_count > 1000, "{kept_count} and {ignored_count}");
}

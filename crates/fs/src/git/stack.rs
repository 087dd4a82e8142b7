//! The rules in force in one directory, and the verdict that they give on its entries.

use std::io;

use super::Case;
use super::budget::Charge;
use super::glob::Matcher;
use super::repository::Repository;
use super::rules::{Effect, RuleFile, last_name};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    /// No rule excludes it.
    Included,
    /// It is excluded, but is tracked or holds something tracked. Its untracked contents are
    /// ignored, whatever other rules say.
    Tracked,
    /// So is everything in it.
    Ignored,
    /// It is `.git` or inside it, where no rule applies.
    GitFile,
}

/// A directory on the way from the top to the current one.
pub(super) struct Level {
    /// The length of its path from the top, with the slash at its end. 0 for the top.
    pub(super) length: usize,
    pub(super) verdict: Verdict,
    /// Whether the directories in it are worth searching for `.git` and `.gitignore`.
    pub(super) may_hold_rules: bool,
    pub(super) gitignore: Option<RuleFile>,
    /// The repository whose top it is. The first level always has one.
    pub(super) repository: Option<Box<Repository>>,
    pub(super) _charge: Charge,
}

/// `path` leads from the top to an entry of the last level.
pub(super) fn judge(levels: &[Level], path: &[u8], is_dir: bool) -> io::Result<Verdict> {
    let parent = levels.last().expect("the top is never left").verdict;
    if matches!(parent, Verdict::Ignored | Verdict::GitFile) {
        return Ok(parent);
    }
    let (repository, levels) = innermost_repository(levels);
    if is_dot_git(last_name(path), repository.case) {
        return Ok(Verdict::GitFile);
    }
    if parent == Verdict::Included && !is_excluded(repository, levels, path, is_dir)? {
        return Ok(Verdict::Included);
    }
    let path = &path[levels[0].length..];
    let tracked = &repository.tracked;
    let is_tracked = tracked.contains(path) || (is_dir && tracked.has_entries_in(path));
    Ok(if is_tracked { Verdict::Tracked } else { Verdict::Ignored })
}

/// The repository that the last level belongs to, and the levels from its top down.
pub(super) fn innermost_repository(levels: &[Level]) -> (&Repository, &[Level]) {
    let mut innermost_first = levels.iter().enumerate().rev();
    innermost_first
        .find_map(|(depth, level)| Some((level.repository.as_deref()?, &levels[depth..])))
        .expect("the first level has a repository")
}

fn is_excluded(
    repository: &Repository,
    levels: &[Level],
    path: &[u8],
    is_dir: bool,
) -> io::Result<bool> {
    let of_directories =
        levels.iter().rev().filter_map(|level| Some((level.gitignore.as_ref()?, level.length)));
    let of_repository = repository.rule_files.iter().map(|file| (file, levels[0].length));
    let mut matcher = Matcher::new(repository.case);
    for (file, dir_length) in of_directories.chain(of_repository) {
        if let Some(effect) = file.effect_on(&path[dir_length..], is_dir, &mut matcher)? {
            return Ok(effect == Effect::Exclude);
        }
    }
    Ok(false)
}

fn is_dot_git(name: &[u8], case: Case) -> bool {
    match case {
        Case::Sensitive => name == b".git",
        Case::Insensitive => name.eq_ignore_ascii_case(b".git"),
    }
}

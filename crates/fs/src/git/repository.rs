//! What holds throughout one working tree: its index, and the rules that no directory owns.

use std::io;
use std::path::Path;

use super::config::Config;
use super::environment::Environment;
use super::git_dir::GitDir;
use super::reader::{MAX_TEXT_BYTES, Reader, absent_if_denied};
use super::rules::RuleFile;
use super::tracked::{Tracked, TrackedBuilder};
use super::{Case, index};

pub(super) struct Repository {
    pub(super) case: Case,
    pub(super) tracked: Tracked,
    /// `info/exclude` and then the global file, which is their order of precedence.
    pub(super) rule_files: Vec<RuleFile>,
}

impl Repository {
    /// Without a `git_dir` this stands in for a repository: it has only the global rules.
    pub(super) fn load(
        reader: &mut Reader,
        environment: &Environment,
        top: &Path,
        git_dir: Option<&GitDir>,
    ) -> io::Result<Self> {
        let config = Config::load(reader, environment, top, git_dir)?;
        let tracked = match git_dir {
            Some(git_dir) => index::load(reader, &git_dir.path, &config)?,
            None => TrackedBuilder::new(config.case, &reader.budget).finish(),
        };

        let mut rule_files = Vec::new();
        if let Some(git_dir) = git_dir {
            rule_files.extend(load_rules(reader, &git_dir.common.join("info/exclude"))?);
        }
        if let Some(path) = &config.excludes_file {
            let mut global = load_rules(reader, path);
            // Nobody asked for the default file, and HOME may be another user's.
            if config.excludes_file == environment.default_excludes_file {
                global = absent_if_denied(global);
            }
            rule_files.extend(global?);
        }
        Ok(Self { case: config.case, tracked, rule_files })
    }
}

fn load_rules(reader: &mut Reader, path: &Path) -> io::Result<Option<RuleFile>> {
    let contents = reader.consult(path, MAX_TEXT_BYTES)?;
    contents.map(|contents| RuleFile::parse(path, contents)).transpose()
}

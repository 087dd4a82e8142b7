//! The few settings that bear on what is ignored, gathered from all configuration files.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::config_syntax::{Parser, Setting, parse_bool};
use super::environment::Environment;
use super::git_dir::GitDir;
use super::glob::Matcher;
use super::reader::{Contents, MAX_TEXT_BYTES, Reader, absent_if_denied};
use super::{Case, Reach, in_file, invalid};

/// Git's own limit, which ends a loop.
const MAX_INCLUDE_DEPTH: usize = 10;
/// For one repository. Without it, ten files that each include the next ten times take days.
const MAX_INCLUDES: usize = 200;

#[derive(Clone, Copy, Default)]
pub(super) enum ObjectFormat {
    #[default]
    Sha1,
    Sha256,
}

impl ObjectFormat {
    pub(super) fn hash_bytes(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
        }
    }
}

#[derive(Default)]
pub(super) struct Config {
    pub(super) case: Case,
    pub(super) excludes_file: Option<PathBuf>,
    pub(super) object_format: ObjectFormat,
    has_worktree_config: bool,
}

impl Config {
    /// `top` is the directory that a relative `core.excludesFile` starts from.
    pub(super) fn load(
        reader: &mut Reader,
        environment: &Environment,
        top: &Path,
        git_dir: Option<&GitDir>,
    ) -> io::Result<Self> {
        let mut loader = Loader {
            reader,
            environment,
            git_dir,
            config: Self::default(),
            excludes_file: None,
            include_depth: 0,
            include_count: 0,
        };
        loader.load_all()?;

        let Loader { mut config, excludes_file, .. } = loader;
        config.excludes_file = match excludes_file {
            None => environment.default_excludes_file.clone(),
            Some(named) if named.path.is_empty() => None,
            Some(named) => resolve(reader, environment, top, &named.path)
                .map_err(|error| in_file(&named.config_file, error))?,
        };
        Ok(config)
    }
}

/// A path as a configuration file gives it.
struct NamedPath {
    path: Vec<u8>,
    config_file: PathBuf,
}

struct Loader<'a> {
    reader: &'a mut Reader,
    environment: &'a Environment,
    git_dir: Option<&'a GitDir>,
    config: Config,
    /// Only the last one is resolved, as that may cost round trips.
    excludes_file: Option<NamedPath>,
    include_depth: usize,
    include_count: usize,
}

impl Loader<'_> {
    fn load_all(&mut self) -> io::Result<()> {
        for path in &self.environment.config_files {
            // Git goes on too: after a change of user, HOME is often still the old one's.
            if let Some(contents) = absent_if_denied(self.reader.consult(path, MAX_TEXT_BYTES))? {
                self.apply_file(path, contents)?;
            }
        }
        if let Some(git_dir) = self.git_dir {
            self.load_file(&git_dir.common.join("config"))?;
            if self.config.has_worktree_config {
                self.load_file(&git_dir.path.join("config.worktree"))?;
            }
        }
        Ok(())
    }

    fn load_file(&mut self, path: &Path) -> io::Result<()> {
        match self.reader.consult(path, MAX_TEXT_BYTES)? {
            Some(contents) => self.apply_file(path, contents),
            None => Ok(()),
        }
    }

    fn apply_file(&mut self, path: &Path, contents: Contents) -> io::Result<()> {
        self.apply_settings(path, contents).map_err(|error| in_file(path, error))
    }

    fn apply_settings(&mut self, path: &Path, mut contents: Contents) -> io::Result<()> {
        // For the parser's copies of names and values.
        contents.charge.add(contents.bytes.len())?;
        // Extensions count only in the repository's own file.
        let is_repository_file = self.git_dir.is_some_and(|dir| path == dir.common.join("config"));
        let mut parser = Parser::new(&contents.bytes);
        while let Some(setting) = parser.next_setting()? {
            match (setting.section, setting.subsection, setting.key.as_str()) {
                ("core", None, "excludesfile") => {
                    let named = required_value(&setting)?.to_vec();
                    self.excludes_file = Some(NamedPath { path: named, config_file: path.into() });
                }
                ("core", None, "ignorecase") => {
                    let ignore = parse_bool(setting.value.as_deref())?;
                    self.config.case = if ignore { Case::Insensitive } else { Case::Sensitive };
                }
                ("extensions", None, "objectformat") if is_repository_file => {
                    self.config.object_format = match required_value(&setting)? {
                        b"sha1" => ObjectFormat::Sha1,
                        b"sha256" => ObjectFormat::Sha256,
                        _ => return Err(invalid("its object format is not supported")),
                    };
                }
                ("extensions", None, "worktreeconfig") if is_repository_file => {
                    self.config.has_worktree_config = parse_bool(setting.value.as_deref())?;
                }
                ("include", None, "path") | ("includeif", Some(_), "path") => {
                    self.include(path.parent().unwrap_or(path), &setting)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// `dir` is the directory of the file that has the setting.
    fn include(&mut self, dir: &Path, setting: &Setting) -> io::Result<()> {
        self.include_count += 1;
        if self.include_count > MAX_INCLUDES {
            return Err(invalid(format!("there are more than {MAX_INCLUDES} includes")));
        }
        if let Some(condition) = setting.subsection
            && !self.holds(condition, dir)?
        {
            return Ok(());
        }
        if self.include_depth == MAX_INCLUDE_DEPTH {
            return Err(invalid(format!("includes are more than {MAX_INCLUDE_DEPTH} deep")));
        }
        if let Some(path) = resolve(self.reader, self.environment, dir, required_value(setting)?)? {
            self.include_depth += 1;
            self.load_file(&path)?;
            self.include_depth -= 1;
        }
        Ok(())
    }

    /// Whether the condition of an `includeIf` is met. An unknown one is not.
    fn holds(&mut self, condition: &[u8], dir: &Path) -> io::Result<bool> {
        let Some(git_dir) = self.git_dir else { return Ok(false) };
        if let Some(pattern) = condition.strip_prefix(b"onbranch:") {
            self.reader.add_rule_file(&git_dir.path.join("HEAD"))?;
            let Some(branch) = &git_dir.branch else { return Ok(false) };
            return matches_condition(pattern, branch, Case::Sensitive);
        }

        let (pattern, case) = if let Some(pattern) = condition.strip_prefix(b"gitdir:") {
            (pattern, Case::Sensitive)
        } else if let Some(pattern) = condition.strip_prefix(b"gitdir/i:") {
            (pattern, Case::Insensitive)
        } else {
            return Ok(false);
        };
        let pattern = match (pattern, &self.environment.home) {
            ([b'~', b'/', rest @ ..], Some(home)) => pattern_below(home, rest),
            ([b'.', b'/', rest @ ..], _) => pattern_below(dir, rest),
            ([b'/', ..], _) => pattern.to_vec(),
            _ => [b"**/", pattern].concat(),
        };
        matches_condition(&pattern, git_dir.path.as_os_str().as_bytes(), case)
    }
}

/// A pattern for `dir`, taken literally, and then `rest`.
fn pattern_below(dir: &Path, rest: &[u8]) -> Vec<u8> {
    let mut pattern = Vec::new();
    for &byte in dir.join("").as_os_str().as_bytes() {
        if b"*?[\\".contains(&byte) {
            pattern.push(b'\\');
        }
        pattern.push(byte);
    }
    pattern.extend_from_slice(rest);
    pattern
}

fn matches_condition(pattern: &[u8], text: &[u8], case: Case) -> io::Result<bool> {
    let everything_below: &[u8] = if pattern.ends_with(b"/") { b"**" } else { b"" };
    Matcher::new(case).matches(&[pattern, everything_below].concat(), text)
}

fn required_value<'a>(setting: &'a Setting) -> io::Result<&'a [u8]> {
    let missing = || invalid(format!("{}.{} has no value", setting.section, setting.key));
    setting.value.as_deref().ok_or_else(missing)
}

/// The file that a setting names. `None` if it is in a home that is unknown or out of reach.
fn resolve(
    reader: &Reader,
    environment: &Environment,
    dir: &Path,
    path: &[u8],
) -> io::Result<Option<PathBuf>> {
    match path {
        [b'~', b'/', ..] => {
            let Some(home) = &environment.home else { return Ok(None) };
            reader.join(home, &[b".", &path[1..]].concat()).map(Some)
        }
        [b'~', ..] if reader.reach == Reach::InsideTree => Ok(None),
        [b'~', ..] => Err(invalid("a path with ~user is not supported: write it out in full")),
        _ => reader.join(dir, path).map(Some),
    }
}

//! Follows the paths that it is asked about through a tree, and loads the rules on the way.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::git_dir::{DotGit, GitDir};
use super::reader::{MAX_TEXT_BYTES, Reader};
use super::repository::Repository;
use super::rules::RuleFile;
use super::stack::{self, Level, Verdict};
use super::{FileKind, Files, Reach, in_file, invalid};

/// Says which paths of a tree git would ignore.
///
/// It does not notice when a file that it has read changes. Make a new one then.
pub(crate) struct Ignores {
    reader: Reader,
    environment: Environment,
    /// The top of the repository that encloses the root, or else the root.
    top: PathBuf,
    /// The path from `top` to the root: empty, or with a slash at its end.
    root: Vec<u8>,
    /// The path from `top` to the last level, in the same form.
    dir: Vec<u8>,
    levels: Vec<Level>,
}

impl Ignores {
    /// `root` is a directory's absolute path, with no links in it.
    pub(crate) fn new(files: Box<dyn Files>, root: &Path, reach: Reach) -> io::Result<Self> {
        let reader = Reader::new(files, root, reach);
        let environment = Environment::read(&reader)?;
        let mut ignores = Self {
            reader,
            environment,
            top: PathBuf::new(),
            root: Vec::new(),
            dir: Vec::new(),
            levels: Vec::new(),
        };
        if let Some((top, git_dir)) = find_repository(&mut ignores.reader, root)? {
            ignores.start(top, root, Some(&git_dir))?;
            if !ignores.is_whole_root_ignored() {
                return Ok(ignores);
            }
        }
        // Whoever names an ignored directory wants it, so it counts as outside any repository.
        ignores.start(root, root, None)?;
        Ok(ignores)
    }

    /// `path` is relative to the root and not empty. It need not exist, and its parents may be
    /// ignored. Any order of calls is right, and depth-first order reads each file only once.
    pub(crate) fn is_ignored(&mut self, path: &[u8], is_dir: bool) -> io::Result<bool> {
        Ok(self.judge(path, is_dir)? == Verdict::Ignored)
    }

    /// Whether only being tracked, or holding something that is, keeps `path` from being ignored.
    pub(crate) fn is_force_added(&mut self, path: &[u8], is_dir: bool) -> io::Result<bool> {
        Ok(self.judge(path, is_dir)? == Verdict::Tracked)
    }

    fn judge(&mut self, path: &[u8], is_dir: bool) -> io::Result<Verdict> {
        let path = [&self.root, path].concat();
        self.go_to_parent_of(&path)?;
        stack::judge(&self.levels, &path, is_dir)
    }

    /// The files consulted so far whose change could change a verdict, whether or not they
    /// exist. The tree's own `.gitignore` files are left out.
    pub(crate) fn rule_files(&self) -> Vec<PathBuf> {
        self.reader.rule_files()
    }

    /// Loads the levels from `top` down to `root`, in place of any others.
    fn start(&mut self, top: &Path, root: &Path, git_dir: Option<&GitDir>) -> io::Result<()> {
        self.levels.clear();
        self.dir.clear();
        self.top = top.to_owned();
        self.root.clear();
        for name in root.iter().skip(top.iter().count()) {
            self.root.extend_from_slice(name.as_bytes());
            self.root.push(b'/');
        }

        let mut level = self.empty_level(top, 0, Verdict::Included)?;
        level.may_hold_rules = true;
        level.repository = Some(self.load_repository(top, git_dir)?);
        level.gitignore = self.load_gitignore(top, 0)?;
        self.levels.push(level);
        self.go_to_parent_of(&self.root.clone())
    }

    /// Must be asked while the root is the last level.
    fn is_whole_root_ignored(&self) -> bool {
        let Some(root) = self.root.strip_suffix(b"/") else { return false };
        match self.levels.last().map(|level| level.verdict) {
            Some(Verdict::Ignored) => true,
            // A submodule that is not checked out is tracked, yet holds nothing tracked.
            Some(Verdict::Tracked) => {
                let (repository, _) = stack::innermost_repository(&self.levels);
                !repository.tracked.has_entries_in(root)
            }
            _ => false,
        }
    }

    /// Makes the directory before the last slash of `path` the last level.
    fn go_to_parent_of(&mut self, path: &[u8]) -> io::Result<()> {
        if !path.starts_with(&self.dir) {
            let common = self.dir.iter().zip(path).take_while(|(old, new)| old == new).count();
            self.levels.retain(|level| level.length <= common);
            self.dir.truncate(self.levels.last().map_or(0, |level| level.length));
        }
        while let Some(slash) = path[self.dir.len()..].iter().position(|&byte| byte == b'/') {
            let end = self.dir.len() + slash;
            let level = self.load_level(&path[..end])?;
            self.levels.push(level);
            self.dir.extend_from_slice(&path[self.dir.len()..=end]);
        }
        Ok(())
    }

    /// `path` leads from the top to a directory in the last level.
    fn load_level(&mut self, path: &[u8]) -> io::Result<Level> {
        let dir = self.top.join(OsStr::from_bytes(path));
        let verdict = stack::judge(&self.levels, path, true)?;
        let mut level = self.empty_level(&dir, path.len() + 1, verdict)?;
        level.may_hold_rules = self.may_hold_rules(&dir, verdict)?;
        if !level.may_hold_rules {
            return Ok(level);
        }
        // Down to the root, the search for the top has already found no repository.
        if level.length > self.root.len()
            && let DotGit::Repository(git_dir) = DotGit::inspect(&mut self.reader, &dir)?
        {
            level.repository = Some(self.load_repository(&dir, Some(&git_dir))?);
            level.verdict = Verdict::Included;
        }
        if level.verdict == Verdict::Included {
            level.gitignore = self.load_gitignore(&dir, level.length)?;
        }
        Ok(level)
    }

    fn empty_level(&self, dir: &Path, length: usize, verdict: Verdict) -> io::Result<Level> {
        // Twice, as a vector grows by doubling.
        let bytes = 2 * size_of::<Level>() + size_of::<Repository>();
        let charge = self.reader.budget.charge(bytes).map_err(|error| in_file(dir, error))?;
        Ok(Level {
            length,
            verdict,
            may_hold_rules: false,
            gitignore: None,
            repository: None,
            _charge: charge,
        })
    }

    fn may_hold_rules(&self, dir: &Path, verdict: Verdict) -> io::Result<bool> {
        let parent_may = self.levels.last().is_some_and(|parent| parent.may_hold_rules);
        if !parent_may || matches!(verdict, Verdict::Ignored | Verdict::GitFile) {
            return Ok(false);
        }
        match self.reader.reach {
            Reach::Everywhere => Ok(true),
            // A link in the directory's place could lead out of the tree.
            Reach::InsideTree => Ok(self.reader.kind(dir)? == Some(FileKind::Dir)),
        }
    }

    fn load_repository(
        &mut self,
        top: &Path,
        git_dir: Option<&GitDir>,
    ) -> io::Result<Box<Repository>> {
        Repository::load(&mut self.reader, &self.environment, top, git_dir).map(Box::new)
    }

    fn load_gitignore(&mut self, dir: &Path, level_length: usize) -> io::Result<Option<RuleFile>> {
        let path = dir.join(".gitignore");
        let is_above_root = level_length < self.root.len();
        if is_above_root {
            self.reader.add_rule_file(&path)?;
        }
        // Git does not follow a link here.
        if self.reader.kind(&path)? != Some(FileKind::File) {
            return Ok(None);
        }
        let contents = self.reader.read_in_reach(&path, MAX_TEXT_BYTES)?;
        contents.map(|contents| RuleFile::parse(&path, contents)).transpose()
    }
}

/// The nearest repository at or above `root`, and its top.
fn find_repository<'a>(
    reader: &mut Reader,
    root: &'a Path,
) -> io::Result<Option<(&'a Path, GitDir)>> {
    for dir in root.ancestors() {
        match DotGit::inspect(reader, dir)? {
            DotGit::Repository(git_dir) => return Ok(Some((dir, git_dir))),
            DotGit::Malformed => {
                let error = invalid("the file does not start with \"gitdir: \"");
                return Err(in_file(&dir.join(".git"), error));
            }
            DotGit::NoRepository if reader.reach == Reach::InsideTree => break,
            DotGit::NoRepository => {}
        }
    }
    Ok(None)
}

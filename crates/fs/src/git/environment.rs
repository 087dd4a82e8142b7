//! Where the machine's and the user's git files are.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Reach;
use super::config_syntax::parse_bool;
use super::reader::Reader;

#[derive(Default)]
pub(super) struct Environment {
    pub(super) home: Option<PathBuf>,
    /// Later ones override earlier ones.
    pub(super) config_files: Vec<PathBuf>,
    /// The global file of rules, unless `core.excludesFile` names another.
    pub(super) default_excludes_file: Option<PathBuf>,
}

impl Environment {
    pub(super) fn read(reader: &Reader) -> io::Result<Self> {
        if reader.reach == Reach::InsideTree {
            return Ok(Self::default());
        }
        let path_in = |name| reader.variable(name).map(PathBuf::from);
        let home = path_in("HOME").filter(|path| path.is_absolute());
        let in_home = |name| home.as_ref().map(|home| home.join(name));
        let config_home = path_in("XDG_CONFIG_HOME").filter(|path| path.is_absolute());
        let config_home = config_home.or_else(|| in_home(".config"));
        let in_config_home = |name| config_home.as_ref().map(|dir| dir.join(name));

        let mut config_files = Vec::new();
        if !is_set_to_true(reader, "GIT_CONFIG_NOSYSTEM")? {
            config_files.push(path_in("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into()));
        }
        if let Some(path) = path_in("GIT_CONFIG_GLOBAL") {
            config_files.push(path);
        } else {
            config_files.extend(in_config_home("git/config"));
            config_files.extend(in_home(".gitconfig"));
        }
        config_files.retain(|path| path.is_absolute());

        let default_excludes_file = in_config_home("git/ignore");
        Ok(Self { home, config_files, default_excludes_file })
    }
}

fn is_set_to_true(reader: &Reader, name: &str) -> io::Result<bool> {
    let Some(value) = reader.variable(name) else { return Ok(false) };
    parse_bool(Some(value.as_bytes())).map_err(|error| super::in_file(Path::new(name), error))
}

//! The requests that change files.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::draft::{Draft, NOT_REGULAR, Target};
use super::paths::{Paths, Place};
use crate::error::invalid;
use crate::tree::Namespace;

pub(super) fn write(paths: &Paths, path: &str, data: &[u8]) -> io::Result<()> {
    let target = Target::of(paths, path)?;
    let mut draft = match Draft::begin(&target) {
        // Version 3 has no other answer for it.
        Err(error) if error.kind() == ErrorKind::IsADirectory && !paths.extended => {
            return Err(invalid(NOT_REGULAR));
        }
        draft => draft?,
    };
    draft.write(data)?;
    draft.inherit(&target)?;
    draft.replace(&target)?;
    sync_if_extended(paths, target.directory())
}

/// Version 3 promises nothing for directories.
pub(super) fn sync_if_extended(paths: &Paths, dir: &Path) -> io::Result<()> {
    match File::open(dir) {
        Ok(dir) if paths.extended => dir.sync_all(),
        _ => Ok(()),
    }
}

/// Opens a regular file, and never a link or a device.
fn open_regular(paths: &Paths, path: &str, access: OFlags) -> io::Result<File> {
    let place = paths.entry(&paths.expand(path)?)?;
    let check =
        |found: fs::Metadata| if found.is_file() { Ok(()) } else { Err(invalid(NOT_REGULAR)) };
    check(place.symlink_metadata()?)?;
    let flags = access
        | OFlags::NOFOLLOW
        | OFlags::CLOEXEC
        | if access == OFlags::PATH { OFlags::empty() } else { OFlags::NONBLOCK };
    let file = File::from(rustix::fs::open(&*place, flags, Mode::empty())?);
    check(file.metadata()?).map(|()| file)
}

pub(super) fn append(paths: &Paths, path: &str, data: &[u8]) -> io::Result<()> {
    open_regular(paths, path, OFlags::WRONLY | OFlags::APPEND)?.write_all(data)
}

pub(super) fn sync(paths: &Paths, path: &str) -> io::Result<()> {
    open_regular(paths, path, OFlags::RDONLY)
        .or_else(|_| open_regular(paths, path, OFlags::WRONLY))?
        .sync_all()
}

pub(super) fn set_meta(paths: &Paths, path: &str, mode: u32, mtime_ms: i64) -> io::Result<()> {
    // By its descriptor's name, which needs no permission to read or write the file.
    let file = Place::of(open_regular(paths, path, OFlags::PATH)?.into());
    if mtime_ms > 0 {
        let last_modification =
            Timespec { tv_sec: mtime_ms / 1000, tv_nsec: mtime_ms % 1000 * 1_000_000 };
        let last_access = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT };
        rustix::fs::utimensat(
            CWD,
            &*file,
            &Timestamps { last_access, last_modification },
            AtFlags::empty(),
        )?;
    }
    if mode != 0 {
        fs::set_permissions(&*file, Permissions::from_mode(mode & 0o7777))?;
    }
    Ok(())
}

pub(super) fn mkdir(paths: &Paths, path: &str, parents: bool) -> io::Result<()> {
    make_dirs(paths, &paths.expand(path)?, parents)
}

pub(super) fn make_dirs(paths: &Paths, path: &Path, parents: bool) -> io::Result<()> {
    let is_dir = |path: &Path| paths.target(path).is_ok_and(|target| target.is_dir());
    let is_missing = |path: &&Path| {
        parents
            && paths
                .target(path)
                .and_then(|it| it.metadata())
                .is_err_and(|it| it.kind() == ErrorKind::NotFound)
    };
    let missing: Vec<_> = path.ancestors().skip(1).take_while(is_missing).collect();
    for path in missing.into_iter().rev().chain([path]) {
        let place = paths.entry(path)?;
        match fs::create_dir(&*place) {
            Err(_) if parents && is_dir(path) => {}
            made => {
                made.and_then(|()| sync_if_extended(paths, place.parent().unwrap_or(&place)))?
            }
        }
    }
    Ok(())
}

pub(super) fn rename(paths: &Paths, from: &str, to: &str) -> io::Result<()> {
    let from = paths.entry(&paths.expand(from)?)?;
    let moved = from.symlink_metadata()?;
    let to = paths.entry(&paths.expand(to)?)?;
    match rustix::fs::renameat_with(CWD, &*from, CWD, &*to, RenameFlags::NOREPLACE) {
        // The same name, or another case of it; not another hard link.
        Err(Errno::EXIST)
            if is_same(&from, &to)
                && (moved.is_dir() || moved.nlink() == 1 || is_same_entry(&from, &to)) =>
        {
            fs::rename(&*from, &*to)
        }
        Err(Errno::INVAL)
            if moved.is_dir()
                && to.with_file_name(".").canonicalize()?.starts_with(from.canonicalize()?) =>
        {
            Err(invalid("a directory cannot move into itself"))
        }
        // NFS knows no such flag, but a link never replaces either.
        Err(Errno::INVAL) if !moved.is_dir() => {
            fs::hard_link(&*from, &*to).and_then(|()| fs::remove_file(&*from))
        }
        Err(Errno::INVAL) => {
            fs::create_dir(&*to)?;
            fs::rename(&*from, &*to).inspect_err(|_| _ = fs::remove_dir(&*to))
        }
        renamed => Ok(renamed?),
    }
}

fn is_same(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.symlink_metadata().map(|it| (it.dev(), it.ino())).ok();
    identity(a).is_some() && identity(a) == identity(b)
}

fn is_same_entry(a: &Path, b: &Path) -> bool {
    a.file_name() == b.file_name() && is_same(&a.with_file_name("."), &b.with_file_name("."))
}

pub(super) fn replace(paths: &Paths, from: &str, to: &str) -> io::Result<()> {
    let existing = |path| {
        let place = paths.entry(&paths.expand(path)?)?;
        if place.symlink_metadata()?.is_dir() {
            Err(invalid("it is a directory"))
        } else {
            Ok(place)
        }
    };
    let from = existing(from)?;
    let to = existing(to)?;
    fs::rename(&*from, &*to)
}

pub(super) fn delete(paths: &Paths, path: &str, recursive: bool) -> io::Result<()> {
    let path = paths.expand(path)?;
    let protected = || invalid("it is the home directory or above it");
    if path.components().any(|part| part == Component::ParentDir) {
        return Err(invalid("a path to delete may not hold `..`"));
    }
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(protected());
    };
    if paths.home().starts_with(&path) {
        return Err(protected());
    }
    let place = paths.entry(&path)?;
    let found = place.symlink_metadata()?;
    let exact = paths.resolved(parent)?.join(name);
    if paths.home().canonicalize().is_ok_and(|home| home.starts_with(&exact)) {
        return Err(protected());
    }
    match (found.is_dir(), recursive) {
        (false, _) => fs::remove_file(&*place),
        (true, false) => fs::remove_dir(&*place),
        (true, true) => fs::remove_dir_all(&*place),
    }
}

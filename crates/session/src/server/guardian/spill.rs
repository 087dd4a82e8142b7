//! Output that is too long for an action's result goes to a file in the workspace, where an agent's
//! file tools can reach it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::job::Job;
use crate::LineEnds;
use crate::server::store::{Log, create_private_dir, entries, private};

const FILE_BYTES: u64 = 50 << 20;
const DIRECTORY_BYTES: u64 = 256 << 20;
const LIFETIME: Duration = Duration::from_secs(60 * 60);
const PREFIX: &str = "bash-output-";

/// Brings the job's spill file up to date.
pub(super) fn write(log: &Log, job: &Job, workspace_root: &str) -> io::Result<PathBuf> {
    let directory = Path::new(workspace_root).join(".winx/scratch");
    let (path, mut offset) = match job.spill.take().filter(|(path, _)| path.exists()) {
        Some(begun) => begun,
        None => {
            create_private_dir(&directory)?;
            make_room(&directory)?;
            (directory.join(format!("{PREFIX}{}.txt", crate::random_name())), 0)
        }
    };
    let (mut file, record, mut ends) =
        (private().create(true).open(&path)?, job.record(), LineEnds::default());
    while offset < job.bytes.get().min(FILE_BYTES) {
        let chunk = log.read_job(&record, offset)?;
        if chunk.gone > 0 {
            writeln!(file, "({} bytes are no longer kept)", chunk.gone)?;
        }
        file.write_all(
            &ends.convert(&chunk.data[..chunk.data.len().min((FILE_BYTES - offset) as usize)]),
        )?;
        offset = chunk.next_offset;
    }
    job.spill.replace(Some((path.clone(), offset - ends.finish().len() as u64)));
    Ok(path)
}

fn make_room(directory: &Path) -> io::Result<()> {
    let is_ours = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
    };
    let describe = |path: PathBuf| {
        let file = path.symlink_metadata().ok()?;
        Some((file.modified().ok()?.elapsed().unwrap_or_default(), file.len(), path))
    };
    let mut files: Vec<_> =
        entries(directory)?.into_iter().filter(is_ours).filter_map(describe).collect();
    files.sort();
    let mut total = FILE_BYTES;
    for (age, len, path) in files {
        total += len;
        if total > DIRECTORY_BYTES || age > LIFETIME {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

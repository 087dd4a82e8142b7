//! Output that is too long for an action's result goes to a file in the workspace, where an agent's
//! file tools can reach it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::LineEnds;
use crate::server::guardian::core::JobOutput;
use crate::server::store::{create_private_dir, entries, private};

const FILE_BYTES: u64 = 50 << 20;
const DIRECTORY_BYTES: u64 = 256 << 20;
const LIFETIME: Duration = Duration::from_secs(60 * 60);
const PREFIX: &str = "bash-output-";

pub(super) struct Spill {
    pub(super) path: PathBuf,
    /// How much of the output it has seen.
    offset: u64,
}

impl Spill {
    /// It looks at every file of the directory.
    pub(super) fn create(workspace_root: &str) -> io::Result<Self> {
        let directory = Path::new(workspace_root).join(".winx/scratch");
        create_private_dir(&directory)?;
        make_room(&directory)?;
        let path = directory.join(format!("{PREFIX}{}.txt", crate::random_name()));
        Ok(Self { path, offset: 0 })
    }

    pub(super) async fn catch_up(&mut self, output: &JobOutput) -> io::Result<()> {
        let mut file = private().create(true).open(&self.path)?;
        let mut reading = output.read(self.offset);
        let mut line_ends = LineEnds::default();
        let end = output.len().min(FILE_BYTES);
        while reading.offset() < end {
            let room = FILE_BYTES - reading.offset();
            let batch = reading.read()?;
            if batch.gone > 0 {
                writeln!(file, "({} bytes are no longer kept)", batch.gone)?;
            }
            let data = batch.joined();
            file.write_all(&line_ends.convert(&data[..data.len().min(room as usize)]))?;
            tokio::task::yield_now().await;
        }
        self.offset = reading.offset() - line_ends.finish().len() as u64;
        Ok(())
    }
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

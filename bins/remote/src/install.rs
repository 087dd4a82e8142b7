//! `install`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sandwire_cli::{ConnectArgs, print, warn};
use sandwire_transport::Printable;

use crate::NAME;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An archive from `cargo xtask dist`, or a directory of binaries [default: those beside this one]
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,

    /// Where to put them [default: ~/.local/bin, or /usr/local/bin if only that is on PATH]
    #[arg(long, value_name = "DIR")]
    dir: Option<String>,

    #[command(flatten)]
    connect: ConnectArgs,
}

impl Args {
    pub(crate) async fn run(self) -> Result<u8> {
        let unpacked = tempfile::tempdir()?;
        let folder = match &self.from {
            None => std::env::current_exe()?.with_file_name(""),
            Some(folder) if folder.is_dir() => folder.clone(),
            Some(archive) => unpack(archive, unpacked.path())
                .with_context(|| format!("cannot unpack {}", archive.display()))?,
        };
        let installed = self.connect.connector()?.install(&folder, self.dir.as_deref()).await?;
        let dir = &installed.directory;
        for name in &installed.binaries {
            print(format_args!("installed {}/{name}", Printable(dir)))?;
        }
        if !installed.is_on_path {
            warn(
                NAME,
                format_args!("{dir} is not on PATH there: add it, or give clients --far-bin"),
            );
        }
        Ok(0)
    }
}

fn unpack(archive: &Path, into: &Path) -> Result<PathBuf> {
    let status = Command::new("tar")
        .args(["-xzf", "-", "--strip-components=1"])
        .stdin(std::fs::File::open(archive)?)
        .current_dir(into)
        .status()?;
    ensure!(status.success(), "tar ended with {status}");
    Ok(into.join("bin"))
}

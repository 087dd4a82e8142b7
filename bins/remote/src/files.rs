//! The commands that work on paths in the sandbox.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use sandwire_cli::{print, print_json, print_table, warn};
use sandwire_fs::proto::{Entry, ErrorKind, Kind, name};
use sandwire_fs::{Client, Error};
use sandwire_transport::{Printable, stdio};
use tokio::io::AsyncWriteExt;

use crate::target::Target;
use crate::{NAME, SOME_FAILED};

#[derive(clap::Subcommand)]
pub(crate) enum Files {
    /// List directories; the home by default
    Ls {
        #[arg(default_value = "~")]
        paths: Vec<PathBuf>,
        /// Show modes, sizes and times
        #[arg(long, short)]
        long: bool,
        /// Print a JSON array for each path
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Describe paths
    Stat {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Print a JSON object for each path
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Print files
    Cat {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        target: Target,
    },
    /// Make directories
    Mkdir {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Make missing parents too, and accept a directory that exists
        #[arg(long, short)]
        parents: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Move paths to the last one, or into it if it is a directory
    Mv {
        #[arg(required = true, num_args = 2..)]
        paths: Vec<PathBuf>,
        /// Replace a file that is in the way
        #[arg(long, short)]
        force: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Remove files, links and empty directories
    Rm {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Remove directories with all that they hold
        #[arg(long, short)]
        recursive: bool,
        /// Accept a path that does not exist
        #[arg(long, short)]
        force: bool,
        #[command(flatten)]
        target: Target,
    },
}

impl Files {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Ls { paths, long, json, target } => {
                let heads = paths.len() > 1 && !json;
                each(&target.client().await?, &paths, async |client, path| {
                    let entries = match client.list(path).await {
                        Err(error) if error.kind() == Some(ErrorKind::NotADirectory) => {
                            vec![client.stat(path).await?]
                        }
                        entries => entries?,
                    };
                    if heads {
                        print(format_args!("{}:", Printable(path.display())))?;
                    }
                    Ok(match (json, long) {
                        (true, _) => print_json(&entries),
                        (_, true) => print_table(&Vec::from_iter(entries.iter().map(described))),
                        _ => print_table(&Vec::from_iter(
                            entries.iter().map(|entry| [name::display(&entry.name)]),
                        )),
                    }?)
                })
                .await
            }
            Self::Stat { paths, json, target } => {
                each(&target.client().await?, &paths, async |client, path| {
                    let entry = client.stat(path).await?;
                    Ok(if json { print_json(&entry) } else { print_table(&[described(&entry)]) }?)
                })
                .await
            }
            Self::Cat { paths, target } => {
                let mut stdout = stdio::stdout()?;
                each(&target.client().await?, &paths, async |client, path| {
                    let mut pieces = std::pin::pin!(client.read_pieces(path));
                    while let Some(piece) = pieces.try_next().await? {
                        stdout.write_all(&piece).await?;
                    }
                    Ok(stdout.flush().await?)
                })
                .await
            }
            Self::Mkdir { paths, parents, target } => {
                each(&target.client().await?, &paths, async |client, path| {
                    Ok(client.mkdir(path, parents).await?)
                })
                .await
            }
            Self::Mv { mut paths, force, target } => {
                let (client, last) = (target.client().await?, paths.pop().unwrap_or_default());
                let into = paths.len() > 1
                    || last.as_os_str().as_encoded_bytes().ends_with(b"/")
                    || client.stat(&last).await.is_ok_and(|entry| entry.kind == Kind::Dir);
                each(&client, &paths, async |client, from| {
                    let to = if into {
                        last.join(from.file_name().unwrap_or_default())
                    } else {
                        last.clone()
                    };
                    let moved = match client.rename(from, &to).await {
                        Err(error) if force && error.kind() == Some(ErrorKind::AlreadyExists) => {
                            client.replace(from, &to).await
                        }
                        moved => moved,
                    };
                    moved.map_err(|error| {
                        anyhow::Error::new(error)
                            .context(format!("cannot move to {}", to.display()))
                    })
                })
                .await
            }
            Self::Rm { paths, recursive, force, target } => {
                each(&target.client().await?, &paths, async |client, path| {
                    match client.delete(path, recursive).await {
                        Err(error) if force && error.kind() == Some(ErrorKind::NotFound) => Ok(()),
                        deleted => Ok(deleted?),
                    }
                })
                .await
            }
        }
    }
}

/// One path's failure does not stop the others.
async fn each(
    client: &Client,
    paths: &[PathBuf],
    mut act: impl AsyncFnMut(&Client, &Path) -> anyhow::Result<()>,
) -> anyhow::Result<u8> {
    let mut code = 0;
    for path in paths {
        match act(client, path).await {
            Err(error)
                if error.downcast_ref().is_some_and(|error: &Error| error.kind().is_some()) =>
            {
                warn(NAME, format_args!("{error:#}"));
                code = SOME_FAILED;
            }
            acted => acted?,
        }
    }
    Ok(code)
}

fn described(entry: &Entry) -> [String; 5] {
    /// The last that can be written as a date.
    const LATEST_MS: i64 = 253_402_300_799_000;
    let kind = match entry.kind {
        _ if entry.symlink => "link",
        Kind::File => "file",
        Kind::Dir => "dir",
        Kind::Other => "other",
    };
    let time =
        SystemTime::UNIX_EPOCH + Duration::from_millis(entry.mtime_ms.clamp(0, LATEST_MS) as u64);
    let name = if entry.symlink {
        format!("{} -> {}", entry.name, entry.link_target)
    } else {
        entry.name.clone()
    };
    [
        kind.into(),
        format!("{:04o}", entry.mode),
        entry.size.to_string(),
        humantime::format_rfc3339_seconds(time).to_string(),
        name::display(&name),
    ]
}

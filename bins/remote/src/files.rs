//! The commands that work on paths in the sandbox.

use std::path::{Path, PathBuf};

use anyhow::Context;
use futures::StreamExt;
use futures::future::OptionFuture;
use sandwire_cli::{print, print_json, print_table, warn};
use sandwire_fs::proto::{Entry, ErrorKind, Kind};
use sandwire_fs::{Client, ContentHash, Error};
use sandwire_transport::Printable;

use crate::content::file_hash;
use crate::list::{Listing, Style, described};
use crate::target::Target;
use crate::{NAME, SOME_FAILED};

/// How many paths are asked about at once, so that a long list costs few round trips.
pub(crate) const AHEAD: usize = 64;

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
        /// Give each file's hash too, for --if-hash
        #[arg(long)]
        hash: bool,
        /// Print a JSON object for each path
        #[arg(long)]
        json: bool,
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
                let style = match (json, long) {
                    (true, _) => Style::Json,
                    (false, true) => Style::Long,
                    (false, false) => Style::Names,
                };
                let client = target.client().await?;
                let is_titled = paths.len() > 1 && style != Style::Json;
                let show = async |path: &Path, listing: Listing| {
                    if is_titled {
                        print(format_args!("{}:", Printable(path.display())))?;
                    }
                    listing.print(style).await
                };
                // A page can be large, so only one is held.
                each(&paths, 1, async |path| Listing::begin(&client, path).await, show).await
            }
            Self::Stat { paths, hash, json, target } => {
                let client = target.client().await?;
                let ask = async |path| {
                    let wanted_hash = OptionFuture::from(hash.then(|| file_hash(&client, path)));
                    let (entry, hash) = tokio::join!(client.stat(path), wanted_hash);
                    Ok(Described { entry: entry?, hash: hash.transpose()? })
                };
                each(&paths, AHEAD, ask, async |_, found| Ok(found.print(json)?)).await
            }
            Self::Mkdir { paths, parents, target } => {
                let client = target.client().await?;
                change(&paths, async |path| {
                    if parents {
                        client.mkdir_all(path).await?
                    } else {
                        client.mkdir(path).await?
                    };
                    Ok(())
                })
                .await
            }
            Self::Mv { mut paths, force, target } => {
                let last = paths.pop().unwrap_or_default();
                move_to(&target.client().await?, &paths, &last, force).await
            }
            Self::Rm { paths, recursive, force, target } => {
                let client = target.client().await?;
                let delete = async |path: &Path| {
                    if recursive {
                        client.delete_all(path).await
                    } else {
                        client.delete(path).await
                    }
                };
                change(&paths, async |path| match delete(path).await {
                    Err(error) if force && error.kind() == Some(ErrorKind::NotFound) => Ok(()),
                    deleted => Ok(deleted?),
                })
                .await
            }
        }
    }
}

#[derive(serde::Serialize)]
struct Described {
    #[serde(flatten)]
    entry: Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    hash: Option<ContentHash>,
}

impl Described {
    fn print(&self, as_json: bool) -> std::io::Result<()> {
        let [kind, mode, size, time, name] = described(&self.entry);
        match self.hash {
            _ if as_json => print_json(self),
            Some(hash) => print_table(&[[kind, mode, size, time, hash.to_string(), name]]),
            None => print_table(&[[kind, mode, size, time, name]]),
        }
    }
}

async fn move_to(
    client: &Client,
    paths: &[PathBuf],
    last: &Path,
    force: bool,
) -> anyhow::Result<u8> {
    let into = paths.len() > 1
        || last.as_os_str().as_encoded_bytes().ends_with(b"/")
        || client.stat(last).await.is_ok_and(|entry| entry.kind == Kind::Dir);
    change(paths, async |from| {
        let to = if into { &last.join(from.file_name().unwrap_or_default()) } else { last };
        let moved =
            if force { client.rename_over(from, to).await } else { client.rename(from, to).await };
        moved.with_context(|| format!("cannot move to {}", to.display()))
    })
    .await
}

async fn change<'a>(
    paths: &'a [PathBuf],
    act: impl AsyncFn(&'a Path) -> anyhow::Result<()>,
) -> anyhow::Result<u8> {
    each(paths, AHEAD, act, async |_, ()| Ok(())).await
}

/// Shows the answers in order. One path's failure does not stop the others.
pub(crate) async fn each<'a, T>(
    paths: &'a [PathBuf],
    ahead: usize,
    ask: impl AsyncFn(&'a Path) -> anyhow::Result<T>,
    mut show: impl AsyncFnMut(&Path, T) -> anyhow::Result<()>,
) -> anyhow::Result<u8> {
    let asked = futures::stream::iter(paths).map(async |path| (path, ask(path).await));
    let mut answers = asked.buffered(ahead);
    let mut code = 0;
    while let Some((path, answer)) = answers.next().await {
        match async { show(path, answer?).await }.await {
            Err(error) if error.downcast_ref().is_some_and(|it: &Error| it.kind().is_some()) => {
                warn(NAME, format_args!("{error:#}"));
                code = SOME_FAILED;
            }
            shown => shown?,
        }
    }
    Ok(code)
}

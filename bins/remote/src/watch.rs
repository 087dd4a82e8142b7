//! `watch`.

use std::path::PathBuf;

use futures::TryStreamExt;
use sandwire_cli::{print, print_json, warn};
use sandwire_fs::proto::{ChangeKind, name};
use sandwire_fs::{Error, WatchEvent, WatchOptions};
use sandwire_transport::Printable;

use crate::target::LastingTarget;
use crate::{NAME, SOME_FAILED};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, or a directory with all that it holds
    path: PathBuf,

    /// Pass over what matches this line of a .gitignore
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Pass over what git ignores
    #[arg(long)]
    gitignore: bool,

    /// Print a JSON object for each change
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: LastingTarget,
}

#[derive(serde::Serialize)]
struct Line {
    event: &'static str,
    path: String,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        match self.print_changes().await {
            Err(error) if error.downcast_ref().is_some_and(|it: &Error| it.kind().is_some()) => {
                warn(NAME, error);
                Ok(SOME_FAILED)
            }
            printed => printed.map(|()| 0),
        }
    }

    async fn print_changes(&self) -> anyhow::Result<()> {
        let mut options = WatchOptions::new();
        for pattern in &self.exclude {
            options.exclude(pattern);
        }
        if self.gitignore {
            options.gitignore();
        }
        let mut watch = self.target.client().await?.watch(&self.path, &options).await?;
        // A script waits for this line before it changes anything.
        warn(NAME, format_args!("watching {}", self.path.display()));
        while let Some(event) = watch.try_next().await? {
            let line = self.line(event);
            if self.json {
                print_json(&line)?;
            } else {
                print(format_args!("{} {}", line.event, Printable(name::display(&line.path))))?;
            }
        }
        Ok(())
    }

    fn line(&self, event: WatchEvent) -> Line {
        let WatchEvent::Changed { kind, path } = event else {
            let path = name::escape(self.path.as_os_str().as_encoded_bytes());
            return Line { event: "missed", path };
        };
        let event = match kind {
            ChangeKind::Created => "created",
            ChangeKind::Modified => "modified",
            ChangeKind::Removed => "removed",
        };
        Line { event, path }
    }
}

//! Printing a directory, a page at a time, so that its size does not matter.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use sandwire_cli::{print_table, to_json};
use sandwire_fs::proto::{Entry, ErrorKind, Kind, name};
use sandwire_fs::{Client, Error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Names,
    Long,
    Json,
}

pub(crate) struct Listing(BoxStream<'static, Result<Vec<Entry>, Error>>);

impl Listing {
    /// A file lists as itself.
    pub(crate) async fn begin(client: &Client, path: &Path) -> anyhow::Result<Self> {
        let mut pages = client.list_pages(path.to_owned()).boxed();
        let first = match pages.try_next().await {
            Err(error) if error.kind() == Some(ErrorKind::NotADirectory) => {
                vec![client.stat(path).await?]
            }
            first => first?.unwrap_or_default(),
        };
        Ok(Self(futures::stream::iter([Ok(first)]).chain(pages).boxed()))
    }

    pub(crate) async fn print(mut self, style: Style) -> anyhow::Result<()> {
        if style == Style::Json {
            return self.print_json().await;
        }
        while let Some(entries) = self.0.try_next().await? {
            if style == Style::Long {
                print_table(&Vec::from_iter(entries.iter().map(described)))?;
            } else {
                print_table(&Vec::from_iter(entries.iter().map(|it| [name::display(&it.name)])))?;
            }
        }
        Ok(())
    }

    async fn print_json(mut self) -> anyhow::Result<()> {
        let mut stdout = io::BufWriter::new(io::stdout());
        let mut separator = "";
        write!(stdout, "[")?;
        while let Some(entries) = self.0.try_next().await? {
            for entry in entries {
                write!(stdout, "{separator}{}", to_json(&entry)?)?;
                separator = ",";
            }
        }
        writeln!(stdout, "]")?;
        Ok(stdout.flush()?)
    }
}

pub(crate) fn described(entry: &Entry) -> [String; 5] {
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

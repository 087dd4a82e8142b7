//! `cat`, `edit` and `write`.

use std::ffi::OsString;
use std::ops::Bound;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures::future::OptionFuture;
use futures::{StreamExt, TryStreamExt};
use sandwire_cli::{print, print_json, warn};
use sandwire_fs::{Client, ContentHash, Edit, Error, ExcerptOptions, Range, WriteOptions};
use sandwire_transport::stdio;
use tokio::io::AsyncWriteExt;

use crate::files::{AHEAD, each};
use crate::target::Target;
use crate::{NAME, SOME_FAILED};

const UNREPORTED: &str = "the file was changed, but its hash cannot be printed";

#[derive(clap::Args)]
pub(crate) struct Cat {
    #[arg(required = true)]
    paths: Vec<PathBuf>,

    /// Print only these lines, counted from 1. Either number may be left out
    #[arg(long, value_name = "FIRST:LAST", value_parser = lines)]
    lines: Option<Range>,

    /// Print only the bytes from offset FROM up to, but not including, offset TO
    #[arg(long, value_name = "FROM:TO", value_parser = bytes, conflicts_with = "lines")]
    bytes: Option<Range>,

    /// Say each whole file's hash on stderr, for --if-hash
    #[arg(long)]
    hash: bool,

    #[command(flatten)]
    target: Target,
}

impl Cat {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client().await?;
        let range = self.lines.or(self.bytes).unwrap_or(Range::ALL);
        let mut stdout = stdio::stdout()?;
        let begin = async |path| {
            let mut pieces = client.read_range(path, range).boxed();
            // The hash is taken first. If the file changes in between, an edit then fails.
            let hash = OptionFuture::from(self.hash.then(|| file_hash(&client, path)));
            let (hash, first) = tokio::join!(biased; hash, pieces.try_next());
            Ok((hash.transpose()?, futures::stream::iter(first?.map(Ok)).chain(pieces).boxed()))
        };
        each(&self.paths, AHEAD, begin, async |path, (hash, mut pieces)| {
            while let Some(piece) = pieces.try_next().await? {
                stdout.write_all(&piece).await?;
            }
            stdout.flush().await?;
            if let Some(hash) = hash {
                warn(NAME, format_args!("{} has the hash {hash}", path.display()));
            }
            Ok(())
        })
        .await
    }
}

pub(crate) async fn file_hash(client: &Client, path: &Path) -> Result<ContentHash, Error> {
    let excerpt = client.excerpt(path, &ExcerptOptions::new(Range::bytes(..0))).await?;
    Ok(excerpt.file.expect("the library checks that it is there").hash)
}

fn lines(text: &str) -> anyhow::Result<Range> {
    let (first, last) =
        if text.contains(':') { bounds(text)? } else { bounds(&format!("{text}:{text}"))? };
    ensure!(first != Some(0) && last != Some(0), "lines are counted from 1");
    let bound = |number: Option<u64>| number.map_or(Bound::Unbounded, Bound::Included);
    Ok(Range::lines((bound(first), bound(last))))
}

fn bytes(text: &str) -> anyhow::Result<Range> {
    let (from, to) = bounds(text)?;
    Ok(Range::bytes((
        Bound::Included(from.unwrap_or(0)),
        to.map_or(Bound::Unbounded, Bound::Excluded),
    )))
}

fn bounds(text: &str) -> anyhow::Result<(Option<u64>, Option<u64>)> {
    const FORM: &str = "expected two numbers with a colon between them, as in 10:20, 10: or :20";
    let number = |text: &str| (!text.is_empty()).then(|| text.parse().context(FORM)).transpose();
    let (start, end) = text.split_once(':').context(FORM)?;
    let bounds = (number(start)?, number(end)?);
    if let (Some(start), Some(end)) = bounds {
        ensure!(start <= end, "the range ends before it begins");
    }
    Ok(bounds)
}

#[derive(clap::Args)]
pub(crate) struct EditArgs {
    path: PathBuf,

    /// The exact text to replace. It must occur once, unless --all is given
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    old: OsString,

    /// What replaces it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    new: OsString,

    /// Replace every occurrence
    #[arg(long)]
    all: bool,

    /// Change nothing unless the file has this hash
    #[arg(long, value_name = "HASH")]
    if_hash: Option<ContentHash>,

    /// Print the count and the lines of what was replaced too, as a JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

impl EditArgs {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let edits = [Edit { old: self.old.into_vec(), new: self.new.into_vec(), all: self.all }];
        let client = self.target.client().await?;
        let edited = match client.edit(&self.path, &edits, self.if_hash).await {
            Ok(edited) => edited,
            Err(error) => return failure(error),
        };
        if self.json {
            let replaced = &edited.replaced[0];
            print_json(&serde_json::json!({
                "hash": edited.hash,
                "count": replaced.count,
                "lines": replaced.lines,
            }))
            .context(UNREPORTED)?;
        } else {
            print(edited.hash).context(UNREPORTED)?;
        }
        Ok(0)
    }
}

#[derive(clap::Args)]
pub(crate) struct Write {
    path: PathBuf,

    /// Change nothing unless the file has this hash
    #[arg(long, value_name = "HASH")]
    if_hash: Option<ContentHash>,

    /// Change nothing if the file exists
    #[arg(long, conflicts_with = "if_hash")]
    new: bool,

    /// Replace a file that is not writable
    #[arg(long, short)]
    force: bool,

    #[command(flatten)]
    target: Target,
}

impl Write {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        sandwire_cli::prepare_for_copies()?;
        let mut options = WriteOptions::new();
        options.if_hash(self.if_hash).create_new(self.new);
        options.require_writable(!self.force).create_parents(true);
        let client = self.target.client().await?;
        match client.write_from(&self.path, stdio::stdin()?, &options).await {
            Ok(hash) => print(hash).context(UNREPORTED)?,
            Err(error) => return failure(error),
        }
        Ok(0)
    }
}

/// A refusal by the server has another exit code than a failure of the link.
fn failure(error: Error) -> anyhow::Result<u8> {
    if error.kind().is_none() {
        return Err(error.into());
    }
    warn(NAME, error);
    Ok(SOME_FAILED)
}

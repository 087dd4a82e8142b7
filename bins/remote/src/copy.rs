//! `put` and `get`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use bytesize::ByteSize;
use futures::TryStreamExt;
use sandwire_cli::{code, warn};
use sandwire_fs::{Client, CopyOptions, Error, Report};
use sandwire_transport::stdio;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;

use crate::progress::{Detail, Progress};
use crate::target::LastingTarget;
use crate::{NAME, SOME_FAILED};

/// Ctrl-C ends the program that feeds stdin too. This long is enough for the signal to be seen before
/// the end of stdin is taken for the end of the file.
const SIGNAL_WAIT: Duration = Duration::from_millis(2);

type Setter = fn(&mut CopyOptions) -> &mut CopyOptions;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to copy; for put, - is stdin
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<PathBuf>,

    /// What becomes the copy. With several sources or a / at the end, the directory that gets them;
    /// for get, - is stdout
    dst: PathBuf,

    /// Copy a directory with all that it holds
    #[arg(long, short)]
    recursive: bool,

    /// Leave alone what matches this line of a .gitignore, at both ends
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Leave alone what git ignores, at both ends
    #[arg(long)]
    gitignore: bool,

    /// Remove from DST what SRC does not have
    #[arg(long, requires = "recursive")]
    delete: bool,

    /// Leave alone a file that is newer at DST
    #[arg(long, short)]
    update: bool,

    /// Go on, and copy each change as it happens
    #[arg(long, short, conflicts_with = "dry_run")]
    watch: bool,

    /// Change nothing, and print what would change
    #[arg(long, short = 'n')]
    dry_run: bool,

    /// Take files of equal size and time for the same, without comparing their hashes
    #[arg(long)]
    quick: bool,

    /// Print each change, and a summary
    #[arg(long, short)]
    verbose: bool,

    #[command(flatten)]
    target: LastingTarget,
}

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Get {
    /// Make links that point outside the copy
    #[arg(long)]
    unsafe_links: bool,

    /// Stop rather than take more than this
    #[arg(long, value_name = "SIZE")]
    max_bytes: Option<ByteSize>,

    /// Stop rather than take more files, links and directories than this
    #[arg(long, value_name = "N")]
    max_files: Option<u64>,

    #[command(flatten)]
    copy: Args,
}

fn is_stream(path: &Path) -> bool {
    ["-", "/dev/stdin", "/dev/stdout"].iter().any(|name| path.as_os_str() == *name)
}

impl Get {
    pub(crate) async fn get(self) -> anyhow::Result<u8> {
        let Self { unsafe_links, max_bytes, max_files, copy } = self;
        if is_stream(&copy.dst) {
            return copy.print(max_bytes.map_or(u64::MAX, |bytes| bytes.as_u64())).await;
        }
        let mut options = copy.options();
        if unsafe_links {
            options.unsafe_links();
        }
        if let Some(bytes) = max_bytes {
            options.max_bytes(bytes.as_u64());
        }
        if let Some(count) = max_files {
            options.max_files(count);
        }
        let get = async |client: &Client, options: &CopyOptions| match &copy.sources[..] {
            [source] => client.get(source, &copy.dst, options).await,
            sources => client.get_into(sources, &copy.dst, options).await,
        };
        copy.run(options, get).await
    }
}

impl Args {
    pub(crate) async fn put(self) -> anyhow::Result<u8> {
        if self.sources.iter().any(|source| is_stream(source)) {
            self.check_stream()?;
            let stdin = stdin()?;
            let put = async |client: &Client, options: &CopyOptions| {
                client.put_stream(stdin, &self.dst, options).await
            };
            return self.run(self.options(), put).await;
        }
        let is_pipe = |source: &PathBuf| source.starts_with("/dev/fd") && !source.is_file();
        ensure!(
            !self.sources.iter().any(is_pipe),
            "to copy a pipe, make it stdin and name - as SRC"
        );
        let put = async |client: &Client, options: &CopyOptions| match &self.sources[..] {
            [source] => client.put(source, &self.dst, options).await,
            sources => client.put_into(sources, &self.dst, options).await,
        };
        self.run(self.options(), put).await
    }

    fn check_stream(&self) -> anyhow::Result<()> {
        ensure!(self.sources.len() == 1, "- takes one source; for a file of that name, write ./-");
        ensure!(
            !self.recursive && !self.watch && !self.update,
            "- is one stream, so it does not go with --recursive, --watch or --update"
        );
        Ok(())
    }

    /// Writes the one source to stdout.
    async fn print(&self, max_bytes: u64) -> anyhow::Result<u8> {
        self.check_stream()?;
        ensure!(!self.dry_run, "- does not go with --dry-run");
        let client = self.target.client().await?;
        let mut pieces = std::pin::pin!(client.read_pieces(&self.sources[0]));
        let mut stdout = stdio::stdout()?;
        let mut room = max_bytes;
        loop {
            let piece = match pieces.try_next().await {
                Ok(Some(piece)) => piece,
                Ok(None) => return Ok(0),
                Err(error) if error.kind().is_some() => {
                    warn(NAME, error);
                    return Ok(SOME_FAILED);
                }
                Err(error) => return Err(error.into()),
            };
            let Some(left) = room.checked_sub(piece.len() as u64) else {
                bail!(Error::OverLimit(max_bytes, "bytes"));
            };
            room = left;
            stdout.write_all(&piece).await?;
            stdout.flush().await?;
        }
    }

    fn options(&self) -> CopyOptions {
        let mut options = if self.recursive { CopyOptions::tree() } else { CopyOptions::file() };
        for pattern in &self.exclude {
            options.exclude(pattern);
        }
        let switches: [(bool, Setter); 6] = [
            (self.gitignore, CopyOptions::gitignore),
            (self.delete, CopyOptions::delete),
            (self.update, CopyOptions::update),
            (self.watch, CopyOptions::watch),
            (self.dry_run, CopyOptions::dry_run),
            (self.quick, CopyOptions::quick),
        ];
        for (is_set, set) in switches {
            if is_set {
                set(&mut options);
            }
        }
        options
    }

    async fn run(
        &self,
        mut options: CopyOptions,
        copy: impl AsyncFnOnce(&Client, &CopyOptions) -> Result<Report, Error>,
    ) -> anyhow::Result<u8> {
        sandwire_cli::prepare_for_copies()?;
        let progress = Arc::new(Progress::new(match (self.verbose, self.dry_run) {
            (true, _) => Detail::Verbose,
            (false, true) => Detail::DryRun,
            (false, false) => Detail::Failures,
        })?);
        let observer = progress.clone();
        let stop = stop_on_signal()?;
        options.stop_on(stop.clone()).observe(move |event| observer.show(event));
        let Some(client) = stop.run_until_cancelled(self.target.client()).await else {
            return Ok(code::INTERRUPTED);
        };
        let copied = copy(&client?, &options).await;
        progress.finish(copied.as_ref().ok().copied());
        match copied {
            Ok(_) => Ok(0),
            // That is how a watch ends.
            Err(Error::Interrupted) if self.watch => Ok(code::INTERRUPTED),
            Err(Error::Incomplete { count, .. }) => {
                warn(NAME, format_args!("{count} could not be copied; anything else was"));
                Ok(SOME_FAILED)
            }
            Err(error) if error.kind().is_some() || stop.is_cancelled() => {
                warn(NAME, &error);
                Ok(if stop.is_cancelled() { code::INTERRUPTED } else { SOME_FAILED })
            }
            Err(error @ (Error::Stopped { .. } | Error::Refused { .. })) => Err(error.into()),
            Err(error) => {
                let context = format!("cannot copy {}", self.sources[0].display());
                Err(anyhow::Error::new(error).context(context))
            }
        }
    }
}

/// The first signal lets the copy tidy up. A second one does not wait for that.
fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let stop = CancellationToken::new();
    let signal = sandwire_cli::stop_signal()?;
    let on_signal = stop.clone();
    tokio::spawn(async move {
        signal.await;
        on_signal.cancel();
        if let Ok(second) = sandwire_cli::stop_signal() {
            second.await;
            std::process::exit(code::INTERRUPTED.into());
        }
    });
    Ok(stop)
}

fn stdin() -> anyhow::Result<impl AsyncRead + Unpin> {
    let pause = futures::stream::once(async {
        tokio::time::sleep(SIGNAL_WAIT).await;
        std::io::Result::Ok(&[][..])
    });
    Ok(stdio::stdin()?.chain(StreamReader::new(Box::pin(pause))))
}

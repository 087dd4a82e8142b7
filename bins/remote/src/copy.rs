use std::path::{Path, PathBuf};

use anyhow::ensure;
use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use sandwire_cli::{code, warn};
use sandwire_connect::Address;
use sandwire_fs::proto::name;
use sandwire_fs::{Client, CopyOptions, Error, Event, Report};
use sandwire_transport::Printable;
use tokio_util::sync::CancellationToken;

use crate::target::Target;
use crate::{NAME, SOME_FAILED};

/// A copy that is over sooner shows no bar.
const BAR_AFTER: std::time::Duration = std::time::Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to copy
    src: PathBuf,

    /// What becomes its copy; with a / at the end, the directory that gets it
    dst: PathBuf,

    /// Copy a directory with all that it holds
    #[arg(long, short)]
    recursive: bool,

    /// Leave alone what matches this line of a .gitignore, at both ends
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Leave alone what the tree's .gitignore files match, at both ends
    #[arg(long)]
    gitignore: bool,

    /// Remove from DST what SRC does not have
    #[arg(long, requires = "recursive")]
    delete: bool,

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
    target: Target,
}

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Get {
    #[command(flatten)]
    copy: Args,

    /// Make links that point outside the copy
    #[arg(long)]
    unsafe_links: bool,

    /// Stop rather than take more than this
    #[arg(long, value_name = "SIZE")]
    max_bytes: Option<ByteSize>,

    /// Stop rather than take more files, links and directories than this
    #[arg(long, value_name = "N")]
    max_files: Option<u64>,
}

impl Get {
    pub(crate) async fn get(self) -> anyhow::Result<u8> {
        let mut options = self.copy.options();
        self.unsafe_links.then(|| options.unsafe_links());
        self.max_bytes.map(|bytes| options.max_bytes(bytes.as_u64()));
        self.max_files.map(|count| options.max_files(count));
        self.copy.refuse_nesting(&far_path(&self.copy.src), &self.copy.dst)?;
        self.copy
            .run(options, async |client, from, to, options| client.get(from, to, options).await)
            .await
    }
}

/// Where the `local` server finds `path`.
fn far_path(path: &Path) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(path.strip_prefix("~").unwrap_or(path))
}

impl Args {
    pub(crate) async fn put(self) -> anyhow::Result<u8> {
        self.refuse_nesting(&self.src, &far_path(&self.dst))?;
        self.run(self.options(), async |client, from, to, options| {
            client.put(from, to, options).await
        })
        .await
    }

    fn options(&self) -> CopyOptions {
        let mut options = if self.recursive { CopyOptions::tree() } else { CopyOptions::file() };
        self.exclude.iter().for_each(|pattern| _ = options.exclude(pattern));
        self.gitignore.then(|| options.gitignore());
        self.delete.then(|| options.delete());
        self.dry_run.then(|| options.dry_run());
        self.quick.then(|| options.quick());
        options
    }

    /// On one machine, a tree could be copied into itself without end, or deleted by its own mirror.
    fn refuse_nesting(&self, from: &Path, to: &Path) -> anyhow::Result<()> {
        let is_inside = to.as_os_str().as_encoded_bytes().ends_with(b"/");
        let to = std::path::absolute(if is_inside {
            to.join(from.file_name().unwrap_or_default())
        } else {
            to.into()
        })?;
        let to = to
            .ancestors()
            .find_map(|known| Some(known.canonicalize().ok()?.join(to.strip_prefix(known).ok()?)));
        if let (Some(Address::Local), Ok(from), Some(to)) =
            (&self.target.connect.connect, from.canonicalize(), to)
        {
            let nests = from.is_dir()
                && from != to
                && (to.starts_with(&from) || (self.delete && from.starts_with(&to)));
            ensure!(!nests, "{} and {} lie inside each other", from.display(), to.display());
        }
        Ok(())
    }

    async fn run(
        &self,
        mut options: CopyOptions,
        copy: impl AsyncFnOnce(&Client, &Path, &Path, &CopyOptions) -> Result<Report, Error>,
    ) -> anyhow::Result<u8> {
        sandwire_cli::prepare_for_copies()?;
        let style =
            ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")?;
        let bar =
            ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden()).with_style(style);
        let (progress, lists, stop) =
            (bar.clone(), self.verbose || self.dry_run, CancellationToken::new());
        options.stop_on(stop.clone()).observe(move |event| match event {
            Event::Found(bytes) => progress.inc_length(bytes),
            Event::Advanced(bytes) => {
                // Only now, when no password prompt can be drawn over.
                if progress.is_hidden()
                    && progress.elapsed() > BAR_AFTER
                    && std::io::IsTerminal::is_terminal(&std::io::stderr())
                {
                    progress.set_draw_target(ProgressDrawTarget::stderr());
                }
                progress.inc(bytes);
            }
            Event::Changed(change, path) if lists => {
                progress.suspend(|| {
                    _ = sandwire_cli::print(format_args!(
                        "{change} {}",
                        Printable(name::display(path))
                    ))
                });
            }
            Event::Failed(failure) => {
                progress.suspend(|| {
                    warn(
                        NAME,
                        format_args!("{}: {}", name::display(&failure.path), failure.message),
                    )
                });
            }
            _ => {}
        });
        let signal = sandwire_cli::stop_signal()?;
        let on_signal = stop.clone();
        tokio::spawn(async move {
            signal.await;
            on_signal.cancel();
        });
        let Some(client) = stop.run_until_cancelled(self.target.client()).await else {
            return Ok(code::INTERRUPTED);
        };
        let copied = copy(&client?, &self.src, &self.dst, &options).await;
        bar.finish_and_clear();
        match copied {
            Ok(report) => {
                self.summarise(report);
                Ok(0)
            }
            Err(Error::Incomplete { count, .. }) => {
                warn(NAME, format_args!("{count} not copied; the rest is"));
                Ok(SOME_FAILED)
            }
            Err(error) if error.kind().is_some() || stop.is_cancelled() => {
                warn(NAME, &error);
                Ok(if stop.is_cancelled() { code::INTERRUPTED } else { SOME_FAILED })
            }
            Err(error @ Error::Stopped { .. }) => Err(error.into()),
            Err(error) => {
                Err(anyhow::Error::new(error)
                    .context(format!("cannot copy {}", self.src.display())))
            }
        }
    }

    fn summarise(
        &self,
        Report { copied, unchanged, deleted, bytes_sent, unsealed_directories, .. }: Report,
    ) {
        if unsealed_directories > 0 && !self.dry_run {
            let limit = "the server speaks only protocol 3, which cannot sync directories or carry their modes and times";
            warn(NAME, format_args!("{limit} ({unsealed_directories} here)"));
        }
        if self.verbose {
            warn(
                NAME,
                format_args!(
                    "{copied} copied, {unchanged} unchanged, {deleted} deleted, {bytes_sent} bytes sent"
                ),
            );
        }
    }
}

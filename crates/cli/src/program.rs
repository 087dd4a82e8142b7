use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::exit;

use sandwire_transport::{Printable, os_reason};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;

/// Exit codes that are not a command's own.
pub mod code {
    /// sandwire itself failed, or the outcome is unknown.
    pub const FAILED: u8 = 125;
    /// The program is there but cannot be run.
    pub const CANNOT_RUN: u8 = 126;
    /// There is no such program.
    pub const NOT_FOUND: u8 = 127;
    /// The user pressed Ctrl-C.
    pub const INTERRUPTED: u8 = 130;
    /// Our stdout was closed: what a shell reports for `SIGPIPE`.
    pub const BROKEN_PIPE: u8 = 141;
}

/// As the first argument of any of the binaries, it makes that the holder of a link.
pub(crate) const HOLD_LINK: &str = "--hold-link";

/// Reads the command line. A mistake in it exits with [`code::FAILED`], so that it cannot pass for
/// a command's status.
pub fn parse<T: clap::Parser>() -> T {
    #[cfg(feature = "manual")]
    if let Some(folder) = std::env::var_os("SANDWIRE_MANUAL") {
        crate::manual::write(T::command(), folder.as_ref()).expect("the manual can be written");
        exit(0);
    }
    if std::env::args_os().nth(1).is_some_and(|first| first == HOLD_LINK) {
        hold_link();
    }
    T::try_parse().unwrap_or_else(|error| {
        _ = error.print();
        exit(if error.use_stderr() { code::FAILED.into() } else { 0 })
    })
}

fn hold_link() -> ! {
    _ = sandwire_transport::stdio::close_inherited();
    let arguments: Vec<_> = std::env::args_os().skip(2).collect();
    run("sandwire", LevelFilter::WARN, async {
        raise_descriptor_limit();
        sandwire_connect::holder::serve(&arguments).await?;
        Ok(0)
    })
}

/// Runs `main` on this thread and exits with its code. `SANDWIRE_LOG` overrides `level`.
pub fn run(name: &str, level: LevelFilter, main: impl Future<Output = anyhow::Result<u8>>) -> ! {
    let ended = start_logging(level).and_then(|()| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        report_panics(name);
        let Ok(ended) = catch_unwind(AssertUnwindSafe(|| runtime.block_on(main))) else {
            exit(code::FAILED.into())
        };
        // Tasks are dropped, which kills what they ran, but a thread that reads a terminal is left.
        runtime.shutdown_background();
        ended
    });
    let code = ended.unwrap_or_else(|error| {
        if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) {
            return code::BROKEN_PIPE;
        }
        crate::warn(name, describe(&error));
        code::FAILED
    });
    exit(code.into())
}

/// A panic's own exit code would pass for a command's. tokio panics when its pool gets no thread.
fn report_panics(name: &str) {
    let name = name.to_owned();
    let default = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.payload_as_str().is_some_and(|text| text.contains("can't spawn worker thread")) {
            let cause =
                sandwire_transport::thread::explain("a thread", io::ErrorKind::WouldBlock.into());
            crate::warn(&name, cause);
        } else {
            default(panic);
        }
        if cfg!(panic = "abort") {
            exit(code::FAILED.into());
        }
    }));
}

/// An error and its causes, without those that it already quotes.
fn describe(error: &anyhow::Error) -> String {
    error.chain().skip(1).fold(error.to_string(), |text, cause| {
        let cause = cause.downcast_ref().map_or_else(|| cause.to_string(), os_reason);
        if text.contains(&Printable(&cause).to_string()) {
            text
        } else {
            format!("{text}: {cause}")
        }
    })
}

fn start_logging(default: LevelFilter) -> anyhow::Result<()> {
    let level = match std::env::var("SANDWIRE_LOG") {
        Ok(level) if !level.is_empty() => level.parse().map_err(|_| {
            anyhow::anyhow!("SANDWIRE_LOG must be off, error, warn, info, debug or trace")
        })?,
        _ => default,
    };
    let format = tracing_subscriber::fmt().with_target(false).log_internal_errors(false);
    format.with_max_level(level).with_writer(io::stderr).init();
    Ok(())
}

/// Lets this process open as many descriptors as it may.
pub fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    // macOS refuses, and makes do with fewer.
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// Lets this process hold large batches of files open, and outlive a limit on their size.
pub fn prepare_for_copies() -> io::Result<()> {
    raise_descriptor_limit();
    signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map(drop)
}

/// Handles `SIGTERM` and `SIGINT` from now on, and resolves at the first.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

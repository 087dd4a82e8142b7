//! Showing a copy's events.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use sandwire_cli::{print, warn};
use sandwire_fs::proto::name;
use sandwire_fs::{Event, Report};
use sandwire_transport::{LinkError, Printable};

use crate::NAME;

/// A copy that is over sooner shows no bar.
const BAR_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Failures,
    /// And each change.
    DryRun,
    /// And a summary.
    Verbose,
}

pub(crate) struct Progress {
    bar: ProgressBar,
    detail: Detail,
    /// Whether a watching copy has come through its first pass since it connected.
    is_watching: AtomicBool,
}

impl Progress {
    pub(crate) fn new(detail: Detail) -> anyhow::Result<Self> {
        let style =
            ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")?;
        let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
        Ok(Self { bar: bar.with_style(style), detail, is_watching: false.into() })
    }

    pub(crate) fn show(&self, event: Event) {
        match event {
            Event::Found(bytes) => self.bar.inc_length(bytes),
            Event::Advanced(bytes) => self.advance(bytes),
            Event::Changed(change, path) if self.detail != Detail::Failures => {
                let path = Printable(name::display(path));
                _ = self.bar.suspend(|| print(format_args!("{change} {path}")));
            }
            Event::Failed(failure) => {
                self.warn(format_args!("{}: {}", name::display(&failure.path), failure.message));
            }
            Event::Disconnected(error) => {
                self.is_watching.store(false, Relaxed);
                let cause = error.link().map_or("", LinkError::cause);
                self.warn(format_args!("connection lost ({cause}); trying again"));
            }
            Event::InSync(report) if !self.is_watching.swap(true, Relaxed) => {
                self.finish(Some(report));
                self.warn("in step; watching for changes");
            }
            _ => {}
        }
    }

    fn advance(&self, bytes: u64) {
        // Only now, when no password prompt can be drawn over.
        if self.bar.is_hidden()
            && !self.bar.is_finished()
            && self.bar.elapsed() > BAR_AFTER
            && std::io::stderr().is_terminal()
        {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(bytes);
    }

    /// Takes the bar away, and sums up a copy that has succeeded.
    pub(crate) fn finish(&self, report: Option<Report>) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
        let Some(Report { copied, unchanged, deleted, bytes_sent, unsealed_directories, .. }) =
            report
        else {
            return;
        };
        if unsealed_directories > 0 && self.detail != Detail::DryRun {
            self.warn(format_args!(
                "the server speaks only protocol 3, which cannot sync directories or carry their \
                 modes and times ({unsealed_directories} here); if it is an older sandwire, `install` \
                 replaces it"
            ));
        }
        if self.detail == Detail::Verbose {
            self.warn(format_args!(
                "{copied} copied, {unchanged} unchanged, {deleted} deleted, {bytes_sent} bytes sent"
            ));
        }
    }

    fn warn(&self, message: impl std::fmt::Display) {
        self.bar.suspend(|| warn(NAME, message));
    }
}

//! Checks against bytes that the upstream implementations wrote. They are other people's data, so
//! they are read where they lie.

mod adapter;
mod exec;
mod files;
mod hooks;
mod session;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use xshell::Shell;

pub(crate) fn check(sh: &Shell, dir: &Path) -> Result<()> {
    let binaries = crate::tools::build_debug(sh)?;
    let mut tally = Tally::default();
    exec::check(&dir.join("exec"), &binaries, &mut tally)?;
    session::check(&dir.join("session-rpc"), &mut tally)?;
    files::check(&dir.join("files"), &mut tally)?;
    adapter::check(&dir.join("adapter"), &mut tally)?;
    hooks::check(&dir.join("hooks"), &mut tally)?;
    println!(
        "vectors: {} passed, {} failed, {} skipped",
        tally.passed, tally.failed, tally.skipped
    );
    ensure!(tally.failed == 0, "some vectors failed");
    Ok(())
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
}

enum Verdict {
    Passed,
    /// It shows behaviour that sandwire does not copy, for this reason.
    Skipped(String),
}

impl Tally {
    /// Checks each line of a file, given with its newline.
    fn lines(&mut self, path: &Path, mut check: impl FnMut(&str) -> Result<Verdict>) -> Result<()> {
        let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
        ensure!(!text.is_empty(), "{} is empty", path.display());
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            self.record(&format!("{}:{number}", path.display()), check(line));
        }
        Ok(())
    }

    /// Checks each line of a file of JSON records.
    fn records<T: DeserializeOwned>(
        &mut self,
        path: &Path,
        mut check: impl FnMut(T) -> Result<Verdict>,
    ) -> Result<()> {
        self.lines(path, |line| check(serde_json::from_str(line)?))
    }

    fn record(&mut self, place: &str, verdict: Result<Verdict>) {
        match verdict {
            Ok(Verdict::Passed) => self.passed += 1,
            Ok(Verdict::Skipped(reason)) => {
                self.skipped += 1;
                println!("skipped {place}: {reason}");
            }
            Err(error) => {
                self.failed += 1;
                println!("FAILED {place}: {error:#}");
            }
        }
    }
}

fn same<T: PartialEq + std::fmt::Debug>(got: T, expected: T) -> Result<Verdict> {
    ensure!(got == expected, "got {got:?}, expected {expected:?}");
    Ok(Verdict::Passed)
}

fn refused<T: std::fmt::Debug, E>(decoded: Result<T, E>) -> Result<Verdict> {
    decoded.map_or(Ok(Verdict::Passed), |value| Err(anyhow::anyhow!("accepted as {value:?}")))
}

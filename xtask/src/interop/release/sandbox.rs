//! A scratch home with one release installed in it.

use std::path::{Path, PathBuf};
use std::process::Command;

use sandwire_testkit::{Ran, Run, eventually};
use tempfile::TempDir;

use crate::interop::Home;

pub(super) struct Sandbox {
    pub(super) home: Home,
}

impl Sandbox {
    pub(super) fn with(release: &Path) -> Self {
        let dir = TempDir::new().unwrap();
        let binaries = dir.path().join(".local/bin");
        let sandbox = Self { home: Home { dir, binaries } };
        sandbox.install(release);
        sandbox
    }

    /// Runs that release's own `install`, over whatever is there.
    pub(super) fn install(&self, release: &Path) {
        self.client(release, "sandwire-remote install").run().ok();
        for name in crate::tools::BINARIES {
            let installed = self.home.binaries.join(name);
            Command::new("cmp").arg(release.join(name)).arg(installed).run().ok();
        }
    }

    /// Takes the steps that the changelog gives.
    pub(super) fn upgrade(&self, release: &Path) {
        self.install(release);
        self.client(release, "sandwire-guardian shutdown").run().ok();
    }

    /// Runs shell text with the installed binaries, at the address `local`.
    pub(super) fn sh(&self, script: &str) -> Ran {
        self.home.command("sh").args(["-ec", script]).run()
    }

    /// Shell text that has the binaries of `release`, and reaches the installed ones as its far end.
    pub(super) fn client(&self, release: &Path, script: &str) -> Command {
        let path = |binaries: &Path| format!("{}:/usr/bin:/bin", binaries.display());
        let address = format!("cmd:env 'PATH={}'", path(&self.home.binaries));
        let mut command = self.home.command("sh");
        command.args(["-ec", script]).env("PATH", path(release)).env("SANDWIRE_CONNECT", address);
        command
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.home.path(name)
    }

    pub(super) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(super) fn await_file(&self, name: &str) {
        eventually(name, || self.path(name).exists());
    }
}

//! Sessions, through control.

use std::fs::File;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sandwire_connect::{Address, Connector};
use sandwire_process::pty::Pty;
use sandwire_session::Client;
use sandwire_session::proto::action::{Action, ActionParams};
use sandwire_session::proto::{Snapshot, call};
use sandwire_testkit::{Daemon, Run, process};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::binary;
use crate::measure::{Target, race, row, runtime, succeed, time_row};

/// A control process with an empty home.
pub(crate) struct Control {
    daemon: Daemon,
    pub(crate) dir: TempDir,
    client: Client,
    runtime: Runtime,
}

impl Control {
    pub(crate) fn start() -> Result<Self> {
        let dir = TempDir::new()?;
        let mut serve = Command::new(binary("sandwire-guardian"));
        let daemon = Daemon::listening(
            serve
                .args(["serve", "--listen", "unix:control.sock"])
                .current_dir(&dir)
                .env("HOME", dir.path()),
        );
        let client = Client::new(Connector::new(Address::Unix(dir.path().join("control.sock"))));
        Ok(Self { daemon, dir, client, runtime: runtime()? })
    }

    pub(crate) fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary("sandwire-guardian"));
        command
            .args(arguments)
            .env("SANDWIRE_CONNECT", "unix:control.sock")
            .current_dir(&self.dir)
            .stdout(Stdio::null());
        command
    }

    fn act(&self, session: &str, text: &str) -> Result<()> {
        let snapshot = Snapshot::new(session, self.dir.path().to_string_lossy());
        let params =
            ActionParams::new(snapshot, Action::command(text), fastrand::u64(..).to_string());
        let result = self
            .runtime
            .block_on(self.client.call::<call::RunAction>(&params, Duration::from_secs(15)))?;
        ensure!(result.state.is_some_and(|state| state.exit_code == Some(0)), "{:?}", result.error);
        Ok(())
    }

    fn guardians(&self) -> Result<Vec<u32>> {
        let sessions = self.runtime.block_on(self.client.list())?;
        sessions
            .into_iter()
            .map(|session| Ok(session.runtime.context("no guardian")?.daemon_pid))
            .collect()
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        self.cli(&["shutdown", "--all"]).run();
    }
}

pub(crate) fn spawn_bash() -> Result<()> {
    succeed(Command::new("bash").args(["-c", "true"]).stdin(Stdio::null()))
}

pub(crate) fn run() -> Result<()> {
    latency()?;
    flood()?;
    idle()
}

fn latency() -> Result<()> {
    let control = Control::start()?;
    let command = sandwire_session::Command::new("true");
    let [action, library, whole, bash] = race(
        500,
        [
            &mut || control.act("warm", "true"),
            &mut || {
                Ok(control.runtime.block_on(control.client.output("warm", &command)).map(drop)?)
            },
            &mut || succeed(&mut control.cli(&["run", "warm", "true"])),
            &mut spawn_bash,
        ],
    )?;
    let floor = ("`bash -c true`", bash);
    time_row("`shell.run_action` of `true`", action, floor, Target::AtMost(0.7));
    time_row("`Client::output` of `true`", library, floor, Target::None);
    time_row("The whole `run` process", whole, floor, Target::None);

    let mut names = (0..).map(|number| format!("s{number}"));
    let [created, bash] = race(
        50,
        [&mut || control.act(&names.next().unwrap_or_default(), "true"), &mut spawn_bash],
    )?;
    time_row(
        "A new session, to the end of its first `true`",
        created,
        ("`bash -c true`", bash),
        Target::AtMost(6.0),
    );
    Ok(())
}

fn flood() -> Result<()> {
    const BYTES: usize = 100_000_000;
    let control = Control::start()?;
    let line = |number| format!("{number:099}\n");
    std::fs::write(
        control.dir.path().join("text"),
        (0..BYTES / 100).map(line).collect::<String>(),
    )?;
    let printed = control.cli(&["run", "s", "cat text"]).run().stdout;
    ensure!(
        printed == std::fs::read(control.dir.path().join("text"))?,
        "the output came back changed"
    );
    let mut bare = || {
        let Pty { master, slave, .. } = Pty::open(50, 200)?;
        let mut cat =
            Command::new("cat").arg("text").current_dir(&control.dir).stdout(slave).spawn()?;
        let (mut master, mut piece) = (File::from(master), vec![0; 64 << 10]);
        while let Ok(1..) = master.read(&mut piece) {}
        Ok(cat.wait().map(drop)?)
    };
    let [action, whole, bare] = race(
        5,
        [
            &mut || control.act("s", "cat text"),
            &mut || succeed(&mut control.cli(&["run", "s", "cat text"])),
            &mut bare,
        ],
    )?;
    time_row(
        "100 MB of output, `shell.run_action`",
        action,
        ("draining a bare PTY", bare),
        Target::AtMost(1.25),
    );
    time_row(
        "100 MB of output, all printed by `run`",
        whole,
        ("draining a bare PTY", bare),
        Target::AtMost(1.25),
    );
    row(
        "The guardian's peak in that flood",
        "resident",
        "",
        process::peak_mib(control.guardians()?[0]),
        "MiB",
        Target::AtMost(10.0),
    );
    Ok(())
}

fn idle() -> Result<()> {
    /// Longer than any of the daemons' short timers.
    const WATCH: Duration = Duration::from_secs(62);
    let control = Control::start()?;
    (0..20).try_for_each(|number| control.act(&format!("s{number}"), "true"))?;
    let guardians = control.guardians()?;
    let wake_ups = || -> u64 {
        let daemons = guardians.iter().copied().chain([control.daemon.id()]);
        daemons.filter_map(|pid| process::status(pid).voluntary_ctxt_switches).sum()
    };
    let before = wake_ups();
    std::thread::sleep(WATCH);
    let rate = (wake_ups() - before) as f64 / WATCH.as_secs_f64();
    let pss =
        guardians.iter().map(|&pid| process::pss_mib(pid)).sum::<f64>() / guardians.len() as f64;
    row("Each of 20 idle guardians", "PSS", "", pss, "MiB", Target::AtMost(0.9));
    row("20 idle sessions and control", "wake-ups", "", rate, "a second", Target::AtMost(1.0));
    Ok(())
}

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
use sandwire_testkit::{Daemon, Run, Sshd, noise, process};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::binary;
use crate::exec::Agent;
use crate::files::slow_link;
use crate::measure::{Target, race, row, runtime, speed_row, succeed, time_row};

/// A control process with an empty home.
pub(crate) struct Control {
    daemon: Daemon,
    pub(crate) dir: TempDir,
    pub(crate) client: Client,
    pub(crate) runtime: Runtime,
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
            .stdin(Stdio::null())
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
    pipes()?;
    link()?;
    idle()
}

fn latency() -> Result<()> {
    let control = Control::start()?;
    let command = sandwire_session::Command::new("true");
    let output = |session: &str| {
        let output = control.runtime.block_on(control.client.output(session, &command))?;
        ensure!(output.end.process_code() == 0, "{output:?}");
        Ok(())
    };
    let [action, library, whole, bash] = race(
        500,
        [
            &mut || control.act("warm", "true"),
            &mut || output("warm"),
            &mut || succeed(&mut control.cli(&["run", "warm", "true"])),
            &mut spawn_bash,
        ],
    )?;
    let floor = ("`bash -c true`", bash);
    time_row("`shell.run_action` of `true`", action, floor, Target::AtMost(0.7));
    time_row("`Client::output` of `true`, on pipes", library, floor, Target::AtMost(0.7));
    time_row("The whole `run` process", whole, floor, Target::None);

    let mut plain_names = (0..).map(|number| format!("plain{number}"));
    let mut login_names = (0..).map(|number| format!("login{number}"));
    let mut login_shell = Command::new("bash");
    login_shell.args(["-lc", "true"]).env("HOME", control.dir.path()).stdin(Stdio::null());
    let [plain, login, bash, login_shell] = race(
        50,
        [
            &mut || control.act(&plain_names.next().unwrap_or_default(), "true"),
            &mut || output(&login_names.next().unwrap_or_default()),
            &mut spawn_bash,
            &mut || succeed(&mut login_shell),
        ],
    )?;
    time_row(
        "A new session by `shell.run_action`, to the end of its first `true`",
        plain,
        ("`bash -c true`", bash),
        Target::AtMost(6.0),
    );
    time_row(
        "The same by `Client::output`, with the login profile",
        login,
        ("`bash -lc true`", login_shell),
        Target::None,
    );
    Ok(())
}

/// Lines of 100 bytes, in the file `text`.
fn write_text(control: &Control, bytes: usize) -> Result<Vec<u8>> {
    let text: String = (0..bytes / 100).map(|number| format!("{number:099}\n")).collect();
    std::fs::write(control.dir.path().join("text"), &text)?;
    Ok(text.into())
}

/// Has `cat` print that file to a terminal, and drops what comes out.
fn drain_bare_terminal(control: &Control) -> Result<()> {
    let Pty { master, slave, .. } = Pty::open(50, 200)?;
    let mut cat =
        Command::new("cat").arg("text").current_dir(&control.dir).stdout(slave).spawn()?;
    let mut master = File::from(master);
    let mut piece = vec![0; 64 << 10];
    while let Ok(1..) = master.read(&mut piece) {}
    cat.wait()?;
    Ok(())
}

fn flood() -> Result<()> {
    const BYTES: usize = 100_000_000;
    let control = Control::start()?;
    let text = write_text(&control, BYTES)?;
    let run = || control.cli(&["run", "--tty", "s", "cat text"]);
    ensure!(run().run().stdout == text, "the output came back changed");
    let [action, whole, bare] = race(
        5,
        [&mut || control.act("s", "cat text"), &mut || succeed(&mut run()), &mut || {
            drain_bare_terminal(&control)
        }],
    )?;
    time_row(
        "100 MB of output, `shell.run_action`",
        action,
        ("draining a bare PTY", bare),
        Target::AtMost(1.25),
    );
    time_row(
        "100 MB of output, all printed by `run --tty`",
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

fn pipes() -> Result<()> {
    const BYTES: usize = 200_000_000;
    let control = Control::start()?;
    let text = write_text(&control, BYTES)?;
    let file = || File::open(control.dir.path().join("text"));
    let there_and_back =
        control.cli(&["run", "s", "cat"]).stdin(file()?).stdout(Stdio::piped()).output()?;
    ensure!(there_and_back.stdout == text, "the data came back changed");

    let [piped, bare] = race(
        5,
        [&mut || succeed(&mut control.cli(&["run", "s", "cat text"])), &mut || {
            drain_bare_terminal(&control)
        }],
    )?;
    let floor = ("draining a bare PTY", bare);
    time_row("200 MB of output, all printed by a piped `run`", piped, floor, Target::AtMost(0.33));

    let agent = Agent::start(control.dir.path());
    let sink = "cat >/dev/null";
    let [run, exec] = race(
        15,
        [&mut || succeed(control.cli(&["run", "s", sink]).stdin(file()?)), &mut || {
            succeed(agent.exec(&["--", "sh", "-c", sink]).stdin(file()?))
        }],
    )?;
    speed_row("200 MB into a piped `run`", BYTES, run, ("`exec`", exec), Target::AtLeast(0.5));
    Ok(())
}

/// ssh with a round trip of 20 ms, and 50 MB/s each way.
fn link() -> Result<()> {
    const BYTES: usize = 50_000_000;
    let dir = TempDir::new()?;
    let sshd = Sshd::start(dir.path(), binary("").as_ref());
    sshd.add_host("distant", &slow_link(sshd.port, 50e6, Duration::from_millis(10))?);
    let data = noise(BYTES);
    std::fs::write(dir.path().join("data"), &data)?;
    let guardian = |arguments: &[&str]| {
        let mut command = sshd.client(binary("sandwire-guardian"));
        command.args(arguments).env("SANDWIRE_CONNECT", "ssh:distant");
        // The floor logs in each time too.
        command.env("SANDWIRE_LINK_IDLE", "0");
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    };
    let ssh = |line: &str| {
        let mut command = Command::new(sshd.ssh());
        command.args(["distant", line]).stdin(Stdio::null()).stdout(Stdio::null());
        command
    };
    let file = || File::open(dir.path().join("data"));
    let measure = || {
        succeed(&mut guardian(&["run", "--background", "s", "cat ~/data"]))?;
        ensure!(guardian(&["wait", "s"]).run().stdout == data, "the data came back changed");
        let [wait, down, run, up] = race(
            5,
            [
                &mut || succeed(&mut guardian(&["wait", "s"])),
                &mut || succeed(&mut ssh("cat ~/data")),
                &mut || succeed(guardian(&["run", "in", "cat >/dev/null"]).stdin(file()?)),
                &mut || succeed(ssh("cat >/dev/null").stdin(file()?)),
            ],
        )?;
        time_row("50 MB by `wait`, on the link", wait, ("`ssh cat`", down), Target::AtMost(1.15));
        time_row("50 MB into `run`, on the link", run, ("`ssh cat`", up), Target::None);
        Ok(())
    };
    let measured = measure();
    succeed(&mut guardian(&["shutdown", "--all"]))?;
    measured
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

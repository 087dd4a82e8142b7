//! Calls across the link: ssh with a round trip of 20 ms and 50 MB/s, and nothing set up on our side.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sandwire::{Connector, Sandbox, exec, session};
use sandwire_testkit::{Daemon, Sshd, eventually, noise};
use tempfile::TempDir;

use crate::binary;
use crate::files::slow_link;
use crate::measure::{Target, millis, quantile, race, row, runtime, speed_row, succeed, time_row};

const ROUND_TRIP: Duration = Duration::from_millis(20);

/// ssh knows the server as `distant` across the link, and as `box` on loopback.
pub(crate) struct Bench {
    masters: Vec<Daemon>,
    pub(crate) sshd: Sshd,
    /// The far home.
    pub(crate) dir: TempDir,
}

pub(crate) fn run() -> Result<()> {
    let bench = Bench::start()?;
    bench.command_lines()?;
    bench.library()?;
    bench.forward()?;
    bench.many_at_once()?;
    bench.bulk()?;
    bench.echo()
}

impl Drop for Bench {
    fn drop(&mut self) {
        _ = self.ours("sandwire-guardian", "box", &["shutdown", "--all"]).status();
    }
}

impl Bench {
    pub(crate) fn start() -> Result<Self> {
        let dir = TempDir::new()?;
        let sshd = Sshd::start(dir.path(), binary("").as_ref());
        sshd.add_host("distant", &slow_link(sshd.port, 50e6, ROUND_TRIP / 2)?);
        let mut bench = Self { masters: Vec::new(), sshd, dir };
        for host in ["distant", "box"] {
            bench.masters.push(Daemon::spawn(bench.ssh(host).args(["-MN", host])));
            eventually("ssh's master listens", || bench.dir.path().join(host).exists());
        }
        Ok(bench)
    }

    pub(crate) fn ours(&self, program: &str, host: &str, arguments: &[&str]) -> Command {
        let mut command = self.sshd.client(binary(program));
        command.args(arguments).env("SANDWIRE_CONNECT", format!("ssh:{host}"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    /// With the ControlMaster for `host`, which our own ssh does not know of.
    pub(crate) fn ssh(&self, host: &str) -> Command {
        let mut command = Command::new("ssh");
        command.args(["-F", "ssh_config", "-S", host]).current_dir(&self.dir);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    fn command_lines(&self) -> Result<()> {
        let call =
            |program, arguments: &[&str]| succeed(&mut self.ours(program, "distant", arguments));
        let put = |send: &dyn Fn() -> Result<()>| {
            std::fs::write(
                self.dir.path().join("small"),
                fastrand::u64(..).to_string().repeat(99),
            )?;
            send()
        };
        let rsync = || {
            let mut rsync = self.sshd.client("rsync");
            let to = format!("distant:{}/theirs", self.dir.path().display());
            succeed(rsync.args(["-aI", "-e", "ssh -S distant", "small", &to]))
        };
        let [exec, run, stat, ssh, put, rsync] = race(
            20,
            [
                &mut || call("sandwire-agent", &["exec", "--", "true"]),
                &mut || call("sandwire-guardian", &["run", "s", "true"]),
                &mut || call("sandwire-remote", &["stat", "."]),
                &mut || succeed(self.ssh("distant").args(["distant", "true"])),
                &mut || put(&|| call("sandwire-remote", &["put", "small", "~/ours"])),
                &mut || put(&rsync),
            ],
        )?;
        for (name, ours) in [("exec -- true", exec), ("run s true", run), ("stat", stat)] {
            let floor = ("`ssh`, warm master", ssh);
            time_row(&format!("The whole of `{name}`"), ours, floor, Target::AtMost(0.6));
        }
        let floor = format!("`rsync`, warm master: {}", millis(rsync));
        let target = Target::AtLeast(3.0);
        row("`put` of one small file", &millis(put), &floor, rsync / put, "× the speed", target);
        Ok(())
    }

    fn library(&self) -> Result<()> {
        let address = format!("cmd:{} distant", self.sshd.ssh().display());
        let sandbox = Sandbox::new(Connector::new(address.parse()?));
        let runtime = runtime()?;
        let files = runtime.block_on(sandbox.files())?;
        let command = exec::Command::new("true");
        let job = session::Command::new("true");
        let [exec, run, stat] = race(
            20,
            [
                &mut || Ok(runtime.block_on(sandbox.output(&command)).map(drop)?),
                &mut || Ok(runtime.block_on(sandbox.sessions().output("s", &job)).map(drop)?),
                &mut || Ok(runtime.block_on(files.stat(".")).map(drop)?),
            ],
        )?;
        round_trips_row("`Sandbox::output` of `true`", exec);
        round_trips_row("`session::Client::output` of `true`", run);
        round_trips_row("`fs::Client::stat`", stat);
        Ok(())
    }

    fn forward(&self) -> Result<()> {
        let server = TcpListener::bind("127.0.0.1:0")?;
        let route = format!("0:{}", server.local_addr()?.port());
        std::thread::spawn(move || {
            for socket in server.incoming().flatten() {
                _ = std::io::copy(&mut (&socket).take(1), &mut &socket);
            }
        });
        for flags in [&[][..], &["--reverse"]] {
            let (printed, stdout) = std::io::pipe()?;
            let mut forward = self.ours("sandwire-agent", "distant", &["forward", &route]);
            let _forward = Daemon::spawn(forward.args(flags).stdout(stdout));
            let address = BufReader::new(printed).lines().next().context("no address")??;
            let mut exchange = || {
                let mut socket = TcpStream::connect(&address)?;
                socket.write_all(b"k")?;
                Ok(socket.read_exact(&mut [0])?)
            };
            let [seconds] = race(20, [&mut exchange])?;
            let name = [&["forward"], flags].concat().join(" ");
            round_trips_row(&format!("A new connection through `{name}`, and its answer"), seconds);
        }
        Ok(())
    }

    fn many_at_once(&self) -> Result<()> {
        const COUNT: usize = 500;
        let began = Instant::now();
        let mut call =
            self.ours("sandwire-agent", "distant", &["exec", "printenv", "SSH_CONNECTION"]);
        // So that no link is there yet.
        call.env("XDG_STATE_HOME", self.dir.path().join("cold")).stdout(Stdio::piped());
        let calls = (0..COUNT).map(|_| call.spawn()).collect::<Result<Vec<_>, _>>()?;
        let mut logins = BTreeSet::new();
        let mut failures = 0;
        for call in calls {
            let output = call.wait_with_output()?;
            if output.status.success() {
                logins.insert(output.stdout);
            } else {
                failures += 1;
            }
        }
        let result = format!("{}, {failures} failed", millis(began.elapsed().as_secs_f64()));
        ensure!(failures == 0, "{result}");
        let measure = format!("{COUNT} `exec`s at once, with no link yet");
        row(&measure, &result, "", logins.len() as f64, "logins", Target::AtMost(1.0));
        Ok(())
    }

    fn bulk(&self) -> Result<()> {
        for (host, place, bytes) in
            [("distant", "link", 50_000_000), ("box", "loopback", 300_000_000)]
        {
            let data = noise(bytes);
            std::fs::write(self.dir.path().join("data"), &data)?;
            let cat = || self.ours("sandwire-agent", host, &["exec", "--cwd", "~/", "cat", "data"]);
            ensure!(cat().stdout(Stdio::piped()).output()?.stdout == data, "the data has changed");
            let mut theirs = || succeed(self.ssh(host).args([host, "cat ~/data"]));
            let [ours, ssh] = race(3, [&mut || succeed(&mut cat()), &mut theirs])?;
            let measure = format!("Bulk data, {place}");
            speed_row(&measure, bytes, ours, ("`ssh cat`", ssh), Target::AtLeast(0.95));
        }
        Ok(())
    }

    fn echo(&self) -> Result<()> {
        let ours =
            |words: &[&str]| self.ours("sandwire-agent", "distant", &[&["exec"], words].concat());
        let ssh = |words: &[&str]| {
            let mut ssh = self.ssh("distant");
            ssh.arg("distant").args(words);
            ssh
        };
        let ours = echo_beside_flood(&ours)?;
        let ssh = echo_beside_flood(&ssh)?;
        time_row("A key's echo beside a flood, p99", ours, ("`ssh`", ssh), Target::AtMost(1.0));
        Ok(())
    }
}

fn echo_beside_flood(run: &dyn Fn(&[&str]) -> Command) -> Result<f64> {
    let mut cat = run(&["cat"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut keys = cat.stdin.take().context("no stdin")?;
    let mut screen = cat.stdout.take().context("no stdout")?;
    let mut press = || {
        let pressed = Instant::now();
        keys.write_all(b"k")?;
        screen.read_exact(&mut [0])?;
        anyhow::Ok(pressed.elapsed().as_secs_f64())
    };
    press()?;
    let flood = Daemon::spawn(&mut run(&["cat", "/dev/zero"]));
    let mut times = (0..200).map(|_| press()).collect::<Result<Vec<_>>>()?;
    drop((flood, keys));
    cat.wait()?;
    Ok(quantile(&mut times, 0.99))
}

pub(crate) fn round_trips_row(measure: &str, seconds: f64) {
    let round_trips = seconds / ROUND_TRIP.as_secs_f64();
    row(measure, &millis(seconds), "", round_trips, "round trips", Target::AtMost(1.25));
}

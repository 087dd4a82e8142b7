//! The agent, on a Unix socket.

use std::fs::File;
use std::hint::black_box;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::BytesMut;
use sandwire_connect::{Address, Connector};
use sandwire_exec_proto::{CHUNK_BYTES, Decoder, Encoder, Frame};
use sandwire_testkit::{Daemon, eventually, noise, process};
use tempfile::TempDir;

use crate::measure::{
    Target, bare_spawn, quantile, race, row, runtime, speed_row, succeed, time_row,
};
use crate::{binary, interactive};

pub(crate) const BULK_BYTES: usize = 1 << 30;

pub(crate) fn run() -> Result<()> {
    let dir = TempDir::new()?;
    bulk(dir.path())?;
    latency(dir.path())?;
    port_wait(dir.path())?;
    memory(dir.path())?;
    codec()
}

pub(crate) struct Agent {
    daemon: Daemon,
    socket: PathBuf,
}

impl Agent {
    pub(crate) fn start(dir: &Path) -> Self {
        let socket = dir.join("agent.sock");
        let mut serve = Command::new(binary("sandwire-agent"));
        serve.args(["serve", "--listen", &format!("unix:{}", socket.display())]).current_dir(dir);
        Self { daemon: Daemon::listening(&mut serve), socket }
    }

    pub(crate) fn address(&self) -> String {
        self.connector().address().to_string()
    }

    pub(crate) fn connector(&self) -> Connector {
        Connector::new(Address::Unix(self.socket.clone()))
    }

    pub(crate) fn exec(&self, arguments: &[&str]) -> Command {
        let mut exec = Command::new(binary("sandwire-agent"));
        exec.args(["exec", "--connect", &self.address()]).args(arguments);
        exec.stdin(Stdio::null()).stdout(Stdio::null());
        exec
    }
}

/// A relay that starts `program` on pipes for each connection to `name`.
fn socat_server(dir: &Path, name: &str, program: &str) -> Daemon {
    let addresses = [format!("UNIX-LISTEN:{name},fork"), format!("EXEC:{program},pipes")];
    let daemon = Daemon::spawn(
        Command::new("socat").args(["-b", "262144"]).args(addresses).current_dir(dir),
    );
    eventually("socat listens", || dir.join(name).exists());
    daemon
}

fn socat_client(dir: &Path, from: &str, to: &str) -> Command {
    let mut socat = Command::new("socat");
    socat.args(["-b", "262144", "-u", from, to]).current_dir(dir).stdout(Stdio::null());
    socat
}

fn bulk(dir: &Path) -> Result<()> {
    let data = dir.join("data");
    std::fs::write(&data, noise(BULK_BYTES))?;
    File::open(&data)?.sync_all()?;
    std::fs::write(dir.join("sink"), "exec cat >/dev/null\n")?;
    let agent = Agent::start(dir);
    let _relays = [socat_server(dir, "out", "cat data"), socat_server(dir, "in", "sh sink")];
    for flag in ["--plain", "--"] {
        let there_and_back =
            agent.exec(&[flag, "cat"]).stdin(File::open(&data)?).stdout(Stdio::piped()).output()?;
        ensure!(there_and_back.stdout == noise(BULK_BYTES), "the data came back changed");
    }
    let stdout = |flag| succeed(&mut agent.exec(&[flag, "cat", "data"]));
    let stdin = |flag| succeed(agent.exec(&[flag, "sh", "sink"]).stdin(File::open(&data)?));
    let down = race(
        5,
        [&mut || stdout("--plain"), &mut || stdout("--"), &mut || {
            succeed(&mut socat_client(dir, "UNIX-CONNECT:out", "-"))
        }],
    )?;
    let up = race(
        5,
        [&mut || stdin("--plain"), &mut || stdin("--"), &mut || {
            succeed(socat_client(dir, "-", "UNIX-CONNECT:in").stdin(File::open(&data)?))
        }],
    )?;
    for (stream, [plain, raw, socat]) in [("stdout", down), ("stdin", up)] {
        speed_row(
            &format!("{stream}, plain frames"),
            BULK_BYTES,
            plain,
            ("socat", socat),
            Target::AtLeast(0.6),
        );
        speed_row(
            &format!("{stream}, raw payloads"),
            BULK_BYTES,
            raw,
            ("socat", socat),
            Target::AtLeast(1.4),
        );
    }
    interactive::forward(&agent, dir)
}

/// From a server's `listen` until the client has exited.
fn port_wait(dir: &Path) -> Result<()> {
    let agent = Agent::start(dir);
    let mut delays = Vec::new();
    for _ in 0..40 {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut wait = Command::new(binary("sandwire-agent"));
        wait.args(["ports", "--connect", &agent.address(), "--wait", &address.port().to_string()]);
        let mut waiting = wait.stdout(Stdio::null()).spawn()?;
        std::thread::sleep(Duration::from_micros(fastrand::u64(50_000..100_000)));
        let _server = TcpListener::bind(address)?;
        let listened = Instant::now();
        ensure!(waiting.wait()?.success(), "the wait failed");
        delays.push(listened.elapsed().as_secs_f64() * 1e3);
    }
    let worst = format!("{:.1} ms at worst", delays.iter().copied().fold(0.0, f64::max));
    let median = quantile(&mut delays, 0.5);
    row(
        "From a `listen` to the end of `ports --wait`",
        &worst,
        "",
        median,
        "ms",
        Target::AtMost(20.0),
    );
    Ok(())
}

fn latency(dir: &Path) -> Result<()> {
    let (agent, runtime) = (Agent::start(dir), runtime()?);
    let (connector, command) = (agent.connector(), sandwire_exec::Command::new("/usr/bin/true"));
    let mut call = || {
        let output = runtime
            .block_on(async { anyhow::Ok(command.output(connector.agent().await?).await?) })?;
        ensure!(output.status.success());
        Ok(())
    };
    let [library, bare] = race(2000, [&mut call, &mut bare_spawn])?;
    time_row("`true`, connect to exit frame", library, ("bare spawn", bare), Target::AtMost(1.35));
    interactive::whole_process(&agent, dir)?;
    interactive::echo(&agent)
}

fn memory(dir: &Path) -> Result<()> {
    let agent = Agent::start(dir);
    let (connector, mut command) = (agent.connector(), sandwire_exec::Command::new("sh"));
    command.args(["-c", "seq 20000; exec cat"]);
    runtime()?.block_on(async {
        let mut running = Vec::new();
        for _ in 0..500 {
            running.push(command.spawn(connector.agent().await?).await?);
        }
        let status = process::status(agent.daemon.id());
        let (resident, threads) =
            (status.vmrss.unwrap_or_default(), format!("{} thread", status.threads));
        row(
            "Agent with 500 running commands",
            &threads,
            "",
            resident as f64 / 1024.0,
            "MiB",
            Target::AtMost(10.0),
        );
        Ok(())
    })
}

fn codec() -> Result<()> {
    const FRAMES: usize = 4096;
    let frame = Frame::Stdout(noise(CHUNK_BYTES).into());
    let (mut line, mut written, mut received) = (BytesMut::new(), BytesMut::new(), BytesMut::new());
    let (mut encoder, mut decoder) = (Encoder::new(), Decoder::new());
    encoder.encode(&frame, &mut line)?;
    let times = race(
        21,
        [
            &mut || {
                (0..FRAMES).try_for_each(|_| {
                    written.clear();
                    Ok(encoder.encode(black_box(&frame), black_box(&mut written))?)
                })
            },
            // Copying the line in, as a read would, counts too.
            &mut || {
                (0..FRAMES).try_for_each(|_| {
                    received.extend_from_slice(&line);
                    ensure!(black_box(decoder.decode(&mut received)?).is_some());
                    Ok(())
                })
            },
        ],
    )?;
    for (direction, seconds) in ["encode", "decode"].into_iter().zip(times) {
        let rate = (FRAMES * CHUNK_BYTES) as f64 / 1e9 / seconds;
        row(
            &format!("Codec, {direction}"),
            "32 KiB frames",
            "",
            rate,
            "GB/s",
            Target::AtLeast(4.5),
        );
    }
    Ok(())
}

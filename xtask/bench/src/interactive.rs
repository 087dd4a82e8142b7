//! What a person or a script waits for: a whole `exec` beside ssh, a forwarded port, and an echo.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sandwire_testkit::{Daemon, Sshd, eventually, noise};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::binary;
use crate::exec::{Agent, BULK_BYTES};
use crate::measure::{
    Target, bare_spawn, millis, quantile, race, row, runtime, speed_row, succeed, time_row,
};

pub(crate) fn whole_process(agent: &Agent, dir: &Path) -> Result<()> {
    let sshd = Sshd::start(dir, dir);
    sshd.add_host("*", &format!("ControlPath {}/master", dir.display()));
    let ssh = |words: &[&str]| {
        let mut ssh = Command::new("ssh");
        ssh.arg("-F").arg(dir.join("ssh_config")).args(words).stdin(Stdio::null());
        ssh
    };
    let _master = Daemon::spawn(&mut ssh(&["-MN", "box"]));
    eventually("ssh's master listens", || dir.join("master").exists());
    let mut ours = || succeed(&mut agent.exec(&["/usr/bin/true"]));
    let [whole, bare] = race(1000, [&mut ours, &mut bare_spawn])?;
    time_row("`true`, the whole `exec` process", whole, ("bare spawn", bare), Target::AtMost(3.5));
    let [whole, by_ssh] =
        race(100, [&mut ours, &mut || succeed(&mut ssh(&["box", "/usr/bin/true"]))])?;
    row(
        "The same",
        &millis(whole),
        &format!("`ssh`, warm master: {}", millis(by_ssh)),
        by_ssh / whole,
        "× the speed",
        Target::AtLeast(3.0),
    );
    Ok(())
}

pub(crate) fn forward(agent: &Agent, dir: &Path) -> Result<()> {
    let source = TcpListener::bind("127.0.0.1:0")?;
    let port = source.local_addr()?.port();
    std::thread::spawn(move || {
        let piece = noise(1 << 20);
        source.incoming().flatten().for_each(|mut socket| {
            _ = (0..BULK_BYTES >> 20).try_for_each(|_| socket.write_all(&piece))
        });
    });
    let (printed, stdout) = std::io::pipe()?;
    let mut forward = Command::new(binary("sandwire-agent"));
    let _forward = Daemon::spawn(
        forward
            .args(["forward", "--connect", &agent.address(), &format!("0:{port}")])
            .stdout(stdout),
    );
    let ours = BufReader::new(printed).lines().next().context("no address")??;

    let theirs = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let relay = |from: &str, to: &str| {
        Daemon::listening(
            Command::new("socat").args(["-d", "-d", "-b", "262144", from, to]).current_dir(dir),
        )
    };
    let _far = relay("UNIX-LISTEN:port,fork", &format!("TCP:127.0.0.1:{port}"));
    let _near = relay(
        &format!("TCP-LISTEN:{},bind=127.0.0.1,reuseaddr,fork", theirs.port()),
        "UNIX-CONNECT:port",
    );
    let fetch = |address: &str| {
        let (mut socket, mut piece, mut total) =
            (TcpStream::connect(address)?, vec![0; 256 << 10], 0);
        while let len @ 1.. = socket.read(&mut piece)? {
            total += len;
        }
        ensure!(total == BULK_BYTES);
        Ok(())
    };
    let [ours, socat] = race(5, [&mut || fetch(&ours), &mut || fetch(&theirs.to_string())])?;
    speed_row("Through `forward`", BULK_BYTES, ours, ("socat", socat), Target::AtLeast(1.0));
    Ok(())
}

pub(crate) fn echo(agent: &Agent) -> Result<()> {
    let runtime = runtime()?;
    let mut terminal = sandwire_exec::Command::new("sh");
    terminal
        .args(["-c", "stty raw -echo; echo; exec cat"])
        .tty(sandwire_exec::Size { rows: 24, cols: 80 });
    let p99 = || {
        runtime.block_on(async {
            let mut child = terminal.spawn(agent.connector().agent().await?).await?;
            let (mut keys, mut screen, mut times) = (
                child.stdin.take().context("stdin")?,
                child.stdout.take().context("stdout")?,
                Vec::new(),
            );
            screen.read_u8().await?;
            for _ in 0..2000 {
                std::thread::sleep(Duration::from_millis(2));
                let pressed = Instant::now();
                keys.write_all(b"k").await?;
                ensure!(screen.read_u8().await? == b'k');
                times.push(pressed.elapsed().as_secs_f64());
            }
            Ok(quantile(&mut times, 0.99))
        })
    };
    let idle = p99()?;
    let _flood = Daemon::spawn(&mut agent.exec(&["cat", "/dev/zero"]));
    time_row("A key's echo beside a flood, p99", p99()?, ("idle", idle), Target::AtMost(5.0));
    Ok(())
}

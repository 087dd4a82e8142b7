//! Copies over a real sshd on loopback, and the server alone on pipes.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::BytesMut;
use sandwire_fs::proto::{MAX_READ_BYTES, MAX_WRITE_BYTES, Message, Request};
use sandwire_testkit::{Daemon, Run, Sshd, link, noise, process, tree};
use tempfile::TempDir;

use crate::binary;
use crate::measure::{Target, race, race_after, row, speed_row, succeed, time_row};

const LARGE_BYTES: usize = 512 << 20;

pub(crate) fn run() -> Result<()> {
    let dir = TempDir::new()?;
    let sshd = Sshd::start(dir.path(), binary("").as_ref());
    sshd.add_host("distant", &slow_link(sshd.port, f64::INFINITY, Duration::from_millis(10))?);
    sshd.add_host("capped", &slow_link(sshd.port, 50e6, Duration::ZERO)?);
    sshd.add_host("gcm", &format!("Port {}\nCiphers aes128-gcm@openssh.com", sshd.port));
    let bench = Bench { dir: dir.path(), sshd };
    bench.trees()?;
    bench.large_files()?;
    server(dir.path())?;
    memory(dir.path())
}

/// The ssh settings for a relay to `port` with this speed and delay each way.
pub(crate) fn slow_link(port: u16, bytes_per_second: f64, delay: Duration) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let settings = format!("Port {}", listener.local_addr()?.port());
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(("127.0.0.1", port))?;
            for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
                to.set_nodelay(true)?;
                std::thread::spawn(move || {
                    link::pass_slowly(&from, &to, bytes_per_second, delay);
                    to.shutdown(std::net::Shutdown::Write)
                });
            }
        }
        std::io::Result::Ok(())
    });
    Ok(settings)
}

pub(crate) fn make_tree(root: &Path, files: usize, size: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..files {
        let dir = root.join(format!("d{}", number / 50));
        fs::create_dir_all(&dir)?;
        fs::write(
            dir.join(format!("f{number}")),
            Vec::from_iter((0..random.usize(size / 2..=size * 3 / 2)).map(|_| random.u8(..))),
        )?;
    }
    Ok(())
}

struct Bench<'a> {
    dir: &'a Path,
    sshd: Sshd,
}

impl Bench<'_> {
    fn ours(&self, host: &str, words: &[&str]) -> Result<()> {
        succeed(
            self.sshd
                .client(binary("sandwire-remote"))
                // The peers log in each time too.
                .env("SANDWIRE_LINK_IDLE", "0")
                .args(words)
                .args(["--connect", &format!("ssh:{host}")]),
        )
    }

    fn rsync(&self, from: &str, to: &str) -> Result<()> {
        succeed(self.sshd.client("rsync").args(["-a", from, to]))
    }

    fn sftp(&self, host: &str, flag: &str, command: &str) -> Result<()> {
        self.sshd
            .client("sftp")
            .args(["-q", flag, "-b", "-", "-S"])
            .arg(self.sshd.ssh())
            .arg(host)
            .feed(command.as_bytes())
            .ok();
        Ok(())
    }

    /// Checks the last copy of `source`, and leaves the next contender a clean, quiet disk.
    fn reset(&self, source: &str) -> Result<()> {
        if self.dir.join("copy").exists() {
            succeed(Command::new("diff").args(["-rq", source, "copy"]).current_dir(self.dir))?;
            // Deleting would slow ext4's next allocations, and so the next contender.
            let used = TempDir::new_in(self.dir)?.keep().join("copy");
            fs::rename(self.dir.join("copy"), &used)?;
            _ = fs::remove_file(used);
        }
        succeed(&mut Command::new("sync"))
    }

    fn trees(&self) -> Result<()> {
        make_tree(&self.dir.join("tree"), 5000, 4096)?;
        let home = self.dir.display();
        for way in ["put", "get"] {
            let rsync = |host| match way {
                "put" => self.rsync("tree/", &format!("{host}:{home}/copy")),
                _ => self.rsync(&format!("{host}:{home}/tree/"), "copy"),
            };
            let ours = |host| self.ours(host, &[way, "-r", "tree", "copy"]);
            let mut sftp = || self.sftp("box", "-r", &format!("{way} {home}/tree {home}/copy"));
            let [near, by_rsync, by_sftp] = race_after(
                5,
                &mut || self.reset("tree"),
                [&mut || ours("box"), &mut || rsync("box"), &mut sftp],
            )?;
            let [distant, distant_rsync] = race_after(
                3,
                &mut || self.reset("tree"),
                [&mut || ours("distant"), &mut || rsync("distant")],
            )?;
            let compare = |what: &str, ours: f64, peer: &str, theirs: f64, least| {
                let (result, floor) = (
                    crate::measure::millis(ours),
                    format!("{peer}: {}", crate::measure::millis(theirs)),
                );
                row(
                    &format!("Tree, `{way}`{what}"),
                    &result,
                    &floor,
                    theirs / ours,
                    "× the speed",
                    Target::AtLeast(least),
                );
            };
            compare("", near, "`rsync -a`", by_rsync, 1.2);
            compare("", near, "`sftp -r`", by_sftp, 4.0);
            compare(", 20 ms round trip", distant, "`rsync -a`", distant_rsync, 1.0);
        }
        self.ours("box", &["put", "-r", "tree", "copy"])?;
        tree::assert_same(&self.dir.join("tree"), &self.dir.join("copy"));
        self.reset("tree")
    }

    fn large_files(&self) -> Result<()> {
        let home = self.dir.display();
        fs::write(self.dir.join("large"), noise(LARGE_BYTES))?;
        for (host, cipher) in [("box", "default cipher"), ("gcm", "`aes128-gcm`")] {
            let mut sftp = || self.sftp(host, "-f", &format!("put large {home}/copy"));
            let mut ours = || self.ours(host, &["put", "large", "copy"]);
            let [ours, sftp] = race_after(5, &mut || self.reset("large"), [&mut ours, &mut sftp])?;
            let measure = format!("512 MiB of random data, {cipher}");
            speed_row(&measure, LARGE_BYTES, ours, ("`sftp -f`", sftp), Target::AtLeast(1.1));
        }

        fs::write(self.dir.join("large"), source_text()?)?;
        let mut scp = || {
            succeed(
                self.sshd
                    .client("scp")
                    .args(["-q", "-S"])
                    .arg(self.sshd.ssh())
                    .args(["large", &format!("capped:{home}/copy")]),
            )
        };
        let [ours, scp] = race_after(
            1,
            &mut || self.reset("large"),
            [&mut || self.ours("capped", &["put", "large", "copy"]), &mut scp],
        )?;
        speed_row(
            "512 MiB of source text, link of 50 MB/s",
            LARGE_BYTES,
            ours,
            ("`scp`", scp),
            Target::AtLeast(2.5),
        );
        Ok(())
    }
}

/// The Rust sources in cargo's cache, over and over. LZ4 looks back only 64 KiB, so that is no help.
fn source_text() -> Result<Vec<u8>> {
    let cargo = std::env::var_os("CARGO_HOME").context("run this through cargo")?;
    let script = format!(
        "find \"$0/registry/src\" -name '*.rs' -size -100k -exec cat {{}} + | head -c {LARGE_BYTES}"
    );
    let text = Command::new("sh").args(["-c", &script]).arg(cargo).run().stdout;
    ensure!(text.len() > 1 << 20, "too little source text");
    Ok(text.into_iter().cycle().take(LARGE_BYTES).collect())
}

/// Sends `requests` to a new server and reads all that it answers. Returns how much that was.
fn converse(dir: &Path, requests: impl Iterator<Item = Request>) -> Result<usize> {
    let mut frames = BytesMut::new();
    requests.zip(0..).try_for_each(|(request, id)| request.encode(id, &mut frames))?;
    let mut server = serve(dir)?;
    server.stdin.take().context("no stdin")?.write_all(&frames)?;
    drain(server)
}

fn serve(dir: &Path) -> Result<Child> {
    let mut server = Command::new(binary("sandwire-remote"));
    Ok(server
        .args(["serve", "--stdio"])
        .env("HOME", dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?)
}

fn drain(mut child: Child) -> Result<usize> {
    let (mut output, mut piece, mut total) =
        (child.stdout.take().context("no stdout")?, vec![0; 1 << 20], 0);
    while let len @ 1.. = output.read(&mut piece)? {
        total += len;
    }
    ensure!(child.wait()?.success());
    Ok(total)
}

fn server(dir: &Path) -> Result<()> {
    let piped = |program: &str, arguments: &[&str]| {
        drain(
            Command::new(program)
                .args(arguments)
                .current_dir(dir)
                .stdout(Stdio::piped())
                .spawn()?,
        )
        .map(drop)
    };
    let reads = || {
        (0..LARGE_BYTES as u64).step_by(MAX_READ_BYTES as usize).map(|offset| Request::Read {
            path: "large".into(),
            offset,
            len: MAX_READ_BYTES,
        })
    };
    ensure!(converse(dir, reads())? > LARGE_BYTES);
    let [ours, bare] =
        race(7, [&mut || converse(dir, reads()).map(drop), &mut || piped("cat", &["large"])])?;
    speed_row(
        "Server, pipelined Read",
        LARGE_BYTES,
        ours,
        ("`cat` into a pipe", bare),
        Target::AtLeast(0.7),
    );

    fs::create_dir(dir.join("wide"))?;
    (0..50_000)
        .try_for_each(|number| File::create(dir.join(format!("wide/entry-{number}"))).map(drop))?;
    let pages = || {
        (0..50_000).step_by(1000).map(|offset| Request::List {
            path: "wide".into(),
            offset,
            limit: 1000,
        })
    };
    ensure!(converse(dir, pages())? > 50_000 * 30);
    let [ours, ls] =
        race(7, [&mut || converse(dir, pages()).map(drop), &mut || piped("ls", &["-l", "wide"])])?;
    time_row(
        "Server, 50,000 entries in pages of 1,000",
        ours,
        ("`ls -l`", ls),
        Target::AtMost(0.75),
    );
    Ok(())
}

fn memory(dir: &Path) -> Result<()> {
    let (mut server, mut frame) = (serve(dir)?, BytesMut::new());
    Request::Write { path: "written".into(), data: noise(MAX_WRITE_BYTES).into() }
        .encode(1, &mut frame)?;
    server.stdin.as_mut().context("no stdin")?.write_all(&frame)?;
    server.stdout.as_mut().context("no stdout")?.read_exact(&mut [0; 9])?;
    row(
        "Server's peak in one 32 MiB Write",
        "resident",
        "",
        process::peak_mib(server.id()),
        "MiB",
        Target::AtMost(40.0),
    );
    server.wait()?;

    let mut huge = File::create(dir.join("huge"))?;
    let block = noise(1 << 20);
    for _ in 0..5 << 10 {
        huge.write_all(&block)?;
    }
    make_tree(&dir.join("many"), 100_000, 100)?;
    for (what, name) in [("a 5 GiB file", "huge"), ("100,000 files", "many")] {
        let remote = |words: &[&str]| {
            let mut command = Command::new(binary("sandwire-remote"));
            command
                .args(words)
                .current_dir(dir)
                .env("HOME", dir)
                .env("XDG_CACHE_HOME", dir.join("cache"))
                .env("SANDWIRE_CONNECT", "unix:server.sock");
            command
        };
        let server = Daemon::listening(&mut remote(&["serve", "--listen", "unix:server.sock"]));
        let mut client = remote(&["put", "-r", name, &format!("{name}-copy")]).spawn()?;
        let mut peak = 0f64;
        while client.try_wait()?.is_none() {
            peak = peak.max(process::status(client.id()).vmhwm.unwrap_or(0) as f64 / 1024.0);
            std::thread::sleep(Duration::from_millis(10));
        }
        ensure!(client.wait()?.success());
        let at_server = process::peak_mib(server.id());
        row(
            &format!("Peak in copying {what}"),
            &format!("client {peak:.0}, server {at_server:.0}"),
            "",
            peak.max(at_server),
            "MiB",
            Target::AtMost(64.0),
        );
    }
    Ok(())
}

//! Keeping a copy in step across a link with a 20 ms round trip and 50 MB/s, beside rsync with a warm
//! ControlMaster.

use std::cell::Cell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, Run, Sshd, noise};
use tempfile::TempDir;

use crate::binary;
use crate::files::{make_tree, slow_link};
use crate::measure::{Target, millis, quantile, race_after, row, succeed};

const FILE_BYTES: usize = 256 << 20;
const TREE_FILES: usize = 20_000;

/// Between two edits, as between a person's saves.
const EDIT_PAUSE: Duration = Duration::from_millis(150);

struct Bench<'a> {
    dir: &'a Path,
    sshd: Sshd,
}

pub(crate) fn run() -> Result<()> {
    let dir = TempDir::new()?;
    let sshd = Sshd::start(dir.path(), binary("").as_ref());
    sshd.add_host("distant", &slow_link(sshd.port, 50e6, Duration::from_millis(10))?);
    let master = ["-M", "-N", "-v", "-S", "master", "distant"];
    let mut master = Daemon::spawn(sshd.client(sshd.ssh()).args(master));
    master.await_log("Entering interactive session");
    let bench = Bench { dir: dir.path(), sshd };
    for way in ["put", "get"] {
        bench.large_file(way)?;
    }
    make_tree(&dir.path().join("tree"), TREE_FILES, 12_000)?;
    for way in ["put", "get"] {
        let rsync = bench.one_change(way)?;
        bench.watched_edit(way, rsync)?;
    }
    bench.sparse_file()?;
    master.stop(Signal::TERM);
    Ok(())
}

fn speedup_row(measure: &str, ours: f64, peer: (&str, f64), target: Target) {
    let floor = format!("{}: {}", peer.0, millis(peer.1));
    row(measure, &millis(ours), &floor, peer.1 / ours, "× the speed", target);
}

impl Bench<'_> {
    fn ours(&self, way: &str, words: &[&str]) -> Command {
        let mut command = self.sshd.client(binary("sandwire-remote"));
        command.arg(way).args(words).args(["--connect", "ssh:distant", "--link-idle", "10s"]);
        command
    }

    fn rsync(&self, way: &str, flags: &[&str], from: &str, to: &str) -> Result<()> {
        let far = |path| format!("distant:{}/{path}", self.dir.display());
        let ends = if way == "put" { [from.into(), far(to)] } else { [far(from), to.into()] };
        succeed(
            self.sshd.client("rsync").args(["-a", "-e", "ssh -S master"]).args(flags).args(ends),
        )
    }

    fn shell(&self, script: &str) -> Result<()> {
        succeed(Command::new("sh").args(["-ec", script]).current_dir(self.dir))
    }

    fn large_file(&self, way: &str) -> Result<()> {
        let mut data = noise(FILE_BYTES);
        fs::write(self.dir.join("old"), &data)?;
        data.splice(FILE_BYTES / 3..FILE_BYTES / 3, *b"inserted");
        data[FILE_BYTES / 3 * 2..][..4096].fill(7);
        fs::write(self.dir.join("new"), &data)?;
        let mut reset =
            || self.shell("! test -e file || cmp new file; rm -f file; cp old file; sync");
        let mut sent = 0.0;
        let mut ours = || {
            let summary = self.ours(way, &["-v", "new", "file"]).run().fails(0);
            sent = summary.split(' ').nth_back(2).context("no summary")?.parse()?;
            Ok(())
        };
        let mut rsync = || self.rsync(way, &["--fsync"], "new", "file");
        let [ours, rsync] = race_after(5, &mut reset, [&mut ours, &mut rsync])?;
        let measure = format!("256 MiB with 8 bytes inserted and 4 KiB changed, `{way}`");
        speedup_row(&measure, ours, ("`rsync -a --fsync`", rsync), Target::AtLeast(1.5));
        row(
            "The same, data and chunk lists sent",
            "",
            "",
            sent / 1024.0,
            "KiB",
            Target::AtMost(1024.0),
        );
        self.shell("rm old new file")
    }

    /// Rewrites a file of the tree at its size, and returns its path there and its content.
    fn edit(&self, number: usize) -> Result<(String, Vec<u8>)> {
        let number = number * 7919 % TREE_FILES;
        let name = format!("d{}/f{number}", number / 50);
        let path = self.dir.join("tree").join(&name);
        let mut content = fs::read(&path)?;
        fastrand::fill(&mut content[..16]);
        fs::write(path, &content)?;
        Ok((name, content))
    }

    /// Returns rsync's time.
    fn one_change(&self, way: &str) -> Result<f64> {
        self.shell("rm -rf ours theirs; cp -a tree ours; cp -a tree theirs; sync")?;
        let edits = Cell::new(0);
        let ours = || succeed(&mut self.ours(way, &["-r", "tree", "ours"]));
        let rsync = || self.rsync(way, &[], "tree/", "theirs");
        // Each contender starts from a copy that lacks just the one change.
        let mut change = || {
            ours()?;
            rsync()?;
            self.edit(edits.replace(edits.get() + 1))?;
            self.shell("sync")
        };
        let [ours, rsync] = race_after(7, &mut change, [&mut || ours(), &mut || rsync()])?;
        let measure = format!("One change among 20,000 files, `{way}`");
        speedup_row(&measure, ours, ("`rsync -a`", rsync), Target::AtLeast(2.0));
        Ok(rsync)
    }

    fn watched_edit(&self, way: &str, rsync: f64) -> Result<()> {
        let mut watch = Daemon::spawn(&mut self.ours(way, &["-r", "--watch", "tree", "ours"]));
        watch.await_log("watching for changes");
        let mut times = Vec::new();
        for number in 0..30 {
            std::thread::sleep(EDIT_PAUSE);
            let began = Instant::now();
            let (name, content) = self.edit(number)?;
            while fs::read(self.dir.join("ours").join(&name))? != content {
                ensure!(began.elapsed() < Duration::from_secs(10), "the edit has not arrived");
                std::thread::sleep(Duration::from_micros(200));
            }
            times.push(began.elapsed().as_secs_f64());
        }
        watch.stop(Signal::TERM);
        self.shell("diff -rq tree ours")?;
        let measure = format!("From an edit until it is there, `{way} --watch`");
        speedup_row(
            &measure,
            quantile(&mut times, 0.5),
            ("that rsync", rsync),
            Target::AtLeast(10.0),
        );
        Ok(())
    }

    fn sparse_file(&self) -> Result<()> {
        let image = File::create(self.dir.join("image"))?;
        image.set_len(4 << 30)?;
        for offset in (0..4 << 30).step_by(1 << 28) {
            image.write_all_at(&noise(64 << 10), offset)?;
        }
        let mut ours = || succeed(&mut self.ours("put", &["image", "file"]));
        let mut rsync = || self.rsync("put", &["--sparse", "--compress"], "image", "file");
        let [ours, rsync] =
            race_after(1, &mut || self.shell("rm -f file"), [&mut ours, &mut rsync])?;
        let measure = "A 4 GiB image that holds 1 MiB, `put`";
        speedup_row(measure, ours, ("`rsync -a -S -z`", rsync), Target::None);
        Ok(())
    }
}

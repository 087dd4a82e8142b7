//! The Python package beside SWE-ReX and beside the Rust API. `python/bench.py` does its part.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use sandwire::exec::Command;
use sandwire::{Connector, Sandbox};
use tokio::io::AsyncReadExt;

use crate::link::{Bench, round_trips_row};
use crate::measure::{Target, millis, race, row, runtime, time_row};

const GIBIBYTE: usize = 1 << 30;

pub(crate) fn run() -> Result<()> {
    let bench = Bench::start()?;
    let python = Python::start(&bench)?;
    beside_peer(&python)?;
    beside_rust(&python)?;
    for (name, measure) in
        [("exec", "link-exec"), ("Session.run", "link-run"), ("read_text", "link-read")]
    {
        let [seconds] = race(20, [&mut || python.repeat(measure, 1)])?;
        round_trips_row(&format!("`{name}` on the link"), seconds);
    }
    Ok(())
}

fn beside_peer(python: &Python) -> Result<()> {
    /// Each turn has so many calls, so that asking for them costs next to nothing.
    const CALLS: u32 = 20;
    for (measure, ours, theirs, rounds, target) in [
        ("Run `true`", "exec", "peer-exec", 30, 3.0),
        ("The same under asyncio", "async-exec", "peer-exec", 30, 3.0),
        ("`true` in a lasting shell", "run", "peer-run", 5, 100.0),
        ("Read a small file", "read", "peer-read", 30, 15.0),
        ("The same under asyncio", "async-read", "peer-read", 30, 15.0),
    ] {
        let turns = race(
            rounds,
            [&mut || python.repeat(ours, CALLS), &mut || python.repeat(theirs, CALLS)],
        )?;
        let [ours, theirs] = turns.map(|seconds| seconds / f64::from(CALLS));
        let floor = format!("SWE-ReX: {}", millis(theirs));
        row(measure, &millis(ours), &floor, theirs / ours, "× the speed", Target::AtLeast(target));
    }
    Ok(())
}

fn beside_rust(python: &Python) -> Result<()> {
    let runtime = runtime()?;
    let sandbox = Sandbox::new(Connector::new("local".parse()?));
    let mut flood = Command::new("head");
    flood.args(["-c", &GIBIBYTE.to_string(), "/dev/zero"]).output_limit(GIBIBYTE);
    let compare = |measure: &str, name, rust: &mut dyn FnMut() -> Result<()>| {
        let [ours, rust] = race(5, [&mut || python.repeat(name, 1), rust])?;
        time_row(measure, ours, ("Rust", rust), Target::AtMost(1.25));
        anyhow::Ok(())
    };
    compare("1 GiB of output, streamed", "stream", &mut || {
        runtime.block_on(async {
            let mut child = sandbox.spawn(&flood).await?;
            let mut stdout = child.stdout.take().context("no stdout")?;
            let mut piece = vec![0; 256 << 10];
            while stdout.read(&mut piece).await? > 0 {}
            ensure!(child.wait().await?.success());
            Ok(())
        })
    })?;
    compare("1 GiB of output, collected", "collect", &mut || {
        ensure!(runtime.block_on(sandbox.output(&flood))?.stdout.len() == GIBIBYTE);
        Ok(())
    })?;
    compare("1,000 commands at once under asyncio", "many", &mut || {
        let command = Command::new("true");
        let calls = (0..1000).map(|_| sandbox.output(&command));
        Ok(runtime.block_on(futures::future::try_join_all(calls)).map(drop)?)
    })
}

struct Python(RefCell<(Child, BufReader<ChildStdout>)>);

impl Python {
    fn start(bench: &Bench) -> Result<Self> {
        let python = std::env::var("BENCH_PYTHON").context("BENCH_PYTHON names no interpreter")?;
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../python/bench.py");
        let mut command = bench.sshd.client(python);
        // Isolated, so that it imports the installed package and not the source beside the script.
        command.args(["-I", script, "ssh:distant"]);
        command.env("HOME", bench.dir.path()).env_remove("XDG_STATE_HOME");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("no stdout")?);
        Ok(Self(RefCell::new((child, answers))))
    }

    fn repeat(&self, measure: &str, count: u32) -> Result<()> {
        let (child, answers) = &mut *self.0.borrow_mut();
        let stdin = child.stdin.as_mut().context("no stdin")?;
        stdin.write_all(format!("{measure} {count}\n").as_bytes())?;
        let mut answer = String::new();
        answers.read_line(&mut answer)?;
        ensure!(answer == "done\n", "Python has failed at {measure}");
        Ok(())
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its stdin, which ends it.
        _ = self.0.get_mut().0.wait();
    }
}

//! Waiting for a line, listing jobs, and reading a tail.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sandwire_testkit::Run;

use crate::measure::{Target, millis, quantile, race, row, succeed, time_row};
use crate::session::Control;

/// Within the default limit on a session's log, so that none of it is dropped.
const LOG_BYTES: usize = 255 << 20;
const RECORDS: usize = 10_000;

/// As many as `jobs` lists, so that both sides print the same number of lines.
const FEW_RECORDS: usize = 50;

/// A difference below this is within the noise.
const NO_SLOWER: Target = Target::AtMost(1.1);

pub(crate) fn run() -> Result<()> {
    latency()?;
    let few = Control::start()?;
    fill(&few, FEW_RECORDS, 10_000)?;
    let many = Control::start()?;
    fill(&many, RECORDS, LOG_BYTES)?;
    // Or the kernel would be writing the log back meanwhile.
    succeed(&mut Command::new("sync"))?;
    scan(&many)?;
    lookups(&few, &many)
}

/// From the moment at which a job is given a line to print, until `wait --for` has exited.
fn latency() -> Result<()> {
    /// For the client to have started and asked.
    const SETTLING: Duration = Duration::from_millis(20);
    let control = Control::start()?;
    let fifo = control.dir.path().join("lines");
    succeed(Command::new("mkfifo").arg(&fifo))?;
    succeed(&mut control.cli(&["run", "--background", "s", "cat ~/lines"]))?;
    let mut lines = File::options().write(true).open(&fifo)?;
    let mut times = Vec::new();
    for round in 0..200 {
        let line = format!("listening on port {round}\n");
        let pattern = format!(r"^listening on \w+ {round}$");
        let mut wait =
            control.cli(&["wait", "--for", &pattern, "s"]).stdout(Stdio::piped()).spawn()?;
        std::thread::sleep(SETTLING);
        let began = Instant::now();
        lines.write_all(line.as_bytes())?;
        let status = wait.wait()?;
        times.push(began.elapsed().as_secs_f64());
        let printed = wait.stdout.and_then(|stdout| BufReader::new(stdout).lines().next());
        ensure!(status.success() && printed.transpose()?.as_deref() == Some(line.trim_end()));
    }
    let median = quantile(&mut times, 0.5);
    let result =
        format!("{}; 99th percentile {}", millis(median), millis(quantile(&mut times, 0.99)));
    row(
        "From a line to the exit of `wait --for`",
        &result,
        "",
        median * 1e3,
        "ms",
        Target::AtMost(2.0),
    );
    Ok(())
}

/// Gives the session `s` this many jobs. The last has the key `server`, prints about `bytes`, and
/// runs on.
fn fill(control: &Control, records: usize, bytes: usize) -> Result<()> {
    let command = sandwire_session::Command::new("echo done");
    for _ in 1..records {
        let output = control.runtime.block_on(control.client.output("s", &command))?;
        ensure!(output.stdout == b"done\n", "{output:?}");
    }
    let mut text = Vec::new();
    let mut random = fastrand::Rng::with_seed(1);
    while text.len() < bytes - 1000 {
        let item = random.u32(..);
        let ms = random.u32(..500);
        writeln!(
            text,
            "12:00:{:02} INFO request served path=/api/items/{item} status=200 in {ms} ms",
            ms % 60
        )?;
    }
    text.extend(b"listening on port 8080\n");
    std::fs::write(control.dir.path().join("text"), text)?;
    succeed(&mut control.cli(&[
        "run",
        "--background",
        "--key",
        "server",
        "s",
        "cat text; sleep 1h",
    ]))?;
    succeed(&mut control.cli(&["wait", "--for", "listening", "s"]))
}

fn scan(control: &Control) -> Result<()> {
    let patterns = [
        ("a word", "listening"),
        ("alternatives in any case", r"(?i)(ready|listening|started) (on|at|in) .*\d+"),
        ("classes alone", r"^[a-z]+\s[a-z]+\s[a-z]+\s\d{4}$"),
    ];
    for (what, pattern) in patterns {
        let wait = || control.cli(&["wait", "--for", pattern, "s"]);
        ensure!(wait().run().ok() == "listening on port 8080\n");
        let [seconds] = race(7, [&mut || succeed(&mut wait())])?;
        let rate = LOG_BYTES as f64 / 1e6 / seconds;
        let measure = format!("`wait --for` {what}, over 255 MiB");
        row(&measure, &millis(seconds), "", rate, "MB/s", Target::AtLeast(500.0));
    }
    Ok(())
}

fn lookups(few: &Control, many: &Control) -> Result<()> {
    let lookups: [(&[&str], usize); 3] = [
        (&["jobs", "s"], 1 + FEW_RECORDS),
        (&["logs", "--tail", "20", "s"], 20),
        (&["logs", "--tail", "20", "--job", "server", "s"], 20),
    ];
    for state in ["live", "ended"] {
        for (arguments, lines) in lookups {
            for control in [few, many] {
                ensure!(control.cli(arguments).run().ok().lines().count() == lines);
            }
            let look = |control: &Control| succeed(control.cli(arguments).stderr(Stdio::null()));
            let [large, small] = race(300, [&mut || look(many), &mut || look(few)])?;
            let measure = format!("`{}`, {state}", arguments.join(" "));
            time_row(&measure, large, ("the small session", small), NO_SLOWER);
        }
        for control in [few, many] {
            control.cli(&["kill", "s"]).run();
        }
    }
    let all = || many.cli(&["jobs", "--all", "s"]);
    ensure!(all().run().ok().lines().count() == 1 + RECORDS);
    let [seconds] = race(7, [&mut || succeed(&mut all())])?;
    let each = seconds * 1e6 / RECORDS as f64;
    row("`jobs --all s`", &millis(seconds), "", each, "µs a job", Target::None);
    Ok(())
}

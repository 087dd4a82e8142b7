//! Every command and library call on an input, and on ten times as much. All go through one agent.

mod library;

use std::process::{Command, Stdio};

use anyhow::Result;
use sandwire_testkit::Daemon;
use serde::Deserialize;
use tempfile::TempDir;

use crate::binary;
use crate::measure::{Target, millis, race_after, row, succeed};

/// Ten, and room for noise and caches. Work that grows as the square gives a hundred.
const MOST_GROWTH: f64 = 20.0;
const ROUNDS: usize = 3;

/// Scripts for bash, in which `$N` is the size.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    measure: String,
    size: usize,
    /// Untimed, at the start.
    #[serde(default)]
    once: String,
    /// Untimed, before each turn.
    #[serde(default)]
    each: String,
    ours: String,
    /// Its name and its script.
    floor: [String; 2],
}

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

/// A scratch home with an agent in it.
struct Place {
    _agent: Daemon,
    dir: TempDir,
}

fn bash(home: &TempDir, script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-ec", script]).current_dir(home).env_clear().env("HOME", home.path());
    command.env("PATH", format!("{}:/usr/bin:/bin", binary("").display()));
    command.env("SANDWIRE_CONNECT", "agent:unix:agent.sock");
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command
}

impl Place {
    fn new() -> Result<Self> {
        let dir = TempDir::new()?;
        let serve = "SANDWIRE_LOG=info exec sandwire-agent serve --listen unix:agent.sock";
        Ok(Self { _agent: Daemon::listening(&mut bash(&dir, serve)), dir })
    }

    fn run(&self, script: &str, size: usize) -> Result<()> {
        succeed(bash(&self.dir, script).env("N", size.to_string()))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        _ = self.run("sandwire-guardian shutdown --all", 0);
    }
}

pub(crate) fn run() -> Result<()> {
    for case in toml::from_str::<Cases>(include_str!("commands.toml"))?.case {
        grow(&case.measure, case.size, &case.floor[0], |place, size| {
            let run = |script| move || place.run(script, size);
            run(&case.once)()?;
            race_after(
                ROUNDS,
                &mut run(&case.each),
                [&mut run(&case.ours), &mut run(&case.floor[1])],
            )
        })?;
    }
    library::run()
}

/// Prints the row for a `race` between us and the floor, at `size` and at ten times that.
fn grow(
    measure: &str,
    size: usize,
    floor: &str,
    race: impl Fn(&Place, usize) -> Result<[f64; 2]>,
) -> Result<()> {
    let small = race(&Place::new()?, size)?;
    let large = race(&Place::new()?, 10 * size)?;
    let both = |who: usize| format!("{}, {}", millis(small[who]), millis(large[who]));
    row(
        &measure.replace("$N", &size.to_string()),
        &both(0),
        &format!("{floor}: {}", both(1)),
        large[0] / small[0],
        "× the time",
        Target::AtMost(MOST_GROWTH),
    );
    Ok(())
}

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use sandwire::exec::Command;
use sandwire::{Address, Connector, Sandbox};
use sandwire_testkit::{Daemon, process};
use tokio::io::AsyncReadExt;

use super::{Footprint, Tally};

const PEAK: usize = 2000;
const HALF: usize = 50_000;

fn command(id: usize, ending: &str) -> (Command, Vec<u8>) {
    let (mut command, width) =
        (Command::new("sh"), 7 + fastrand::usize(..1 << fastrand::u32(..16)));
    command.args(["-c", &format!("echo {id} >>runs; printf %0{width}d {id}; {ending}")]);
    (command, format!("{id:0width$}").into())
}

pub(super) fn run(home: &Path, tally: &mut Tally) -> Result<()> {
    let mut serve = std::process::Command::new(crate::binary("sandwire-agent"));
    let agent = Daemon::listening(
        serve.args(["serve", "--listen", "unix:agent.sock"]).current_dir(home).env("HOME", home),
    );
    let (sandbox, runtime) = (
        Sandbox::new(Connector::new(Address::AgentUnix(home.join("agent.sock")))),
        crate::measure::runtime()?,
    );
    runtime.block_on(half(&sandbox, 0, tally))?;
    let before = Footprint::at_rest(agent.id());
    runtime.block_on(half(&sandbox, HALF, tally))?;
    tally.weigh(agent.id(), before);
    anyhow::ensure!(process::children(agent.id()).is_empty(), "the agent still has children");
    tally.count_runs(&home.join("runs"))
}

async fn half(sandbox: &Sandbox, first: usize, tally: &mut Tally) -> Result<()> {
    // These all wait for their stdin to close, so they are alive at once.
    let mut waiting = Vec::new();
    for id in first..first + PEAK {
        let (command, expected) = command(id, "read line");
        waiting.push((sandbox.spawn(&command).await?, expected));
    }
    for (child, expected) in waiting {
        let mut printed = Vec::new();
        drop(child.stdin);
        child.stdout.context("no stdout")?.read_to_end(&mut printed).await?;
        tally.compare(&printed, &expected);
    }
    let one = async |id| {
        let fate = fastrand::u8(..100);
        let (command, expected) =
            command(id, ["sleep 600 & wait", "kill -9 $$", ""][usize::from(fate.min(2))]);
        let cut = Duration::from_millis(if fate == 0 { fastrand::u64(..100) } else { 600_000 });
        (fate, tokio::time::timeout(cut, sandbox.output(&command)).await, expected)
    };
    let mut ended = futures::stream::iter(first + PEAK..first + HALF).map(one).buffer_unordered(32);
    while let Some((fate, output, expected)) = ended.next().await {
        tally.faults += usize::from(fate < 2);
        if fate > 0 {
            tally.compare(&output??.stdout, &expected);
        }
    }
    Ok(())
}

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use sandwire::session::{Client, Command};
use sandwire::{Address, Connector};
use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, Run};

use super::{Footprint, Tally};

const SESSIONS: usize = 500;

pub(super) fn run(home: &Path, tally: &mut Tally) -> Result<()> {
    let guardian = |arguments: &[&str]| {
        let mut command = std::process::Command::new(crate::binary("sandwire-guardian"));
        command.args(arguments).current_dir(home).env("HOME", home);
        command
    };
    let start = || Daemon::listening(&mut guardian(&["serve", "--listen", "unix:control.sock"]));
    let (mut control, runtime, mut kills) = (start(), crate::measure::runtime()?, 0);
    let client = Client::new(Connector::new(Address::Unix(home.join("control.sock"))));
    let mut soak = || {
        // Killing control cuts every link too.
        let havoc = async {
            loop {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(50..300))).await;
                control.stop(Signal::KILL);
                (control, kills) = (start(), kills + 1);
            }
        };
        runtime.block_on(async {
            tokio::select! {
                ended = rounds(&client, 1..5, tally) => ended,
                never = havoc => never,
            }
        })?;
        runtime.block_on(rounds(&client, 5..6, tally))?;
        let before = Footprint::at_rest(control.id());
        runtime.block_on(rounds(&client, 6..7, tally))?;
        tally.weigh(control.id(), before);
        tally.count_runs(&home.join("runs"))
    };
    let soaked = soak();
    guardian(&["shutdown", "--all", "--connect", "unix:control.sock"]).run().ok();
    tally.faults += kills;
    soaked
}

/// Each shell counts its commands, so one that was replaced prints the wrong number.
async fn rounds(client: &Client, rounds: std::ops::Range<usize>, tally: &mut Tally) -> Result<()> {
    for round in rounds {
        let one = async |session| {
            let width = fastrand::usize(1..60_000);
            let command = Command::new(format!(
                "echo {session}.{round} >>~/runs; printf %0{width}d $((++count))"
            ));
            (client.output(&format!("s{session}"), &command).await, format!("{round:0width$}"))
        };
        let mut ended = futures::stream::iter(0..SESSIONS).map(one).buffer_unordered(32);
        while let Some((output, expected)) = ended.next().await {
            tally.compare(&output?.stdout, expected.as_bytes());
        }
    }
    Ok(())
}

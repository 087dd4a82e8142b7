//! Piped commands in many sessions. Each copies random bytes from its stdin to both its outputs.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use sandwire::session::proto::follow::INPUT_WINDOW_BYTES;
use sandwire::session::{Channel, Client, Command, End, Piece, Stdio};
use sandwire::{Address, Connector};
use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Daemon, Run};

use super::{Footprint, Tally, living_in};

const SESSIONS: usize = 500;
const AT_A_TIME: usize = 32;

/// A link carries about as much as a usual command moves, so most commands are cut at least once.
const LINK_BYTES: Range<usize> = 0..400_000;
const USUAL_INPUT_BYTES: Range<usize> = 0..200_000;

/// One command in this many gets more input than a client may have under way.
const LARGE_INPUT_ODDS: usize = 50;

/// Copies stdin to stdout, and with one added to each byte to stderr.
const COPY: &str = r"{ tee /dev/fd/3 | LC_ALL=C tr '\0-\377' '\1-\377\0' >&2; } 3>&1";

/// A command that takes longer is stuck.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Default)]
struct Outputs {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

pub(super) fn run(home: &Path, tally: &mut Tally) -> Result<()> {
    let guardian = |arguments: &[&str]| {
        let mut command = std::process::Command::new(crate::binary("sandwire-guardian"));
        command.args(arguments).current_dir(home).env("HOME", home).env_remove("XDG_STATE_HOME");
        command
    };
    let start = || Daemon::listening(&mut guardian(&["serve", "--listen", "unix:control.sock"]));
    let mut control = start();
    let mut kills = 0;
    let flaky = home.join("flaky.sock");
    let cuts = link::relay(&flaky, home.join("control.sock"), |_| {
        Fate::CutAfter(fastrand::usize(LINK_BYTES))
    });
    // Each phase has a runtime of its own, which takes the client's connections with it.
    let runtime = crate::measure::runtime;
    let mut soak = || {
        let kill_control = async {
            loop {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(50..300))).await;
                control.stop(Signal::KILL);
                control = start();
                kills += 1;
            }
        };
        runtime()?.block_on(async {
            tokio::select! {
                ended = rounds(&flaky, 1..5, tally) => ended,
                never = kill_control => never,
            }
        })?;
        runtime()?.block_on(rounds(&flaky, 5..6, tally))?;
        let control_before = Footprint::at_rest(control.id());
        let sessions_before = session_descriptors(home, control.id())?;
        runtime()?.block_on(rounds(&flaky, 6..7, tally))?;
        tally.weigh(control.id(), control_before);
        tally.leaked_descriptors +=
            session_descriptors(home, control.id())?.saturating_sub(sessions_before);
        tally.count_runs(&home.join("runs"))
    };
    let soaked = soak();
    guardian(&["shutdown", "--all", "--connect", "unix:control.sock"]).run().ok();
    soaked?;
    let cuts = cuts.load(SeqCst);
    ensure!(cuts > 0 && kills > 0, "the sessions had {cuts} cuts and {kills} kills");
    tally.faults += cuts + kills;
    Ok(())
}

/// How many descriptors the guardians and their shells have open.
fn session_descriptors(home: &Path, control: u32) -> Result<usize> {
    let pids = living_in(home)?.into_iter().filter(|&pid| pid != control);
    Ok(pids.map(process::descriptors).sum())
}

/// Each shell counts its commands, so one that was replaced prints the wrong number.
async fn rounds(socket: &Path, rounds: Range<usize>, tally: &mut Tally) -> Result<()> {
    let client = Client::new(Connector::new(Address::Unix(socket.into())));
    for round in rounds {
        let one = async |session| {
            let input = random_input();
            let text = format!("echo {session}.{round} >>~/runs; echo $((++count)); {COPY}");
            let name = format!("s{session}");
            let got = tokio::time::timeout(PATIENCE, pipe_through(&client, &name, text, &input));
            let got = got.await.context("it is stuck").flatten();
            (input, got.with_context(|| format!("command {round} of session {name}")))
        };
        let mut ended = futures::stream::iter(0..SESSIONS).map(one).buffer_unordered(AT_A_TIME);
        while let Some((input, got)) = ended.next().await {
            let got = got?;
            tally.compare(&got.stdout, &[format!("{round}\n").as_bytes(), &input].concat());
            tally.compare(
                &got.stderr,
                &Vec::from_iter(input.iter().map(|byte| byte.wrapping_add(1))),
            );
        }
    }
    Ok(())
}

fn random_input() -> Vec<u8> {
    let mut len = fastrand::usize(USUAL_INPUT_BYTES);
    if fastrand::usize(..LARGE_INPUT_ODDS) == 0 {
        len += INPUT_WINDOW_BYTES as usize;
    }
    let mut input = vec![0; len];
    fastrand::fill(&mut input);
    input
}

/// A random part of `input` goes with the command, and the rest follows in pieces.
async fn pipe_through(
    client: &Client,
    session: &str,
    text: String,
    input: &[u8],
) -> Result<Outputs> {
    let (early, late) = input.split_at(fastrand::usize(..=input.len()) / 4);
    let mut command = Command::new(text);
    command.stdio(Stdio::Pipes).input(early.to_vec()).open_stdin();
    let (_, mut follower) = client.start(session, &command).await?;
    let mut stdin = follower.stdin().context("the command has no stdin")?;
    let write = async {
        for piece in late.chunks(fastrand::usize(1_000..100_000)) {
            stdin.write(piece.to_vec()).await?;
        }
        anyhow::Ok(stdin.close().await?)
    };
    let read = async {
        let mut outputs = Outputs::default();
        while let Some(piece) = follower.next().await? {
            match piece {
                Piece::Output(Channel::Stdout, data) => outputs.stdout.extend_from_slice(&data),
                Piece::Output(Channel::Stderr, data) => outputs.stderr.extend_from_slice(&data),
                other => bail!("it got {other:?}"),
            }
        }
        ensure!(
            follower.end() == Some(End::Exited { code: 0 }),
            "it ended as {:?}",
            follower.end()
        );
        Ok(outputs)
    };
    let ((), outputs) = tokio::try_join!(write, read)?;
    Ok(outputs)
}

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytes::BytesMut;
use sandwire_exec_proto::{Decoder, Encoder, Frame, RawFrame};
use sandwire_testkit::{Daemon, PATIENCE};
use serde::Deserialize;

use super::{Tally, Verdict, refused, same};

/// How the names begin of the cases that only Go's JSON library produces or needs.
const GO_ONLY: [&str; 6] = [
    "key_long_s",
    "duplicate_",
    "data_as_byte_array",
    "minus_zero",
    "invalid_utf8",
    "lone_surrogates",
];

#[derive(Deserialize)]
struct Case {
    name: String,
    input: Option<String>,
    canonical: Option<String>,
}

#[derive(Deserialize)]
struct Session {
    name: String,
    events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Client(String),
    Agent(String),
    ClientShutdown(serde::de::IgnoredAny),
}

pub(super) fn check(dir: &Path, binaries: &Path, tally: &mut Tally) -> Result<()> {
    tally.lines(&dir.join("frames.ndjson"), |line| {
        let (raw, mut written) = (RawFrame::parse(line.as_bytes())?, BytesMut::new());
        raw.write(&mut written)?;
        same(str::from_utf8(&written)?, line)?;
        // A typed frame drops the fields that its type has no use for.
        let fits_its_type = RawFrame::from(Frame::from(raw.clone())) == raw;
        if fits_its_type { same(&*canonical(line)?, line) } else { Ok(Verdict::Passed) }
    })?;
    tally.records(&dir.join("tolerated.ndjson"), |case: Case| {
        if GO_ONLY.iter().any(|oddity| case.name.starts_with(oddity)) {
            return Ok(Verdict::Skipped(format!("{} is an oddity of Go's JSON", case.name)));
        }
        same(Some(canonical(&case.input.context("no input")?)?), case.canonical)
    })?;
    tally.records(&dir.join("rejected.ndjson"), |case: Case| {
        refused(Decoder::new().decode_eof(&mut case.input.context("no input")?.as_str().into()))
    })?;

    let scratch = tempfile::tempdir()?;
    let mut agent = Command::new(binaries.join("sandwire-agent"));
    agent.args(["serve", "--listen", "unix:agent.sock"]).current_dir(&scratch).env_clear();
    let _agent = Daemon::listening(agent.envs([
        ("PATH", "/usr/bin:/bin"),
        ("KEPT", "agent"),
        ("CLASH", "agent"),
    ]));
    tally.records(&dir.join("sessions.ndjson"), |session| {
        replay(session, &UnixStream::connect(scratch.path().join("agent.sock"))?)
    })
}

fn canonical(input: &str) -> Result<String> {
    let (mut decoder, mut input, mut output) = (Decoder::new(), input.into(), BytesMut::new());
    while let Some(frame) = decoder.decode_eof(&mut input)? {
        Encoder::new().encode(&frame, &mut output)?;
    }
    Ok(String::from_utf8(output.into())?)
}

fn replay(session: Session, mut socket: &UnixStream) -> Result<Verdict> {
    socket.set_read_timeout(Some(PATIENCE))?;
    let mut answers = BufReader::new(socket).lines().map_while(Result::ok);
    for event in session.events {
        match event {
            Event::Client(bytes) => {
                ensure!(!bytes.contains("reseed"), "a reseed must never reach a live agent");
                // The command may have ended already.
                _ = socket.write_all(bytes.as_bytes());
            }
            Event::ClientShutdown(_) => socket.shutdown(std::net::Shutdown::Write)?,
            Event::Agent(line) => {
                same(
                    fixed_part(&answers.next().context("closed early")?),
                    fixed_part(line.trim_end()),
                )?;
            }
        }
    }
    if session.name == "malformed_first_frame" {
        let answer = answers.next().unwrap_or_default();
        ensure!(answer.starts_with(r#"{"type":"error""#), "closed in silence, as upstream does");
    }
    same(answers.next(), None)
}

/// A line without its pid, or its JSON parser's own words.
fn fixed_part(line: &str) -> &str {
    let cut = [r#""pid":"#, "decode frame: "].iter().find_map(|mark| line.find(mark));
    &line[..cut.unwrap_or(line.len())]
}

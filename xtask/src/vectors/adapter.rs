use std::path::Path;

use anyhow::Result;
use sandwire_adapter::Adapter;
use sandwire_adapter_proto::{Checkpoint, Event, Execution, Message, Operation, Request};
use serde::Deserialize;

use super::{Tally, refused, same};

#[derive(Deserialize)]
struct Sent {
    stdin: String,
}

#[derive(Deserialize)]
struct Transcript {
    operation: Operation,
    resume_from: Option<Checkpoint>,
    stdout: String,
    exit: u8,
    verdict: String,
}

pub(super) fn check(dir: &Path, tally: &mut Tally) -> Result<()> {
    tally.records(&dir.join("requests.ndjson"), |Sent { stdin }| {
        same(String::from_utf8(Request::parse(stdin.as_bytes())?.to_line()?)?, stdin)
    })?;
    tally.records(&dir.join("invalid_requests.ndjson"), |Sent { stdin }| {
        refused(Request::parse(stdin.as_bytes()))
    })?;
    tally.records(&dir.join("event_ids.ndjson"), |event: Event| {
        same(event.derived_id(), event.event_id)
    })?;
    tally.lines(&dir.join("messages.ndjson"), |line| {
        same(&*String::from_utf8(Message::parse(line.as_bytes())?.to_line())?, line)
    })?;

    let (scratch, runtime) =
        (tempfile::tempdir()?, tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    sandwire_testkit::write_script(&scratch.path().join("adapter"), "cat stdout; exit $(cat exit)");
    let adapter = Adapter::new(scratch.path().join("adapter"), scratch.path())?;
    tally.records(&dir.join("transcripts.ndjson"), |transcript: Transcript| {
        std::fs::write(scratch.path().join("stdout"), transcript.stdout)?;
        std::fs::write(scratch.path().join("exit"), transcript.exit.to_string())?;
        let mut execution = Execution {
            session_id: "s-1".into(),
            resume_from: transcript.resume_from,
            ..sandwire_testkit::execution("bead-1", 1)
        };
        execution
            .resume_from
            .iter()
            .for_each(|resumed| execution.claim_token.clone_from(&resumed.claim_token));
        let outcome = runtime.block_on(async {
            match transcript.operation {
                Operation::Resolve => adapter.resolve(&execution).await.map(drop),
                Operation::Execute => adapter.execute(&execution)?.finish().await.map(drop),
                Operation::Cancel => adapter.cancel((&execution).into()).await,
            }
        });
        same(
            outcome.map_or_else(
                |error| if error.is_fatal() { "fatal" } else { "error" },
                |()| "accepted",
            ),
            &transcript.verdict,
        )
    })
}

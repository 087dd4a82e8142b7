use std::fmt::Debug;
use std::path::Path;

use anyhow::{Context, Result};
use bytes::BytesMut;
use sandwire_fs_proto::{Message, Reply, Request, split};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Tally, Verdict, refused, same};

#[derive(Deserialize)]
struct Case {
    direction: String,
    hex: String,
    id: Option<u32>,
    value: Option<Value>,
    reencoded_hex: Option<String>,
}

pub(super) fn check(dir: &Path, tally: &mut Tally) -> Result<()> {
    for file in ["requests.jsonl", "replies.jsonl", "lenient.jsonl", "invalid.jsonl"] {
        tally.records(&dir.join(file), |case: Case| match case.direction.as_str() {
            "request" => check_case::<Request>(case),
            "reply" => check_case::<Reply>(case),
            _ => refused(split(&mut hex::decode(case.hex)?[..].into())),
        })?;
    }
    Ok(())
}

fn check_case<M: Message + DeserializeOwned + PartialEq + Debug>(case: Case) -> Result<Verdict> {
    let bytes = hex::decode(&case.hex)?;
    let (Some(id), Some(mut value)) = (case.id, case.value) else {
        return refused(M::decode(bytes.into()));
    };
    if let Some(data) = value["data"].as_str() {
        value["data"] = json!(hex::decode(data)?);
    }
    // Our replies hold these as records, and the vectors spread them out.
    for record in ["processes", "pane"].into_iter().zip(["Procs", "PaneProcs"]) {
        if case.direction == "reply" && value["type"] == record.1 {
            value = json!({"type": record.1, record.0: value});
        }
    }
    let (expected, mut encoded) = (serde_json::from_value::<M>(value)?, BytesMut::new());
    expected.encode(id, &mut encoded)?;
    same(M::decode(split(&mut bytes[..].into())?.context("half a frame")?)?, (id, expected))?;
    same(hex::encode(encoded), case.reencoded_hex.unwrap_or(case.hex))
}

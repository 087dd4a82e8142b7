use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sandwire_session_proto::{Capability, Method, Request, Response};
use serde_json::{Value, json};

use super::{Tally, Verdict, same};
use crate::fixtures::json_keeps;

pub(super) fn check(dir: &Path, tally: &mut Tally) -> Result<()> {
    // The script's requests are not upstream's own bytes, and some are wrong on purpose.
    for (file, requests_are_canonical) in [("adapter-life.txt", true), ("scripted-life.txt", false)]
    {
        let mut asked = HashMap::new();
        tally.lines(&dir.join(file), |line| {
            let (connection, body) =
                line[2..].trim_end_matches('\n').split_once(' ').context("no body")?;
            if line.starts_with('>') {
                let request = Request::parse(body.as_bytes())?;
                let canonical =
                    request.method().and_then(|method| method.canonical_request(&request));
                asked.insert(
                    (connection.to_owned(), request.id),
                    request.method().ok().filter(|_| canonical.is_ok()),
                );
                return if requests_are_canonical {
                    same(&*serde_json::to_string(&canonical?)?, body)
                } else {
                    Ok(Verdict::Passed)
                };
            }
            let response = Response::parse(body.as_bytes())?;
            let method =
                asked.remove(&(connection.to_owned(), response.id)).context("nobody asked")?;
            ensure!(
                method.is_some() || body.contains(r#""error":{"code""#),
                "upstream took a request that we refuse"
            );
            same(
                &*serde_json::to_string(
                    &method.unwrap_or(Method::Hello).canonical_response(&response)?,
                )?,
                body,
            )
        })?;
    }

    let frozen: Value = serde_json::from_slice(&std::fs::read(dir.join("daemon-wire-v1.json"))?)?;
    let names =
        |list: &str| frozen[list].as_array().into_iter().flatten().filter_map(Value::as_str);
    for name in names("methods") {
        let verdict = match name {
            "session.release_temporary" => {
                Ok(Verdict::Skipped("an optional method, not advertised".into()))
            }
            _ => same(name.parse::<Method>().is_ok(), true),
        };
        tally.record(name, verdict);
    }
    names("capabilities")
        .for_each(|name| tally.record(name, same(name.parse::<Capability>().is_ok(), true)));
    for (name, sample) in frozen["samples"].as_object().context("no samples")? {
        tally.record(name, check_sample(name, sample));
    }
    Ok(())
}

fn check_sample(name: &str, sample: &Value) -> Result<Verdict> {
    let methods = [
        ("rpc_request", Method::List),
        ("rpc_response", Method::Kill),
        ("hello", Method::Hello),
        ("session_info", Method::Info),
        ("journal", Method::ReadOutput),
        ("prune", Method::Prune),
        ("shutdown", Method::Shutdown),
    ];
    let (_, method) = methods
        .iter()
        .find(|(opening, _)| name.starts_with(opening))
        .context("an unknown sample")?;
    let envelope = if name.starts_with("rpc_") {
        sample.clone()
    } else {
        json!({"jsonrpc": "2.0", "id": 1, "result": sample})
    };
    let body = serde_json::to_vec(&envelope)?;
    let again = match name {
        "rpc_request" => serde_json::to_vec(&method.canonical_request(&Request::parse(&body)?)?)?,
        _ => serde_json::to_vec(&method.canonical_response(&Response::parse(&body)?)?)?,
    };
    if name.contains("legacy") {
        same(json_keeps(&body, &again)?, true)
    } else {
        same(serde_json::from_slice(&again)?, envelope)
    }
}

//! Framing, envelopes, names and negotiation.

use bytes::BytesMut;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandwire_session_proto::action::{Action, ActionCommand, ActionParams};
use sandwire_session_proto::*;
use serde_json::json;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_chunk_is_written_as_any_response(id: u64, data: Vec<u8>, closed: bool, job in proptest::option::of(r#""data":"|.*"#)) {
        let job = job.map(|id| stream::Job { id, started_at_unix_ms: 1, end: None, ..Default::default() });
        let chunk = stream::Chunk { data: data.into(), closed, job, ..stream::Chunk::default() };
        let (mut quick, mut general) = (BytesMut::new(), BytesMut::new());
        frame::write_chunk(id, &chunk, &mut quick).unwrap();
        frame::write(&Response::new::<call::Read>(id, Ok(&chunk)), &mut general).unwrap();
        prop_assert_eq!(quick, general);
    }

    #[test]
    fn requests_survive_any_cutting(sent in vec((any::<u64>(), ".*", 0..100_000u32), 0..4), piece in 1..300usize) {
        let params = |text: &str, wait: u32| {
            let mut params = ActionParams::new(Snapshot::new(text, "/"), Action::command(text), text);
            params.command.wait_for_seconds = Some(wait as f32 / 7.0);
            params
        };
        let mut wire = BytesMut::new();
        for (id, text, wait) in &sent {
            frame::write(&Request::new::<call::RunAction>(*id, &params(text, *wait)).unwrap(), &mut wire).unwrap();
        }
        let (mut input, mut received) = (BytesMut::new(), Vec::new());
        for piece in wire.chunks(piece) {
            input.extend_from_slice(piece);
            while let Some(body) = frame::split(&mut input).unwrap() {
                let request = Request::parse(&body).unwrap();
                received.push((request.id, request.params::<call::RunAction>().unwrap()));
            }
        }
        let sent: Vec<_> = sent.iter().map(|(id, text, wait)| (*id, params(text, *wait))).collect();
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn a_normal_name_stays_as_it_is(name in "x.{0,120}") {
        let id = ThreadId::new(&name).unwrap();
        prop_assert!(id.as_str().len() <= 96);
        prop_assert_eq!(ThreadId::new(id.as_str()).unwrap(), id);
    }
}

#[test]
fn names_are_normalised() {
    let normal = |name: &str| ThreadId::new(name).map(|id| id.to_string()).ok();
    assert_eq!(normal("büild_1").unwrap(), "büild_1");
    assert_eq!(normal("a-b").unwrap(), "ab_2a89df63");
    assert_eq!(normal(&"é".repeat(49)).unwrap().len(), 86 + 9);
    assert_eq!(normal("--"), None);
}

#[test]
fn shorthand_reads_as_the_long_form() {
    let forms = [
        json!({"thread_id": "t", "action_json": {"command": "ls", "allow_multi": true}}),
        json!({"thread_id": "t", "action_json": r#"{"type":"command","command":"ls","allow_multi":true}"#}),
        json!({"thread_id": "t", "command": "ls", "allow_multi": true, "wait_policy": "x"}),
    ];
    for form in forms {
        assert_eq!(
            serde_json::from_value::<ActionCommand>(form).unwrap().action_json,
            Action::command("ls")
        );
    }
}

#[test]
fn another_major_is_refused_and_any_minor_is_not() {
    let mut hello =
        Hello::new(Role::Control, &[Capability::Streams, Capability::Idempotency], "e".into(), 1);
    hello.protocol_minor = 99;
    hello.capabilities.push("from_the_future".into());
    let agreed = hello.negotiate(&[Capability::Streams]).unwrap();
    assert!(agreed.has(Capability::Streams) && !agreed.has(Capability::Idempotency));
    hello.protocol_major = 2;
    insta::assert_snapshot!(hello.negotiate(&[]).unwrap_err(), @"the daemon speaks protocol 2, and this client speaks 1");
}

#[test]
fn lengths_run_from_one_to_the_limit() {
    assert!(matches!(frame::split(&mut b"\0\0\0\0"[..].into()), Err(frame::Error::Empty)));
    assert!(matches!(frame::split(&mut b"\0\x80\0\0"[..].into()), Ok(None)));
    assert!(matches!(frame::split(&mut b"\0\x80\0\x01"[..].into()), Err(frame::Error::TooLong(_))));
}

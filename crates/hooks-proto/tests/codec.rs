//! Frames as models and JavaScript really make them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandwire_hooks_proto::*;

fn gate(tool: &str, params: &str) -> Result<Event, Undecodable> {
    let line = format!(
        r#"{{"seq":9,"hook":"before_tool_call","event":{{"toolName":{tool},"params":{params}}}}}"#
    );
    match Provider::OpenClaw.decode(line.as_bytes())?.body {
        Body::Event(event) => Ok(*event),
        other => panic!("{other:?}"),
    }
}

#[test]
fn subjects_are_what_the_host_would_act_on() {
    for (tool, params, subjects) in [
        ("exec", r#"{"command":"rm","Command":"ls"}"#, &["rm"][..]),
        ("exec", r#"{"command":"ls","c\u006fmmand":"rm"}"#, &["rm"]),
        ("exec", r#"{"command":["sh","-c","a b"]}"#, &["sh -c 'a b'"]),
        ("exec", r#""{\"command\":\"a\\ud83d\"}""#, &["a\u{fffd}"]),
        ("exec", r#"{"\udc00":1,"command":"\\ud83d"}"#, &["\\ud83d"]),
        (
            "apply_patch",
            r#"{"input":"*** Update File: a\n*** Move to: b\n+*** Add File: c"}"#,
            &["a", "b"],
        ),
        ("web_fetch", r#"{"url":"http:\/\/x"}"#, &["http://x"]),
    ] {
        assert_eq!(gate(&format!("{tool:?}"), params).unwrap().subjects(), subjects);
    }
}

#[test]
fn a_gate_that_cannot_be_read_can_still_be_answered() {
    let nested = |depth| format!(r#"{{"x":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert!(gate(r#""exec""#, &nested(MAX_DEPTH - 3)).is_ok());
    for (tool, params, fault) in [
        (r#""exec""#, &*nested(MAX_DEPTH - 2), Fault::TooDeep),
        (r#""exec""#, "{", Fault::Malformed),
        ("7", "{}", Fault::Mistyped("tool name or command")),
        (r#""exec""#, r#"{"command":["rm",1]}"#, Fault::Mistyped("tool name or command")),
    ] {
        assert_eq!(
            gate(tool, params).unwrap_err(),
            Undecodable { fault, seq: Some(9), kind: Kind::ToolPre, hook: "before_tool_call" }
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_javascript_string_is_read(units in prop::collection::vec(prop_oneof![0xD7FE..0xD802_u16, 0xDBFE..0xDC02_u16, 0x5B..0x5D_u16], 0..9)) {
        let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
        let event = gate(r#""exec""#, &format!(r#"{{"command":"{escaped}"}}"#)).unwrap();
        prop_assert_eq!(event.subjects(), [String::from_utf16_lossy(&units)]);
    }

    #[test]
    fn any_damage_after_the_start_gets_a_reply_of_one_line(tail in r#"[\\u"{}\[\]d8é:,\r]{0,24}"#, reason in "(?s).*") {
        let line = format!(r#"{{"seq":3,"hook":"tool.execute.before",{tail}"#);
        let refused = Provider::OpenCode.decode(line.as_bytes()).unwrap_err();
        let mut reply = Vec::new();
        Decision::deny(reason).write(refused.seq.unwrap(), &Event::new(Provider::OpenCode, refused.kind), &mut reply);
        prop_assert_eq!(reply.iter().filter(|byte| **byte == b'\n').count(), 1);
        let reply: serde_json::Value = serde_json::from_slice(&reply).unwrap();
        prop_assert!(reply["seq"] == 3 && reply["error"].as_str().is_some_and(|error| !error.is_empty()));
    }
}

//! Any line is judged, and soon.

#![no_main]

use std::sync::LazyLock;

use sandwire_hooks::Policy;
use sandwire_hooks::proto::{Event, Kind, Provider, Tool};

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    Policy::parse("[[rule]]\nruns = 'git push -f'\ndecision = 'deny'", "/policy".as_ref()).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut event = Event::new(Provider::Claude, Kind::ToolPre);
    let input = serde_json::value::to_raw_value(&serde_json::json!({ "command": text })).unwrap();
    event.tool = Some(Tool::new(&event.session, "id".into(), "bash".into(), Some(&input)));
    POLICY.explain(&event);
});

//! Any line is judged, and soon, by rules about commands and about paths.

#![no_main]

use std::sync::LazyLock;

use sandwire_hooks::proto::{Kind, Provider};
use sandwire_hooks::{Policy, sample_event};

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    Policy::parse(&Policy::starter("policy"), "/nowhere/policy".as_ref()).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    for tool in ["Bash", "PowerShell"] {
        let event = sample_event(Provider::Claude, Kind::ToolPre, tool, text);
        POLICY.explain(&event);
        POLICY.why_not_allowed(&event);
    }
});

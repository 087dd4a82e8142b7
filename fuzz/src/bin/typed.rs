//! What people type: addresses, files of variables, and policies.

#![no_main]

#[path = "../../../crates/cli/src/env_file.rs"]
mod env_file;

use sandwire_connect::Address;
use sandwire_hooks::Policy;
use sandwire_hooks::proto::{Body, Provider};
use sandwire_transport::ListenAddress;

const CALLS: [&str; 2] = [
    r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"git -C a push *"}}"#,
    r#"{"hook_event_name":"PreToolUse","tool_name":"Read","tool_input":{"path":"/a/b/.env"}}"#,
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(address) = text.parse::<Address>() {
        assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
    }
    if let Ok(address) = text.parse::<ListenAddress>() {
        assert_eq!(address.to_string().parse::<ListenAddress>().unwrap(), address);
    }
    for (name, _) in env_file::parse(text).unwrap_or_default() {
        assert!(!name.is_empty() && !name.contains('='));
    }
    // By itself the fuzzer would take long to reach the patterns.
    let rule = |key| format!("[[rule]]\ndecision = 'deny'\n{key} = '''{text}'''");
    for policy in ["matches", "runs", "path"].map(rule).into_iter().chain([text.into()]) {
        let Ok(policy) = Policy::parse(&policy, "/policy.toml".as_ref()) else { continue };
        for call in CALLS {
            let Body::Event(event) = Provider::Claude.decode(call.as_bytes()).unwrap().body else {
                panic!("it is an event")
            };
            policy.explain(&event);
        }
    }
});

//! Whatever the frame, its reply is one line.

#![no_main]

use sandwire_hooks_proto::{Body, Decision, Provider};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    for provider in [Provider::OpenCode, Provider::OpenClaw, Provider::Claude] {
        if let Ok(Body::Event(event)) = provider.decode(line).map(|frame| frame.body) {
            let (mut decision, mut reply) = (Decision::deny(event.subjects().concat()), Vec::new());
            decision.context = Some(String::new());
            decision.write(1, &event, &mut reply);
            assert_eq!(reply.iter().position(|byte| *byte == b'\n'), Some(reply.len() - 1));
        }
    }
});

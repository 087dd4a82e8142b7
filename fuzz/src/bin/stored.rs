//! A session's files, in any state that a crash or a bad disk could leave.

#![no_main]

#[allow(dead_code, unused_imports, reason = "only its readers are called")]
#[path = "../../../crates/session/src/server/store/mod.rs"]
mod store;

use std::time::Duration;

use sandwire_session_proto::ThreadId;
use sandwire_session_proto::stream::{Chunk, ClaimParams};

const JOB: &str = "0123456789abcdef";
const RECORD: &str = r#"{"id":"0123456789abcdef","started_at_unix_ms":1,"owner":0,"request":""}"#;

fn random() -> u64 {
    0
}

libfuzzer_sys::fuzz_target!(|files: ([&[u8]; 5], u8, u64)| {
    let ([manifest, record, claim, first_index, second_index], second, offset) = files;
    let root = tempfile::tempdir_in("/dev/shm").unwrap();
    let (store, name) = (store::Store::create(root.path()).unwrap(), ThreadId::new("s").unwrap());
    let session = store.session(&name);
    drop(session.claim(&name).unwrap());
    let write =
        |name: &str, bytes: &[u8]| std::fs::write(session.path().join(name), bytes).unwrap();
    write("session.json", manifest);
    write(&format!("jobs/{JOB}"), &[RECORD.as_bytes(), b"\n", record].concat());
    write(&format!("../../claims/{}", store::digest("", 12)), claim);
    for (start, index) in [(0, first_index), (100 + u64::from(second), second_index)] {
        write(&format!("log/{start:020}.out"), &[b'x'; 100]);
        write(&format!("log/{start:020}.idx"), index);
    }

    let (log, record) = (store::Log::open(&session).unwrap(), session.read_record(None).unwrap());
    let record = record.expect("its first line is whole");
    // A reader must get on, or it would ask for ever.
    let advances =
        |chunk: Chunk| assert!(chunk.next_offset > offset || chunk.next_offset >= chunk.end_offset);
    advances(log.read(offset, true).unwrap());
    advances(log.read_job(&record, offset).unwrap());
    let propose = Some("s".into());
    _ = store.claim(ClaimParams {
        name: String::new(),
        generation: 1,
        proof: String::new(),
        propose,
    });
    store.expire(Duration::from_secs(second.into())).and(store.shrink_to(offset)).unwrap();
});

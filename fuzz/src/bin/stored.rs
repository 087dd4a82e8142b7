//! A session's files, in any state that a crash or a bad disk could leave.

#![no_main]

#[allow(dead_code, reason = "nothing here waits for more output")]
#[path = "../../../crates/session/src/server/reading.rs"]
mod reading;
#[allow(dead_code, unused_imports, reason = "only its readers are called")]
#[path = "../../../crates/session/src/server/store/mod.rs"]
mod store;

use std::time::Duration;

use sandwire_session_proto::ThreadId;
use sandwire_session_proto::stream::ClaimParams;

use self::reading::{Part, Reading, constant};

const JOB: &str = "0123456789abcdef";
const SEGMENT_BYTES: usize = 100;

/// Each read passes at least a byte of the two segments, but for one that finds their end.
const MOST_READS: usize = 2 * SEGMENT_BYTES + 1;

fn random() -> u64 {
    0
}

libfuzzer_sys::fuzz_target!(|input: ([&[u8]; 6], u8, u8, Option<u16>, u64)| {
    let (files, second_start, read_bytes, job_bytes, offset) = input;
    let [manifest, more_record, claim, leaders, first_index, second_index] = files;
    let root = tempfile::tempdir_in("/dev/shm").unwrap();
    let store = store::Store::create(root.path()).unwrap();
    let name = ThreadId::new("s").unwrap();
    let session = store.session(&name);
    drop(session.claim(&name).unwrap());

    let write =
        |name: &str, bytes: &[u8]| std::fs::write(session.path().join(name), bytes).unwrap();
    // Without a count of bytes it is a job that was lost, whose end a reader has to find.
    let record = serde_json::json!({
        "id": JOB, "started_at_unix_ms": 1, "owner": 0, "request": "",
        "bytes": job_bytes, "end": job_bytes.map(|_| serde_json::json!({"how": "stopped"})),
    });
    write("session.json", manifest);
    write(&format!("jobs/{JOB}"), &[record.to_string().as_bytes(), b"\n", more_record].concat());
    write(&format!("../../claims/{}", store::digest("", 12)), claim);
    write("leaders.1", leaders);
    write("reports", more_record);
    for (start, index) in [(0, first_index), (1 + u64::from(second_start), second_index)] {
        write(&format!("log/{start:020}.out"), &[b'x'; SEGMENT_BYTES]);
        write(&format!("log/{start:020}.idx"), index);
    }

    let log = constant(store::Log::open(&session).unwrap());
    let record = session.latest_record().unwrap().expect("its first line is whole");
    let record = constant(record.abandoned());
    let reports = Part::Reports { record: record.clone(), path: session.reports() };
    for part in [Part::Log, Part::Terminal, Part::job(record), reports] {
        read_all(Reading::new(log.clone(), part, offset), 1 + usize::from(read_bytes));
    }

    assert_eq!(session.leaders().len(), usize::from(str::from_utf8(leaders).is_ok()));
    let propose = Some("s".into());
    _ = store.claim(ClaimParams {
        name: String::new(),
        generation: 1,
        proof: String::new(),
        propose,
        ..Default::default()
    });
    store.expire(Duration::from_secs(second_start.into())).unwrap();
    store.shrink_to(offset).unwrap();
});

/// A reader must get on or have caught up, or it would ask for ever.
fn read_all(mut reading: Reading, read_bytes: usize) {
    for _ in 0..MOST_READS {
        let mut offset = reading.offset();
        let batch = reading.read_at_most(read_bytes).unwrap();
        offset += batch.gone;
        for span in batch.spans {
            assert!(span.next_offset > offset, "a client that resumes here sees bytes twice");
            offset = span.next_offset;
        }
        assert!(reading.offset() >= offset);
        if reading.has_caught_up() {
            return;
        }
    }
    panic!("the reader stays at {}", reading.offset());
}

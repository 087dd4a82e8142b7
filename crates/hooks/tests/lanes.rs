//! Deadlines and queues, on a clock that the test controls.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sandwire_hooks::proto::{Decision, Event, Provider};
use sandwire_hooks::{Daemon, Failure, Handler, HandlerError};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::Instant;

type Records = Arc<Mutex<Vec<(Instant, String, String)>>>;

/// Hangs, or panics if the session is called so.
struct Broken(Records);

impl Handler for Broken {
    async fn decide(&self, event: &Arc<Event>, _: Instant) -> Result<Decision, HandlerError> {
        assert_ne!(event.session.id, "panic");
        std::future::pending().await
    }

    fn record(
        &self,
        event: &Event,
        _: &Decision,
        failure: Option<&Failure>,
    ) -> std::io::Result<()> {
        self.0.lock().unwrap().push((
            Instant::now(),
            event.session.id.clone(),
            format!("{:?}", failure.unwrap()),
        ));
        Ok(())
    }
}

fn frame(hook: &str, session: impl std::fmt::Display, timeout: u32, padding: &str) -> String {
    format!(
        r#"{{"seq":1,"hook":"{hook}","event":{{"toolName":"exec","x":"{padding}"}},"ctx":{{"sessionId":"{session}"}},"timeoutMs":{timeout}}}"#
    ) + "\n"
}

/// The clock stands still until `early_replies` have come. It would otherwise run on while another
/// thread decodes frames.
async fn serve(frames: String, early_replies: usize) -> (String, Vec<(Duration, String, String)>) {
    let records = Records::default();
    let start = Instant::now();
    let (output, from_daemon) = tokio::io::duplex(1 << 20);
    let daemon = Daemon::new(Provider::OpenClaw, Broken(records.clone()));
    let (release_clock, released) = std::sync::mpsc::channel::<()>();
    // A paused clock does not move while a blocking task runs.
    tokio::task::spawn_blocking(move || released.recv());
    let read = async {
        let mut from_daemon = BufReader::new(from_daemon);
        let mut replies = String::new();
        for _ in 0..early_replies {
            from_daemon.read_line(&mut replies).await.unwrap();
        }
        drop(release_clock);
        from_daemon.read_to_string(&mut replies).await.unwrap();
        replies
    };
    let (served, replies) = tokio::join!(daemon.serve(frames.as_bytes(), output), read);
    served.unwrap();
    let records = records
        .lock()
        .unwrap()
        .drain(..)
        .map(|(at, session, failure)| (at - start, session, failure))
        .collect();
    (replies, records)
}

#[tokio::test(start_paused = true)]
async fn each_gate_has_its_own_deadline_from_its_arrival() {
    let gates = [("slow", 10_000), ("panic", 1000), ("quick", 1000), ("default", 0)];
    let (replies, records) = serve(
        gates.map(|(name, timeout)| frame("before_tool_call", name, timeout, "")).concat(),
        0,
    )
    .await;
    assert_eq!(replies.matches(r#""block":true"#).count(), 4);
    insta::assert_snapshot!(format!("{records:?}"), @r#"[(0ns, "panic", "Panicked"), (900ms, "quick", "TimedOut"), (9s, "slow", "TimedOut"), (55s, "default", "TimedOut")]"#);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_drops_its_oldest_by_count_and_by_bytes() {
    for (count, padding, kept) in [(5000, 0, 4096), (20, 4 << 20, 15)] {
        let padding = "x".repeat(padding);
        let (replies, records) = serve(
            (0..count).map(|session| frame("llm_input", session, 0, &padding)).collect(),
            count,
        )
        .await;
        assert_eq!((replies.lines().count(), records.len()), (count, count));
        let handled: Vec<usize> = records
            .iter()
            .filter(|record| record.2 == "TimedOut")
            .map(|record| record.1.parse().unwrap())
            .collect();
        // The handler may have taken one before the queue filled.
        assert!(
            handled.len() <= kept + 1 && handled.ends_with(&Vec::from_iter(count - kept..count)),
            "{handled:?}"
        );
    }
}

//! The actions that describe the screen. Their headers are part of the wire format.

use std::time::{Duration, Instant};

use super::Winx;
use super::actions::{Subject, seconds};
use super::body::Body;
use crate::server::guardian::core::rows;

/// More changed rows than this are shown as a whole screen.
const MAX_DIFF_ROWS: usize = 10;

/// A screen that does not change for this long counts as settled too.
const FIRST_CHANGE_WAIT: Duration = Duration::from_millis(2500);

/// A flood is looked at no more often than this.
const GLANCE: Duration = Duration::from_millis(20);

pub(super) struct Turn {
    quiet: Duration,
    timeout: Duration,
}

impl Turn {
    pub(super) fn new(quiet_ms: Option<u64>, timeout_seconds: Option<f32>) -> Self {
        Self {
            quiet: Duration::from_millis(quiet_ms.unwrap_or(600).clamp(50, 10_000)),
            timeout: seconds(timeout_seconds.unwrap_or(30.0).clamp(0.5, 600.0)),
        }
    }
}

fn last(rows: &[String], count: Option<usize>) -> String {
    let count = count.filter(|&count| count > 0).unwrap_or(rows.len());
    if rows.is_empty() {
        "(screen is empty)".into()
    } else {
        rows[rows.len().saturating_sub(count)..].join("\n")
    }
}

impl Winx {
    /// With `diff_for`, only what has changed since that consumer's last diff.
    pub(super) async fn describe_screen(
        &self,
        subject: &Subject,
        lines: Option<usize>,
        diff_for: Option<&String>,
    ) -> Body {
        let look = |screen: &vt100::Screen, _| {
            (rows(screen), screen.cursor_position(), screen.alternate_screen())
        };
        let (now, (row, column), alternate) = subject.slot.screen.look(look).await;
        let mut shown = last(&now, lines);
        if let Some(consumer) = diff_for {
            let key = format!("{}/{consumer}", subject.background_id().unwrap_or_default());
            let mut seen = self.seen_screens.borrow_mut();
            if let Some(changes) = seen.remove(&key).and_then(|before| changes(&before, &now)) {
                shown = changes;
            }
            seen.insert(key, now);
        }
        let alternate = if alternate { " [alt-screen]" } else { "" };
        let diff = if diff_for.is_some() { " (diff)" } else { "" };
        Body::Screen(format!(
            "--- live screen{alternate} [cursor row={} col={}]{diff} ---\n{shown}",
            row + 1,
            column + 1
        ))
    }
}

/// `None` if too much has changed.
fn changes(before: &[String], now: &[String]) -> Option<String> {
    let text = |rows: &[String], at: usize| rows.get(at).cloned().unwrap_or_default();
    let changed = (0..now.len().max(before.len())).filter(|&at| text(now, at) != text(before, at));
    let changed: Vec<_> = changed.map(|at| format!("{}: {}", at + 1, text(now, at))).collect();
    match changed.len() {
        0 => Some("(no change since last screen)".into()),
        1..=MAX_DIFF_ROWS => Some(format!("(changed lines only)\n{}", changed.join("\n"))),
        _ => None,
    }
}

pub(super) async fn await_turn(
    subject: &Subject,
    turn: Turn,
    recognizer: Option<&str>,
    lines: Option<usize>,
) -> Body {
    let began = Instant::now();
    let look = || subject.slot.screen.look(|screen, _| rows(screen));
    let mut changes = subject.job.as_ref().map(|job| job.output.watch());
    let mut shown = look().await;
    let mut settled_at = FIRST_CHANGE_WAIT.max(turn.quiet);
    let reason = loop {
        let (Some(_), Some(changes)) = (subject.running(), &mut changes) else { break "exited" };
        match began.elapsed() {
            elapsed if elapsed >= settled_at => break "ready",
            elapsed if elapsed >= turn.timeout => break "timeout",
            elapsed => {
                let left = settled_at.min(turn.timeout) - elapsed;
                if tokio::time::timeout(left, changes.changed()).await.is_ok() {
                    tokio::time::sleep(GLANCE).await;
                }
            }
        }
        let now = look().await;
        if now != shown {
            shown = now;
            settled_at = began.elapsed() + turn.quiet;
        }
    };
    let recognizer = recognizer.unwrap_or("auto");
    let waited = began.elapsed().as_secs_f32();
    let header = format!(
        "--- turn: unknown ({reason}, recognizer={recognizer:.64}, waited {waited:.1}s) ---"
    );
    Body::Turn(format!("{header}\n{}", last(&shown, lines)))
}

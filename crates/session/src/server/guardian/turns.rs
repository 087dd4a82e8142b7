//! The actions that describe the screen. Their headers are part of the wire format.

use std::time::{Duration, Instant};

use super::actions::seconds;
use super::body::Body;
use super::lane::Lane;
use super::screen::rows;
use super::session::Session;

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

impl Session {
    /// With `diff_for`, only what has changed since that consumer's last diff.
    pub(super) fn describe_screen(
        &self,
        lane: &Lane,
        lines: Option<usize>,
        diff_for: Option<&String>,
    ) -> Body {
        let (now, (row, column), alternate) = self.with_screen(lane, |screen| {
            (rows(screen), screen.cursor_position(), screen.alternate_screen())
        });
        let mut shown = last(&now, lines);
        if let Some(consumer) = diff_for {
            let seen = &mut lane.screen.borrow_mut().seen;
            if let Some(before) = seen.remove(consumer) {
                let text = |rows: &[String], at: usize| rows.get(at).cloned().unwrap_or_default();
                let changed = (0..now.len().max(before.len()))
                    .filter(|&at| text(&now, at) != text(&before, at));
                let changed: Vec<_> =
                    changed.map(|at| format!("{}: {}", at + 1, text(&now, at))).collect();
                match changed.len() {
                    0 => shown = "(no change since last screen)".into(),
                    1..=MAX_DIFF_ROWS => {
                        shown = format!("(changed lines only)\n{}", changed.join("\n"))
                    }
                    _ => {}
                }
            }
            seen.insert(consumer.clone(), now);
        }
        let alternate = if alternate { " [alt-screen]" } else { "" };
        let diff = if diff_for.is_some() { " (diff)" } else { "" };
        Body::Screen(format!(
            "--- live screen{alternate} [cursor row={} col={}]{diff} ---\n{shown}",
            row + 1,
            column + 1
        ))
    }

    pub(super) async fn await_turn(
        &self,
        lane: &Lane,
        turn: Turn,
        recognizer: Option<&str>,
        lines: Option<usize>,
    ) -> Body {
        let began = Instant::now();
        let mut shown = self.with_screen(lane, rows);
        let mut settled_at = FIRST_CHANGE_WAIT.max(turn.quiet);
        let reason = loop {
            match began.elapsed() {
                _ if lane.running().is_none() => break "exited",
                elapsed if elapsed >= settled_at => break "ready",
                elapsed if elapsed >= turn.timeout => break "timeout",
                elapsed => {
                    let end = self.recorder.log().end();
                    let has_news = || self.recorder.log().end() != end || lane.running().is_none();
                    if self.recorder.until(settled_at.min(turn.timeout) - elapsed, has_news).await {
                        tokio::time::sleep(GLANCE).await;
                    }
                }
            }
            let now = self.with_screen(lane, rows);
            if now != shown {
                (shown, settled_at) = (now, began.elapsed() + turn.quiet);
            }
        };
        let (recognizer, waited) = (recognizer.unwrap_or("auto"), began.elapsed().as_secs_f32());
        let header = format!(
            "--- turn: unknown ({reason}, recognizer={recognizer:.64}, waited {waited:.1}s) ---"
        );
        Body::Turn(format!("{header}\n{}", last(&shown, lines)))
    }
}

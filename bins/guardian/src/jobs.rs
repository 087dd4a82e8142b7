//! `jobs`: what runs and what has run.

use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use sandwire_cli::{print_json, print_table, warn};
use sandwire_session::{End, Job, ListedJob};
use serde_json::{Value, json};

use crate::NAME;
use crate::target::Target;

/// What stands for a value that is not known.
const UNKNOWN: &str = "-";

/// How much of a command the table shows. The JSON has all that is on record.
const COMMAND_CHARS: usize = 80;

#[derive(clap::Args)]
pub(crate) struct Jobs {
    /// The session, live or not; all sessions by default
    session: Option<String>,

    /// List this many of the newest jobs, and any older ones that still run
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    last: u32,

    /// List every job that is on record
    #[arg(long, short, conflicts_with = "last")]
    all: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

impl Jobs {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client()?;
        let session = self.session.as_deref();
        let list = if self.all {
            client.all_jobs(session).await?
        } else {
            client.jobs(session, self.last).await?
        };
        if self.json {
            print_json(&Vec::from_iter(list.jobs.iter().map(as_json)))?;
        } else {
            let header = [
                "SESSION", "ID", "KEY", "STARTED", "TOOK", "STATE", "CPU", "MEMORY", "OUTPUT",
                "COMMAND",
            ];
            let mut rows = vec![header.map(String::from)];
            rows.extend(list.jobs.iter().map(as_row));
            print_table(&rows)?;
        }
        if list.earlier.is_some() {
            let advice = if self.all { "name one session" } else { "--all lists them" };
            warn(NAME, format_args!("earlier jobs are left out; {advice}"));
        }
        Ok(0)
    }
}

/// Every job has every field, with `null` for what is not known.
fn as_json(listed: &ListedJob) -> Value {
    let job = &listed.job;
    let state = match job.end {
        None if listed.queued => "queued",
        None => "running",
        Some(End::Exited { .. }) => "exited",
        Some(End::TimedOut) => "timed_out",
        Some(End::Stopped) => "stopped",
        Some(End::NotStarted) => "not_started",
        Some(End::Lost) => "lost",
    };
    json!({
        "session": listed.thread_id,
        "id": job.id,
        "key": listed.key,
        "command": listed.command,
        "background": listed.background,
        "started_at_unix_ms": job.started_at_unix_ms,
        "duration_ms": listed.duration_ms,
        "state": state,
        "exit_code": job.end.map(End::process_code),
        "cpu_ms": job.usage.map(|usage| usage.cpu_ms),
        "peak_memory_bytes": job.usage.and_then(|usage| usage.peak_memory_bytes),
        "out_of_memory": job.usage.map(|usage| usage.out_of_memory),
        "output_bytes": listed.output_bytes,
        "kept_bytes": listed.kept_bytes,
    })
}

fn as_row(listed: &ListedJob) -> [String; 10] {
    let job = &listed.job;
    let or_unknown = |text: Option<String>| text.unwrap_or(UNKNOWN.into());
    let kept = ByteSize(listed.kept_bytes);
    let output = match listed.output_bytes {
        Some(printed) if printed > listed.kept_bytes => format!("{kept} of {}", ByteSize(printed)),
        _ => kept.to_string(),
    };
    let peak = job.usage.and_then(|usage| usage.peak_memory_bytes);
    [
        listed.thread_id.clone(),
        job.id.clone(),
        or_unknown(listed.key.clone()),
        or_unknown(date(job.started_at_unix_ms)),
        or_unknown(listed.duration_ms.map(duration)),
        if listed.queued { "queued".into() } else { describe_end(job) },
        or_unknown(job.usage.map(|usage| duration(usage.cpu_ms))),
        or_unknown(peak.map(|bytes| ByteSize(bytes).to_string())),
        output,
        or_unknown(listed.command.as_deref().map(shorten)),
    ]
}

pub(crate) fn describe_end(job: &Job) -> String {
    let end = match job.end {
        None => "running".into(),
        Some(End::Exited { code }) => format!("exit {code}"),
        Some(End::TimedOut) => "timed out".into(),
        Some(End::Stopped) => "stopped".into(),
        Some(End::NotStarted) => "not started".into(),
        Some(End::Lost) => "lost".into(),
    };
    if job.usage.is_some_and(|usage| usage.out_of_memory) { end + ", out of memory" } else { end }
}

/// In UTC. `None` from the year 10,000 on, which has no such form.
fn date(unix_ms: u64) -> Option<String> {
    const YEAR_10000_UNIX_MS: u64 = 253_402_300_800_000;
    if unix_ms >= YEAR_10000_UNIX_MS {
        return None;
    }
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(unix_ms);
    Some(humantime::format_rfc3339_seconds(time).to_string())
}

fn duration(ms: u64) -> String {
    let seconds = ms / 1000;
    match seconds {
        0..60 => format!("{seconds}.{:02}s", ms % 1000 / 10),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

fn shorten(command: &str) -> String {
    match command.char_indices().nth(COMMAND_CHARS) {
        Some((end, _)) => format!("{}…", &command[..end]),
        None => command.into(),
    }
}

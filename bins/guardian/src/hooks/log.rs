//! `hooks log`.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use sandwire_hooks::AuditRecord;
use sandwire_hooks::proto::Verdict;
use sandwire_transport::Printable;

use super::PolicyPath;

#[derive(clap::Args)]
pub(crate) struct Log {
    #[command(flatten)]
    policy: PolicyPath,

    /// Only the last COUNT entries
    #[arg(long, value_name = "COUNT")]
    tail: Option<usize>,

    /// Only the calls that were denied or asked about
    #[arg(long)]
    stopped: bool,

    /// Also the events that are only observed, such as a tool's result
    #[arg(long, conflicts_with = "stopped")]
    all: bool,

    /// Print each entry whole, as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Log {
    pub(super) fn run(self) -> Result<u8> {
        let policy = self.policy.load()?;
        let path = policy.audit_path().with_context(|| {
            format!(
                "{} keeps no log; add `audit = \"audit.jsonl\"` at its top",
                self.policy.path.display()
            )
        })?;
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                sandwire_cli::warn(
                    crate::NAME,
                    format_args!("nothing has been logged in {}", path.display()),
                );
                return Ok(0);
            }
            opened => opened.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let mut stdout = BufWriter::new(std::io::stdout().lock());
        let mut last = VecDeque::new();
        let mut unreadable = 0;
        for line in BufReader::new(file).split(b'\n') {
            let line = line?;
            let Ok(record) = serde_json::from_slice::<AuditRecord>(&line) else {
                unreadable += usize::from(!line.trim_ascii().is_empty());
                continue;
            };
            if !self.wants(&record) {
                continue;
            }
            let entry = if self.json { sandwire_cli::to_json(&record)? } else { describe(&record) };
            match self.tail {
                Some(count) => {
                    last.push_back(entry);
                    last.drain(..last.len().saturating_sub(count));
                }
                None => writeln!(stdout, "{entry}")?,
            }
        }
        for entry in last {
            writeln!(stdout, "{entry}")?;
        }
        stdout.flush()?;
        if unreadable > 0 {
            sandwire_cli::warn(
                crate::NAME,
                format_args!("lines of the log that are not records: {unreadable}"),
            );
        }
        Ok(0)
    }

    fn wants(&self, record: &AuditRecord) -> bool {
        if self.stopped {
            return is_stopped(record);
        }
        let is_gate = record.kind.parse().is_ok_and(sandwire_hooks::proto::Kind::is_gate);
        self.all || is_gate || record.decision.is_some() || record.failure.is_some()
    }
}

fn is_stopped(record: &AuditRecord) -> bool {
    matches!(record.decision, Some(Verdict::Deny | Verdict::Ask))
}

fn describe(record: &AuditRecord) -> String {
    let time = record.time.get(.."2000-01-01T00:00:00".len()).unwrap_or_default().replace('T', " ");
    let decision = record.decision.map_or("-".into(), |verdict| verdict.to_string());
    let tool = record.tool.as_deref().unwrap_or(&record.kind);
    let subjects = record.subjects.join(" ");
    let shown = subjects.floor_char_boundary(200);
    let cut = if shown < subjects.len() { "…" } else { "" };
    let rewritten = if record.rewritten { " (rewritten)" } else { "" };
    let heading =
        format!("{time}Z  {decision:5}  {tool:6}  {}{cut}{rewritten}", &subjects[..shown]);
    match (is_stopped(record), &record.failure) {
        (true, _) => format!("{}\n    {}", Printable(heading), Printable(&record.reason)),
        (false, Some(failure)) => format!("{}\n    {}", Printable(heading), Printable(failure)),
        (false, None) => Printable(heading).to_string(),
    }
}

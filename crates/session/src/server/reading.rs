//! Reading a session's output from an offset that the reader holds. A guardian and control both
//! read this way, and a job that has only its record left reads like one that runs.

use std::io;
use std::path::PathBuf;

use bytes::Bytes;
use sandwire_process::blocking;
use sandwire_session_proto::follow::Channel;
use tokio::sync::watch;

use super::store::{Log, Record, SessionDir};

const READ_BYTES: usize = 128 << 10;

pub(super) struct Reading {
    pub(super) log: watch::Receiver<Log>,
    pub(super) part: Part,
    /// Where it has got to: in the log's offsets, or in those of its job or its reports.
    offset: u64,
}

/// What is read.
pub(super) enum Part {
    Log,
    /// What the main terminal shows, with a terminal's line ends also for jobs on pipes.
    Terminal,
    Job {
        record: watch::Receiver<Record>,
        /// None of the job's unread output lies before this offset of the log.
        searched: u64,
    },
    Reports {
        record: watch::Receiver<Record>,
        path: PathBuf,
    },
}

impl Part {
    pub(super) fn job(record: watch::Receiver<Record>) -> Self {
        let searched = record.borrow().log_start;
        Self::Job { record, searched }
    }
}

/// What one read yields. It can be empty and still bring the reader on.
#[derive(Default)]
pub(super) struct Batch {
    /// How many bytes before the spans are no longer kept.
    pub(super) gone: u64,
    pub(super) spans: Vec<Span>,
}

pub(super) struct Span {
    pub(super) channel: Channel,
    pub(super) data: Bytes,
    /// Where to read on after it.
    pub(super) next_offset: u64,
}

impl Span {
    /// Its bytes as a terminal would have passed them on.
    pub(super) fn for_terminal(self) -> Bytes {
        if self.channel == Channel::Terminal {
            return self.data;
        }
        Vec::from_iter(self.data.split(|&byte| byte == b'\n')).join(&b"\r\n"[..]).into()
    }
}

impl Reading {
    /// An `offset` past the end means the end.
    pub(super) fn new(log: watch::Receiver<Log>, part: Part, offset: u64) -> Self {
        let mut reading = Self { log, part, offset };
        reading.offset = offset.min(reading.end().unwrap_or(u64::MAX));
        reading
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes on at `log_offset` of the log, which for a job is `own_offset` of its output.
    pub(super) fn move_to(&mut self, log_offset: u64, own_offset: u64) {
        self.offset = log_offset;
        if let Part::Job { searched, .. } = &mut self.part {
            *searched = log_offset;
            self.offset = own_offset;
        }
    }

    /// Leaves out what lies before `offset`.
    pub(super) fn skip_to(&mut self, offset: u64) {
        self.offset = self.offset.max(offset);
    }

    /// The job's record as it is now, if a job is read.
    pub(super) fn record(&self) -> Option<watch::Ref<'_, Record>> {
        match &self.part {
            Part::Job { record, .. } | Part::Reports { record, .. } => Some(record.borrow()),
            Part::Log | Part::Terminal => None,
        }
    }

    /// How far the output reaches now. For a job that was lost, only reading it all tells.
    pub(super) fn end(&self) -> Option<u64> {
        let log_end = self.log.borrow().end();
        match &self.part {
            Part::Log | Part::Terminal => Some(log_end),
            Part::Job { record, searched } => {
                record.borrow().bytes.or((*searched >= log_end).then_some(self.offset))
            }
            Part::Reports { path, .. } => Some(path.metadata().map_or(0, |file| file.len())),
        }
    }

    pub(super) fn has_caught_up(&self) -> bool {
        self.end().is_some_and(|end| self.offset >= end)
    }

    /// Whether the output will grow no more.
    pub(super) fn is_closed(&self) -> bool {
        self.record().map_or_else(|| self.log.borrow().closed, |record| record.job.end.is_some())
    }

    /// Resolves once anything has changed since it last did.
    pub(super) async fn changed(&mut self) {
        let changed = match &mut self.part {
            Part::Job { record, .. } | Part::Reports { record, .. } => record.changed().await,
            Part::Log | Part::Terminal => self.log.changed().await,
        };
        if changed.is_err() {
            std::future::pending().await
        }
    }

    /// Reads on. It looks at one segment at most, so that it never holds up the thread for long.
    pub(super) fn read(&mut self) -> io::Result<Batch> {
        self.read_at_most(READ_BYTES)
    }

    /// The same, with a limit on how much of the log it returns.
    pub(super) fn read_at_most(&mut self, most: usize) -> io::Result<Batch> {
        if self.has_caught_up() {
            return Ok(Batch::default());
        }
        let log = self.log.borrow();
        match &mut self.part {
            Part::Log => read_log(&log, &mut self.offset, most, Shown::All),
            Part::Terminal => read_log(&log, &mut self.offset, most, Shown::OnMainTerminal),
            Part::Job { record, searched } => {
                read_job(&log, &record.borrow(), &mut self.offset, searched, most)
            }
            Part::Reports { path, .. } => {
                let all = Bytes::from(std::fs::read(path)?);
                let data = all.slice(all.len().min(self.offset as usize)..);
                self.offset = all.len() as u64;
                let span = Span { channel: Channel::Stdout, data, next_offset: self.offset };
                Ok(Batch { gone: 0, spans: vec![span] })
            }
        }
    }

    /// Reads on until it has found something or has caught up.
    pub(super) async fn read_some(&mut self) -> io::Result<Batch> {
        loop {
            let batch = self.read()?;
            if batch.gone > 0 || !batch.spans.is_empty() || self.has_caught_up() {
                return Ok(batch);
            }
            tokio::task::yield_now().await;
        }
    }
}

impl Batch {
    /// All its bytes, with the channels as one.
    pub(super) fn joined(&self) -> Bytes {
        match &self.spans[..] {
            [only] => only.data.clone(),
            spans => Vec::from_iter(spans.iter().map(|span| &span.data[..])).concat().into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    All,
    OnMainTerminal,
}

fn read_log(log: &Log, offset: &mut u64, most: usize, shown: Shown) -> io::Result<Batch> {
    let window =
        log.read(*offset, most, |run| (shown == Shown::All || run.owner.is_main()).then_some(0))?;
    let mut batch = Batch { gone: window.range.start - *offset, spans: Vec::new() };
    for (run, data) in window.runs {
        let next_offset = run.start + data.len() as u64;
        let span = Span { channel: run.channel, data, next_offset };
        batch.spans.push(match shown {
            Shown::All => span,
            Shown::OnMainTerminal => {
                Span { channel: Channel::Terminal, data: span.for_terminal(), next_offset }
            }
        });
    }
    *offset = window.range.end;
    Ok(batch)
}

fn read_job(
    log: &Log,
    record: &Record,
    offset: &mut u64,
    searched: &mut u64,
    most: usize,
) -> io::Result<Batch> {
    let window = log.read(*searched, most, |run| (run.owner == record.owner).then_some(*offset))?;
    *searched = window.range.end;
    let first_kept = match window.runs.first() {
        Some((run, _)) => run.own_start,
        None if *searched >= log.end() => record.bytes.unwrap_or(*offset),
        None => *offset,
    };
    let mut batch = Batch { gone: first_kept.saturating_sub(*offset), spans: Vec::new() };
    *offset += batch.gone;
    for (run, data) in window.runs {
        *offset = offset.saturating_add(data.len() as u64);
        batch.spans.push(Span { channel: run.channel, data, next_offset: *offset });
    }
    Ok(batch)
}

/// Something that will never change, in the form that things which do change are read in.
pub(super) fn constant<T>(value: T) -> watch::Receiver<T> {
    watch::channel(value).1
}

/// The stored record of a job that no guardian runs: the one with this id or key, or the latest.
pub(super) async fn stored_record(
    dir: &SessionDir,
    id: Option<&str>,
) -> io::Result<Option<Record>> {
    let record = match id {
        Some(name) => dir.find_record(name)?,
        None => {
            let dir = dir.clone();
            blocking(move || dir.latest_record()).await?
        }
    };
    Ok(record.map(Record::abandoned))
}

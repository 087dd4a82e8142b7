//! The start and the end of a job's output, for a reader with little room and little time.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use bytes::{Buf, Bytes};
use sandwire_session_proto::follow::{Abridge, Channel, Extent};
use sandwire_session_proto::stream::{Job, Source};
use tokio::time::{Instant, timeout_at};

use super::{Client, Command, Error, Follower, Piece};

/// A cut moves by at most this much to fall between two lines.
const LINE_SEARCH_BYTES: usize = 512;

/// How long past the wait an older daemon is read, which sends everything and never closes early.
const OLDER_DAEMON_GRACE: Duration = Duration::from_secs(1);

/// A job has two or three notices, whatever a daemon may send.
const MAX_NOTICES: usize = 8;

/// How much of a job's output a [`Summary`] holds. No more than that crosses the link.
#[derive(Debug, Clone, Copy)]
pub struct SummaryLimits {
    /// From the start.
    pub head_bytes: usize,
    /// From the end.
    pub tail_bytes: usize,
    /// How long to wait for the job's end. The job is then left running.
    pub wait: Duration,
}

/// A job, with the start and the end of its output.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The job. If it has an end, the output below reaches to its last byte.
    pub job: Job,
    /// The output before [`omitted`](Self::omitted), or all of it.
    pub head: Vec<Span>,
    /// The offsets that are left out.
    pub omitted: Option<Range<u64>>,
    /// The output after those.
    pub tail: Vec<Span>,
    /// Whether some of what is left out is no longer kept.
    pub has_lost_output: bool,
    /// Where a later reader would go on.
    pub next_offset: u64,
    /// What the job's user should know, such as that it has got a new shell.
    pub notices: Vec<String>,
}

/// Bytes as they were written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    /// Where they were written.
    pub channel: Channel,
    /// The bytes.
    pub data: Bytes,
}

/// A job whose summary is on its way. Dropping it leaves the job running.
#[derive(Debug)]
pub struct Summarizing {
    job: Job,
    follower: Follower,
    collector: Collector,
    deadline: Option<Instant>,
    /// Gives the job the input that it has not taken within the wait.
    feeder: Option<(Client, String, Command)>,
}

impl Client {
    /// Starts `command` in `session`, as [`start`](Self::start) does. Nothing holds the job back,
    /// however much it prints. A command that ends within the wait takes one round trip.
    pub async fn start_summarized(
        &self,
        session: &str,
        command: &Command,
        limits: SummaryLimits,
    ) -> Result<Summarizing, Error> {
        let repeatable = command.repeatable_for_input();
        let command = repeatable.as_ref().unwrap_or(command);
        let follower = self.launch(session, command, Extent::All).await?;
        let mut summarizing = Summarizing::open(follower, limits).await?;
        summarizing.feeder = repeatable.map(|command| (self.clone(), session.into(), command));
        Ok(summarizing)
    }

    /// Summarizes the output from `offset` on of the job with this id or key.
    pub async fn summary(
        &self,
        session: &str,
        job: &str,
        offset: u64,
        limits: SummaryLimits,
    ) -> Result<Summary, Error> {
        let follower = self.follow(session, Source::Job { id: Some(job.into()) }, offset);
        Summarizing::open(follower, limits).await?.collect().await
    }
}

impl Summarizing {
    async fn open(mut follower: Follower, limits: SummaryLimits) -> Result<Self, Error> {
        let deadline = Instant::now().checked_add(limits.wait.saturating_add(OLDER_DAEMON_GRACE));
        let collector = Collector::new(follower.offset(), limits);
        follower.params.abridge = Some(Abridge {
            head_end: follower.offset().saturating_add(limits.head_bytes as u64),
            tail_bytes: limits.tail_bytes as u64,
            wait_ms: limits.wait.as_millis().try_into().unwrap_or(u64::MAX),
            ..Default::default()
        });
        let job = follower.open().await?;
        let deadline = deadline.filter(|_| !follower.is_abridged());
        Ok(Self { job, follower, collector, deadline, feeder: None })
    }

    /// The job, as it was at its start.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Waits for the job's end, or until the wait is up. A task then passes on the input that the
    /// job has not taken yet.
    pub async fn finish(mut self) -> Result<Summary, Error> {
        let job = self.job.clone();
        let feeder = self.feeder.take();
        let summary = self.collect().await.map_err(|cause| cause.of_job(&job))?;
        if let (Some((client, session, command)), None) = (feeder, summary.job.end) {
            tokio::spawn(async move {
                if let Err(error) = client.spawn(&session, &command).await {
                    tracing::warn!("job {:?} may lack some of its input: {error}", job.id);
                }
            });
        }
        Ok(summary)
    }

    async fn collect(mut self) -> Result<Summary, Error> {
        loop {
            let piece = match self.deadline {
                Some(deadline) if Instant::now() >= deadline => break,
                Some(deadline) => match timeout_at(deadline, self.follower.next()).await {
                    Ok(piece) => piece?,
                    Err(_) => break,
                },
                None => self.follower.next().await?,
            };
            match piece {
                Some(piece) => self.collector.add(piece, self.follower.offset()),
                None => break,
            }
        }
        let job = self.follower.job().cloned().unwrap_or(self.job);
        Ok(self.collector.finish(job, self.follower.offset()))
    }
}

/// Keeps the limits, whatever the daemon sends.
#[derive(Debug)]
struct Collector {
    limits: SummaryLimits,
    summary: Summary,
    head_end: u64,
    head_room: usize,
    tail: VecDeque<Span>,
    tail_bytes: usize,
    /// The offset after the last output.
    end: u64,
}

impl Collector {
    fn new(offset: u64, limits: SummaryLimits) -> Self {
        Self {
            limits,
            summary: Summary::default(),
            head_end: offset,
            head_room: limits.head_bytes,
            tail: VecDeque::new(),
            tail_bytes: 0,
            end: offset,
        }
    }

    fn add(&mut self, piece: Piece, next_offset: u64) {
        match piece {
            Piece::Output(channel, data) => {
                self.skip_to(next_offset.saturating_sub(data.len() as u64));
                self.end = next_offset;
                // A copy, or a few bytes could keep a whole buffer of the connection alive.
                self.add_output(channel, Bytes::copy_from_slice(&data));
            }
            Piece::Notice(notice) if self.summary.notices.len() < MAX_NOTICES => {
                self.summary.notices.push(notice);
            }
            Piece::Gone(_) | Piece::Truncated => self.summary.has_lost_output = true,
            Piece::Notice(_) | Piece::Detach => {}
        }
    }

    /// Both the head and the tail are without gaps.
    fn skip_to(&mut self, offset: u64) {
        if offset > self.end {
            self.head_room = 0;
            self.tail.clear();
            self.tail_bytes = 0;
        }
        self.end = offset;
    }

    fn add_output(&mut self, channel: Channel, mut data: Bytes) {
        let for_head = data.split_to(data.len().min(self.head_room));
        self.head_room -= for_head.len();
        self.head_end = self.head_end.saturating_add(for_head.len() as u64);
        if !for_head.is_empty() {
            self.summary.head.push(Span { channel, data: for_head });
        }
        if !data.is_empty() {
            self.tail_bytes += data.len();
            self.tail.push_back(Span { channel, data });
        }
        self.drop_from_tail(self.tail_bytes.saturating_sub(self.limits.tail_bytes));
    }

    fn drop_from_tail(&mut self, mut bytes: usize) {
        self.tail_bytes -= bytes;
        while bytes > 0
            && let Some(first) = self.tail.front_mut()
        {
            let len = first.data.len().min(bytes);
            first.data.advance(len);
            bytes -= len;
            self.tail.pop_front_if(|first| first.data.is_empty());
        }
    }

    fn drop_from_head(&mut self, mut bytes: usize) {
        self.head_end -= bytes as u64;
        while bytes > 0
            && let Some(last) = self.summary.head.last_mut()
        {
            let len = last.data.len().min(bytes);
            last.data.truncate(last.data.len() - len);
            bytes -= len;
            self.summary.head.pop_if(|last| last.data.is_empty());
        }
    }

    fn tail_start(&self) -> u64 {
        self.end.saturating_sub(self.tail_bytes as u64)
    }

    fn finish(mut self, job: Job, next_offset: u64) -> Summary {
        self.skip_to(next_offset);
        if self.tail_start() > self.head_end {
            self.cut_between_lines();
            self.summary.omitted = Some(self.head_end..self.tail_start());
            self.summary.tail = self.tail.into();
        } else {
            self.summary.head.extend(self.tail);
        }
        Summary { job, next_offset, ..self.summary }
    }

    /// Or else between characters, so that neither part ends in half of one.
    fn cut_between_lines(&mut self) {
        let backwards = self.summary.head.iter().rev().flat_map(|span| span.data.iter().rev());
        let last: Vec<u8> = backwards.copied().take(LINE_SEARCH_BYTES).collect();
        let last_character = || {
            let start = last.iter().position(|&byte| !continues_character(byte))?;
            Some(if last[start].is_ascii() { 0 } else { start + 1 })
        };
        self.drop_from_head(memchr::memchr(b'\n', &last).or_else(last_character).unwrap_or(0));

        let forwards = self.tail.iter().flat_map(|span| span.data.iter());
        let first: Vec<u8> = forwards.copied().take(LINE_SEARCH_BYTES).collect();
        let next_line = memchr::memchr(b'\n', &first).map(|newline| newline + 1);
        let next_character = first.iter().position(|&byte| !continues_character(byte));
        self.drop_from_tail(next_line.or(next_character).unwrap_or(0));
    }
}

fn continues_character(byte: u8) -> bool {
    (0x80..0xc0).contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The head, the omitted offsets and the tail, when each text comes at its offset.
    fn summarize(pieces: &[(u64, &'static str)], end: u64) -> (String, Option<Range<u64>>, String) {
        let limits = SummaryLimits { head_bytes: 5, tail_bytes: 5, wait: Duration::ZERO };
        let mut collector = Collector::new(0, limits);
        for (offset, text) in pieces {
            let piece = Piece::Output(Channel::Stdout, Bytes::from(*text));
            collector.add(piece, offset + text.len() as u64);
        }
        let summary = collector.finish(Job::default(), end);
        let text = |spans: Vec<Span>| {
            String::from_utf8(spans.into_iter().flat_map(|span| span.data).collect()).unwrap()
        };
        (text(summary.head), summary.omitted, text(summary.tail))
    }

    #[test]
    fn output_that_fits_is_whole() {
        let whole = ("abc\ndef\ngh".into(), None, String::new());
        assert_eq!(summarize(&[(0, "abc\n"), (4, "def\ngh")], 10), whole);
    }

    #[test]
    fn it_is_the_same_whether_or_not_the_daemon_abridges() {
        let expected = ("ab\n".into(), Some(3..12), "ij\n".into());
        assert_eq!(summarize(&[(0, "ab\ncd\nef\n"), (9, "gh\nij\n")], 15), expected);
        assert_eq!(summarize(&[(0, "ab\ncd"), (10, "h\nij\n")], 15), expected);
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        assert_eq!(summarize(&[(0, "éééééééé")], 16), ("éé".into(), Some(4..12), "éé".into()));
    }

    #[test]
    fn a_stream_without_a_tail_says_how_much_follows() {
        assert_eq!(summarize(&[(0, "abcde")], 99), ("abcde".into(), Some(5..99), String::new()));
    }
}

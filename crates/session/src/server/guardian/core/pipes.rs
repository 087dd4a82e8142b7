//! The pipes of a job's stdout and stderr, which are read whether or not a client is there.

use std::future::poll_fn;
use std::io::{self, PipeWriter};
use std::rc::Rc;
use std::task::Poll;

use sandwire_session_proto::follow::Channel;
use sandwire_transport::{Buffer, Reader};

use super::output::JobOutput;

pub(super) struct OutputPipes {
    output: Rc<JobOutput>,
    /// Those that have not ended.
    open: Vec<(Channel, Reader)>,
}

impl OutputPipes {
    /// With the writing ends of stdout and stderr.
    pub(super) fn open(output: Rc<JobOutput>) -> io::Result<(Self, [PipeWriter; 2])> {
        let (stdout, stdout_writer) = io::pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        let open = vec![
            (Channel::Stdout, Reader::pipe(stdout.into())?),
            (Channel::Stderr, Reader::pipe(stderr.into())?),
        ];
        Ok((Self { output, open }, [stdout_writer, stderr_writer]))
    }

    /// Records output until both pipes have ended. It can be dropped and called again.
    pub(super) async fn pump(&mut self) {
        while !self.open.is_empty() {
            self.output.room().await;
            let mut buffer = Buffer::default();
            poll_fn(|cx| {
                let mut progress = Poll::Pending;
                self.open.retain_mut(|(channel, pipe)| {
                    let Poll::Ready(read) = buffer.poll_fill(cx, pipe) else { return true };
                    progress = Poll::Ready(());
                    if !buffer.is_empty() {
                        self.output.print(*channel, &buffer);
                        buffer.clear();
                    }
                    matches!(read, Ok(1..))
                });
                progress
            })
            .await;
            // Or a flood would starve its readers.
            if !self.open.is_empty() {
                tokio::task::yield_now().await;
            }
        }
    }

    /// Records what is in the pipes now, and leaves them to a task. That task reads on for whatever
    /// the job has left running, which would otherwise die of its next write.
    pub(super) async fn finish(mut self) {
        let mut buffer = Buffer::default();
        for (channel, pipe) in &mut self.open {
            let mut waiting = pipe.waiting().unwrap_or(0);
            while waiting > 0
                && let Ok(len @ 1..) = buffer.fill(pipe).await
            {
                self.output.print(*channel, &buffer);
                buffer.clear();
                waiting = waiting.saturating_sub(len);
            }
        }
        self.output.close();
        if !self.open.is_empty() {
            tokio::task::spawn_local(async move { self.pump().await });
        }
    }
}

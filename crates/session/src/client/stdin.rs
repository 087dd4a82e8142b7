use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use sandwire_session_proto::action::Action;
use sandwire_session_proto::follow::{Extent, Input, InputState, Subject};
use sandwire_session_proto::stream::Source;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::outbox::Outbox;
use super::{Client, Error};

/// Between text and its Enter, so that a program on a terminal does not take both for one paste.
const ENTER_PAUSE: Duration = Duration::from_millis(40);

/// What follows a text that is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    Nothing,
    Enter,
}

/// Writes to a job's stdin, or types on its terminal. Each byte arrives once, also across lost links.
///
/// Dropping it leaves the job's input open, so that input which was cut short never looks complete.
#[derive(Debug)]
pub struct Stdin {
    pub(super) outbox: watch::Sender<Outbox>,
    pub(super) job_id: String,
    pub(super) has_pipes: bool,
    pub(super) task: Arc<AbortOnDropHandle<()>>,
}

impl Stdin {
    /// Whether the job has pipes rather than a terminal.
    pub fn has_pipes(&self) -> bool {
        self.has_pipes
    }

    /// Queues `data`, once less than 2 MiB are waiting for the job. If the future is dropped, none
    /// of `data` has been queued.
    pub async fn write(&mut self, data: impl Into<Bytes>) -> Result<(), Error> {
        self.wait(|outbox| outbox.state == InputState::Open && outbox.has_room()).await?;
        self.outbox.send_modify(|outbox| outbox.push(data.into()));
        Ok(())
    }

    /// Waits until the job's pipe or terminal has taken all that was written.
    pub async fn flush(&mut self) -> Result<(), Error> {
        self.wait(Outbox::is_all_taken).await
    }

    /// Ends the job's input after what was written, and waits until that is done. On a terminal it
    /// types Ctrl-D.
    pub async fn close(mut self) -> Result<(), Error> {
        self.outbox.send_modify(|outbox| outbox.is_ending = true);
        self.wait(|outbox| outbox.state == InputState::Ended).await?;
        self.finish().await
    }

    /// Waits as [`flush`](Self::flush) does, and leaves the job's input open for other writers.
    pub async fn finish(mut self) -> Result<(), Error> {
        self.flush().await?;
        self.outbox.send_modify(|outbox| outbox.is_leaving = true);
        // Without a follower, the task now ends, and its connection serves the next call.
        if let Some(task) = Arc::into_inner(self.task) {
            task.detach();
        }
        Ok(())
    }

    async fn wait(&mut self, is_reached: impl Fn(&Outbox) -> bool) -> Result<(), Error> {
        let mut changes = self.outbox.subscribe();
        let is_settled = |outbox: &Outbox| is_reached(outbox) || outbox.state != InputState::Open;
        let outbox = changes.wait_for(is_settled).await.expect("this holds the sender");
        let reason = match &outbox.state {
            _ if is_reached(&outbox) => return Ok(()),
            InputState::Refused(reason) => reason.clone(),
            InputState::Open | InputState::Ended => "the command's stdin is closed".into(),
        };
        Err(Error::Input { reason, taken: outbox.taken })
    }
}

impl Client {
    /// A writer for the job `job`, or for the command that runs in the main shell.
    pub async fn stdin(&self, session: &str, job: Option<&str>) -> Result<Stdin, Error> {
        let source = Source::Job { id: job.map(Into::into) };
        let mut follower = self.follower(session, Subject::Read(source), Extent::Nothing);
        follower.params.input = Some(Input { writer: crate::random_name(), ..Input::default() });
        follower.outbox = Some(watch::Sender::default());
        follower.open().await?;
        Ok(follower.stdin().expect("it has an outbox"))
    }

    /// Writes `text` to the job `job`, or to the command that runs. It also works with a daemon that
    /// has no pipes.
    pub async fn send(&self, session: &str, job: Option<&str>, text: &str) -> Result<(), Error> {
        self.send_text(session, job, text, Ending::Nothing).await
    }

    /// As [`send`](Self::send), and then ends the line.
    pub async fn send_line(
        &self,
        session: &str,
        job: Option<&str>,
        text: &str,
    ) -> Result<(), Error> {
        self.send_text(session, job, text, Ending::Enter).await
    }

    async fn send_text(
        &self,
        session: &str,
        job: Option<&str>,
        text: &str,
        ending: Ending,
    ) -> Result<(), Error> {
        let mut stdin = match self.stdin(session, job).await {
            Err(error) if error.means_no_pipes() => {
                return self.send_plainly(session, job, text, ending).await;
            }
            stdin => stdin?,
        };
        let job_id = stdin.job_id.clone();
        if ending == Ending::Nothing {
            stdin.write(text.to_owned()).await?;
            return stdin.finish().await;
        }
        if stdin.has_pipes {
            // As one write, so that no other writer's bytes come within the line.
            stdin.write(format!("{text}\n")).await?;
            return stdin.finish().await;
        }
        if !text.is_empty() {
            stdin.write(text.to_owned()).await?;
            stdin.flush().await?;
            tokio::time::sleep(ENTER_PAUSE).await;
        }
        let entered = async {
            stdin.write("\r").await?;
            stdin.finish().await
        };
        match entered.await {
            // A program that waits for one key has ended by now.
            Err(_) if !text.is_empty() && self.has_ended(session, &job_id).await => Ok(()),
            entered => entered,
        }
    }

    async fn send_plainly(
        &self,
        session: &str,
        job: Option<&str>,
        text: &str,
        ending: Ending,
    ) -> Result<(), Error> {
        let action = Action::SendText {
            send_text: if text.is_empty() && ending == Ending::Enter { "\r" } else { text }.into(),
            bg_command_id: job.map(Into::into),
            submit: ending == Ending::Enter && !text.is_empty(),
        };
        self.act(self.snapshot(session).await?, action, "sandwire-send", Duration::ZERO).await?;
        Ok(())
    }
}

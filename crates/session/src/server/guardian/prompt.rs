//! The prompt that people get while they are attached. The shell only reads a line there; the line
//! then starts as any other command, by the same rules.

use std::rc::Rc;
use std::time::Duration;

use sandwire_transport::Printable;

use super::admission;
use super::job::Job;
use super::lane::Origin;
use super::session::{Launch, Session};
use super::shell::{Outcome, Task};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Prompt {
    Absent,
    /// The shell has not come to it yet.
    Coming,
    Showing,
    /// The session is ending.
    Never,
}

impl Session {
    /// Shows a prompt if the main shell is idle.
    pub(super) fn offer_prompt(self: &Rc<Self>) {
        if self.prompt.get() == Prompt::Absent && self.main.running().is_none() {
            self.prompt.set(Prompt::Coming);
            let session = self.clone();
            tokio::task::spawn_local(async move {
                let line = session.read_command().await;
                if session.prompt.get() == Prompt::Never {
                    return;
                }
                if let Err(refusal) = line.and_then(|text| session.run_typed(text)) {
                    session
                        .main
                        .terminal
                        .print(format!("sandwire: {}\r\n", Printable(refusal)).as_bytes());
                    // Or a shell that cannot start would be tried without a pause.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                session.set_prompt(Prompt::Absent);
            });
        }
    }

    fn set_prompt(&self, prompt: Prompt) {
        if self.prompt.get() != Prompt::Never {
            self.prompt.set(prompt);
            self.recorder.announce();
        }
    }

    /// Reads lines until they make a whole command. Empty if there is nothing to run.
    async fn read_command(&self) -> Result<String, Box<dyn std::error::Error>> {
        let _turn = self.main.turn.lock().await;
        if self.main.has_had_a_shell()
            && self.main.shell().is_none()
            && self.main.running().is_none()
        {
            self.main.terminal.print(b"\r\nsandwire: the shell has ended; this is a new one\r\n");
        }
        let (mut shell, mut text) = (self.main_shell()?, String::new());
        while self.main.running().is_none() {
            let task = Task::Prompt { continued: !text.is_empty() };
            match shell.perform(task, || self.set_prompt(Prompt::Showing)).await? {
                Outcome::Done { text: line, .. } => text += &line,
                Outcome::Exited { .. } if self.prompt.get() == Prompt::Coming => {
                    shell = self.main.start_shell(self, false)?;
                    self.set_prompt(Prompt::Showing);
                    continue;
                }
                Outcome::Dropped => {
                    self.main.terminal.hand_over(None);
                    self.main.terminal.print(b"\r\n");
                    break;
                }
                Outcome::Exited { .. } => break,
            }
            let is_whole = sandwire_shell_syntax::parse(&text)
                != Err(sandwire_shell_syntax::Error::Incomplete);
            if is_whole && self.main.running().is_none() {
                return Ok(text);
            }
            text.push('\n');
        }
        Ok(String::new())
    }

    fn run_typed(self: &Rc<Self>, text: String) -> Result<(), Box<dyn std::error::Error>> {
        if !text.trim().is_empty() {
            admission::check(&self.settings.borrow(), &text, true)?;
            let job = Job::new(crate::random_name(), &text, false, None);
            self.launch(Launch { job, text, origin: Origin::Prompt, timeout: None }, |_| Ok(()))?;
        }
        Ok(())
    }

    /// Ends the prompt for a command that a client has sent, and shows viewers which.
    pub(super) async fn withdraw_prompt(&self, title: &str) {
        /// Line editing can swallow an Enter.
        const AGAIN_AFTER: Duration = Duration::from_millis(100);
        let is_gone = || matches!(self.prompt.get(), Prompt::Absent | Prompt::Never);
        if is_gone() {
            return;
        }
        self.recorder.until(Duration::MAX, || self.prompt.get() != Prompt::Coming).await;
        while !is_gone() {
            _ = self.main.terminal.type_in(b"\n").await;
            self.recorder.until(AGAIN_AFTER, is_gone).await;
        }
        self.main.terminal.hand_over(None);
        self.main
            .terminal
            .print(format!("\x1b[2m» {:.200}\x1b[22m\r\n", Printable(title)).as_bytes());
    }
}

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};

use rustix::process::{Pid, Signal};

use crate::PATIENCE;

/// A server that is killed when this is dropped.
#[derive(Debug)]
pub struct Daemon {
    child: Child,
    log: std::sync::Mutex<Receiver<String>>,
}

impl Daemon {
    /// Starts `command`, and keeps its stderr for [`await_log`](Self::await_log).
    pub fn spawn(command: &mut Command) -> Self {
        let spawned = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let (sender, log) = channel();
        std::thread::spawn(move || lines.for_each(|line| _ = sender.send(line)));
        Self { child, log: log.into() }
    }

    /// Starts one of sandwire's servers, and waits until it listens.
    pub fn listening(command: &mut Command) -> Self {
        let daemon = Self::spawn(command);
        daemon.await_log("listening on");
        daemon
    }

    /// The next line of its stderr that holds `text`.
    #[track_caller]
    pub fn await_log(&self, text: &str) -> String {
        let log = self.log.lock().unwrap();
        let mut skipped = Vec::new();
        while let Ok(line) = log.recv_timeout(PATIENCE) {
            if line.contains(text) {
                return line;
            }
            skipped.push(line);
        }
        panic!("no {text:?} in the log: {skipped:#?}");
    }

    /// The lines of its stderr that have not been looked at.
    pub fn unread_log(&self) -> Vec<String> {
        self.log.lock().unwrap().try_iter().collect()
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Signals it, and waits for its end.
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

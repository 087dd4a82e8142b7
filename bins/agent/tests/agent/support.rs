use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use bytes::BytesMut;
use sandwire_exec_proto::{Encoder, Exec, Frame, RawFrame};
use sandwire_testkit::{Daemon, PATIENCE, Run, eventually, process};
use tempfile::TempDir;

pub(crate) const BIN: &str = env!("CARGO_BIN_EXE_sandwire-agent");

pub(crate) fn binary() -> Command {
    let mut command = Command::new(BIN);
    command.env_remove("SANDWIRE_CONNECT").env_remove("SANDWIRE_LOG");
    command
}

/// `sandwire-agent exec --connect ADDRESS`, awaiting the rest.
pub(crate) fn exec_at(address: &str) -> Command {
    let mut command = binary();
    command.args(["exec", "--connect", address]);
    command
}

/// A server on a Unix socket, working in a directory of its own.
pub(crate) struct Agent {
    pub(crate) daemon: Daemon,
    pub(crate) dir: TempDir,
    idle_descriptors: usize,
}

impl Agent {
    pub(crate) fn start() -> Self {
        Self::start_with("", &[])
    }

    /// `prelude` is shell text that prepares what the server inherits.
    pub(crate) fn start_with(prelude: &str, flags: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{prelude}\nexec \"$@\""), "sh", BIN]);
        command.args(["serve", "--listen", "unix:agent.sock"]).args(flags).current_dir(&dir);
        let daemon = Daemon::listening(command.env_remove("SANDWIRE_LOG"));
        let mut agent = Self { daemon, dir, idle_descriptors: 0 };
        // The refusal shows that the accept loop runs, and the end that its socket is closed.
        let mut wire = agent.connect();
        wire.send(&Frame::StdinClose);
        wire.finish();
        agent.idle_descriptors = process::descriptors(agent.daemon.id());
        agent
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn address(&self) -> String {
        format!("unix:{}", self.path("agent.sock").display())
    }

    pub(crate) fn exec(&self) -> Command {
        exec_at(&self.address())
    }

    pub(crate) fn connect(&self) -> Wire {
        let socket = UnixStream::connect(self.path("agent.sock")).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        Wire(BufReader::new(socket))
    }

    /// Starts a shell script, and returns its connection and pid.
    pub(crate) fn sh(&self, script: &str) -> (Wire, u32) {
        let mut wire = self.connect();
        wire.exec(&["sh", "-c", script]);
        match wire.next() {
            Some(Frame::Started { pid, .. }) => (wire, pid as u32),
            other => panic!("expected started, got {other:?}"),
        }
    }

    /// It still serves, and has no process, zombie or descriptor left over.
    pub(crate) fn assert_unharmed(&self) {
        let pid = self.daemon.id();
        eventually("no child is left", || process::children(pid).is_empty());
        eventually("no descriptor is left", || process::descriptors(pid) <= self.idle_descriptors);
        assert_eq!(self.exec().args(["echo", "fine"]).run().ok(), "fine\n");
    }
}

/// A plain client, frame by frame.
pub(crate) struct Wire(BufReader<UnixStream>);

pub(crate) struct Ending {
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    pub(crate) last: Frame,
}

impl Ending {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.last, Frame::exit(0));
        String::from_utf8(self.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn error(self) -> String {
        match self.last {
            Frame::Error { message, .. } => message,
            other => panic!("expected an error, got {other:?}"),
        }
    }
}

pub(crate) fn encode(frame: &Frame) -> BytesMut {
    let mut line = BytesMut::new();
    Encoder::new().encode(frame, &mut line).unwrap();
    line
}

impl Wire {
    pub(crate) fn socket(&self) -> &UnixStream {
        self.0.get_ref()
    }

    /// A write may fail once the agent has answered; its answer is still there to read.
    pub(crate) fn send_bytes(&mut self, bytes: &[u8]) {
        _ = self.socket().write_all(bytes);
    }

    pub(crate) fn send(&mut self, frame: &Frame) {
        self.send_bytes(&encode(frame));
    }

    pub(crate) fn exec(&mut self, argv: &[&str]) {
        let argv = argv.iter().map(ToString::to_string).collect();
        self.send(&Frame::Exec(Exec { argv, ..Exec::default() }));
    }

    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        match self.0.read_line(&mut line) {
            Err(error) if error.kind() != std::io::ErrorKind::ConnectionReset => panic!("{error}"),
            _ => line,
        }
    }

    pub(crate) fn next(&mut self) -> Option<Frame> {
        let line = self.line();
        (!line.is_empty()).then(|| RawFrame::parse(line.as_bytes()).unwrap().into())
    }

    /// A pid that the command prints.
    pub(crate) fn pid(&mut self) -> u32 {
        match self.next() {
            Some(Frame::Stdout(text)) => str::from_utf8(&text).unwrap().trim().parse().unwrap(),
            other => panic!("expected a pid, got {other:?}"),
        }
    }

    /// Reads to the terminal frame, and checks that the agent then closes.
    pub(crate) fn finish(mut self) -> Ending {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        loop {
            match self.next().expect("a terminal frame") {
                Frame::Started { .. } => {}
                Frame::Stdout(bytes) => stdout.extend_from_slice(&bytes),
                Frame::Stderr(bytes) => stderr.extend_from_slice(&bytes),
                last => {
                    assert_eq!(self.next(), None);
                    return Ending { stdout, stderr, last };
                }
            }
        }
    }
}

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use bytes::BytesMut;
use sandwire_connect::{Address, Connector};
use sandwire_fs::Client;
use sandwire_fs_proto::{ErrorKind, Message, Reply, Request, split};
use sandwire_testkit::{Daemon, Ran, Run, tree};
use tempfile::TempDir;

pub(crate) const BIN: &str = env!("CARGO_BIN_EXE_sandwire-remote");

/// For each direction: its word, and the directories that `src` and `dst` name in it.
pub(crate) const WAYS: [(&str, &str, &str); 2] =
    [("put", "src", "far/dst"), ("get", "far/src", "dst")];

/// A directory in which clients run, with the far end's home in `far`.
pub(crate) struct Place(TempDir);

impl Place {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let place = Self(TempDir::new().unwrap());
        tree::make(place.0.path(), &[&[("far/", "")], files].concat());
        place
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn names(&self, name: &str) -> String {
        tree::names(&self.path(name))
    }

    pub(crate) fn sh(&self, script: &str) {
        self.output(script);
    }

    /// What a script prints. It has the far end's home, and so none of the real user's git settings.
    pub(crate) fn output(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.0).env("HOME", self.path("far"));
        shell.env("XDG_CONFIG_HOME", self.path("far/.config")).run().ok()
    }

    /// The binary with these words, aimed at `local`.
    pub(crate) fn cli(&self, words: &str) -> Command {
        let mut command = Command::new(BIN);
        command
            .args(words.split(' '))
            .current_dir(&self.0)
            .env("HOME", self.path("far"))
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("XDG_CONFIG_HOME", self.path("far/.config"))
            .env("SANDWIRE_CONNECT", "local");
        command
    }

    pub(crate) fn run(&self, words: &str) -> Ran {
        self.cli(words).run()
    }

    /// The same against a server that the shell `script` starts as `"$@"`.
    pub(crate) fn via(&self, script: &str, words: &str) -> Ran {
        self.cli(words)
            .args(["--far-bin", BIN])
            .env("SANDWIRE_CONNECT", format!("cmd:sh -c '{script}' sh"))
            .run()
    }

    /// The same against a server that is confined to `far`.
    pub(crate) fn confined(&self, words: &str) -> Ran {
        self.via(&format!(r#"exec {BIN} serve --stdio --root far"#), words)
    }

    /// The same against a server that permissions hold for, even if the tests run as root.
    pub(crate) fn unprivileged(&self, words: &str) -> Ran {
        self.via(r#"exec unshare --map-user=4321 --map-group=4321 "$@""#, words)
    }

    pub(crate) fn plainly(&self, words: &str) -> Ran {
        self.via(r#"exec "$@" --plain"#, words)
    }

    /// How many bytes a copy that succeeds says that it has sent.
    pub(crate) fn bytes_sent(&self, words: &str) -> usize {
        let summary = self.run(&format!("{words} -v")).fails(0);
        summary.split(' ').nth_back(2).unwrap().parse().unwrap()
    }

    pub(crate) fn listen(&self) -> Daemon {
        Daemon::listening(&mut self.cli("serve --listen unix:server.sock"))
    }

    pub(crate) fn serve(&self, flags: &str) -> Wire {
        let child = self
            .cli(format!("serve --stdio {flags}").trim())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        Wire { child: child.unwrap(), input: BytesMut::new() }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        Command::new("chmod").args(["-R", "u+rwx"]).arg(self.0.path()).run();
    }
}

pub(crate) async fn connect(place: &Place, socket: &str) -> Client {
    Client::connect(&Connector::new(Address::Unix(place.path(socket)))).await.unwrap()
}

pub(crate) fn receive<M: Message>(from: &mut impl Read, input: &mut BytesMut) -> Option<(u32, M)> {
    let mut piece = vec![0; 64 << 10];
    loop {
        if let Some(body) = split(input).unwrap() {
            return Some(M::decode(body).unwrap());
        }
        let len = from.read(&mut piece).ok().filter(|&len| len > 0)?;
        input.extend_from_slice(&piece[..len]);
    }
}

pub(crate) fn encode(id: u32, message: &impl Message) -> BytesMut {
    let mut frame = BytesMut::new();
    message.encode(id, &mut frame).unwrap();
    frame
}

/// A plain client of a server on stdio.
pub(crate) struct Wire {
    pub(crate) child: Child,
    input: BytesMut,
}

impl Wire {
    /// Passes over the server's signs of life.
    pub(crate) fn call(&mut self, request: Request) -> Reply {
        self.child.stdin.as_mut().unwrap().write_all(&encode(7, &request)).unwrap();
        let mut replies =
            std::iter::from_fn(|| receive(self.child.stdout.as_mut().unwrap(), &mut self.input));
        let (id, reply) = replies.find(|(_, reply)| *reply != Reply::Busy {}).unwrap();
        assert_eq!(id, 7);
        reply
    }

    /// `None` for success.
    pub(crate) fn kind(&mut self, request: Request) -> Option<ErrorKind> {
        if let Reply::Err { kind, .. } = self.call(request) { Some(kind) } else { None }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        _ = self.child.wait();
    }
}

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::process::{Child, Command};
use std::sync::{Arc, Condvar, Mutex};

use rustix::termios::{LocalModes, tcgetattr};
use sandwire_process::pty::{self, Pty};

use crate::PATIENCE;

const SCROLLBACK_ROWS: usize = 20_000;

/// A program on a terminal of 24 rows and 80 columns, as a person sees it.
pub struct Terminal {
    child: Child,
    keyboard: File,
    slave: OwnedFd,
    screen: Arc<(Mutex<vt100::Parser>, Condvar)>,
}

fn size(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}

impl Terminal {
    /// Starts `command` with the terminal as its own.
    pub fn open(command: &Command) -> Self {
        let Pty { master, slave, .. } = Pty::open(24, 80).unwrap();
        let mut setsid = // Found here, since `command` may have a PATH of its own.
            Command::new(sandwire_process::Command::new(["setsid"]).locate().unwrap());
        setsid.arg("--ctty").arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => setsid.env(name, value),
                None => setsid.env_remove(name),
            };
        }
        let end = || slave.try_clone().unwrap();
        setsid.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
        let child = setsid.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();

        let screen = Arc::new((
            Mutex::new(vt100::Parser::new(size(24), size(80), SCROLLBACK_ROWS)),
            Condvar::new(),
        ));
        let mut output = File::from(master.try_clone().unwrap());
        let drawn = screen.clone();
        std::thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(len @ 1..) = output.read(&mut piece) {
                drawn.0.lock().unwrap().process(&piece[..len]);
                drawn.1.notify_all();
            }
        });
        Self { child, keyboard: master.into(), slave, screen }
    }

    /// Types `keys`.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits until the screen shows `text`.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let lacks = |parser: &mut vt100::Parser| !parser.screen().contents().contains(text);
        let (parser, waited) = self
            .screen
            .1
            .wait_timeout_while(self.screen.0.lock().unwrap(), PATIENCE, lacks)
            .unwrap();
        let shown = parser.screen().contents();
        drop(parser);
        assert!(!waited.timed_out(), "no {text:?} on the screen:\n{shown}");
        self
    }

    /// All that a person can scroll through, the screen included, without colours.
    pub fn transcript(&self) -> String {
        let mut text = String::new();
        let mut state = Default::default();
        let all = vt100::capture::BasicFormattedCaptureRange::Full(&mut state);
        let parser = self.screen.0.lock().unwrap();
        parser.screen().write_contents_formatted_basic(&mut text, all).unwrap();
        vt100::capture::basic_formatted_to_plain(&text).collect()
    }

    /// Whether a full-screen program's alternate screen is up.
    pub fn is_alternate(&self) -> bool {
        self.screen.0.lock().unwrap().screen().alternate_screen()
    }

    /// Whether the terminal echoes and edits lines, as it did at first.
    pub fn is_cooked(&self) -> bool {
        tcgetattr(&self.slave).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    /// Drags the window to a new size.
    pub fn resize(&mut self, rows: u16, cols: u16) {
        self.screen.0.lock().unwrap().set_size(size(rows), size(cols));
        pty::resize(&self.keyboard, rows, cols).unwrap();
    }

    /// The program's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the program's exit code.
    pub fn wait(&mut self) -> Option<i32> {
        crate::process::await_end(self.child.id());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

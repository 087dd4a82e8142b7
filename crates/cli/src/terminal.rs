//! The user's own terminal.

use std::io::{self, IsTerminal};

use rustix::termios::{self, OptionalActions, Termios};

/// Passes every key through while it lives. The terminal is as before once it is dropped.
#[derive(Debug)]
pub struct RawMode(Termios);

impl RawMode {
    /// `None` if stdin is no terminal.
    pub fn enter() -> io::Result<Option<Self>> {
        if !io::stdin().is_terminal() {
            return Ok(None);
        }
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Some(Self(before)))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

/// Undoes what a full-screen program that is cut off leaves behind: the alternate screen, a scroll
/// region, colours, a hidden cursor, mouse and focus reports, bracketed paste and keypad modes.
pub const RESET: &str = "\x1b[?1049h\x1b[?1049l\x1b7\x1b[r\x1b8\x1b[0m\x1b[?25h\x1b[?1000;1002;1003;1004;1006l\x1b[?2004l\x1b[?1l\x1b>";

/// Rows and columns, if there is a terminal that knows them.
pub fn size() -> Option<(u16, u16)> {
    let size =
        termios::tcgetwinsize(io::stdout()).or_else(|_| termios::tcgetwinsize(io::stdin())).ok()?;
    (size.ws_row > 0 && size.ws_col > 0).then_some((size.ws_row, size.ws_col))
}

/// Whether stdin is this process's terminal, and another process group is in its foreground.
pub fn is_in_background() -> bool {
    termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != rustix::process::getpgrp())
}

//! Where findings are printed. Names and lines come from the far end, which is not trusted.

use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sandwire_fs::Finding;
use sandwire_transport::{Printable, Writer, stdio};
use tokio::io::AsyncWriteExt;

const GATHERED_BYTES: usize = 64 << 10;

/// One form of output.
pub(super) trait Printer {
    async fn print(&mut self, finding: &Finding, output: &mut Output) -> io::Result<()>;
}

pub(super) struct Quiet;

impl Printer for Quiet {
    async fn print(&mut self, _: &Finding, _: &mut Output) -> io::Result<()> {
        Ok(())
    }
}

/// Standard output. What is written to it gathers until a line is ended or it is flushed.
pub(super) struct Output {
    stdout: Writer,
    gathered: Vec<u8>,
    is_terminal: bool,
}

impl Output {
    pub(super) fn new() -> io::Result<Self> {
        let is_terminal = io::stdout().is_terminal();
        Ok(Self { stdout: stdio::stdout()?, gathered: Vec::new(), is_terminal })
    }

    pub(super) fn add(&mut self, bytes: &[u8]) {
        self.gathered.extend_from_slice(bytes);
    }

    /// A path as it is printed. Only before a NUL, for a program, does it keep control characters.
    pub(super) fn shown(&self, path: &Path, ends_with_nul: bool) -> Vec<u8> {
        let bytes = path.as_os_str().as_bytes();
        let is_plain = bytes.iter().all(|byte| (b' '..=b'~').contains(byte));
        if is_plain || (ends_with_nul && !self.is_terminal) {
            bytes.into()
        } else {
            self.escaped(bytes)
        }
    }

    /// A line's text is data: a pipe gets it as it is, and a terminal without control characters.
    pub(super) fn add_text(&mut self, text: &[u8]) {
        if self.is_terminal {
            let text = text.strip_suffix(b"\r").unwrap_or(text);
            let columns = text.split(|&byte| byte == b'\t').map(|column| self.escaped(column));
            let shown = columns.collect::<Vec<_>>().join(&b'\t');
            self.add(&shown);
        } else {
            self.add(text);
        }
    }

    fn escaped(&self, bytes: &[u8]) -> Vec<u8> {
        let mut shown = Vec::new();
        for chunk in bytes.utf8_chunks() {
            shown.extend(Printable(chunk.valid()).to_string().bytes());
            if self.is_terminal {
                shown.extend(chunk.invalid().escape_ascii());
            } else {
                shown.extend(chunk.invalid());
            }
        }
        shown
    }

    pub(super) async fn end_line(&mut self, line_end: &[u8]) -> io::Result<()> {
        self.add(line_end);
        if self.gathered.len() >= GATHERED_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    pub(super) async fn flush(&mut self) -> io::Result<()> {
        if !self.gathered.is_empty() {
            self.stdout.write_all(&self.gathered).await?;
            self.gathered.clear();
            self.stdout.flush().await?;
        }
        Ok(())
    }

    pub(super) fn add_number(&mut self, number: u64) {
        _ = write!(self.gathered, "{number}");
    }
}

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

/// A finished program.
#[derive(Debug)]
pub struct Ran {
    /// Its exit code, or minus the signal that killed it.
    pub code: i32,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: String,
}

impl Ran {
    /// The standard output of a program that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.stderr);
        String::from_utf8(self.stdout).unwrap()
    }

    /// The standard error of a program that must have exited with `code`.
    #[track_caller]
    pub fn fails(self, code: i32) -> String {
        assert_eq!(self.code, code, "{}", self.stderr);
        self.stderr
    }
}

/// Runs a program to its end.
pub trait Run {
    /// With this standard input.
    fn feed(&mut self, input: &[u8]) -> Ran;

    /// With an empty standard input.
    fn run(&mut self) -> Ran {
        self.feed(b"")
    }
}

impl Run for Command {
    fn feed(&mut self, input: &[u8]) -> Ran {
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || _ = stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let code = output.status.code().unwrap_or_else(|| -output.status.signal().unwrap());
        Ran { code, stdout: output.stdout, stderr: String::from_utf8_lossy(&output.stderr).into() }
    }
}

/// Writes an executable shell script. Another process does it: a file that this one had open could
/// be inherited by another test's child, and would then be busy.
pub fn write_script(path: &std::path::Path, text: &str) {
    let script = format!("#!/bin/sh\n{text}\n");
    Command::new("sh")
        .args(["-c", r#"cat >"$0" && chmod +x "$0""#])
        .arg(path)
        .feed(script.as_bytes())
        .ok();
}

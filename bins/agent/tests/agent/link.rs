//! `link`, and addresses that cost a login.

use std::process::Command;

use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, Run, noise, write_script};
use tempfile::TempDir;

use crate::support::{BIN, binary, exec_at};

/// A `cmd:` prefix that notes each login, and runs `script` before the far end.
fn login(dir: &TempDir, script: &str) -> String {
    let path = dir.path().join("login");
    write_script(&path, &format!("echo >>{}s\n{script}\nexec \"$@\"", path.display()));
    format!("cmd:{}", path.display())
}

#[test]
fn command_lines_share_a_link_which_is_made_again() {
    let dir = TempDir::new().unwrap();
    let mut link = binary();
    link.args(["link", "--listen", "unix:link.sock", "--far-bin", BIN]);
    let mut link = Daemon::listening(link.args(["--connect", &login(&dir, "")]).current_dir(&dir));
    let socket = dir.path().join("link.sock");
    let exec = || exec_at(&format!("agent:unix:{}", socket.display()));
    let logins = || std::fs::read(dir.path().join("logins")).unwrap().len();

    let data = noise(10 << 20);
    assert!(exec().arg("cat").feed(&data).stdout == data);
    assert_eq!(exec().args(["sh", "-c", "echo err >&2; exit 7"]).run().fails(7), "err\n");
    assert_eq!(logins(), 1);

    let complaint = exec().args(["sh", "-c", "kill -9 $PPID"]).run().fails(125);
    assert!(complaint.contains("outcome is unknown"), "{complaint}");
    assert_eq!(exec().args(["echo", "again"]).run().ok(), "again\n");
    assert_eq!(logins(), 2);
    assert!(link.stop(Signal::TERM).success());
    assert!(!socket.exists());
}

#[test]
fn a_missing_binary_is_told_even_on_stdout() {
    let dir = TempDir::new().unwrap();
    let address = login(&dir, "echo 'exec failed: executable file not found in $PATH'; exit 126");
    let complaint = exec_at(&address).arg("true").run().fails(125);
    assert!(complaint.contains("executable file not found"), "{complaint}");
    assert!(complaint.contains("sandwire-remote install"), "{complaint}");
}

#[test]
fn ctrl_c_reaches_the_command_and_not_the_prefix() {
    let script = "trap 'echo cleaned; exit 3' INT; echo begun; while :; do sleep 0.05; done";
    let mut exec = Command::new(BIN);
    // `env` undoes an ignored SIGINT, as the Docker CLI does.
    exec.args(["exec", "--connect", "cmd:env --default-signal=INT", "--far-bin", BIN]);
    let mut terminal = sandwire_testkit::Terminal::open(exec.args(["sh", "-c", script]));
    terminal.expect("begun").press("\x03").expect("cleaned");
    assert_eq!(terminal.wait(), Some(3));
}

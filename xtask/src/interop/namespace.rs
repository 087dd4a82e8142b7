//! Servers in a pid namespace and clients outside it, as with a container whose socket is mounted on
//! the host. The kernel then gives the client's pid as 0.

use sandwire_testkit::{Daemon, Run};

use super::Home;

pub(super) fn run(home: &Home) -> anyhow::Result<()> {
    crate::checks::run(
        "namespace",
        home,
        &[
            ("a command", |home| reach(home, "sandwire-agent", &["exec", "echo", "inside"])),
            ("a session", |home| reach(home, "sandwire-guardian", &["run", "s", "echo inside"])),
        ],
    )
}

fn reach(home: &Home, binary: &str, arguments: &[&str]) {
    // The shell stays PID 1, whose duties are not wanted here.
    let serve = format!("{binary} serve --listen unix:{binary}.sock; :");
    let mut contained = home.command("unshare");
    contained.args(["--pid", "--mount-proc", "--kill-child", "sh", "-c", &serve]);
    let _server = Daemon::listening(&mut contained);
    let mut client = home.command(binary);
    client.args(arguments).env("SANDWIRE_CONNECT", format!("unix:{binary}.sock"));
    assert_eq!(client.run().ok(), "inside\n");
}

//! Daemons that can start no more processes or threads.

use sandwire_testkit::Ran;

use crate::support::{BIN, Home};

const CAUSE: &str = "the limit on processes and threads is reached";

/// The limit does not hold for root, so root's test runs as another user.
struct User(Home);

impl User {
    fn new() -> Self {
        let home = Home::new();
        let prepare = format!(
            "mkdir user; chmod 711 .; chmod 777 user; ln '{BIN}' user/bin || cp '{BIN}' user/bin"
        );
        home.script(&prepare).ok();
        Self(home)
    }

    /// Runs `command`, in which `./bin` is the binary.
    fn run(&self, command: &str) -> Ran {
        let is_root = rustix::process::geteuid().is_root();
        let switch =
            if is_root { "setpriv --reuid 54321 --regid 54321 --clear-groups" } else { "" };
        self.0.script(&format!("cd user; HOME=$PWD exec {switch} {command}"))
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.run("./bin shutdown --all");
    }
}

#[test]
fn they_say_why_nothing_starts_and_can_still_end_what_runs() {
    let user = User::new();
    let complaint = user.run("prlimit --nproc=1 ./bin serve --detach").fails(125);
    assert!(complaint.contains(CAUSE), "{complaint}");

    let daemons = user.run("./bin run s 'echo $PPID; cut -d\" \" -f4 /proc/$PPID/stat'").ok();
    user.run("./bin run --background --key old s 'seq 100000; exec sleep 600'").ok();
    user.run("./bin wait --for ^1$ s old").ok();
    for pid in daemons.lines() {
        user.run(&format!("prlimit --nproc=1 --pid {pid}")).ok();
    }

    let complaint = user.run("./bin run new true").fails(125);
    assert!(complaint.contains(CAUSE), "{complaint}");
    user.run("./bin run --background --key new s true").ok();
    let complaint = user.run("./bin wait s new").fails(125);
    assert!(complaint.contains(CAUSE), "{complaint}");

    assert_eq!(user.run("./bin wait --for ^100000$ s old").ok(), "100000\n");
    user.run("./bin kill --grace 1h s old").ok();
    assert!(user.run("./bin jobs s").ok().contains("stopped"));
    user.run("./bin kill s").ok();
}

//! Nothing that a command writes is lost, and its end is never held up.

use std::time::Duration;

use sandwire_exec_proto::Frame;
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Run, eventually, noise};

use crate::support::{Agent, exec_at};

/// Longer than the limit on draining, which must not run against a slow client.
const PAST_THE_DRAIN_LIMIT: Duration = Duration::from_secs(3);

#[test]
fn a_plain_session_has_upstreams_bytes() {
    let agent = Agent::start();
    let mut wire = agent.connect();
    wire.send_bytes(
        b"{\"type\":\"exec\",\"argv\":[\"sh\",\"-c\",\"echo $$; read x; echo $x >&2\"]}\n",
    );
    let started = wire.line();
    assert_eq!(started, format!("{{\"type\":\"started\",\"pid\":{}}}\n", wire.pid()));
    wire.send_bytes(
        b"{\"type\":\"resize\"}\n{\"type\":\"stdin\"}\n{\"type\":\"stdin\",\"data\":\"aGkK\"}\n",
    );
    assert_eq!(wire.line(), "{\"type\":\"stderr\",\"data\":\"aGkK\"}\n");
    assert_eq!(wire.line(), "{\"type\":\"exit\"}\n");
    assert_eq!(wire.line(), "");
}

#[test]
fn what_lies_in_the_pipes_comes_before_the_exit() {
    let agent = Agent::start();
    let expected: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    for _ in 0..200 {
        // `sh` insists that `started` comes first.
        let ending = agent.sh("seq 1 200000 >&2 & seq 1 200000; wait").0.finish();
        assert!(ending.stderr == expected.as_bytes());
        assert!(ending.ok() == expected);
    }
    agent.assert_unharmed();
}

#[test]
fn binary_data_goes_there_and_back() {
    let (agent, data) = (Agent::start(), noise(40 << 20));
    let ran = agent.exec().arg("cat").feed(&data);
    assert!(ran.code == 0 && ran.stdout == data);
}

#[test]
fn a_client_that_is_slow_after_the_exit_gets_everything() {
    let agent = Agent::start();
    // One of these sizes ends with the socket full and more in the pipe, whatever the buffers hold.
    let sizes = [200_000, 400_000, 800_000, 1_200_000, 1_600_000, 2_400_000];
    let wires = sizes
        .map(|size| agent.sh(&format!("sleep 600 & echo $! >>held; head -c {size} /dev/zero")).0);
    std::thread::sleep(PAST_THE_DRAIN_LIMIT);
    std::thread::scope(|scope| {
        for (wire, size) in wires.into_iter().zip(sizes) {
            scope.spawn(move || assert_eq!(wire.finish().ok().len(), size));
        }
    });
    for pid in std::fs::read_to_string(agent.path("held")).unwrap().lines() {
        process::signal(pid.parse().unwrap(), Signal::KILL);
    }
}

#[test]
fn a_stalled_client_slows_its_command_and_nobody_else() {
    let agent = Agent::start();
    let (wire, pid) = agent.sh("head -c 200000000 /dev/zero");
    std::thread::sleep(PAST_THE_DRAIN_LIMIT);
    assert!(process::is_running(pid));
    assert_eq!(agent.exec().args(["echo", "other"]).run().ok(), "other\n");
    assert_eq!(wire.finish().ok().len(), 200_000_000);
    assert!(process::peak_mib(agent.daemon.id()) < 25.0);
}

#[test]
fn a_descendant_that_holds_the_pipes_delays_the_exit_but_lives() {
    let agent = Agent::start();
    let wires = ["sleep 600", "setsid sleep 600"]
        .map(|job| agent.sh(&format!("{job} & echo $!; exit 3")).0);
    for mut wire in wires {
        let descendant = wire.pid();
        assert_eq!(wire.finish().last, Frame::exit(3));
        assert!(process::is_running(descendant));
        process::signal(descendant, Signal::KILL);
    }
    agent.assert_unharmed();
}

#[test]
fn a_descendant_that_floods_cannot_put_off_the_exit() {
    let agent = Agent::start();
    let ending = agent.sh("(while :; do echo flood; done) & echo $! >&2").0.finish();
    assert_eq!(ending.last, Frame::exit(0));
    process::signal(str::from_utf8(&ending.stderr).unwrap().trim().parse().unwrap(), Signal::KILL);
}

#[test]
fn a_background_job_survives_writing_late() {
    let agent = Agent::start();
    for (address, name) in [(agent.address(), "served"), ("local".into(), "local")] {
        let script =
            r#"mkfifo "$0.go"; (read x <"$0.go"; seq 100000 && seq 9 >&2 && touch "$0") & echo hi"#;
        assert_eq!(
            exec_at(&address).args(["sh", "-c", script]).arg(agent.path(name)).run().ok(),
            "hi\n"
        );
        std::fs::write(agent.path(&format!("{name}.go")), "\n").unwrap();
        eventually("the job goes on", || agent.path(name).exists());
    }
    agent.assert_unharmed();
}

#[test]
fn input_that_the_command_will_not_read_does_not_block_the_client() {
    let agent = Agent::start();
    let (mut wire, _) = agent.sh("exec <&-; mkfifo go; echo 1; read x <go; echo done");
    wire.pid();
    let chunk = crate::support::encode(&Frame::Stdin(noise(1 << 20).into()));
    (0..20).for_each(|_| std::io::Write::write_all(&mut wire.socket(), &chunk).unwrap());
    std::fs::write(agent.path("go"), "\n").unwrap();
    assert_eq!(wire.finish().ok(), "done\n");
}

#[test]
fn huge_input_frames_take_bounded_memory() {
    let agent = Agent::start();
    let (mut wire, _) = agent.sh("sleep 1; wc -c");
    let frame = crate::support::encode(&Frame::Stdin(noise(6_000_000).into()));
    (0..20).for_each(|_| wire.send_bytes(&frame));
    wire.send(&Frame::StdinClose);
    assert_eq!(wire.finish().ok().trim(), "120000000");
    assert!(process::peak_mib(agent.daemon.id()) < 40.0);
}

//! Every way of reaching an agent, and every way in which that fails.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, Ran, Run, vmm};

use crate::support::{Agent, BIN, binary, exec_at};

/// Runs `true` against a VMM that follows `script`.
fn against_vmm(timeout: &str, script: impl Fn(usize, UnixStream) + Clone + Send + 'static) -> Ran {
    let dir = tempfile::tempdir().unwrap();
    vmm::listen(&dir.path().join("v.sock"), script);
    exec_at("hvsock:v.sock:1024")
        .args(["--connect-timeout", timeout, "true"])
        .current_dir(&dir)
        .run()
}

fn wait_for_close(mut host: UnixStream) {
    _ = host.read_to_end(&mut Vec::new());
}

fn serve(dir: &Path, path: &str) -> std::process::Command {
    let mut command = binary();
    command.args(["serve", "--listen", &format!("unix:{path}")]).current_dir(dir);
    command
}

#[test]
fn input_ends_without_a_half_close_on_every_address() {
    let agent = Agent::start();
    let guest = agent.path("agent.sock");
    vmm::listen(&agent.path("v.sock"), move |_, host| vmm::relay(host, &guest));
    let hvsock = format!("hvsock:{}:1024", agent.path("v.sock").display());
    let through_agent = format!("agent:{}", agent.address());
    for address in ["local", "cmd:env 'A=b c'", &agent.address(), &through_agent, &hvsock] {
        assert_eq!(exec_at(address).args(["--far-bin", BIN, "cat"]).feed(b"hi\n").ok(), "hi\n");
    }
}

#[test]
fn ssh_gets_a_line_that_its_shell_splits_back() {
    let dir = tempfile::tempdir().unwrap();
    let ssh = r#"while [ "$1" != -- ]; do shift; done; TO=$2 exec sh -c "$3""#;
    sandwire_testkit::write_script(&dir.path().join("ssh"), ssh);
    std::os::unix::fs::symlink(BIN, dir.path().join("it's $a; b")).unwrap();
    let mut client = exec_at("ssh:me@box");
    client.env("PATH", format!("{}:/usr/bin:/bin", dir.path().display())).env("HOME", dir.path());
    assert_eq!(client.args(["--far-bin", "~/it's $a; b", "printenv", "TO"]).run().ok(), "me@box\n");
}

#[test]
fn a_prefix_that_fails_is_quoted() {
    let run = |address| exec_at(address).args(["--far-bin", BIN, "true"]).run().fails(125);
    insta::assert_snapshot!(run("cmd:no-such-carrier"), @"sandwire-agent: cannot reach cmd:no-such-carrier: cannot run `no-such-carrier`: no such file or directory");
    insta::assert_snapshot!(run(r#"cmd:sh -c 'printf "no \033[1mroute\n" >&2; exit 255'"#), @r#"sandwire-agent: cannot reach cmd:sh -c "printf \"no \\033[1mroute\\n\" >&2; exit 255": `sh` ended (exit status: 255): no \u{1b}[1mroute"#);
    insta::assert_snapshot!(run("cmd:sh -c 'echo Welcome'"), @r#"sandwire-agent: cannot reach cmd:sh -c 'echo Welcome': the far end sent "Welcome" instead of a frame: is it an agent, and do its shell's start-up files print nothing?"#);
}

#[test]
fn guest_bytes_behind_the_ok_line_are_kept() {
    const ANSWER: &[u8] =
        b"OK 1073741824\n{\"type\":\"stdout\",\"data\":\"aGkK\"}\n{\"type\":\"new\"}\n\
                            {\"type\":\"started\",\"pid\":1}\n{\"type\":\"exit\"}\n";
    for piece in [ANSWER.len(), 1] {
        let ran = against_vmm("1m", move |_, mut host| {
            ANSWER.chunks(piece).for_each(|piece| host.write_all(piece).unwrap());
            wait_for_close(host);
        });
        assert_eq!(ran.ok(), "hi\n");
    }
}

#[test]
fn a_guest_that_is_still_booting_is_dialled_again() {
    let agent = Agent::start();
    let guest = agent.path("agent.sock");
    let ran = against_vmm("1m", move |number, host| {
        if number >= 5 {
            vmm::relay(host, &guest);
        }
    });
    assert_eq!(ran.ok(), "");
}

#[test]
fn each_way_of_not_reaching_a_guest_has_its_words() {
    let missing =
        exec_at("hvsock:/no/v.sock:1024").args(["--connect-timeout", "0.1", "true"]).run();
    insta::assert_snapshot!(missing.fails(125), @"sandwire-agent: cannot reach hvsock:/no/v.sock:1024: no such socket");
    insta::assert_snapshot!(against_vmm("100ms", |_, _| {}).fails(125), @"sandwire-agent: cannot reach hvsock:v.sock:1024: closed before OK: nothing listens on that port in the guest");
    insta::assert_snapshot!(against_vmm("100ms", |_, host| wait_for_close(host)).fails(125), @"sandwire-agent: cannot reach hvsock:v.sock:1024: no answer to CONNECT: the guest may be paused, or restored without its vsock");
    let stranger = against_vmm("1m", |_, mut host| host.write_all(b"HTTP/1.1 400\r\n").unwrap());
    insta::assert_snapshot!(stranger.fails(125), @r#"sandwire-agent: cannot reach hvsock:v.sock:1024: expected OK, got "HTTP/1.1 400\r": is this a VMM's vsock socket?"#);
    insta::assert_snapshot!(exec_at("unix:/no/agent.sock").arg("true").run().fails(125), @"sandwire-agent: cannot reach unix:/no/agent.sock: no such file or directory");
}

#[test]
fn an_ok_line_that_does_not_end_is_no_answer() {
    let endless = against_vmm("1m", |_, mut host| _ = writeln!(host, "OK {:040}", 1));
    assert!(endless.fails(125).contains("expected OK"));
}

#[test]
fn a_cut_connection_is_an_unknown_outcome_and_no_second_run() {
    for tail in ["", r#"{"type":"ex"#] {
        let dials = Arc::new(AtomicUsize::new(0));
        let counter = dials.clone();
        let ran = against_vmm("1m", move |_, mut host| {
            counter.fetch_add(1, SeqCst);
            write!(host, "OK 1\n{{\"type\":\"stdout\",\"data\":\"aGkK\"}}\n{tail}").unwrap();
        });
        assert_eq!((&ran.stdout[..], dials.load(SeqCst)), (&b"hi\n"[..], 1));
        assert!(ran.fails(125).contains("connection lost, so the outcome is unknown"));
    }
}

#[test]
fn a_long_socket_path_works_or_says_its_length() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("d".repeat(150))).unwrap();
    let path = format!("{}/agent.sock", "d".repeat(150));
    let _daemon = Daemon::listening(&mut serve(dir.path(), &path));
    let ran = exec_at(&format!("unix:{path}")).args(["echo", "far"]).current_dir(&dir).run();
    assert_eq!(ran.ok(), "far\n");
    let refusal = serve(dir.path(), &"n".repeat(150)).run().fails(125);
    assert!(
        refusal.ends_with("the path has 150 bytes, and a socket's may have 107\n"),
        "{refusal}"
    );
}

#[test]
fn a_socket_is_private_and_only_a_dead_one_is_replaced() {
    let mut agent = Agent::start_with("umask 0", &[]);
    assert_eq!(agent.path("agent.sock").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    insta::assert_snapshot!(serve(agent.dir.path(), "agent.sock").run().fails(125), @"sandwire-agent: cannot listen on unix:agent.sock: address already in use");
    std::fs::write(agent.path("file"), "kept").unwrap();
    serve(agent.dir.path(), "file").run().fails(125);
    assert_eq!(std::fs::read(agent.path("file")).unwrap(), b"kept");

    agent.daemon.stop(Signal::KILL);
    agent.daemon = Daemon::listening(&mut serve(agent.dir.path(), "agent.sock"));
    agent.assert_unharmed();
}

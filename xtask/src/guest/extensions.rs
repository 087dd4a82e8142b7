use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::Ordering::SeqCst;

use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::{Daemon, Run, Terminal, eventually, noise, tree};

use super::{Check, Vm};

pub(super) const CHECKS: &[Check] = &[
    ("an interactive shell with a resize", shell),
    ("a timeout leaves no process", timeout),
    ("an HTTP server through forward", http),
    ("another user, with its groups and limits", user),
    ("put, run, cut, reconnect and get, as that user", whole_job),
    ("a piped run in busybox sh", piped_run),
    ("a frozen guest is lost at both ends", frozen),
    ("the clock is set", clock),
];

fn shell(vm: &Vm) {
    let mut terminal = Terminal::open(vm.host("sandwire-agent").args([
        "exec",
        "--tty",
        "--env",
        "PS1=guest>",
        "sh",
    ]));
    terminal.expect("guest>").press("stty size\r").expect("24 80").resize(40, 120);
    terminal.press("until stty size | grep 120; do sleep 0.1; done; exit 4\r").expect("40 120");
    assert!(terminal.wait() == Some(4) && terminal.is_cooked());
}

fn timeout(vm: &Vm) {
    let script = "trap '' TERM; setsid sleep 777 & sleep 777";
    vm.host("sandwire-agent")
        .args(["exec", "--timeout", "2s", "sh", "-c", script])
        .run()
        .fails(124);
    assert!(!vm.sh("ps").ok().contains("777"));
}

fn http(vm: &Vm) {
    vm.sh("mkdir /www; seq 50000 >/www/page; httpd -p 127.0.0.1:8080 -h /www >/dev/null 2>&1").ok();
    let (printed, stdout) = std::io::pipe().unwrap();
    let _forward =
        Daemon::spawn(vm.host("sandwire-agent").args(["forward", "0:8080"]).stdout(stdout));
    let (mut socket, mut answer) = (
        TcpStream::connect(BufReader::new(printed).lines().next().unwrap().unwrap()).unwrap(),
        String::new(),
    );
    socket.write_all(b"GET /page HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.contains(" 200 OK") && answer.ends_with("\n49999\n50000\n"), "{answer:.200}");
}

fn user(vm: &Vm) {
    let as_ci = |script: &str| {
        vm.host("sandwire-agent").args(["exec", "--user", "ci", "sh", "-c", script]).run()
    };
    assert_eq!(
        as_ci("id >/dev/stdout; echo $HOME").ok(),
        "uid=1000(ci) gid=1000(ci) groups=50(staff),1000(ci)\n/home/ci\n"
    );
    let refusal = as_ci("sandwire-agent exec --connect local --user 0 id").fails(125);
    assert!(refusal.contains("change user: operation not permitted"), "{refusal}");

    let others_socket = "sandwire-agent serve --listen unix:/tmp/root.sock >/dev/null 2>&1 & until chmod 666 /tmp/root.sock; do sleep 0.1; done";
    vm.sh(others_socket).ok();
    assert!(
        as_ci("sandwire-agent exec --connect unix:/tmp/root.sock id")
            .fails(125)
            .contains("connection lost")
    );

    vm.sh("mkdir -p /tmp/mixed/closed; echo >/tmp/mixed/open; chmod 700 /tmp/mixed/closed").ok();
    let remote = |words: &str| {
        vm.host("sandwire-remote").args(words.split(' ')).env("SANDWIRE_USER", "ci").run().fails(1)
    };
    assert!(remote("get -r /tmp/mixed mixed").contains("/tmp/mixed/closed: permission denied"));
    assert!(remote("put mixed/open /etc/passwd").contains("/etc/passwd: permission denied"));
}

fn whole_job(vm: &Vm) {
    let path = |name| vm.dir.path().join(name);
    let as_ci =
        |binary, words: &[&str]| vm.host(binary).args(words).env("SANDWIRE_USER", "ci").run().ok();
    tree::make(
        &path("project"),
        &[
            ("src/input", "b\na\n"),
            ("build", "echo ran >>runs; sort src/input >sorted; id -un; seq 20000"),
        ],
    );
    as_ci("sandwire-remote", &["put", "-r", "project", "project"]);

    let cuts = link::relay(&path("flaky.sock"), path("v.sock"), |number| {
        if number == 0 { Fate::CutAfter(20_000) } else { Fate::Healthy }
    });
    let output = as_ci(
        "sandwire-guardian",
        &["run", "--connect", "hvsock:flaky.sock:1024", "--cwd", "project", "s", "sh build"],
    );
    assert!(
        output
            == (1..=20_000).fold("ci\n".into(), |all: String, number| all + &format!("{number}\n"))
    );
    assert_eq!(cuts.load(SeqCst), 1);

    as_ci("sandwire-remote", &["get", "-r", "project", "result"]);
    assert_eq!(
        ["result/sorted", "result/runs"].map(|name| std::fs::read_to_string(path(name)).unwrap()),
        ["a\nb\n", "ran\n"]
    );
}

fn piped_run(vm: &Vm) {
    let run = |text, input: &[u8]| {
        // The guest's root has no home, which a daemon needs.
        let mut client = vm.host("sandwire-guardian");
        client.args(["run", "--no-tty", "piped", text]).env("SANDWIRE_USER", "ci").feed(input)
    };
    run("KEPT=kept; ! command -v bash", b"").ok();
    let input = noise(300_000);
    let ran = run("echo $KEPT >&2; cat; printf 'a\\r\\nb' >&2; (exit 3)", &input);
    assert!(ran.stdout == input, "{} other bytes came back: {}", ran.stdout.len(), ran.stderr);
    assert_eq!(ran.fails(3), "kept\na\r\nb");
}

fn frozen(vm: &Vm) {
    let client = Daemon::spawn(vm.host("sandwire-agent").args([
        "exec",
        "--silence",
        "3s",
        "sh",
        "-c",
        "echo up >&2; sleep 888",
    ]));
    client.await_log("up");
    vm.while_frozen(|| client.await_log("the link was silent"));
    eventually("the command is gone", || !vm.sh("ps").ok().contains("888"));
}

fn clock(vm: &Vm) {
    vm.sh("grep -qw sandwire_test_guest=1 /proc/cmdline && date -s 2001-01-01").ok();
    let before = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    vm.host("sandwire-agent").args(["reseed", "--set-clock"]).run().ok();
    assert!(vm.sh("date +%s").ok().trim().parse::<u64>().unwrap() >= before);
}

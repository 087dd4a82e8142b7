//! What a command is given, and why one does not start.

use std::os::unix::fs::PermissionsExt;

use sandwire_exec_proto::{Exec, Frame};
use sandwire_testkit::Run;

use crate::support::{Agent, Ending};

fn run(agent: &Agent, argv: &[&str], env: &[(&str, &str)]) -> Ending {
    let mut wire = agent.connect();
    wire.send(&Frame::Exec(Exec {
        argv: argv.iter().map(ToString::to_string).collect(),
        env: env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        ..Exec::default()
    }));
    wire.finish()
}

#[test]
fn the_callers_variables_lie_over_the_agents() {
    let agent = Agent::start_with("export KEPT=agent CLASH=agent EMPTY=agent A=agent", &[]);
    let env = [("CLASH", "caller"), ("EMPTY", ""), ("A=B", "c"), ("PATH", "/nowhere")];
    let printed = run(&agent, &["env"], &env).ok();
    let names = ["KEPT=", "CLASH=", "EMPTY=", "A=", "PATH="];
    let mut seen: Vec<_> =
        printed.lines().filter(|line| names.iter().any(|n| line.starts_with(n))).collect();
    seen.sort_unstable();
    assert_eq!(seen, ["A=B=c", "CLASH=caller", "EMPTY=", "KEPT=agent", "PATH=/nowhere"]);
}

#[test]
fn an_agent_without_a_path_has_a_default() {
    let agent = Agent::start_with("unset PATH", &[]);
    assert_eq!(run(&agent, &["printenv", "PATH"], &[]).ok().trim(), sandwire_process::DEFAULT_PATH);
}

#[test]
fn a_command_inherits_no_accident() {
    let agent = Agent::start_with("trap '' HUP QUIT USR1; exec 7</dev/null; ulimit -Sn 500", &[]);
    let signals = run(&agent, &["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], &[]).ok();
    assert_eq!(signals, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
    assert_eq!(agent.sh("ls /proc/$$/fd; ulimit -Sn").0.finish().ok(), "0\n1\n2\n500\n");
}

#[test]
fn a_command_leads_a_group_in_the_agents_session() {
    let agent = Agent::start();
    let (wire, pid) = agent.sh("cut -d' ' -f5,6 /proc/$$/stat");
    let session = sandwire_testkit::process::session(agent.daemon.id());
    assert_eq!(wire.finish().ok(), format!("{pid} {session}\n"));
}

#[test]
fn arguments_arrive_as_given() {
    let ran =
        Agent::start().exec().args(["--", "cat", "/proc/self/cmdline", "--", "", "$a <&é\n"]).run();
    assert_eq!(ran.stdout, "cat\0/proc/self/cmdline\0--\0\0$a <&é\n\0".as_bytes());
}

#[test]
fn death_by_any_signal_is_minus_one() {
    assert_eq!(Agent::start().sh("kill -TERM $$").0.finish().last, Frame::exit(-1));
}

#[test]
fn a_failure_to_start_is_an_error_alone() {
    let agent = Agent::start_with("PATH=$PATH:.", &[]);
    std::fs::write(agent.path("no-shebang"), "echo no interpreter line\n").unwrap();
    std::fs::set_permissions(agent.path("no-shebang"), PermissionsExt::from_mode(0o755)).unwrap();
    let huge = "x".repeat(4 << 20);
    let commands: [&[&str]; 9] = [
        &[],
        &[""],
        &["no-such-command"],
        &["/no/such/file"],
        &["no-shebang"],
        &["./no-shebang"],
        &["/"],
        &["/bin/sh", "a\0b"],
        &["/bin/sh", &huge],
    ];
    let mut errors = Vec::from(commands.map(|argv| run(&agent, argv, &[]).error()));
    errors.push(run(&agent, &["/bin/sh"], &[("A", "\0")]).error());
    insta::assert_snapshot!(errors.join("\n"), @r#"
    exec: argv is empty
    exec: start : exec: no command
    exec: start no-such-command: exec: "no-such-command": executable file not found in $PATH
    exec: start /no/such/file: fork/exec /no/such/file: no such file or directory
    exec: start no-shebang: exec: "no-shebang": cannot run executable found relative to current directory
    exec: start ./no-shebang: fork/exec ./no-shebang: exec format error
    exec: start /: fork/exec /: permission denied
    exec: start /bin/sh: fork/exec /bin/sh: invalid argument
    exec: start /bin/sh: fork/exec /bin/sh: argument list too long
    exec: start /bin/sh: exec: environment variable contains NUL
    "#);
    agent.assert_unharmed();
}

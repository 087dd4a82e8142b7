//! Several clients of one session: refusals, `--queue`, and whose job Ctrl-C ends.

use std::process::{Child, Stdio};

use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Run, Terminal, eventually};

use crate::support::{AWAIT_GO, Home, finish, numbers};

/// Keeps the session busy until `go` exists.
fn occupy(home: &Home) -> Child {
    home.begin(&format!(": >begun; {AWAIT_GO}; echo first"))
}

fn release(home: &Home, occupant: Child) {
    home.write("go", "");
    assert_eq!(finish(occupant), (0, "first\n".into()));
}

/// Starts `run --queue`, and waits until its job is on record.
fn enqueue(home: &Home, text: &str) -> Child {
    let before = home.records();
    let mut run = home.cli(&["run", "--queue", "s", text]);
    let child = run.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    eventually("it is queued", || home.records() > before);
    child
}

fn press_ctrl_c(client: &Child) {
    let mask = 1 << (Signal::INT.as_raw() - 1);
    eventually("it handles SIGINT", || process::status(client.id()).sigcgt & mask != 0);
    process::signal(client.id(), Signal::INT);
}

/// Fails if a job that was queued before this has made the file `ran`.
fn assert_never_ran(home: &Home) {
    home.run_with(&["--queue"], "test ! -e ran").ok();
}

#[test]
fn a_refusal_names_the_running_job_and_what_to_do() {
    let home = Home::new();
    let occupant = occupy(&home);
    let refusal = home.run("touch ran").fails(125);
    for advice in ["nothing ran", "--queue", "--background", "kill s "] {
        assert!(refusal.contains(advice), "{refusal}");
    }
    release(&home, occupant);
    home.run("test ! -e ran").ok();
    let id = &refusal.split_once("as job ").unwrap().1[..16];
    assert_eq!(home.wait(id).ok(), "first\n");
}

#[test]
fn queued_commands_run_in_order_each_with_its_own_output() {
    let home = Home::new();
    let occupant = occupy(&home);
    let text = |number| format!("echo {number} | tee -a order; (exit {number})");
    let clients: Vec<_> = (1..=6).map(|number| enqueue(&home, &text(number))).collect();
    assert_eq!(home.read("order"), "");
    release(&home, occupant);
    for (client, number) in clients.into_iter().zip(1..) {
        assert_eq!(finish(client), (number, format!("{number}\n")));
    }
    assert_eq!(home.read("order"), numbers(6));
}

#[test]
fn clients_that_race_to_a_new_session_all_run_with_their_own_input() {
    let home = &Home::new();
    std::thread::scope(|scope| {
        for number in 1..=8 {
            scope.spawn(move || {
                let input = numbers(number * 9000);
                let mut run = home.cli(&["run", "--queue", "s", "mkdir lock && cat && rmdir lock"]);
                assert!(run.feed(input.as_bytes()).ok() == input);
            });
        }
    });
}

#[test]
fn a_command_whose_time_is_up_in_the_queue_never_runs() {
    let home = Home::new();
    let occupant = occupy(&home);
    home.run_with(&["--queue", "--timeout", "0.2"], "touch ran").fails(124);
    release(&home, occupant);
    assert_never_ran(&home);
}

#[test]
fn ctrl_c_in_the_queue_ends_only_the_waiting_command() {
    let home = Home::new();
    let occupant = occupy(&home);
    let waiting = enqueue(&home, "touch ran");
    let next = enqueue(&home, "echo next");
    press_ctrl_c(&waiting);
    assert_eq!(finish(waiting), (130, String::new()));

    let mut terminal = Terminal::open(&home.cli(&["run", "--queue", "s", "touch ran"]));
    eventually("raw mode", || !terminal.is_cooked());
    assert_eq!(terminal.press("\x03").wait(), Some(130));

    release(&home, occupant);
    assert_eq!(finish(next), (0, "next\n".into()));
    assert_never_ran(&home);
}

#[test]
fn killing_the_session_ends_its_queue() {
    let home = Home::new();
    let occupant = occupy(&home);
    let waiting = enqueue(&home, "touch ran");
    home.cli(&["kill", "s"]).run().ok();
    assert_eq!(finish(occupant).0, 143);
    assert_ne!(finish(waiting).0, 0);
    assert_never_ran(&home);
}

#[test]
fn ctrl_c_at_a_piped_client_ends_its_command() {
    let home = Home::new();
    let run = home.begin("X=kept; sh -c ': >begun; exec sleep 600'; touch ran");
    press_ctrl_c(&run);
    assert_eq!(finish(run).0, 130);
    assert_eq!(home.run("test ! -e ran && echo $X").ok(), "kept\n");
}

#[test]
fn ctrl_c_at_a_client_whose_job_has_ended_spares_the_next_job() {
    let home = Home::new();
    // It is still there, because its output fills the pipe.
    let late = home.begin("seq 100000; : >begun");
    home.cli(&["wait", "--quiet", "s"]).run().ok();
    let occupant = occupy(&home);
    // The second Ctrl-C has it leave, once it has passed that on.
    eventually("it leaves", || {
        press_ctrl_c(&late);
        !process::is_running(late.id())
    });
    assert_eq!(finish(late).0, 130);
    release(&home, occupant);
}

//! `kill --signal --grace`, and `interrupt` of one job.

use sandwire_testkit::{Run, process};

use crate::support::{AWAIT_GO, Home, MODES, finish, in_both_shells};

/// A program that notes each `signal` in the file `got`, and ends once it has one and `go` exists.
fn server(signal: &str) -> String {
    format!(
        "sh -c 'trap \"echo {signal} >>got; : >signalled\" {signal}; echo $$ >pid; : >begun
            until [ -e got ]; do sleep 0.01; done; {AWAIT_GO}; echo bye'"
    )
}

fn pid(home: &Home) -> u32 {
    home.read("pid").trim().parse().unwrap()
}

fn clean(home: &Home) {
    for name in ["got", "go"] {
        std::fs::remove_file(home.path(name)).unwrap();
    }
}

#[test]
fn a_job_gets_its_signal_once_and_the_time_to_finish() {
    in_both_shells(|home| {
        for mode in MODES {
            for background in [&["--background"][..], &[]] {
                let key = format!("{mode}{background:?}");
                let text = format!("{}; : >went_on", server("TERM"));
                let option = format!("--key={key}");
                let run = home.begin_with(&[&[mode, &option], background].concat(), &text);
                let mut kill = home.cli(&["kill", "--grace", "1h", "--", "s", &key]);
                let kill = kill.spawn().unwrap();
                home.take("signalled");
                home.write("go", "");
                assert_eq!(finish(kill).0, 0);
                let ran = home.cli(&["wait", "--", "s", &key]).run();
                let printed = String::from_utf8_lossy(&ran.stdout);
                assert!(printed.contains("bye\n"), "{key} in {}: {ran:?}", home.shell());
                ran.fails(143);
                assert_eq!(home.read("got"), "TERM\n");
                assert!(!home.path("went_on").exists(), "{key} in {}", home.shell());
                finish(run);
                clean(home);
            }
        }
    });
}

#[test]
fn the_commands_own_trap_runs() {
    let home = Home::new();
    for mode in MODES {
        for (given, name) in [("sigterm", "TERM"), ("2", "INT"), ("USR1", "USR1")] {
            let text =
                format!("trap 'echo caught; exit' {name}; : >begun; while :; do sleep 0.01; done");
            let id = home.spawn(&[mode], &text);
            home.take("begun");
            home.cli(&["kill", "--signal", given, "--grace", "1h", "s", &id]).run().ok();
            let ran = home.wait(&id);
            assert!(
                String::from_utf8_lossy(&ran.stdout).contains("caught"),
                "{mode} {name}: {ran:?}"
            );
        }
    }
    assert!(home.cli(&["kill", "--signal", "STOP", "s"]).run().fails(125).contains("HUP, INT"));
}

#[test]
fn what_outlasts_its_grace_is_killed_and_nothing_else() {
    let home = Home::new();
    let bystander = home.run("sleep 600 & echo $!").ok().trim().parse().unwrap();
    for options in [&["--background", "--key", "a"][..], &["--key", "b"]] {
        let run = home.begin_with(options, &server("TERM"));
        home.cli(&["kill", "--grace", "50ms", "s", options[options.len() - 1]]).run().ok();
        assert!(!process::is_running(pid(&home)) && process::is_running(bystander));
        finish(run);
    }
    assert_eq!(home.run("echo usable").ok(), "usable\n");
}

#[test]
fn a_plain_kill_cuts_a_long_grace_short() {
    let home = Home::new();
    for key in ["job", "session"] {
        let job: &[&str] = if key == "job" { &[key] } else { &[] };
        home.spawn(&["--key", key], &server("TERM"));
        home.take("begun");
        let patient = home.cli(&["kill", "--grace", "1h", "s"]).args(job).spawn().unwrap();
        home.take("signalled");
        home.cli(&["kill", "s"]).args(job).run().ok();
        assert!(!process::is_running(pid(&home)));
        assert_eq!(finish(patient).0, 0);
    }
}

#[test]
fn a_session_passes_the_signal_to_jobs_and_to_what_they_have_left() {
    let home = Home::new();
    home.run(&format!("{} &", server("USR2"))).ok();
    home.take("begun");
    home.spawn(&[], &server("USR2"));
    home.take("begun");
    let kill = home.cli(&["kill", "--signal", "USR2", "--grace", "1h", "s"]).spawn().unwrap();
    sandwire_testkit::eventually("both have it", || home.read("got").lines().count() == 2);
    home.write("go", "");
    assert_eq!(finish(kill).0, 0);
    assert_eq!(home.read("got"), "USR2\nUSR2\n");
    assert_eq!(home.cli(&["logs", "s"]).run().ok().matches("bye").count(), 2);
    assert_eq!(home.cli(&["list", "--json"]).run().ok(), "[]\n");
    home.cli(&["kill", "--signal", "USR2", "s"]).run().fails(1);
}

#[test]
fn an_interrupt_reaches_the_job_that_it_names() {
    let home = Home::new();
    let text = "sh -c ': >begun; exec sleep 600'";
    let foreground = home.begin(text);
    for mode in MODES {
        let id = home.spawn(&[mode], text);
        home.take("begun");
        home.cli(&["interrupt", "s", &id]).run().ok();
        home.cli(&["wait", "--timeout", "0", "s", &id]).run().fails(130);
        assert!(home.cli(&["interrupt", "s", &id]).run().fails(1).contains("ended already"));
    }
    assert!(home.cli(&["interrupt", "s", "other"]).run().fails(125).contains("job not found"));
    home.cli(&["interrupt", "s"]).run().ok();
    assert_eq!(finish(foreground).0, 130);
}

//! The directory and the variables that a command gets.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use sandwire_testkit::{Run, write_script};

use crate::support::{AWAIT_GO, Home, MODES, in_both_shells};

#[test]
fn a_variable_that_cannot_be_set_keeps_the_command_from_running() {
    in_both_shells(|home| {
        home.run("readonly TARGET=prod").ok();
        for mode in MODES {
            let refusal = home.run_with(&[mode, "--env", "TARGET=test"], ": >ran").fails(125);
            assert!(refusal.contains("TARGET"), "{refusal}");
        }
        assert_eq!(home.run("test ! -e ran && echo $TARGET").ok(), "prod\n");
    });
    let home = Home::new();
    home.run("declare -i NUMBER; declare -u UPPER").ok();
    for variable in ["NUMBER=1+1", "UPPER=lower", "UID=12345", "RANDOM=x"] {
        home.run_with(&["--env", variable], ": >ran").fails(125);
    }
    assert!(!home.path("ran").exists());
}

#[test]
fn a_directory_is_entered_whatever_cd_has_been_made_to_do() {
    in_both_shells(|home| {
        home.run("mkdir -p src decoy/src; export CDPATH=~/decoy; cd() { :; }").ok();
        assert_eq!(home.run_with(&["--cwd", "src"], "pwd").ok(), home.line("src"));
    });
}

#[test]
fn cwd_means_the_same_on_each_call() {
    let home = Home::new();
    home.run("mkdir -p a/a b/a").ok();
    let remote = "unix:.local/state/sandwire/control.sock";
    for directory in ["a", "a", "~/a", "./a", "~/a"] {
        for address in ["local", remote] {
            let options = ["--connect", address, "--cwd", directory];
            assert_eq!(home.run_with(&options, "pwd").ok(), home.line("a"));
            assert_eq!(home.wait(&home.spawn(&options, "pwd")).ok(), home.line("a"));
        }
    }
    let mut from_b = home.cli(&["run", "--cwd", "a", "s", "pwd"]);
    assert_eq!(from_b.current_dir(home.path("b")).run().ok(), home.line("b/a"));
    assert_eq!(home.run_with(&["--cwd", "~"], "pwd").ok().trim(), home.dir.path().as_os_str());
}

#[test]
fn a_missing_directory_keeps_the_command_from_running() {
    in_both_shells(|home| {
        for mode in MODES {
            let refusal = home.run_with(&[mode, "--cwd", "missing"], ": >~/ran").fails(125);
            assert!(refusal.contains("missing"), "{refusal}");
        }
        fails_in_background(home, &["--cwd", "missing"]);
    });
}

/// A background job is refused at its start or at its end, and does not run.
fn fails_in_background(home: &Home, options: &[&str]) {
    let started = home.run_with(&[&["--background"], options].concat(), ": >~/ran");
    if started.code == 0 {
        home.wait(started.ok().trim()).fails(125);
    }
    assert!(!home.path("ran").exists());
}

#[test]
fn nothing_runs_elsewhere_when_the_sessions_directory_is_gone() {
    in_both_shells(|home| {
        home.run("mkdir build; cd build; rmdir ../build").ok();
        fails_in_background(home, &[]);
        home.run("exit").ok();
        let refusal = home.run(": >~/ran").fails(125);
        assert!(refusal.contains("build") && !home.path("ran").exists(), "{refusal}");
        assert_eq!(home.run_with(&["--cwd", "/usr"], "pwd").ok(), "/usr\n");
    });
}

#[test]
fn a_directory_whose_name_is_not_utf_8_is_never_mistaken() {
    in_both_shells(|home| {
        let odd = home.dir.path().join(OsStr::from_bytes(b"caf\xe9"));
        std::fs::create_dir(&odd).unwrap();
        home.run("cd caf*").ok();
        home.wait(&home.spawn(&[], ": >background")).ok();
        home.run("exit").ok();
        home.run(": >replaced").ok();
        assert!(odd.join("background").exists() && odd.join("replaced").exists());

        let ran = home.cli(&["run", "new", ": >new"]).current_dir(&odd).run();
        assert_eq!(ran.code == 0, odd.join("new").exists());
        assert!(!home.path("new").exists());
    });
}

#[test]
fn later_shells_have_the_sessions_exports_and_directory() {
    in_both_shells(|home| {
        // Start-up files must not undo what the session has done since.
        for file in [".bashrc", ".profile"] {
            home.write(file, "cd /; export CHANGED=old DROPPED=old");
        }
        let set = "cd /usr; export CHANGED='a\n\"$b'\\' PATH=/venv:$PATH; unset DROPPED; umask 027";
        home.run_with(&["--env", "GIVEN=1"], &format!("{set}; PRIVATE=1")).ok();
        let show = r#"echo "$PWD $GIVEN $CHANGED ${PATH%%:*} [$DROPPED$PRIVATE] $(umask)""#;
        let expected = "/usr 1 a\n\"$b' /venv [] 0027\n";
        for mode in MODES {
            assert_eq!(home.wait(&home.spawn(&[mode], show)).ok(), expected);
        }
        for ending in ["exit 3", "set -e; false", "kill -KILL $$", "exec true"] {
            home.run(ending);
            assert_eq!(home.run(show).ok(), expected, "after {ending}");
        }
        home.run("cd /etc; export LAST=words; exit").ok();
        assert_eq!(home.run("echo $PWD $LAST").ok(), "/etc words\n");
    });
}

#[test]
fn a_background_job_changes_nothing_in_its_session() {
    let home = Home::new();
    home.run("cd /usr; export A=session").ok();
    let id = home.spawn(&["--cwd", "/etc", "--env", "A=job"], "echo $PWD $A; export B=job; cd /");
    assert_eq!(home.wait(&id).ok(), "/etc job\n");
    assert_eq!(home.run("echo $PWD $A $B").ok(), "/usr session\n");
}

#[test]
fn each_new_session_has_the_environment_of_its_own_client() {
    let home = Home::new();
    let show = r#"'echo "$WHO [$ONLY_FIRST] $(umask)"'"#;
    let far_bin = home.far_bin();
    let script = format!(
        r#"umask 077; WHO=first ONLY_FIRST=1 "$0" run a {show}
           umask 002; WHO=second "$0" run b {show}
           umask 027; WHO=login "$0" run --connect cmd:env --far-bin {far_bin} c {show}
           WHO=later "$0" run a {show}"#
    );
    insta::assert_snapshot!(home.script(&script).ok(), @"
    first [1] 0077
    second [] 0002
    login [] 0027
    first [1] 0077
    ");
}

#[test]
fn the_login_profile_adds_to_the_clients_path() {
    in_both_shells(|home| {
        for directory in ["profile", "client"] {
            std::fs::create_dir(home.path(directory)).unwrap();
            let tool = home.path(directory).join(format!("{directory}-tool"));
            write_script(&tool, &format!("echo {directory}"));
        }
        home.write(".profile", "echo Welcome; PATH=$HOME/profile:$PATH; echo read >>~/count");
        let script = r#"PATH=$HOME/client:$PATH "$0" run s 'profile-tool; client-tool'"#;
        assert_eq!(home.script(script).ok(), "profile\nclient\n");
        assert_eq!(home.read("count"), "read\n");
        assert_eq!(home.wait(&home.spawn(&[], "profile-tool")).ok(), "profile\n");
    });
}

#[test]
fn bashrc_is_read_once_whether_or_not_the_profile_reads_it() {
    let home = Home::new();
    home.write(".bashrc", "READS=x$READS");
    for (session, profile) in [("a", ". ~/.bashrc"), ("b", "# . ~/.bashrc")] {
        home.write(".bash_profile", profile);
        assert_eq!(home.cli(&["run", session, "echo $READS"]).run().ok(), "x\n", "{profile}");
    }
}

#[test]
fn a_session_without_a_locale_gets_utf_8() {
    let home = Home::new();
    let length = |session, locale: &[(&str, &str)]| {
        let mut run = home.cli(&["run", session, "printf é | wc -m"]);
        run.env_remove("LANG").env_remove("LC_ALL").env_remove("LC_CTYPE");
        run.envs(locale.iter().copied()).run().ok()
    };
    assert_eq!(length("none", &[]), "1\n");
    assert_eq!(length("empty", &[("LANG", "")]), "1\n");
    assert_eq!(length("own", &[("LC_CTYPE", "C")]), "2\n");
}

#[test]
fn a_deadline_that_passes_during_start_up_runs_nothing_and_cuts_nothing_short() {
    for mode in MODES {
        let home = Home::new();
        home.write(".bashrc", format!("{AWAIT_GO}; TOOLS=ready"));
        home.run_with(&[mode, "--timeout", "0.2"], ": >ran").fails(124);
        let id = home.spawn(&[mode, "--timeout", "0.2"], ": >ran");
        home.wait(&id).fails(124);
        home.write("go", "");
        assert_eq!(home.run("echo $TOOLS").ok(), "ready\n");
        home.run_with(&[mode, "--timeout", "0"], ": >ran").fails(124);
        home.run("test ! -e ran").ok();
    }
}

#[test]
fn no_client_does_anything_without_an_address() {
    let home = Home::new();
    let clients = "run s >ran,wait s,send s x,attach s,logs s,screen s,interrupt s,kill s,list,\
                   prune,shutdown";
    for client in clients.split(',') {
        let ran = home.cli(&[]).args(client.split(' ')).env_remove("SANDWIRE_CONNECT").run();
        assert!(ran.code != 0 && ran.stderr.contains("--connect"), "{client}: {}", ran.stderr);
    }
    assert!(!home.path("ran").exists() && !home.state().exists());
}

//! Copies that follow edits, and `watch`.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Daemon, Run, eventually};

use crate::support::{BIN, Place, WAYS};

fn watching(place: &Place, words: &str) -> Daemon {
    let daemon = Daemon::spawn(&mut place.cli(&format!("{words} --watch src dst")));
    daemon.await_log("watching for changes");
    daemon
}

#[track_caller]
fn await_exact_copy(place: &Place, from: &str, to: &str) {
    let describe = |dir| {
        let files = "find . -printf '%p %y %m %T@ %l\\n' -type f -exec cksum {} + 2>&1 | sort";
        place.output(&format!("cd {dir}; {files}"))
    };
    eventually("the copy is exact", || describe(from) == describe(to));
}

#[test]
fn every_kind_of_edit_ends_in_an_exact_copy() {
    let edits = [
        "echo more >>a",
        "echo new >a.tmp; mv a.tmp a",
        "mkdir -p new/deep; echo f >new/deep/f",
        "mv new moved; echo g >moved/deep/g",
        "chmod 600 a; ln -s a link; chmod 750 moved",
        "ln a hard",
        "echo both >>hard",
        "rm -r moved; echo file >moved",
        "rm moved; mkdir moved; cd moved; seq 3000 | xargs touch",
        "mv moved ../out",
        "head -c 3000000 /dev/urandom >large",
    ];
    for (word, from, to) in WAYS {
        let place = Place::with(&[(&format!("{from}/a"), "a")]);
        let mut watch = watching(&place, &format!("{word} -r --delete"));
        for edit in edits {
            place.sh(&format!("cd {from}; {edit}"));
            await_exact_copy(&place, from, to);
        }
        assert_eq!(watch.stop(Signal::INT).code(), Some(130));
    }
}

#[test]
fn it_follows_the_rules_as_they_change_and_deletes_only_if_asked() {
    for (word, from, to) in WAYS {
        let place = Place::with(&[
            (&format!("{from}/.gitignore"), "*.log\nout/"),
            (&format!("{from}/old"), ""),
        ]);
        let _watch = watching(&place, &format!("{word} -r --gitignore --exclude *.o"));
        let edit = |script: &str, last: &str| {
            place.sh(&format!("cd {from}; {script}; touch {last}"));
            eventually(last, || place.path(to).join(last).exists());
            place.output(&format!("cd {to}; find . -type f ! -name '.*' | sort | xargs"))
        };
        assert_eq!(edit("rm old; mkdir out; touch a.log b.o out/f", "z1"), "./old ./z1\n");
        edit("echo '*.log' >.gitignore", "out/g");
        eventually("what is no longer ignored is there", || place.path(to).join("out/f").exists());
        assert_eq!(edit("true", "z2"), "./old ./out/f ./out/g ./z1 ./z2\n");
    }
}

#[test]
fn a_single_file_survives_being_moved_away_and_written_anew() {
    for (word, from, to) in WAYS {
        let place = Place::with(&[(from, "one")]);
        let _watch = watching(&place, word);
        for text in ["two", "three"] {
            place.sh(&format!("mv {from} backup; printf {text} >{from}"));
            eventually(text, || place.read(to) == text);
        }
    }
}

#[test]
fn changes_during_an_overflow_or_a_lost_link_arrive() {
    for (word, from, to) in WAYS {
        let place = Place::with(&[(&format!("{from}/a"), "a")]);
        let server = place.listen();
        let cuts = link::relay(&place.path("link.sock"), place.path("server.sock"), |number| {
            if number < 2 { Fate::CutAfter(200_000) } else { Fate::Healthy }
        });
        let watch = watching(&place, &format!("{word} -r --delete --connect unix:link.sock"));
        place.sh(&format!(
            "cd {from}; for n in 1 2 3 4 5 6; do head -c 100000 /dev/urandom >$n; done"
        ));
        await_exact_copy(&place, from, to);
        assert_eq!(cuts.load(SeqCst), 2);

        let watcher = if word == "put" { watch.id() } else { server.id() };
        process::signal(watcher, Signal::STOP);
        let queue = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
        for number in 0..queue.trim().parse::<usize>().unwrap() {
            std::fs::write(place.path(from).join((1 + number % 2).to_string()), "").unwrap();
        }
        place.sh(&format!("cd {from}; rm a; mkdir late; echo f >late/f"));
        process::signal(watcher, Signal::CONT);
        await_exact_copy(&place, from, to);
        place.sh(&format!("echo g >{from}/late/g"));
        await_exact_copy(&place, from, to);
    }
}

#[test]
fn a_source_that_is_a_link_is_followed_to_its_new_target() {
    let place = Place::with(&[("v1/a", "1"), ("v2/b", "2"), ("src", "-> v1")]);
    let _watch = watching(&place, "put -r --delete");
    for edit in ["ln -sfn v2 src", "echo more >>v2/b"] {
        place.sh(edit);
        await_exact_copy(&place, "v2", "far/dst");
    }
}

#[test]
fn a_watch_ends_when_its_source_is_gone_and_leaves_the_copy() {
    let place = Place::with(&[("src/a", "a")]);
    let watch = watching(&place, "put -r --delete");
    place.sh("mv src elsewhere");
    watch.await_log("src: ");
    assert_eq!(place.names("far/dst"), "a");
}

#[test]
fn watch_prints_changes_as_text_or_json() {
    for (flags, expected) in [
        ("", "created dir/new\\u{1b}"),
        (" --json", r#"{"event":"created","path":"dir/new\u001b"}"#),
    ] {
        let place = Place::with(&[("far/dir/", "")]);
        let (printed, stdout) = std::io::pipe().unwrap();
        let watch =
            Daemon::spawn(place.cli(&format!("watch --exclude *.o{flags} dir")).stdout(stdout));
        watch.await_log("watching dir");
        place.sh(r#"touch far/dir/a.o; mkdir "far/dir/$(printf 'new\033')""#);
        assert_eq!(BufReader::new(printed).lines().next().unwrap().unwrap(), expected);
        assert!(place.run("watch missing").fails(1).contains("missing: no such file"));
        assert!(place.plainly("watch dir").fails(1).contains("cannot watch"));
    }
}

#[test]
fn the_limit_on_watches_is_named() {
    let place = Place::with(&[]);
    place.sh("mkdir far/dir; cd far/dir; seq 50 | xargs mkdir");
    let script =
        r#"echo 20 >/proc/sys/user/max_inotify_watches; exec "$0" watch --connect local dir"#;
    let mut limited = Command::new("unshare");
    limited.args(["--map-root-user", "sh", "-ec", script, BIN]).env("HOME", place.path("far"));
    assert!(limited.run().fails(1).contains("fs.inotify.max_user_watches"));
}

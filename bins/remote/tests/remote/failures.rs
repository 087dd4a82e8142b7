//! A copy that fails names the path, and leaves each file old or whole.

use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Terminal, eventually, noise, tree};

use crate::support::Place;

const SIZE: usize = 40_000_000;

/// For each direction: its word, and the directories of its source and destination.
const DIRECTIONS: [(&str, &str, &str); 2] =
    [("put", "near", "far/near"), ("get", "far/near", "near")];

fn prepared(from: &str, to: &str) -> Place {
    let place = Place::with(&[(&format!("{from}/"), ""), (&format!("{to}/file"), "old")]);
    std::fs::write(place.path(from).join("file"), noise(SIZE)).unwrap();
    place
}

fn partial(place: &Place, to: &str) -> Option<std::path::PathBuf> {
    let mut paths = std::fs::read_dir(place.path(to)).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| {
        !path.ends_with("file") && path.metadata().is_ok_and(|it| it.len() > 2_000_000)
    })
}

/// Copies again once the last server has let go, and returns how many bytes that took.
fn finish(place: &Place, word: &str, to: &str) -> usize {
    eventually("the partial file is free", || {
        partial(place, to).is_none_or(|path| std::fs::File::open(path).unwrap().try_lock().is_ok())
    });
    let sent = place.bytes_sent(&format!("{word} near/file near/file"));
    assert!(std::fs::read(place.path(to).join("file")).unwrap() == noise(SIZE));
    assert_eq!(place.names(to), "file");
    sent
}

#[test]
fn a_cut_or_silent_link_leaves_the_old_file_and_the_next_copy_resumes() {
    for (word, from, to) in DIRECTIONS {
        for fate in [Fate::CutAfter(SIZE / 2), Fate::SilentAfter(SIZE / 2)] {
            let place = prepared(from, to);
            let _server = place.listen();
            link::relay(&place.path("link.sock"), place.path("server.sock"), move |_| fate);
            let complaint = place
                .run(&format!(
                    "{word} --connect unix:link.sock --silence 3s --reconnect 0 near/file near/file"
                ))
                .fails(125);
            assert!(
                complaint.starts_with("sandwire-remote: stopped at near/file: connection lost"),
                "{complaint}"
            );
            assert_eq!(place.read(&format!("{to}/file")), "old");
            assert!(finish(&place, word, to) < SIZE * 3 / 4);
        }
    }
}

#[test]
fn a_copy_goes_on_through_cut_and_silent_links() {
    for (word, from, to) in DIRECTIONS {
        let place = prepared(from, to);
        place.sh(&format!(
            "cd {from}; for n in $(seq 300); do head -c 30000 /dev/urandom >small$n; done"
        ));
        let _server = place.listen();
        let failures = link::relay(&place.path("link.sock"), place.path("server.sock"), |number| {
            if number == 1 { Fate::SilentAfter(SIZE / 8) } else { Fate::CutAfter(SIZE / 8) }
        });
        let log = place
            .run(&format!("{word} -r --connect unix:link.sock --silence 3s near near"))
            .fails(0);
        assert!(failures.load(SeqCst) >= 8 && log.contains("trying again"), "{log}");
        // The server of the silent link may still be tidying up.
        place.run(&format!("{word} -r near near")).ok();
        tree::assert_same(&place.path(from), &place.path(to));
    }
}

#[test]
fn partial_files_that_nobody_writes_are_removed() {
    const ORPHAN: &str = ".sandwire-0123456789abcdef0123456789abcdef.part";
    const HELD: &str = ".sandwire-ffffffffffffffffffffffffffffffff.part";
    for (word, from, to) in DIRECTIONS {
        let place = Place::with(&[
            (&format!("{from}/sub/file"), "new"),
            (&format!("{to}/sub/{ORPHAN}"), "orphan"),
            (&format!("{to}/{HELD}"), "under way"),
        ]);
        let held = std::fs::File::open(place.path(to).join(HELD)).unwrap();
        held.lock().unwrap();
        place.run(&format!("{word} -r near near")).ok();
        assert_eq!(place.names(to), format!("{HELD} sub sub/file"));
        drop(held);
        place.plainly(&format!("{word} -r near near")).ok();
        assert_eq!(place.names(to), "sub sub/file");
    }
}

#[test]
fn a_damaged_partial_file_is_not_trusted() {
    let (word, from, to) = DIRECTIONS[0];
    let place = prepared(from, to);
    let _server = place.listen();
    link::relay(&place.path("link.sock"), place.path("server.sock"), |_| Fate::CutAfter(SIZE / 2));
    place.run("put --connect unix:link.sock --reconnect 0 near/file near/file").fails(125);
    let file = std::fs::File::options().write(true).open(partial(&place, to).unwrap()).unwrap();
    file.write_all_at(b"damage", 1000).unwrap();
    assert!(finish(&place, word, to) < SIZE * 3 / 4);
}

/// Starts a slow copy, lets `meddle` at it, and returns its code and complaint.
fn meddled(place: &Place, word: &str, to: &str, meddle: impl FnOnce(u32)) -> (Option<i32>, String) {
    let _server = place.listen();
    link::relay(&place.path("link.sock"), place.path("server.sock"), |_| Fate::Slow {
        bytes_per_second: 5e6,
        delay: Duration::ZERO,
    });
    let client = place
        .cli(&format!("{word} --connect unix:link.sock near/file near/file"))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("it is under way", || partial(place, to).is_some());
    meddle(client.id());
    let output = client.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn ctrl_c_stops_a_copy() {
    for (word, from, to) in DIRECTIONS {
        let place = prepared(from, to);
        let ended = meddled(&place, word, to, |client| process::signal(client, Signal::INT));
        assert_eq!(
            ended,
            (Some(130), "sandwire-remote: stopped at near/file: interrupted\n".into())
        );
        assert_eq!(place.read(&format!("{to}/file")), "old");
        assert!(finish(&place, word, to) < SIZE);
    }
}

#[test]
fn a_source_that_changes_meanwhile_is_copied_as_it_is_afterwards() {
    for (word, from, to) in DIRECTIONS {
        let place = prepared(from, to);
        let ended = meddled(&place, word, to, |_| {
            place.sh(&format!(
                "truncate -s 1M {from}/file; printf x | dd of={from}/file conv=notrunc"
            ))
        });
        assert_eq!(ended, (Some(0), String::new()));
        tree::assert_same(&place.path(from).join("file"), &place.path(to).join("file"));
        assert_eq!(place.names(to), "file");
    }
}

#[test]
fn a_log_that_keeps_growing_is_copied_and_a_file_that_keeps_changing_is_not_torn() {
    for (word, from, to) in DIRECTIONS {
        let place = Place::with(&[(&format!("{from}/"), "")]);
        let [log, state] = ["log", "state"].map(|name| {
            std::fs::write(place.path(from).join(name), noise(8_000_000)).unwrap();
            std::fs::File::options().write(true).open(place.path(from).join(name)).unwrap()
        });
        let ran = std::thread::scope(|scope| {
            let copy = scope.spawn(|| place.run(&format!("{word} -r near near")));
            for count in (0u64..).take_while(|_| !copy.is_finished()) {
                log.write_all_at(b"line\n", 8_000_000 + 5 * count).unwrap();
                // At any moment the first number is the last, or one more.
                state.write_all_at(&count.to_be_bytes(), 0).unwrap();
                state.write_all_at(&count.to_be_bytes(), 7_999_992).unwrap();
                std::thread::yield_now();
            }
            copy.join().unwrap()
        });
        let read = |dir, name| std::fs::read(place.path(dir).join(name));
        assert!(read(from, "log").unwrap().starts_with(&read(to, "log").unwrap()));
        if let Ok(state) = read(to, "state") {
            let number = |at: usize| u64::from_be_bytes(state[at..][..8].try_into().unwrap());
            assert!(number(0) - number(7_999_992) <= 1);
        } else {
            let said = ran.fails(1);
            assert!(said.contains("near/state: it changed while it was being copied"), "{said}");
        }
    }
}

#[test]
fn a_file_that_does_not_fit_fails_alone() {
    let place = prepared("near", "far/near");
    place.sh("echo small >near/small; mkfifo near/pipe");
    for flags in ["", "--plain"] {
        let ran = place.via(&format!(r#"ulimit -f 2000; exec "$@" {flags}"#), "put -r near near");
        let mut complaints: Vec<_> = ran.fails(1).lines().map(String::from).collect();
        complaints.sort();
        let expected = [
            "2 could not be copied; anything else was",
            "near/file: file too large",
            "near/pipe: it is a pipe, a socket or a device",
        ];
        assert_eq!(complaints, expected.map(|line| format!("sandwire-remote: {line}")));
        assert_eq!(
            (place.names("far/near"), place.read("far/near/file")),
            ("file small".into(), "old".into())
        );
    }
}

#[test]
fn a_file_that_lies_about_its_size_is_not_copied_short() {
    let place = Place::with(&[]);
    place.run("get /proc/version copy").fails(1);
    assert!(!place.path("copy").exists());
}

#[test]
fn start_up_noise_is_quoted() {
    insta::assert_snapshot!(Place::with(&[]).via(r#"echo Welcome; cat >/dev/null"#, "get a b").fails(125), @r#"sandwire-remote: cannot copy a: the far end sent "Welcome\n" instead of a frame: is it a file server, and do its shell's start-up files print nothing?"#);
}

#[test]
fn a_long_copy_shows_a_bar_on_a_terminal() {
    let place = prepared("near", "far/near");
    let _server = place.listen();
    link::relay(&place.path("link.sock"), place.path("server.sock"), |_| Fate::Slow {
        bytes_per_second: 2e6,
        delay: Duration::ZERO,
    });
    Terminal::open(
        place.cli("put --connect unix:link.sock near/file near/file").env("TERM", "xterm"),
    )
    .expect("/38.15 MiB");
}

#[test]
fn a_copy_that_broke_off_does_not_undo_a_later_one() {
    let place = prepared("near", "far/near");
    std::fs::write(place.path("near/a"), "stale").unwrap();
    let _server = place.listen();
    link::relay(&place.path("link.sock"), place.path("server.sock"), |_| {
        Fate::SilentAfter(SIZE / 2)
    });
    let mut stuck =
        place.cli("put --connect unix:link.sock --silence 1h -r near near").spawn().unwrap();
    eventually("it is past the first file", || partial(&place, "far/near").is_some());
    std::fs::write(place.path("near/a"), "fresh").unwrap();
    place.run("put near/a near/a").ok();
    stuck.kill().and_then(|()| stuck.wait()).unwrap();
    eventually("only the large partial file is left", || {
        std::fs::read_dir(place.path("far/near")).unwrap().count() == 3
    });
    assert_eq!(place.read("far/near/a"), "fresh");
}

#[test]
fn a_copy_that_stalled_before_its_commit_does_not_undo_a_later_one() {
    use sandwire_fs_proto::{Node, NodeKind, PROBE, Reply, Request};
    let place = Place::with(&[("fresh", "fresh"), ("far/", "")]);
    let mut stalled = place.serve("");
    stalled.call(Request::Realpath { path: PROBE.into() });
    let (path, exclude) = ("a".into(), Vec::new());
    stalled.call(Request::Open { path, recursive: false, gitignore: false, exclude });
    let node = Node { kind: NodeKind::File, size: 5, mode: 0o644, ..Node::default() };
    assert_eq!(
        stalled.kind(Request::Store { node, offset: 0, len: 5, data: "stale".into() }),
        None
    );
    place.run("put fresh a").ok();
    let Reply::Committed { failures } = stalled.call(Request::Commit {}) else {
        panic!("no commit")
    };
    assert_eq!(failures[0].message, "a later copy has overtaken it");
    assert_eq!((place.names("far").trim(), &*place.read("far/a")), ("a", "fresh"));
}

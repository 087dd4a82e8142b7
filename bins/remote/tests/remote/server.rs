//! Version 3, request by request.

use std::os::unix::fs::MetadataExt;

use sandwire_fs_proto::ErrorKind::*;
use sandwire_fs_proto::{ErrorKind, Found, Kind, MAX_WRITE_BYTES, Reply, Request};
use sandwire_testkit::{Daemon, Run, process};

use crate::support::{Place, Wire, encode, receive};

fn furnished() -> Place {
    let files = [
        ("far/f", "text"),
        ("far/d/in", "x"),
        ("far/e/", ""),
        ("far/lf", "-> f"),
        ("far/ld", "-> d"),
        ("far/dangling", "-> no"),
    ];
    let place = Place::with(&files);
    place.sh("mkfifo far/pipe; ln far/f far/hard; ln -s \"$PWD/far\" far/to-home");
    place
}

/// A request from its words, such as `rename a b`.
fn request(words: &str) -> Request {
    let words: Vec<String> = words.split(' ').map(Into::into).collect();
    let (path, to, data) =
        (words[1].clone(), words.get(2).cloned().unwrap_or_default(), "new".into());
    match words[0].as_str() {
        "stat" => Request::Stat { path },
        "list" => Request::List { path, offset: 0, limit: 100 },
        "read" => Request::Read { path, offset: 0, len: 100 },
        "write" => Request::Write { path, data },
        "append" => Request::Append { path, data },
        "mkdir" => Request::Mkdir { path, parents: to == "-p" },
        "rename" => Request::Rename { from: path, to },
        "replace" => Request::Replace { from: path, to },
        "delete" => Request::Delete { path, recursive: to == "-r" },
        "realpath" => Request::Realpath { path },
        "setmeta" => Request::SetMeta { path, mode: 0o400, mtime_ms: 1500 },
        _ => Request::Sync { path },
    }
}

#[track_caller]
fn expect(wire: &mut Wire, kind: Option<ErrorKind>, requests: &str) {
    requests.split(", ").for_each(|words| assert_eq!(wire.kind(request(words)), kind, "{words}"));
}

#[test]
fn each_refusal_has_its_kind_and_changes_nothing() {
    for flags in ["", "--root far"] {
        let place = furnished();
        let (before, wire) =
            (sandwire_testkit::tree::describe(&place.path("far/d")), &mut place.serve(flags));
        expect(
            wire,
            Some(NotFound),
            "stat no, stat ~x, write no/x, write dangling, append no, mkdir no/x, rename no f, replace f no, replace no d, delete no, realpath dangling",
        );
        expect(
            wire,
            Some(AlreadyExists),
            "mkdir d, mkdir f -p, rename f e, rename d e, rename f dangling, rename f hard",
        );
        expect(wire, Some(NotADirectory), "list f, list pipe, stat f/x");
        expect(wire, Some(IsADirectory), "read d");
        expect(wire, Some(DirectoryNotEmpty), "delete d");
        expect(
            wire,
            Some(Invalid),
            "stat a\0ff, read pipe, write d, write pipe, append lf, append d, append pipe, rename d d/x, replace d f, replace f e",
        );
        expect(
            wire,
            Some(Invalid),
            "setmeta d, setmeta lf, sync d, sync lf, delete d/../f, delete / -r, delete ~ -r, delete . -r",
        );
        expect(wire, Some(Invalid), &format!("delete {} -r", place.path("").display()));
        assert_eq!(
            wire.kind(Request::Write {
                path: "no/x".into(),
                data: vec![0; MAX_WRITE_BYTES + 1].into()
            }),
            Some(TooLarge)
        );
        assert_eq!(
            (sandwire_testkit::tree::describe(&place.path("far/d")), place.read("far/f")),
            (before, "text".into())
        );
        assert!(process::peak_mib(wire.child.id()) < 50.0);
    }
}

#[test]
fn changes_follow_or_spare_links_as_they_should() {
    for flags in ["", "--root far"] {
        let place = furnished();
        place.sh("chmod 640 far/f");
        let (wire, long) = (&mut place.serve(flags), "n".repeat(255));
        expect(
            wire,
            None,
            &format!(
                "write lf, append ~//f, write {long}, delete {long}, mkdir a/b/c -p, mkdir ld -p, rename f f"
            ),
        );
        assert_eq!((place.read("far/f"), place.read("far/hard")), ("newnew".into(), "text".into()));
        assert_eq!(place.path("far/f").metadata().unwrap().mode() & 0o777, 0o640);
        expect(
            wire,
            None,
            "setmeta f, setmeta f/, sync f, delete ld/., delete to-home -r, delete a -r, rename d moved, replace hard dangling",
        );
        let dated = place.path("far/f").metadata().unwrap();
        assert_eq!(
            (dated.mode() & 0o777, dated.mtime(), dated.mtime_nsec()),
            (0o400, 1, 500_000_000)
        );
        assert_eq!(place.names("far"), "dangling e f lf moved moved/in pipe");
    }
}

#[test]
fn entries_pages_and_ranges() {
    let place = furnished();
    let wire = &mut place.serve("");
    let page = |wire: &mut Wire, offset, limit| match wire.call(Request::List {
        path: "".into(),
        offset,
        limit,
    }) {
        Reply::List { total, entries } => (
            total,
            Vec::from_iter(entries.into_iter().map(|it| (it.name, it.kind, it.link_target))),
        ),
        other => panic!("{other:?}"),
    };
    let entry = |name: &str, kind, target: &str| (name.to_owned(), kind, target.to_owned());
    assert_eq!(
        page(wire, 0, 2),
        (9, vec![entry("d", Kind::Dir, ""), entry("dangling", Kind::Other, "no")])
    );
    place.sh("touch far/a");
    assert_eq!(
        page(wire, 6, 2),
        (10, vec![entry("ld", Kind::Dir, "d"), entry("lf", Kind::File, "f")])
    );
    assert_eq!(page(wire, 99, 2), (10, vec![]));

    let mut read =
        |path: &str, offset, len| match wire.call(Request::Read { path: path.into(), offset, len })
        {
            Reply::Read { eof, data } => (data.len(), eof),
            other => panic!("{other:?}"),
        };
    assert_eq!(
        [read("lf", 0, 0), read("f", 1, 2), read("f", 1, 3), read("f", 9, 9)],
        [(0, false), (2, false), (3, true), (0, true)]
    );
    assert_eq!(read("/proc/sys/kernel/ostype", 0, 100), (6, true));
    place.sh("truncate -s 5M far/big");
    assert_eq!(read("big", 0, u32::MAX), (4 << 20, false));
}

#[test]
fn what_came_before_a_bad_message_is_answered() {
    let place = Place::with(&[]);
    let hello = encode(1, &Request::Hello {});
    let unknown_ops = [&b"\0\0\0\x05\0\0\0\x02\x63"[..], &encode(3, &Request::Commit {})].concat();
    for (tail, code) in
        [(&b""[..], 0), (b"\xff\xff\xff\xff", 125), (b"\0\0\0\x09\0", 125), (b"\0\0\0\x01\0", 125)]
    {
        let ran = place.cli("serve --stdio").feed(&[&unknown_ops[..], &hello, tail].concat());
        let mut output = ran.stdout[..].into();
        let replies: Vec<(u32, Reply)> =
            std::iter::from_fn(|| receive(&mut std::io::empty(), &mut output)).collect();
        assert!(matches!(
            replies[..],
            [
                (2, Reply::Err { kind: Invalid, .. }),
                (3, Reply::Err { kind: Invalid, .. }),
                (1, Reply::Hello { protocol: 3, .. })
            ]
        ));
        assert_eq!(ran.code, code);
    }
}

#[test]
fn a_root_holds_against_paths_links_and_races() {
    let place = Place::with(&[
        ("secret/key", "secret"),
        ("far/up", "-> ../secret"),
        ("far/key", "-> ../secret/key"),
        ("far/swap/key", "public"),
    ]);
    let (wire, outside) =
        (&mut place.serve("--root far"), place.path("secret/key").display().to_string());
    for path in ["../secret/key", "up/key", &outside, "swap/../../secret/key"] {
        let requests =
            ["stat", "list", "read", "write", "append", "mkdir", "realpath", "setmeta", "sync"]
                .map(|op| format!("{op} {path}"));
        expect(
            wire,
            Some(PermissionDenied),
            &format!(
                "{}, rename {path} x, rename swap {path}, replace swap/key {path}",
                requests.join(", ")
            ),
        );
    }
    expect(
        wire,
        Some(PermissionDenied),
        "read key, write key, list up, list .., delete up/key, mkdir up/a/b -p",
    );
    assert!(
        matches!(wire.call(request("stat key")), Reply::Stat { entry } if entry.kind == Kind::Other)
    );
    place.via(r#"exec "$@" --root far"#, "get -r up stolen").fails(1);
    place.via(r#"exec "$@" --root far"#, "put -r secret up/more").fails(1);

    let _racer = Daemon::spawn(
        std::process::Command::new("sh")
            .args(["-c", "while mv swap away; do mv up swap; mv swap up; mv away swap; done"])
            .current_dir(place.path("far")),
    );
    for _ in 0..3000 {
        assert!(
            !matches!(wire.call(request("read swap/key")), Reply::Read { data, .. } if data == "secret")
        );
        wire.call(request("write swap/planted"));
    }
    assert_eq!((place.names("secret"), place.read("secret/key")), ("key".into(), "secret".into()));
}

#[test]
fn processes_are_ranked_filtered_and_grouped() {
    let (place, mark) = (Place::with(&[]), format!("pane-{}", std::process::id()));
    let mut busy = std::process::Command::new("sh");
    let busy = Daemon::spawn(
        busy.args(["-c", "env -i cat /proc/self/fd/1 & echo up >&2; while :; do :; done"])
            .env("AGENTMUX_BLOCKID", &mark)
            .stdout(std::process::Stdio::null()),
    );
    busy.await_log("up");
    let wire = &mut place.serve("");
    let mut sample = || match wire
        .call(Request::Procs { top: 500, filter: format!("SH {}", busy.id()) })
    {
        Reply::Procs { processes } => {
            (processes.total, processes.rows.into_iter().find(|row| row.pid == busy.id()).unwrap())
        }
        other => panic!("{other:?}"),
    };
    let (total, first) = sample();
    assert!(
        total > 1
            && first.cpu_milli.is_none()
            && first.mem.is_some()
            && first.ppid == Some(std::process::id())
    );
    sandwire_testkit::eventually("it uses CPU", || sample().1.cpu_milli > Some(0));

    let mut pane = |block_id: &str| match wire
        .call(Request::PaneProcs { block_id: block_id.into(), session: "none".into() })
    {
        Reply::PaneProcs { pane } => pane,
        other => panic!("{other:?}"),
    };
    let (marked, unmarked) = (pane(&mark), pane(""));
    assert_eq!(
        (marked.found, &*marked.names[0].name, marked.started_at_ms),
        (Found::Marker, "sh", first.started_at_ms)
    );
    assert!(unmarked.found == Found::None && unmarked.mem.is_none() && unmarked.host_processes > 1);
}

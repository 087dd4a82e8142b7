//! No client trusts the server.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;

use bytes::Bytes;
use sandwire_fs_proto::{
    Entry, Finding, Location, Node, NodeKind, PROBE, Position, Reply, Request, Span,
};
use sandwire_testkit::{Ran, Run};

use crate::support::{BIN, Place, encode, receive};

/// Serves one connection at `mock.sock`. Where `answer` has no reply it gives a harmless one, and a
/// Busy is repeated for ever.
fn mock(place: &Place, mut answer: impl FnMut(&Request) -> Option<Reply> + Send + 'static) {
    _ = std::fs::remove_file(place.path("mock.sock"));
    let listener = UnixListener::bind(place.path("mock.sock")).unwrap();
    std::thread::spawn(move || {
        let mut socket = listener.accept().unwrap().0;
        let mut input = Default::default();
        while let Some((id, request)) = receive::<Request>(&mut socket, &mut input) {
            let request = request.unwrapped().unwrap_or(request);
            let reply = answer(&request).unwrap_or(match request {
                Request::Realpath { .. } => Reply::Path { path: PROBE.into() },
                Request::Hello {} => {
                    Reply::Hello { protocol: 3, home: "/".into(), os: "linux".into() }
                }
                Request::Open { .. } => Reply::Opened { location: Location::default() },
                Request::Hash { .. } => Reply::Digest { len: 0, hash: "other".into() },
                _ => Reply::Done {},
            });
            while socket.write_all(&encode(id, &reply)).is_ok() && reply == (Reply::Busy {}) {}
        }
    });
}

/// Gets the tree that a mock server describes, in which every file holds `evil`. A name that ends
/// in `/` is a directory, and `NAME>TARGET` a link.
fn get(place: &Place, flags: &str, names: &[&str]) -> Ran {
    let node = |name: &&str| match (name.strip_suffix('/'), name.split_once('>')) {
        (_, Some((path, text))) => {
            Node { path: path.into(), kind: NodeKind::Link, text: text.into(), ..Node::default() }
        }
        (Some(path), _) => {
            Node { path: path.into(), kind: NodeKind::Dir, mode: 0o755, ..Node::default() }
        }
        _ => Node {
            path: name.to_string(),
            kind: NodeKind::File,
            mode: 0o6755,
            size: 4,
            ..Node::default()
        },
    };
    let mut nodes: Vec<_> = ["/"].iter().chain(names).map(node).collect();
    mock(place, move |request| match request {
        Request::Fetch { .. } => Some(Reply::Data { data: "evil".into() }),
        Request::Scan {} => Some(Reply::Nodes { done: true, nodes: std::mem::take(&mut nodes) }),
        _ => None,
    });
    place.run(&format!("get -r --connect unix:mock.sock {flags}tree dst"))
}

#[test]
fn no_name_leads_outside() {
    let place = Place::with(&[("outside/", "")]);
    let absolute = place.path("outside/f").display().to_string();
    let trees: [&[&str]; 8] = [
        &["../outside/f"],
        &["../", "../outside/", "../outside/f"],
        &[&absolute],
        &["..\x002foutside\x002ff"],
        &["a>../outside", "a/f"],
        &["a>../outside", "a/", "a/f"],
        &["a/", "a/../", "a/../../", "a/../../outside/f"],
        &["b", "a"],
    ];
    for names in trees {
        assert!(
            get(&place, "--unsafe-links ", names).fails(125).contains("broke the protocol"),
            "{names:?}"
        );
        assert_eq!(place.names("outside"), "");
    }
}

#[test]
fn a_link_from_an_earlier_copy_is_never_written_through() {
    let place = Place::with(&[
        ("outside/f", "ours"),
        ("dst/a", "-> ../outside"),
        ("dst/b", "-> ../outside/f"),
    ]);
    get(&place, "", &["a/", "a/f", "b"]).fails(1);
    get(&place, "--delete ", &["a/", "a/f", "b"]).ok();
    assert_eq!(
        [place.read("outside/f"), place.read("dst/a/f"), place.read("dst/b")],
        ["ours", "evil", "evil"]
    );
}

#[test]
fn links_out_setuid_bits_and_control_characters_are_stopped() {
    let place = Place::with(&[]);
    let names = ["a>/etc", "b>..", "c>.", "d>c/..", "e/", "e/in>../c", "e/out\x1b[2J>../..", "run"];
    insta::assert_snapshot!(get(&place, "", &names).fails(1), @r"
    sandwire-remote: tree/a: it links to /etc, which may be outside the copy (unsafe-links allows that)
    sandwire-remote: tree/b: it links to .., which may be outside the copy (unsafe-links allows that)
    sandwire-remote: tree/d: it links to c/.., which may be outside the copy (unsafe-links allows that)
    sandwire-remote: tree/e/out\u{1b}[2J: it links to ../.., which may be outside the copy (unsafe-links allows that)
    sandwire-remote: 4 could not be copied; anything else was
    ");
    assert_eq!(place.names("dst"), "c e e/in run");
    assert_eq!(place.path("dst/run").metadata().unwrap().mode() & 0o7777, 0o755);
    get(&place, "--unsafe-links ", &names).ok();
    assert!(place.path("dst/a").is_symlink());
}

#[test]
fn caps_and_excludes_hold_whatever_the_server_sends() {
    let place = Place::with(&[]);
    let names = [".git/", ".git/hook", "a", "b", "c"];
    insta::assert_snapshot!(get(&place, "--exclude .git --max-files 2 ", &names).fails(125), @"sandwire-remote: stopped at tree/b: the copy would be over its limit of 2 files");
    assert_eq!(place.names("dst"), "a");
    insta::assert_snapshot!(get(&place, "--exclude .git --max-bytes 11 ", &names).fails(125), @"sandwire-remote: stopped at tree/c: the copy would be over its limit of 11 bytes");
    assert_eq!(place.names("dst"), "a b");
}

fn root() -> Node {
    Node { kind: NodeKind::Dir, mode: 0o755, ..Node::default() }
}

fn file(path: &str, size: u64) -> Node {
    Node { path: path.into(), kind: NodeKind::File, mode: 0o644, size, ..Node::default() }
}

/// Runs a command against the mock, in 256 MiB of memory, and returns what it complains of.
fn confined(place: &Place, words: &str) -> Ran {
    let script = r#"ulimit -d 262144; exec "$0" "$@" >/dev/null"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, BIN]).args(words.split(' ')).args(["--connect", "unix:mock.sock"]);
    shell.current_dir(place.path("")).env("XDG_CACHE_HOME", place.path("cache")).run()
}

#[test]
fn replies_that_carry_nothing_do_not_keep_a_command_alive() {
    let place = Place::with(&[("src/a", "")]);
    for words in ["get -r x out", "put -r src x"] {
        let mut first = vec![root()];
        mock(&place, move |request| match request {
            Request::Scan {} => {
                Some(Reply::Nodes { done: false, nodes: std::mem::take(&mut first) })
            }
            _ => None,
        });
        assert!(confined(&place, words).fails(125).contains("neither full nor the last"));
    }
    for words in ["stat x", "cat x", "ls", "rm x", "top --once", "get x out", "watch x"] {
        mock(&place, |request| {
            (!matches!(request, Request::Realpath { .. })).then_some(Reply::Busy {})
        });
        let complaint = confined(&place, &format!("{words} --silence 50ms")).fails(125);
        // A busy machine can stall the mock for that long.
        assert!(
            complaint.contains("no answer after") || complaint.contains("cannot reach"),
            "{complaint}"
        );
    }
}

#[test]
fn endless_names_meet_a_cap_whether_or_not_they_are_copied() {
    let place = Place::with(&[]);
    for (prefix, flags, expected) in [
        ("", "--exclude *.o --max-files 5", "over its limit of 5 files"),
        ("d/", "--exclude d", "goes on where it was told to stop"),
    ] {
        let mut first = vec![root(), Node { path: "d".into(), ..root() }];
        let mut numbers = 0..;
        mock(&place, move |request| {
            let more = numbers.by_ref().take(100).map(|it| file(&format!("{prefix}n{it:09}.o"), 0));
            let nodes = || std::mem::take(&mut first).into_iter().chain(more).collect();
            matches!(request, Request::Scan {})
                .then(|| Reply::Nodes { done: false, nodes: nodes() })
        });
        let complaint = confined(&place, &format!("get -r {flags} x out")).fails(125);
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[test]
fn a_reply_larger_than_its_request_allows_is_refused_unread() {
    let place = Place::with(&[("out/a", "four")]);
    mock(&place, |request| match request {
        Request::Scan {} => Some(Reply::Nodes { done: true, nodes: vec![root(), file("a", 4)] }),
        Request::Hash { .. } => Some(Reply::Digest { len: 4, hash: vec![0; 100_000].into() }),
        _ => None,
    });
    assert!(confined(&place, "get -r x out").fails(125).contains("a reply over the limit"));
}

#[test]
fn a_listing_of_control_characters_is_printed_a_page_at_a_time() {
    let place = Place::with(&[]);
    let list = |total, name_bytes| {
        let entry = Entry { name: "\x1b".repeat(name_bytes), ..Entry::default() };
        move |request: &Request| {
            let page = || Reply::List { total, entries: vec![entry.clone(); 5000] };
            matches!(request, Request::List { .. }).then(page)
        }
    };
    for flags in ["-l", "--json"] {
        mock(&place, list(10_000, 255));
        confined(&place, &format!("ls {flags}")).ok();
    }
    mock(&place, list(u32::MAX, 1));
    assert!(confined(&place, "ls").fails(1).contains("too many entries"));
    mock(&place, list(1, 3200));
    assert!(confined(&place, "ls").fails(125).contains("longer names"));
}

#[test]
fn a_piece_that_does_not_match_its_hash_is_not_taken() {
    let place = Place::with(&[("out", "old")]);
    mock(&place, |request| match request {
        Request::Scan {} => Some(Reply::Nodes { done: true, nodes: vec![file("", 1 << 20)] }),
        Request::Map { .. } => Some(Reply::Spans {
            file: file("", 1 << 20),
            version: Default::default(),
            end: 1 << 20,
            spans: vec![Span { offset: 0, len: 4, hash: 1 }],
        }),
        Request::Fetch { .. } => Some(Reply::Data { data: "evil".into() }),
        _ => None,
    });
    assert!(confined(&place, "get x out").fails(1).contains("it changed while"));
    assert_eq!(place.read("out"), "old");
}

#[test]
fn findings_that_make_no_sense_end_a_search() {
    let place = Place::with(&[]);
    let begin = || Finding::FileBegin { path: "f".into() };
    let line = |start, end| Finding::Line {
        is_match: true,
        number: 1,
        offset: 0,
        cut_before: 0,
        cut_after: 0,
        positions: vec![Position { start, end }],
        text: "text\n".into(),
    };
    let overlong = Finding::FileBegin { path: "x".repeat(100_000) };
    for findings in [
        vec![],
        vec![line(0, 1)],
        vec![begin(), begin()],
        vec![begin(), line(0, 6)],
        vec![begin(), line(2, 1)],
        vec![overlong],
    ] {
        let data: Bytes = findings.iter().flat_map(|finding| encode(0, finding)).collect();
        mock(&place, move |request| {
            let found = Reply::Found { len: data.len() as u32, data: data.clone() };
            matches!(request, Request::More { .. }).then_some(found)
        });
        let complaint = place.run("grep -o --connect unix:mock.sock x").fails(125);
        assert!(complaint.contains("broke the protocol"), "{complaint}");
    }
}

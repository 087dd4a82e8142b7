//! `get` does not trust the server.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;

use sandwire_fs_proto::{Node, NodeKind, Reply, Request};
use sandwire_testkit::Ran;

use crate::support::{Place, encode, receive};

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
    _ = std::fs::remove_file(place.path("mock.sock"));
    let listener = UnixListener::bind(place.path("mock.sock")).unwrap();
    std::thread::spawn(move || {
        let (mut socket, mut input) = (listener.accept().unwrap().0, Default::default());
        while let Some((id, request)) = receive(&mut socket, &mut input) {
            let reply = match request {
                Request::Realpath { path } => Reply::Path { path },
                Request::Fetch { .. } => Reply::Data { data: "evil".into() },
                _ => Reply::Nodes { done: true, nodes: std::mem::take(&mut nodes) },
            };
            _ = socket.write_all(&encode(id, &reply));
        }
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
    sandwire-remote: tree/a: it is a link that may point outside the copy, to /etc
    sandwire-remote: tree/b: it is a link that may point outside the copy, to ..
    sandwire-remote: tree/d: it is a link that may point outside the copy, to c/..
    sandwire-remote: tree/e/out\u{1b}[2J: it is a link that may point outside the copy, to ../..
    sandwire-remote: 4 not copied; the rest is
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
    insta::assert_snapshot!(get(&place, "--exclude .git --max-files 1 ", &names).fails(125), @"sandwire-remote: stopped at tree/b: the copy would be over its limit of 1 files");
    assert_eq!(place.names("dst"), "a");
    insta::assert_snapshot!(get(&place, "--exclude .git --max-bytes 11 ", &names).fails(125), @"sandwire-remote: stopped at tree/c: the copy would be over its limit of 11 bytes");
    assert_eq!(place.names("dst"), "a b");
}

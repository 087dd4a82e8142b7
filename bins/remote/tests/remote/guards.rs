//! Copies that would do harm are refused, at every address.

use std::os::unix::fs::MetadataExt;

use sandwire_testkit::Run;

use crate::support::{BIN, Place};

#[test]
fn a_mirror_never_deletes_its_own_source() {
    let place = Place::with(&[
        ("far/proj/sub/precious", "1"),
        ("far/proj/keep", "2"),
        ("far/alias", "-> proj"),
        ("near", "-> far/proj/sub"),
    ]);
    let _server = place.listen();
    let before = place.names("far");
    for words in [
        "put -r --delete far/proj/sub proj",
        "put -r --delete near alias",
        "put -r --delete far/alias/sub/. proj/sub/..",
        "get -r --delete alias/sub far/proj",
        "get -r --delete proj/sub near/..",
    ] {
        let complaints = [
            place.run(words).fails(125),
            place.run(&format!("{words} --connect unix:server.sock")).fails(125),
            place.via(r#"exec "$@""#, words).fails(125),
            place.plainly(words).fails(125),
        ];
        for complaint in complaints {
            assert!(complaint.contains("it holds the source"), "{words}: {complaint}");
        }
    }
    assert_eq!(place.names("far"), before);
}

#[test]
fn one_source_is_not_deleted_by_the_mirror_of_another() {
    let place = Place::with(&[("proj/new", ""), ("far/proj/sub/precious", "")]);
    let complaint = place.run("put -r --delete proj far/proj/sub .").fails(1);
    assert!(complaint.contains("proj: it holds the source"), "{complaint}");
    assert_eq!(place.names("far"), "proj proj/sub proj/sub/precious sub sub/precious");
}

#[test]
fn a_tree_is_not_copied_into_itself_and_onto_itself_it_stays() {
    let place = Place::with(&[("far/proj/file", "")]);
    for words in
        ["put -r far/proj proj/inner", "put -r far/proj proj/a/b/c", "get -r proj far/proj/a/b"]
    {
        assert!(place.run(words).fails(125).contains("would copy itself"));
        assert!(place.plainly(words).fails(125).contains("would copy itself"));
    }
    place.run("put -r --delete far/proj proj").ok();
    assert_eq!(place.names("far"), "proj proj/file");
}

#[test]
fn a_mirror_refuses_the_home_and_all_above_it() {
    let place = Place::with(&[("far/.ssh/id", "key"), ("far/up", "-> ..")]);
    let empty = tempfile::tempdir().unwrap();
    let empty = empty.path().display();
    for destination in ["~", ".", "..", "up", ".ssh/.."] {
        let words = format!("put -r --delete {empty} {destination}");
        for complaint in [place.run(&words).fails(125), place.plainly(&words).fails(125)] {
            assert!(complaint.contains("it is the home directory or above it"), "{complaint}");
        }
    }
    assert!(
        place.run(&format!("get -r --delete {empty} far")).fails(125).contains("home directory")
    );
    assert_eq!(place.read("far/.ssh/id"), "key");

    place.sh(&format!("chmod 700 far; chmod 755 {empty}"));
    place.run(&format!("put -r --delete {empty} missing/..")).fails(1);
    place.run(&format!("put -r {empty} ~")).ok();
    assert_eq!(place.output("stat -c %a far; ls far"), "700\nup\n");
}

#[test]
fn setuid_is_kept_only_for_the_same_owner() {
    let place = Place::with(&[("src/own", ""), ("src/foreign", "")]);
    let mode = |name| place.path(name).metadata().unwrap().mode() & 0o7777;
    place.sh("chmod 6755 src/own src/foreign; chmod 2755 src");
    place.run("put -r src same").ok();
    assert_eq!([mode("far/same"), mode("far/same/own")], [0o2755, 0o6755]);

    // In a user namespace the server is another user, whoever runs the test.
    let script = format!("exec unshare --map-user=4321 --map-group=4321 {BIN} serve --stdio");
    sandwire_testkit::write_script(&place.path("other"), &script);
    place.cli("put -r src other").arg("--far-bin").arg(place.path("other")).run().ok();
    assert_eq!(mode("far/other/foreign"), 0o755);
}

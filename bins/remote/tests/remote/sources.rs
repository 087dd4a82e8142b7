//! Several sources, and streams.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Run, eventually, noise};

use crate::support::Place;

#[test]
fn several_sources_go_into_a_directory_and_one_that_fails_stops_no_other() {
    for (word, near, far) in [("put", ".", "far"), ("get", "far", ".")] {
        for run in [Place::run, Place::plainly] {
            let place = Place::with(&[]);
            let files =
                [("a", "a"), ("b", "b"), ("to-a", "-> a"), ("d/f", "f"), ("e/c", "c"), ("x.o", "")];
            sandwire_testkit::tree::make(&place.path(near), &files);
            let ran =
                run(&place, &format!("{word} -r --exclude *.o a missing b d to-a e/c x.o new/dir"));
            assert!(ran.fails(1).contains("missing: no such file or directory"));
            assert_eq!(place.names(&format!("{far}/new/dir")), "a b c d d/f to-a");
            assert_eq!(place.read(&format!("{far}/new/dir/to-a")), "a");
        }
    }
}

#[test]
fn sources_of_one_name_and_a_file_as_their_directory_are_refused() {
    let place = Place::with(&[("a/f", ""), ("b/f", ""), ("g", ""), ("far/file", "kept")]);
    assert!(place.run("put a/f b/f dir").fails(125).contains("two of the sources have this name"));
    place.run("put a/f g file").fails(1);
    assert_eq!((place.names("far"), place.read("far/file")), ("file".into(), "kept".into()));
}

#[test]
fn a_stream_of_any_size_goes_in_and_out() {
    let place = Place::with(&[("far/private", "old")]);
    place.sh("chmod 600 far/private");
    for size in [0, 5, 40_000_000] {
        for name in ["private", "new/file"] {
            place.cli(&format!("put - {name}")).feed(&noise(size)).ok();
            assert!(place.run(&format!("get {name} -")).stdout == noise(size));
        }
    }
    let mode = |name| place.path(name).metadata().unwrap().mode() & 0o777;
    assert_eq!([mode("far/private"), mode("far/new/file")], [0o600, 0o644]);
    assert!(place.cli("put - new").feed(b"").fails(1).contains("needs the name of a regular file"));
    assert!(place.run("get --max-bytes 1MB private -").fails(125).contains("over its limit"));
}

#[test]
fn a_stream_that_is_interrupted_leaves_the_old_file() {
    let place = Place::with(&[("far/file", "old")]);
    let mut put = place.cli("put - file").stdin(Stdio::piped()).spawn().unwrap();
    std::io::Write::write_all(put.stdin.as_mut().unwrap(), &noise(3_000_000)).unwrap();
    eventually("it is under way", || std::fs::read_dir(place.path("far")).unwrap().count() == 2);
    // As Ctrl-C does to a pipeline: the signal comes, and then stdin ends.
    process::signal(put.id(), Signal::INT);
    assert_eq!(put.wait().unwrap().code(), Some(130));
    assert_eq!((place.names("far"), place.read("far/file")), ("file".into(), "old".into()));
}

//! The commands that work on paths, and `top`.

use std::os::unix::ffi::OsStrExt;

use sandwire_testkit::{Run, Terminal, noise};

use crate::support::Place;

#[test]
fn listings_are_text_for_people_and_json_for_programs() {
    let place = Place::with(&[("far/f", "text"), ("far/l\x1b", "-> f")]);
    place.sh(r#"cd far; chmod 640 f; touch -d @1700000000 f; ln f "$(printf 'a\377')""#);
    insta::assert_snapshot!(["ls", "ls -l", "stat --json f", "ls f"].map(|words| place.run(words).ok()).concat(), @r#"
    a\xff
    f
    l\u{1b}
    file  0640  4  2023-11-14T22:13:20Z  a\xff
    file  0640  4  2023-11-14T22:13:20Z  f
    link  0640  4  2023-11-14T22:13:20Z  l\u{1b} -> f
    {"name":"f","kind":"File","size":4,"mtime_ms":1700000000000,"mode":416,"symlink":false,"link_target":""}
    f
    "#);
    assert_eq!(place.cli("cat").arg(std::ffi::OsStr::from_bytes(b"a\xff")).run().ok(), "text");
}

#[test]
fn a_directory_longer_than_a_page_is_listed_whole() {
    let place = Place::with(&[]);
    place.sh("cd far; seq 10000 22000 | xargs touch");
    assert!(place.run("ls").ok().lines().eq((10_000..=22_000).map(|number| number.to_string())));
}

#[test]
fn one_paths_failure_does_not_stop_the_others() {
    let place = Place::with(&[("far/a", "a"), ("far/b", "b")]);
    std::fs::write(place.path("far/big"), noise(5 << 20)).unwrap();
    let ran = place.run("cat a no big");
    assert!(ran.stdout == [b"a", &noise(5 << 20)[..]].concat());
    let complaints = [
        ran.fails(1),
        place.run("mv a b").fails(1),
        place.run("mkdir x/y z").fails(1),
        place.run("rm ~").fails(1),
    ];
    insta::assert_snapshot!(complaints.concat(), @"
    sandwire-remote: no: no such file or directory
    sandwire-remote: cannot move to b: a: file exists
    sandwire-remote: x/y: no such file or directory
    sandwire-remote: ~: it is the home directory or above it
    ");
    ["mv -f a b", "mkdir -p x/y z", "mv b big x", "rm -f no z", "rm -r x/y", "mv x/b ."]
        .iter()
        .for_each(|words| _ = place.run(words).ok());
    assert_eq!((place.names("far"), place.read("far/b")), ("b x x/big".into(), "a".into()));
    assert!(
        place.cli("rm b").env_remove("SANDWIRE_CONNECT").run().fails(125).contains("no address")
    );
}

#[test]
fn top_is_live_on_a_terminal_and_a_sample_elsewhere() {
    let place = Place::with(&[]);
    let sample: serde_json::Value =
        serde_json::from_str(&place.run("top --json sandwire-remote").ok()).unwrap();
    assert_eq!(sample["rows"][0]["name"], "sandwire-remote");
    let mut terminal = Terminal::open(&place.cli("top sandwire-remote"));
    assert!(terminal.expect("CPU%").expect("sandwire-remote").is_alternate());
    assert!(terminal.press("q").wait() == Some(0) && terminal.is_cooked());
}

#[test]
fn many_paths_are_dealt_with_in_order() {
    let place = Place::with(&[("far/", "")]);
    let list = |word: fn(usize) -> String| (1..=150).map(word).collect::<Vec<_>>().join(" ");
    // Each needs the one before it.
    place.run(&format!("mkdir {}", list(|depth| "d/".repeat(depth)))).ok();
    place.sh("cd far; for n in $(seq 150); do printf '%s ' $n >$n; done");
    let numbers = list(|number| number.to_string());
    let ran = place.run(&format!("cat {numbers} missing {numbers}"));
    assert_eq!((ran.code, ran.stdout), (1, format!("{numbers} {numbers} ").into()));
    place.run(&format!("rm {numbers} {}", list(|depth| "d/".repeat(151 - depth)))).ok();
    assert_eq!(place.names("far").trim(), "");
}

//! What `grep` and `find` promise beyond ripgrep's output, which `cargo xtask interop` compares.

use std::fs;

use futures::TryStreamExt;
use sandwire_fs::{Finding, Grep, Search};
use sandwire_testkit::{Daemon, Run, eventually};

use crate::support::{Place, connect};

fn project() -> Place {
    Place::with(&[
        ("far/p/.git/", ""),
        ("far/p/.gitignore", ".venv/\n"),
        ("far/p/.venv/lib.py", "needle\n"),
        ("far/p/a.py", "one\nneedle two\nthree\n"),
        ("far/p/src/b.py", "needle\nneedle\n"),
    ])
}

fn has_open(server: &Daemon, name: &str) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", server.id())).unwrap().flatten();
    descriptors.filter_map(|it| it.path().read_link().ok()).any(|path| path.ends_with(name))
}

#[test]
fn the_exit_code_tells_a_match_from_none_and_from_a_failure() {
    let place = project();
    insta::assert_snapshot!(place.run("grep --sort=path needle p").ok(), @r"
    p/a.py:2:needle two
    p/src/b.py:1:needle
    p/src/b.py:2:needle
    ");
    assert_eq!(place.run("find --cwd p -g src/*").ok(), "src/b.py\n");
    assert_eq!(place.run("grep -c needle ~/p/src").ok(), "~/p/src/b.py:2\n");
    assert_eq!(place.run("grep absent p").fails(1), "");
    let complaints =
        ["grep needle p missing", "grep ( p", r"grep a\nb", "find -t absent", "find --cwd no"]
            .map(|words| place.run(words).fails(2));
    insta::assert_snapshot!(complaints.concat() + &place.plainly("grep needle").fails(2), @r"
    sandwire-remote: missing: no such file or directory
    sandwire-remote: cannot search: invalid regular expression: unclosed group
    sandwire-remote: cannot search: a pattern with a line end needs a multiline search
    sandwire-remote: cannot search: unrecognized file type: absent
    sandwire-remote: no: no such file or directory
    sandwire-remote: cannot search: the server speaks only protocol 3, which cannot search; `sandwire-remote install` puts a newer one there
    ");
}

#[test]
fn a_cap_is_told_only_if_there_was_more() {
    let place = project();
    for (words, lines, is_capped) in [
        ("grep --max-results 3 needle p", 3, false),
        ("grep --max-results 2 needle p", 2, true),
        ("grep --max-results 1 -l needle p", 1, true),
        ("find --max-results 2 p", 2, false),
        ("find --max-results 1 p", 1, true),
    ] {
        let ran = place.run(words);
        assert_eq!(ran.stderr.contains("stopped at --max-results"), is_capped, "{words}");
        assert_eq!(ran.ok().lines().count(), lines, "{words}");
    }
    assert!(place.run("grep --json --max-results 1 needle").ok().contains(r#""capped":true"#));
}

#[test]
fn a_root_hides_what_lies_outside() {
    let place = Place::with(&[
        ("outside/secret", "needle [secret\n"),
        ("far/inside", "needle\n"),
        ("far/door", "-> ../outside"),
        ("far/peek", "-> ../outside/secret"),
        ("far/.ignore", "-> ../outside/secret"),
        ("far/same", "-> inside"),
        ("far/.venv/lib/f", ""),
        ("far/.venv/lib64", "-> lib"),
    ]);
    assert_eq!(place.confined("grep needle").ok(), "inside:1:needle\n");
    assert_eq!(place.confined("find -L --sort=path .venv").ok(), ".venv/lib/f\n.venv/lib64/f\n");
    let outside = place.path("outside").display().to_string();
    for paths in ["-L", "door", "peek", "..", "../outside/secret", "--cwd door", &outside] {
        for command in ["grep needle", "find", "find --json --dirs"] {
            let ran = place.confined(&format!("{command} {paths}"));
            let printed = String::from_utf8_lossy(&ran.stdout).into_owned();
            assert!(!printed.contains("secret") && !printed.contains("peek"), "{paths}: {printed}");
            let complaint = ran.fails(2);
            assert!(complaint.contains("outside the server's root"), "{paths}: {complaint}");
            assert!(!complaint.contains("[secret"), "{complaint}");
        }
    }
    for words in ["cat --lines 1:1 peek", "edit peek --old needle --new x", "write door/new"] {
        assert!(place.confined(words).fails(1).contains("outside the server's root"), "{words}");
    }
    assert_eq!(place.names("outside"), "secret");
    place.confined("edit same --old needle --new thread").ok();
    assert_eq!(place.read("far/inside"), "thread\n");
}

#[test]
fn what_cannot_be_searched_is_named_and_the_rest_is_searched() {
    let place = Place::with(&[("far/locked", "needle"), ("far/dir/f", ""), ("far/fine", "needle")]);
    place.sh("chmod 0 far/locked far/dir; mkfifo far/pipe");
    fs::write(place.path("far/huge"), vec![b'x'; 33 << 20]).unwrap();
    let ran = place.unprivileged("grep --sort=path needle . pipe");
    assert_eq!(ran.stdout, b"./fine:1:needle\n");
    insta::assert_snapshot!(ran.fails(2), @r"
    sandwire-remote: ./dir: permission denied
    sandwire-remote: ./huge: a line with its context may have up to 32 MiB
    sandwire-remote: ./locked: permission denied
    sandwire-remote: pipe: not a regular file
    ");
    let complaints = [r"\w".repeat(20_000), r"\w{1000}{1000}".into()]
        .map(|pattern| place.run(&format!("grep {pattern} fine")).fails(2));
    insta::assert_snapshot!(complaints.concat(), @r"
    sandwire-remote: cannot search: the patterns may have up to 32 KiB
    sandwire-remote: cannot search: the pattern is too large once it is compiled
    ");
}

#[test]
fn control_characters_of_names_are_printed_only_before_a_nul() {
    let place = Place::with(&[("far/a\x1b[2J\nb", "needle\n")]);
    assert_eq!(place.run("grep needle").ok(), "a\\u{1b}[2J\\nb:1:needle\n");
    assert_eq!(place.run("find -0").ok(), "a\x1b[2J\nb\0");
}

#[test]
fn patterns_come_from_a_file_as_it_is_saved() {
    let place = project();
    fs::write(place.path("patterns"), "\u{feff}one\r\n\r\nthree\r\n").unwrap();
    assert_eq!(place.cli("grep -f patterns p").run().ok(), "p/a.py:1:one\np/a.py:3:three\n");
}

#[tokio::test]
async fn a_search_waits_for_its_reader_holds_up_no_call_and_stops_when_it_is_dropped() {
    let place = Place::with(&[]);
    fs::write(place.path("far/big"), "needle\n".repeat(3_000_000)).unwrap();
    let server = place.listen();
    let client = connect(&place, "server.sock").await;
    let is_searching = || has_open(&server, "big");
    let mut findings = client.grep(&Grep::new("needle"), &Search::new());
    assert!(matches!(findings.try_next().await, Ok(Some(Finding::Line(line))) if line.number == 1));
    client.stat("big").await.unwrap();
    assert!(is_searching());
    drop(findings);
    client.stat("big").await.unwrap();
    eventually("the search ends", || !is_searching());
}

#[test]
fn a_search_without_matches_stops_with_its_client() {
    let place = Place::with(&[]);
    // All of it is a hole, which takes hours to search as lines of one NUL.
    place.sh("truncate -s 1T far/endless");
    let server = place.listen();
    let is_searching = || has_open(&server, "endless");
    let mut client = place.cli("grep --connect unix:server.sock needle endless").spawn().unwrap();
    eventually("the search begins", is_searching);
    client.kill().unwrap();
    client.wait().unwrap();
    eventually("the search ends", || !is_searching());
}

#[tokio::test]
async fn a_long_line_is_cut_around_its_match() {
    let line = format!("{}needle{}\n", "é".repeat(500), "ü".repeat(500));
    let place = Place::with(&[("far/long", &line)]);
    let _server = place.listen();
    let client = connect(&place, "server.sock").await;
    let findings =
        client.grep(Grep::new("needle").max_line_bytes(21).positions(true), &Search::new());
    let found = findings.collect_all().await.unwrap().lines.remove(0);
    assert_eq!(found.text, "ééneedleüüüüü");
    assert_eq!(&found.text[found.positions[0].clone()], b"needle");
    assert_eq!((found.cut_before, found.cut_after), (996, 991));
}

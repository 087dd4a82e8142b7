//! `put` and `get` when all goes well.

use std::os::unix::fs::MetadataExt;

use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::tree::assert_same;
use sandwire_testkit::{Run, noise, start_agent, vmm};

use crate::support::{BIN, Place};

fn project() -> Place {
    let place = Place::with(&[
        ("src/a/b/deep", "deep"),
        ("src/a.txt", "a"),
        ("src/empty", ""),
        ("src/void/", ""),
        ("src/a/link", "-> ../a.txt"),
        ("src/gone", "-> nowhere"),
    ]);
    std::fs::write(place.path("src/big"), noise(3_000_000)).unwrap();
    place.sh(r#"cd src; for n in $(seq 40); do echo $n >"a/$n"; done; touch "$(printf 'odd\377\n')" "$(printf '%0255d' 0)"; ln -s "$(printf '\376')" odd-link
        chmod 751 a.txt; chmod 444 empty; chmod 555 a/b; touch -d '1960-01-01 00:00:00.5' a.txt void"#);
    place
}

#[test]
fn a_tree_goes_there_and_back_on_every_address() {
    let place = project();
    let _server = place.listen();
    start_agent(&place.path("agent.sock"));
    let guest = place.path("agent.sock");
    vmm::listen(&place.path("v.sock"), move |_, host| vmm::relay(host, &guest));
    for (number, address) in
        ["local", "cmd:env", "unix:server.sock", "agent:unix:agent.sock", "hvsock:v.sock:1024"]
            .iter()
            .enumerate()
    {
        let there = place.path(&format!("far/new/{number}")).display().to_string();
        for words in [format!("put -r src {there}"), format!("get -r {there} back/{number}")] {
            assert_eq!(
                place.cli(&words).args(["--connect", address, "--far-bin", BIN]).run().fails(0),
                ""
            );
        }
        assert_same(&place.path("src"), there.as_ref());
        assert_same(&place.path("src"), &place.path(&format!("back/{number}")));
    }
}

#[test]
fn the_destination_is_the_copy_unless_it_says_inside() {
    let place = Place::with(&[
        ("d/f", "f"),
        ("far/dir/", ""),
        ("far/real", "old"),
        ("far/link", "-> real"),
        ("to-d", "-> d"),
    ]);
    for words in [
        "put -r d copy",
        "put -r d/ copy",
        "put -r to-d into/",
        "put d/f dir",
        "put d/f named",
        "put d/f link",
    ] {
        place.run(words).ok();
    }
    assert_eq!(
        place.names("far"),
        "copy copy/f dir dir/f into into/to-d into/to-d/f link named real"
    );
    assert_eq!(place.read("far/real"), "f");
    place.run("get named d").ok();
    assert_eq!(place.names("d"), "f named");
    let refusals = ["put d x", "put no x", "get no x", "put -r d named", "put -r . inner"]
        .map(|words| place.run(words).stderr);
    insta::assert_snapshot!(refusals.concat(), @"
    sandwire-remote: d: it is a directory, and the copy is not recursive
    sandwire-remote: no: no such file or directory
    sandwire-remote: no: no such file or directory
    sandwire-remote: named: it is another kind of file than the source
    sandwire-remote: inner: it lies inside the source, so the copy would copy itself
    ");
}

#[test]
fn only_what_differs_is_copied_whatever_its_time_says() {
    let place = project();
    place.run("put -r src dst").ok();
    let inode = || place.path("far/dst/big").metadata().unwrap().ino();
    let before = inode();
    place.sh("cd src; cp -p a.txt ../was; printf b >a.txt; touch -r ../was a.txt; chmod 600 big; touch big; chmod u+w a/b; echo new >a/b/new; chmod u-w a/b");
    assert_eq!(place.run("put -r --quick --dry-run src dst").ok(), "copy dst/a/b/new\n");
    let mut changes = Vec::from_iter(place.run("put -r -v src dst").ok().lines().map(String::from));
    changes.sort();
    assert_eq!(changes, ["copy dst/a.txt", "copy dst/a/b/new"]);
    assert_eq!(inode(), before);
    assert_same(&place.path("src"), &place.path("far/dst"));
}

#[test]
fn a_mirror_deletes_all_but_what_is_excluded() {
    let ours = [
        (".gitignore", "\u{feff}/target\r\n\r\n*.log\r\n"),
        ("sub/.gitignore", "!keep.log"),
        ("sub/keep.log", ""),
        ("sub/x.log", ""),
        ("target/ours", ""),
        ("a.tmp", ""),
        ("was-dir", ""),
        ("was-file/f", ""),
    ];
    let theirs = [
        ("target/theirs", ""),
        ("old/deep/f", ""),
        ("old2/f", ""),
        ("old2/b.tmp", ""),
        ("was-dir/f", ""),
        ("was-file", "-> old2"),
    ];
    for (words, from, to) in [("put", "src", "far/dst"), ("get", "far/src", "dst")] {
        for run in [Place::run, Place::plainly] {
            let place = Place::with(&[]);
            sandwire_testkit::tree::make(&place.path(from), &ours);
            sandwire_testkit::tree::make(&place.path(to), &theirs);
            let before = sandwire_testkit::tree::describe(&place.path(to));
            let mirror = |flags| {
                run(&place, &format!("{words} -r --gitignore --exclude *.tmp {flags} src dst"))
            };
            assert!(
                mirror("--delete --dry-run").ok().contains("delete dst/old/deep\ndelete dst/old\n")
            );
            assert_eq!(sandwire_testkit::tree::describe(&place.path(to)), before);
            assert!(
                mirror("-v").fails(1).contains("dst/was-dir: another kind of file is in the way")
            );
            mirror("--delete").ok();
            assert_eq!(
                place.names(to),
                ".gitignore old2 old2/b.tmp sub sub/.gitignore sub/keep.log target target/theirs was-dir was-file was-file/f"
            );
        }
    }
}

#[test]
fn a_plain_server_gets_what_it_can_carry_and_the_rest_is_named() {
    let place = project();
    let mut complaints =
        Vec::from_iter(place.plainly("put -r src dst").fails(1).lines().map(String::from));
    complaints[..4].sort();
    insta::assert_snapshot!(complaints.join("\n"), @r"
    sandwire-remote: dst/a/link: the server speaks only protocol 3, which cannot carry a link; `sandwire-remote install` puts a newer one there
    sandwire-remote: dst/gone: the server speaks only protocol 3, which cannot carry a link; `sandwire-remote install` puts a newer one there
    sandwire-remote: dst/odd-link: the server speaks only protocol 3, which cannot carry a link; `sandwire-remote install` puts a newer one there
    sandwire-remote: dst/odd\xff: the server speaks only protocol 3, which cannot carry a name that is not UTF-8; `sandwire-remote install` puts a newer one there
    sandwire-remote: 4 could not be copied; anything else was
    ");
    place.sh("cd src; rm odd*; rm a/link gone; touch -d @1500000000.25 a.txt; chmod 640 big");
    insta::assert_snapshot!(place.plainly("put -r src dst").fails(0), @"sandwire-remote: the server speaks only protocol 3, which cannot sync directories or carry their modes and times (4 here); if it is an older sandwire, `install` replaces it");
    place.sh(r#"ln -s big far/dst/link; touch "far/dst/$(printf 'a\377')""#);
    insta::assert_snapshot!(place.plainly("get -r dst back").fails(1), @"
    sandwire-remote: dst/a�: its name or target is not UTF-8, which protocol 3 cannot carry
    sandwire-remote: 1 could not be copied; anything else was
    ");
    std::fs::remove_file(place.path("back/link")).unwrap();
    assert_eq!(place.names("back"), place.names("src"));
    assert!(std::fs::read(place.path("back/big")).unwrap() == noise(3_000_000));
    assert_same(&place.path("src/a.txt"), &place.path("back/a.txt"));
}

#[test]
fn text_is_compressed_on_a_slow_link() {
    let place = Place::with(&[]);
    let text: String =
        (0..1_000_000).map(|number| format!("the line with the number {number}\n")).collect();
    std::fs::write(place.path("text"), &text).unwrap();
    let _server = place.listen();
    link::relay(&place.path("link.sock"), place.path("server.sock"), |_| Fate::Slow {
        bytes_per_second: 30e6,
        delay: std::time::Duration::ZERO,
    });
    for words in
        ["put -v --connect unix:link.sock text text", "get -v --connect unix:link.sock text back"]
    {
        let summary = place.run(words).fails(0);
        assert!(
            summary.split(' ').nth_back(2).unwrap().parse::<usize>().unwrap() < text.len() * 2 / 3,
            "{summary}"
        );
    }
    assert!(place.read("back") == text);
}

#[test]
fn more_files_than_descriptors_go_in_several_batches() {
    let place = Place::with(&[]);
    place.sh(
        "for d in $(seq 100); do mkdir -p src/$d; echo $d >src/$d/a; touch src/$d/b src/f$d; done",
    );
    place.via(r#"ulimit -n 64; exec "$@""#, "put -r src dst").ok();
    assert_same(&place.path("src"), &place.path("far/dst"));
}

#[test]
fn racing_copies_of_one_file_leave_one_of_them_whole() {
    let place = Place::with(&[]);
    let versions = [8_000_000, 8_000_001, 8_000_002].map(noise);
    let racers = versions.iter().enumerate().map(|(number, version)| {
        std::fs::write(place.path(&number.to_string()), version).unwrap();
        place.cli(&format!("put {number} file"))
    });
    let racers: Vec<_> =
        Vec::from_iter(racers).iter_mut().map(|racer| racer.spawn().unwrap()).collect();
    racers.into_iter().for_each(|mut racer| assert!(racer.wait().unwrap().success()));
    assert!(versions.contains(&std::fs::read(place.path("far/file")).unwrap()));
    assert_eq!(place.names("far"), "file");
}

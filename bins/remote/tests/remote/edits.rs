//! `edit` and `write`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use futures::future::join_all;
use sandwire_fs::proto::ErrorKind;
use sandwire_fs::{Client, Edit, Error, WriteOptions, hash_of};
use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::{Daemon, Run, noise};
use tokio::io::AsyncWriteExt;

use crate::support::{Place, connect};

#[test]
fn an_edit_keeps_all_but_its_text() {
    let place = Place::with(&[("far/link", "-> f")]);
    let path = place.path("far/f");
    fs::write(&path, b"\xef\xbb\xbfcaf\xe9\r\nold\r\n\0text\r\nend").unwrap();
    place.sh("chmod 2751 far/f");
    rustix::fs::setxattr(&path, "user.note", b"kept", rustix::fs::XattrFlags::empty()).unwrap();
    let printed =
        place.cli("edit link --old").args(["\nold\n", "--new", "\n-new\nlines\n"]).run().ok();
    let expected = b"\xef\xbb\xbfcaf\xe9\r\n-new\r\nlines\r\n\0text\r\nend";
    assert_eq!(fs::read(&path).unwrap(), expected);
    assert_eq!(printed.trim(), hash_of(expected).to_string());
    assert_eq!(path.metadata().unwrap().mode() & 0o7777, 0o2751);
    let mut note = [0; 4];
    rustix::fs::getxattr(&path, "user.note", &mut note).unwrap();
    assert_eq!(&note, b"kept");
    assert!(place.path("far/link").is_symlink());
    assert_eq!(place.names("far"), "f link");
}

#[test]
fn a_refused_edit_says_why_and_changes_nothing() {
    let content = "x = 1\nif x:\n\tx = 1\n";
    let place = Place::with(&[("far/f", content), ("far/dir/", ""), ("far/fixed", "x")]);
    place.sh("chmod 444 far/fixed; truncate -s 129M far/huge");
    let stale = format!("edit f --old if --new y --if-hash {}", hash_of(b"other"));
    let complaints = [
        "edit f --old 1 --new 2",
        "edit f --old absent --new y",
        "edit f --old ifx: --new y",
        "edit f --old= --new y",
        &stale,
        "edit dir --old x --new y",
        "edit missing --old x --new y",
        "edit huge --old x --new y",
        "edit fixed --old x --new y",
        "write fixed",
        "write f --new",
        "write f/below",
    ];
    insta::assert_snapshot!(complaints.map(|words| place.unprivileged(words).fails(1)).concat(), @r"
    sandwire-remote: f: the text to replace occurs 2 times, on lines 1, 3; nothing was changed. Include more of the text around it, or replace all
    sandwire-remote: f: the text to replace is not in the file; nothing was changed
    sandwire-remote: f: the text to replace is not in the file, but line 2 begins the same text with other whitespace; nothing was changed
    sandwire-remote: f: the text to replace is empty
    sandwire-remote: f: it has changed since it was read; read it again
    sandwire-remote: dir: is a directory
    sandwire-remote: missing: no such file or directory
    sandwire-remote: huge: an edited file may have up to 128 MiB
    sandwire-remote: fixed: permission denied, because it is not writable
    sandwire-remote: fixed: permission denied, because it is not writable
    sandwire-remote: f: file exists
    sandwire-remote: f/below: not a directory
    ");
    assert_eq!([place.read("far/f"), place.read("far/fixed")], [content, "x"]);
    assert_eq!(place.output("ls -A far"), "dir\nf\nfixed\nhuge\n");
    place.unprivileged("write --force fixed").ok();
    assert!(place.run("edit f --old 1 --new 2 --all --json").ok().contains(r#""lines":[1,3]"#));
}

#[test]
fn a_hash_leads_from_one_command_to_the_next() {
    let place = Place::with(&[]);
    let first = place.cli("write new/f").feed(b"one").ok();
    let second =
        place.run(&format!("edit new/f --old one --new two --if-hash {}", first.trim())).ok();
    place.cli(&format!("write new/f --if-hash {}", first.trim())).feed(b"lost").fails(1);
    place.cli(&format!("write new/f --if-hash {}", second.trim())).feed(b"three").ok();
    assert_eq!(place.read("far/new/f"), "three");
    let gone = place.run(&format!("write gone --if-hash {}", first.trim())).fails(1);
    assert!(gone.contains("it has been removed since it was read"), "{gone}");
}

#[tokio::test]
async fn several_edits_are_one_step() {
    let place = Place::with(&[("far/f", "a b c")]);
    let _server = place.listen();
    let client = connect(&place, "server.sock").await;
    let error = client.edit("f", &[Edit::once("a", "b"), Edit::once("b", "c")], None).await;
    assert!(matches!(error, Err(Error::Mismatch { mismatch, .. }) if mismatch.index == 1));
    assert_eq!(place.read("far/f"), "a b c");
    client.edit("f", &[Edit::once("a", "b"), Edit::all("b", "d")], None).await.unwrap();
    assert_eq!(place.read("far/f"), "d d c");
}

/// Each has a server process of its own.
async fn rivals(place: &Place) -> Vec<(Client, Daemon)> {
    let mut rivals = Vec::new();
    for number in 0..6 {
        let server =
            Daemon::listening(&mut place.cli(&format!("serve --listen unix:{number}.sock")));
        rivals.push((connect(place, &format!("{number}.sock")).await, server));
    }
    rivals
}

#[tokio::test]
async fn of_changes_that_depend_on_one_hash_exactly_one_happens() {
    let place = Place::with(&[]);
    let rivals = rivals(&place).await;
    for round in 0..20 {
        let old = format!("old {round}");
        fs::write(place.path("far/f"), &old).unwrap();
        let hash = hash_of(old.as_bytes());
        let changes = rivals.iter().enumerate().map(async |(number, (client, _))| {
            let new = format!("new {number}");
            if number % 2 == 0 {
                client.edit("f", &[Edit::once(&*old, new)], Some(hash)).await.map(|it| it.hash)
            } else {
                client.write_with("f", new, WriteOptions::new().if_hash(hash)).await
            }
        });
        let mut results = join_all(changes).await;
        results.retain(|result| !matches!(result, Err(Error::Stale { .. })));
        let content = place.read("far/f");
        assert!(
            matches!(results[..], [Ok(won)] if won == hash_of(content.as_bytes())),
            "{results:?}"
        );
    }
    assert_eq!(place.names("far"), "f");
}

#[tokio::test]
async fn edits_that_race_without_a_hash_all_happen() {
    let place = Place::with(&[("far/f", "end")]);
    let rivals = rivals(&place).await;
    let edits = [Edit::once("end", "x end")];
    let calls =
        rivals.iter().flat_map(|(client, _)| (0..10).map(|_| client.edit("f", &edits, None)));
    futures::future::try_join_all(calls).await.unwrap();
    assert_eq!(place.read("far/f"), "x ".repeat(60) + "end");
}

#[tokio::test]
async fn write_takes_any_size_from_any_server() {
    let place = Place::with(&[("far/f", "old")]);
    place.sh("chmod 640 far/f");
    let _servers = [
        place.listen(),
        Daemon::listening(&mut place.cli("serve --plain --listen unix:plain.sock")),
    ];
    for (socket, len) in [("server.sock", 41 << 20), ("plain.sock", 42 << 20)] {
        let data = noise(len);
        connect(&place, socket).await.write("f", data.clone()).await.unwrap();
        assert!(fs::read(place.path("far/f")).unwrap() == data);
        assert_eq!(place.path("far/f").metadata().unwrap().mode() & 0o777, 0o640);
    }
}

#[tokio::test]
async fn a_write_that_is_dropped_or_fails_leaves_nothing() {
    let place = Place::with(&[("far/f", "old")]);
    let _server = place.listen();
    let client = connect(&place, "server.sock").await;
    let (mut writer, reader) = tokio::io::duplex(4);
    let options = WriteOptions::new();
    tokio::select! {
        written = client.write_from("f", reader, &options) => panic!("{written:?}"),
        () = async {
            writer.write_all(b"the beginning").await.unwrap();
            client.stat("f").await.unwrap();
            assert!(place.names("far").contains(".sandwire"));
        } => {}
    }
    client.stat("f").await.unwrap();
    assert_eq!((place.names("far"), place.read("far/f")), ("f".into(), "old".into()));

    let limited = format!(r#"ulimit -f 1000; exec {} serve --stdio"#, crate::support::BIN);
    let mut write = place.cli("write f");
    write.env("SANDWIRE_CONNECT", format!("cmd:sh -c '{limited}' sh"));
    assert!(write.feed(&noise(3 << 20)).fails(1).contains("f: file too large"));
    assert_eq!((place.names("far"), place.read("far/f")), ("f".into(), "old".into()));
}

#[tokio::test]
async fn a_client_outlives_its_link_and_repeats_only_what_changes_nothing() {
    let place = Place::with(&[("far/f", "a")]);
    fs::write(place.path("far/large"), noise(5000)).unwrap();
    let _server = place.listen();
    let fates = [Fate::CutAfter(2000), Fate::CutAfter(9000), Fate::Healthy];
    link::relay(&place.path("cut.sock"), place.path("server.sock"), move |number| fates[number]);
    let client = connect(&place, "cut.sock").await;
    client.stat("f").await.unwrap();
    assert_eq!(client.read_to_end("large", 5000).await.unwrap(), noise(5000));

    let cut = client.edit("f", &[Edit::once("a", "a".repeat(9000))], None).await.unwrap_err();
    assert!(cut.link().is_some() && !cut.never_started(), "{cut}");
    assert_eq!(client.stat("absent").await.unwrap_err().kind(), Some(ErrorKind::NotFound));
    assert_eq!(place.read("far/f"), "a");
}

#[test]
fn write_makes_what_a_broken_link_names_and_nothing_when_it_fails() {
    let place = Place::with(&[("far/link", "-> second"), ("far/second", "-> real")]);
    place.cli("write link").feed(b"text").ok();
    assert_eq!(place.read("far/real"), "text");
    place.run("write new/.").fails(1);
    place.run(&format!("write new/f --if-hash {}", hash_of(b""))).fails(1);
    assert_eq!(place.names("far"), "link real second");
}

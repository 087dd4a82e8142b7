use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::{Sandbox, transcript};

#[test]
fn what_a_model_reads_of_files() {
    let sandbox = Sandbox::new();
    sandbox.write("project/text", "one\r\n\r\nthree\r\nfour");
    sandbox.write("project/empty", "");
    sandbox.write("project/latin", b"caf\xe9\n");
    sandbox.write("project/binary", b"\x7fELF\0\0");
    sandbox.write("project/sub/pointer.png", "not an image\n");
    let calls = [
        ("run", json!({"command": "cd project; mkfifo pipe"})),
        ("read", json!({"path": "text"})),
        ("read", json!({"path": "~/project/sub/../text", "first_line": 2, "line_count": 2})),
        ("read", json!({"path": "text", "first_line": 9})),
        ("read", json!({"path": "empty"})),
        ("read", json!({"path": "latin"})),
        ("read", json!({"path": "binary"})),
        ("read", json!({"path": "sub/pointer.png"})),
        ("read", json!({"path": "."})),
        ("read", json!({"path": ".", "first_line": 2, "line_count": 2})),
        ("read", json!({"path": "pipe"})),
        ("read", json!({"path": "missing"})),
    ];
    insta::assert_snapshot!(transcript(&sandbox, &mut sandbox.host(), &calls));
}

#[test]
fn a_long_file_comes_whole_in_bounded_pages() {
    let sandbox = Sandbox::new();
    let line = |number: usize| "é".repeat(number % 90);
    sandbox.write("long", (1..=5000).map(|number| line(number) + "\n").collect::<String>());
    let mut host = sandbox.host();
    let mut read = String::new();
    let mut next_line = json!(1);
    while !next_line.is_null() {
        let mut page = host.ok("read", json!({"path": "long", "first_line": next_line}));
        let content = page["content"].as_str().unwrap();
        assert!(content.len() < 30_100);
        read += content;
        next_line = page["next_line"].take();
    }
    let numbered = (1..=5000).map(|number| format!("{number}\t{}\n", line(number)));
    assert!(read == numbered.collect::<String>());
}

#[test]
fn a_huge_line_is_cut_and_the_next_can_be_read() {
    let sandbox = Sandbox::new();
    sandbox.write("minified", "x".repeat(5_000_000) + "\nnext\n");
    let mut host = sandbox.host();
    let page = host.ok("read", json!({"path": "minified"}));
    assert_eq!(page["content"], format!("1\t{} [cut]\n", "x".repeat(2000)));
    let next = host.ok("read", json!({"path": "minified", "first_line": page["next_line"]}));
    assert_eq!(next["content"], "2\tnext\n");
    let alone = host.ok("read", json!({"path": "minified", "line_count": 1}));
    assert_eq!(alone["content"], format!("1\t{} [cut]\n", "x".repeat(30_000)));
}

#[test]
fn images_come_as_the_type_that_they_are() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let images: [(&str, &[u8], &str); 4] = [
        ("a.PNG", b"\x89PNG\r\n\x1a\n", "image/png"),
        ("misnamed.png", b"\xff\xd8\xff\xe0", "image/jpeg"),
        ("unnamed", b"GIF89a", "image/gif"),
        ("a.webp", b"RIFF\0\0\0\0WEBP", "image/webp"),
    ];
    for (name, signature, media_type) in images {
        let content = [signature, &sandwire_testkit::noise(200_000)].concat();
        sandbox.write(name, &content);
        let expected = json!({"type": "image", "mimeType": media_type, "data": BASE64_STANDARD.encode(content)});
        assert!(host.call("read", json!({"path": name})).0["content"][0] == expected, "{name}");
    }
    sandbox.write("huge.png", [b"\x89PNG".as_slice(), &vec![0; 4_000_000]].concat());
    insta::assert_snapshot!(sandbox.redact(&host.call("read", json!({"path": "huge.png"})).text()));
}

#[test]
fn a_write_never_overwrites_a_change_that_the_model_has_not_seen() {
    let sandbox = Sandbox::new();
    let write = |content: &str| ("write", json!({"path": "new/dir/a", "content": content}));
    let calls = [
        write("one\n"),
        write("two\n"),
        ("run", json!({"command": "echo other >>new/dir/a"})),
        write("lost\n"),
        ("edit", json!({"path": "new/dir/a", "old": "two", "new": "2"})),
        write("lost\n"),
        ("read", json!({"path": "new/dir/a"})),
        ("edit", json!({"path": "new/dir/a", "old": "2", "new": "3"})),
        write("four\n"),
        ("run", json!({"command": "rm -r new"})),
        write("five\n"),
    ];
    insta::assert_snapshot!(transcript(&sandbox, &mut sandbox.host(), &calls));
    assert_eq!(sandbox.read("new/dir/a"), "five\n");
}

#[test]
fn a_given_hash_must_hold() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let old = host.ok("write", json!({"path": "a", "content": "one"}))["hash"].take();
    host.ok("edit", json!({"path": "a", "old": "one", "new": "two", "if_hash": old}));
    host.call("edit", json!({"path": "a", "old": "two", "new": "lost", "if_hash": old})).error();
    host.call("write", json!({"path": "a", "content": "lost", "if_hash": old})).error();
    assert_eq!(sandbox.read("a"), "two");
}

#[test]
fn what_a_model_reads_of_edits() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "x = 1\r\n  y = 1\r\nz = 1\r\n");
    let pair = |old: &str, new: &str| json!({"old": old, "new": new});
    let calls = [
        ("edit", json!({"path": "a", "old": "= 1", "new": "= 2"})),
        ("edit", json!({"path": "a", "old": "x = 1\ny = 1", "new": ""})),
        ("edit", json!({"path": "a", "edits": [pair("x", "lost"), pair("w", "")]})),
        ("edit", json!({"path": "a", "old": "= 1", "new": "= 2", "all": true})),
        ("edit", json!({"path": "a", "edits": [pair("x", "v"), pair("z = 2\n", "")]})),
    ];
    insta::assert_snapshot!(transcript(&sandbox, &mut sandbox.host(), &calls));
    assert_eq!(sandbox.read("a"), "v = 2\r\n  y = 2\r\n");
}

#[test]
fn parallel_edits_of_one_file_are_all_made_and_all_count_as_seen() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    host.ok("write", json!({"path": "a", "content": "a b c d e"}));
    let ids = ["a", "b", "c", "d", "e"]
        .map(|old| host.begin("edit", json!({"path": "a", "old": old, "new": old.to_uppercase()})));
    for id in ids {
        assert!(host.finish(id).ok()["notes"].is_null());
    }
    assert_eq!(sandbox.read("a"), "A B C D E");
    host.ok("write", json!({"path": "a", "content": ""}));
}

#[test]
fn a_byte_order_mark_and_crlf_are_told_of_and_survive_an_edit() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "\u{feff}one\r\ntwo\r\n");
    let mut host = sandbox.host();
    let reading = host.ok("read", json!({"path": "a"}));
    assert_eq!(reading["content"], "1\tone\n2\ttwo\n");
    let notes = reading["notes"].to_string();
    assert!(notes.contains("byte order mark") && notes.contains("CRLF"), "{notes}");
    host.ok("edit", json!({"path": "a", "old": "one\ntwo", "new": "1\n2"}));
    assert_eq!(sandbox.read("a"), "\u{feff}1\r\n2\r\n");
}

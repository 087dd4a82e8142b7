//! Reading a part of a file.

use std::fs;

use futures::TryStreamExt;
use sandwire_fs::{ExcerptOptions, Range, hash_of};
use sandwire_testkit::link::{self, Fate};

use crate::support::{Place, connect};

#[test]
fn cat_prints_a_range() {
    let place = Place::with(&[("far/f", "one\r\ntwo\n\nfour")]);
    for (flag, expected) in [
        ("--lines 2:3", "two\n\n"),
        ("--lines 1", "one\r\n"),
        ("--lines :1", "one\r\n"),
        ("--lines 4:", "four"),
        ("--lines 4:99", "four"),
        ("--lines 5:", ""),
        ("--bytes 1:3", "ne"),
        ("--bytes 3:3", ""),
        ("--bytes 12:", "ur"),
        ("--bytes 99:", ""),
        ("--bytes 18446744073709551615:", ""),
    ] {
        assert_eq!(place.run(&format!("cat f {flag}")).ok(), expected, "{flag}");
    }
    assert_eq!(place.plainly("cat f --bytes 1:3").ok(), "ne");
    assert!(place.run("cat /proc/self/status --lines 1").ok().starts_with("Name:"));
    for flag in ["--lines 0:1", "--lines 3:2", "--bytes 5", "--lines a:b"] {
        place.run(&format!("cat f {flag}")).fails(125);
    }
    let hash = hash_of(b"one\r\ntwo\n\nfour");
    assert_eq!(
        place.run("cat f --lines 1 --hash").fails(0),
        format!("sandwire-remote: f has the hash {hash}\n")
    );
    assert!(place.run("stat f --hash --json").ok().contains(&format!(r#""hash":"{hash}""#)));
}

#[tokio::test]
async fn any_range_equals_that_slice_of_the_file() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines: Vec<_> = (0..30_000).map(|_| "x".repeat(random.usize(..130)) + "\n").collect();
    let content = lines.concat();
    let place = Place::with(&[("far/f", &content)]);
    let _server = place.listen();
    let client = connect(&place, "server.sock").await;
    for _ in 0..20 {
        let first = random.usize(..lines.len());
        let end = random.usize(first..=lines.len());
        let offset = lines[..first].concat().len();
        let expected = lines[first..end].concat();
        let by_lines = Range::lines(first as u64 + 1..=end as u64);
        let by_bytes = Range::bytes(offset as u64..(offset + expected.len()) as u64);
        for range in [by_lines, by_bytes] {
            let pieces: Vec<_> = client.read_range("f", range).try_collect().await.unwrap();
            assert!(pieces.concat() == expected.as_bytes(), "{range:?}");

            let excerpt =
                client.excerpt("f", ExcerptOptions::new(range).max_bytes(200_000)).await.unwrap();
            assert!(excerpt.data == expected[..expected.len().min(200_000)], "{range:?}");
            assert_eq!((excerpt.offset, excerpt.is_cut), (offset as u64, expected.len() > 200_000));
            let file = excerpt.file.unwrap();
            assert_eq!(file.hash, hash_of(content.as_bytes()));
            assert_eq!((file.size, file.lines), (content.len() as u64, 30_000));
        }
    }
}

#[test]
fn only_the_range_crosses_the_link() {
    let place = Place::with(&[]);
    fs::write(place.path("far/f"), "123456789\n".repeat(500_000)).unwrap();
    let _server = place.listen();
    link::relay(&place.path("thin.sock"), place.path("server.sock"), |_| Fate::CutAfter(2000));
    for flag in ["--lines 400000:400001 --hash", "--bytes 4000000:4000020"] {
        let printed = place.run(&format!("cat --connect unix:thin.sock f {flag}")).ok();
        assert_eq!(printed, "123456789\n".repeat(2));
    }
}

//! A copy sends only what has changed.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use sandwire_testkit::tree::assert_same;
use sandwire_testkit::{eventually, noise, process};

use crate::support::{Place, WAYS};

const SIZE: usize = 12_000_000;

#[test]
fn an_edit_of_a_large_file_costs_about_its_own_size() {
    type Edit = fn(&mut Vec<u8>);
    let edits: [(&str, Edit); 7] = [
        ("overwritten", |data| data[SIZE / 2..][..100].fill(0)),
        ("inserted", |data| drop(data.splice(1000..1000, *b"inserted"))),
        ("appended", |data| data.extend(b"appended")),
        ("cut short", |data| data.truncate(SIZE - 1_000_000)),
        ("start removed", |data| drop(data.drain(..3_000_000))),
        ("halves swapped", |data| data.rotate_left(4_000_001)),
        ("doubled", |data| data.extend_from_within(..2_000_000)),
    ];
    for (word, from, to) in WAYS {
        let place = Place::with(&[]);
        let mut data = noise(SIZE);
        fs::write(place.path(from), &data).unwrap();
        assert_eq!(place.bytes_sent(&format!("{word} src dst")), SIZE);
        for (name, edit) in edits {
            edit(&mut data);
            fs::write(place.path(from), &data).unwrap();
            let sent = place.bytes_sent(&format!("{word} src dst"));
            assert!(fs::read(place.path(to)).unwrap() == data, "{name}");
            assert!(sent < 200_000, "{name}: {sent}");
        }
    }
}

#[test]
fn random_edits_with_holes_give_the_same_file() {
    let mut random = fastrand::Rng::with_seed(1);
    let place = Place::with(&[]);
    let pool = noise(2_000_000);
    for round in 0..40 {
        let file = File::create(place.path("src")).unwrap();
        for _ in 0..random.usize(..6) {
            let start = random.usize(..pool.len());
            let stretch = &pool[start..random.usize(start..pool.len())];
            file.write_all_at(stretch, random.u64(..4_000_000)).unwrap();
        }
        file.set_len(random.u64(..6_000_000)).unwrap();
        place.run("put src dst").ok();
        assert!(
            fs::read(place.path("src")).unwrap() == fs::read(place.path("far/dst")).unwrap(),
            "{round}"
        );
    }
}

#[test]
fn holes_stay_holes_and_are_never_read() {
    const TERABYTE: u64 = 1 << 40;
    for (word, from, to) in WAYS {
        let place = Place::with(&[]);
        let image = File::create(place.path(from)).unwrap();
        image.set_len(TERABYTE).unwrap();
        for (offset, text) in [(TERABYTE / 2, b"first"), (4096, b"again")] {
            image.write_all_at(text, offset).unwrap();
            assert!(place.bytes_sent(&format!("{word} src dst")) < 100_000);
            let copy = File::open(place.path(to)).unwrap();
            let mut found = [0; 5];
            copy.read_exact_at(&mut found, offset).unwrap();
            let copy = copy.metadata().unwrap();
            assert_eq!((&found, copy.len()), (text, TERABYTE));
            assert!(copy.blocks() < 1000);
        }
    }
}

#[test]
fn hard_links_are_kept_made_and_broken() {
    for (word, from, to) in WAYS {
        let place = Place::with(&[(&format!("{from}/a"), "one"), (&format!("{from}/d/"), "")]);
        let inodes =
            || ["a", "d/b", "z"].map(|name| place.path(to).join(name).metadata().unwrap().ino());
        let copy_after = |script: &str| {
            place.sh(&format!("cd {from}; {script}"));
            let changes = place.run(&format!("{word} -r -v src dst")).ok();
            assert_same(&place.path(from), &place.path(to));
            let [a, b, z] = inodes();
            (a == b, a == z, changes.lines().count())
        };
        assert_eq!(copy_after("ln a d/b; cp -p a z"), (true, false, 5));
        assert_eq!(copy_after("true"), (true, false, 0));
        assert_eq!(copy_after("echo two >>a"), (true, false, 2));
        assert_eq!(copy_after("ln -f a z"), (true, true, 1));
        assert_eq!(copy_after("cp -p a new; mv new d/b"), (false, true, 1));
    }
}

#[test]
fn a_second_copy_reads_no_file_and_still_sees_a_forged_time() {
    let place = Place::with(&[("src/", "")]);
    for number in 0..40 {
        fs::write(place.path(&format!("src/{number}")), noise(200_000)).unwrap();
    }
    let server = place.listen();
    let bytes_read = || process::bytes_read(server.id());
    let copy = || place.run("put -r -v --connect unix:server.sock src dst").ok();
    copy();
    // A file that was written within a clock tick of the first copy is read once more.
    eventually("a copy reads no file", || {
        let before = bytes_read();
        assert_eq!(copy(), "");
        bytes_read() - before < 100_000
    });
    for forged in ["src/7", "far/dst/9"] {
        place.sh(&format!(
            "cp -p {forged} was; printf forged | dd of={forged} conv=notrunc; touch -r was {forged}"
        ));
        assert_eq!(copy().lines().count(), 1);
        assert_same(&place.path("src"), &place.path("far/dst"));
    }
    assert_eq!(
        place.output("stat -c %a cache/sandwire/copies cache/sandwire/copies/*"),
        "700\n600\n"
    );
    place.sh("for cache in cache/sandwire/copies/*; do head -c 99 /dev/urandom >>$cache; done; echo >>src/3");
    assert_eq!(copy(), "copy dst/3\n");
}

#[test]
fn update_leaves_what_is_newer_there() {
    for (word, from, to) in WAYS {
        let place = Place::with(&[]);
        place.sh(&format!(
            "mkdir {from} {to}; for f in newer older; do echo ours >{from}/$f; echo theirs >{to}/$f; done
            touch -d 2001-01-01 {from}/*; touch -d 2000-01-01 {to}/older"
        ));
        assert_eq!(place.run(&format!("{word} -r -v --update src dst")).ok(), "copy dst/older\n");
        assert_eq!(place.read(&format!("{to}/newer")), "theirs\n");
        place.sh(&format!("rm {from}/newer; mkdir {from}/newer; touch -d 2001-01-01 {from}/newer"));
        let complaint = place.run(&format!("{word} -r --update --delete src dst")).fails(1);
        assert!(complaint.contains("dst/newer: a newer file is in the way"), "{complaint}");
    }
}

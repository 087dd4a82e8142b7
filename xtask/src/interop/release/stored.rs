//! What the old release has left on disk, with none of its processes running.

use super::Releases;
use super::sandbox::Sandbox;

/// It prints more than one file of the log holds.
const KEYED: &str =
    "sandwire-guardian run --key build night-build 'echo ran >>count; seq 800000; (exit 3)'";

pub(super) fn jobs(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    let first = sandbox.sh(KEYED);
    assert_eq!(first.code, 3, "{}", first.stderr);
    let job =
        sandbox.sh(r#"sandwire-guardian run --background night-build "printf 'a\0\377'""#).ok();
    let wait = format!("sandwire-guardian wait night-build {}", job.trim());
    assert_eq!(sandbox.sh(&wait).stdout, b"a\0\xff");
    sandbox.sh("sandwire-guardian kill night-build").ok();
    sandbox
        .sh("sandwire-guardian logs night-build >old.log; sandwire-guardian shutdown --all")
        .ok();

    sandbox.install(&releases.new);
    sandbox.sh("sandwire-guardian logs night-build | cmp - old.log").ok();
    for _stored_and_then_live in 0..2 {
        assert_eq!(sandbox.sh(&wait).stdout, b"a\0\xff");
        let repeat = sandbox.sh(KEYED);
        assert_eq!(repeat.code, 3, "{}", repeat.stderr);
        assert!(repeat.stdout == first.stdout, "the repeat has other output");
        sandbox.sh("sandwire-guardian run night-build true").ok();
    }
    assert_eq!(sandbox.read("count"), "ran\n");
    let other_text = sandbox.sh("sandwire-guardian run --key build night-build true").fails(125);
    assert!(other_text.contains("key"), "{other_text}");
}

pub(super) fn downgrade(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.new);
    let keyed = "sandwire-guardian run --key k s 'echo ran >>~/count; echo out'";
    sandbox.sh(&format!("{keyed}; sandwire-guardian shutdown --all")).ok();
    sandbox.install(&releases.old);
    let complaint = sandbox.sh(keyed).fails(125);
    assert!(complaint.contains("newer"), "{complaint}");
    assert_eq!(sandbox.sh("sandwire-guardian run other 'echo works'").ok(), "works\n");
    sandbox.upgrade(&releases.new);
    assert_eq!(sandbox.sh(keyed).ok(), "out\n");
    assert_eq!(sandbox.read("count"), "ran\n");
}

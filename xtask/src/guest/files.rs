use std::process::Command;

use sandwire_testkit::{Run, noise, tree};

use super::{Check, Vm};

pub(super) const CHECKS: &[Check] = &[
    ("a git checkout goes there and back", checkout),
    ("a full disk", full_disk),
    ("search and edit", search_and_edit),
];

fn checkout(vm: &Vm) {
    let path = |name| vm.dir.path().join(name);
    Command::new("git")
        .args(["clone", "--quiet", "--no-hardlinks"])
        .arg(crate::root())
        .arg(path("checkout"))
        .run()
        .ok();
    vm.host("sandwire-remote").args(["put", "-r", "checkout", "/tmp/there"]).run().ok();
    vm.host("sandwire-remote").args(["get", "-r", "/tmp/there", "back"]).run().ok();
    tree::assert_same(&path("checkout"), &path("back"));
}

fn full_disk(vm: &Vm) {
    vm.sh("mkdir /small; mount -t tmpfs -o size=2m small /small; echo old >/small/file").ok();
    std::fs::write(vm.dir.path().join("large"), noise(4 << 20)).unwrap();
    let complaint = vm.host("sandwire-remote").args(["put", "large", "/small/file"]).run().fails(1);
    assert!(complaint.contains("/small/file: no space left on device"), "{complaint}");
    let mut write = vm.host("sandwire-remote");
    let complaint = write.args(["write", "/small/file"]).feed(&noise(4 << 20)).fails(1);
    assert!(complaint.contains("/small/file: no space left on device"), "{complaint}");
    assert_eq!(vm.sh("ls -A /small; cat /small/file").ok(), "file\nold\n");
}

/// The guest has busybox, and neither ripgrep nor Python.
fn search_and_edit(vm: &Vm) {
    vm.sh(r"mkdir -p /tmp/p/.git /tmp/p/out; cd /tmp/p; echo out >.gitignore; echo bug >out/copy
        printf 'one\r\nbug\r\n' >app.c; chown 12:34 app.c; chmod 640 app.c")
        .ok();
    let remote = |words: &str| vm.host("sandwire-remote").args(words.split(' ')).run();
    assert_eq!(remote("find /tmp/p").ok(), "/tmp/p/app.c\n");
    assert_eq!(remote("grep b.g /tmp/p").ok(), "/tmp/p/app.c:2:bug\r\n");
    remote("edit /tmp/p/app.c --old bug --new fix\nmore").ok();
    assert_eq!(remote("cat --lines 2: /tmp/p/app.c").ok(), "fix\r\nmore\r\n");
    assert_eq!(vm.sh("stat -c '%u:%g %a' /tmp/p/app.c").ok(), "12:34 640\n");

    // Another user may write to it, but cannot give a new file its owner.
    vm.sh("chmod 666 /tmp/p/app.c; chmod 777 /tmp/p").ok();
    let complaint = remote("edit --user 56:78 /tmp/p/app.c --old fix --new bug").fails(1);
    assert!(complaint.contains("would change its owner"), "{complaint}");
}

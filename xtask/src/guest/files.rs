use std::process::Command;

use sandwire_testkit::{Run, noise, tree};

use super::{Check, Vm};

pub(super) const CHECKS: &[Check] =
    &[("a git checkout goes there and back", checkout), ("a full disk", full_disk)];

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
    assert_eq!(vm.sh("ls -A /small; cat /small/file").ok(), "file\nold\n");
}

//! Reseeding, on a stand-in machine: a scratch root and a kernel that only takes notes.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::SystemTime;

use sandwire_exec::{Error, Reseed, Server};
use sandwire_machine::{Kernel, Machine};
use sandwire_transport::{Origin, Stream};
use tempfile::TempDir;

const SEED: &str = "var/lib/systemd/random-seed";
const DBUS_ID: &str = "var/lib/dbus/machine-id";

/// Writes each call to the stand-in for `/dev/urandom`.
struct Recording;

impl Kernel for Recording {
    fn set_clock(&self, now: SystemTime) -> io::Result<()> {
        Err(io::Error::other(format!(
            "asked for {:?}",
            now.duration_since(SystemTime::UNIX_EPOCH).unwrap()
        )))
    }

    fn add_entropy(&self, mut urandom: &File, request: &[u8]) -> io::Result<()> {
        urandom.write_all(request)
    }

    fn reseed_crng(&self, mut urandom: &File) -> io::Result<()> {
        urandom.write_all(b"reseeded")
    }
}

struct Refusing;

impl Kernel for Refusing {
    fn set_clock(&self, _: SystemTime) -> io::Result<()> {
        Err(io::ErrorKind::PermissionDenied.into())
    }

    fn add_entropy(&self, _: &File, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::PermissionDenied.into())
    }

    fn reseed_crng(&self, _: &File) -> io::Result<()> {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

fn root_with(files: &[&str]) -> TempDir {
    let root = TempDir::new().unwrap();
    for path in files.iter().map(|file| root.path().join(file)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "old").unwrap();
    }
    root
}

async fn reseed(machine: Machine, origin: Origin, entropy: Vec<u8>) -> Result<(), Error> {
    send(
        machine,
        origin,
        Reseed {
            entropy: entropy.into(),
            regen_machine_id: true,
            clock_us: None,
            ..Default::default()
        },
    )
    .await
}

async fn send(machine: Machine, origin: Origin, request: Reseed) -> Result<(), Error> {
    let (near, far) = UnixStream::pair().unwrap();
    tokio::spawn(
        Server::new().machine(machine).serve_once(Stream::socket(far.into(), origin).unwrap()),
    );
    sandwire_exec::reseed(Stream::socket(near.into(), origin).unwrap(), request).await
}

fn read(root: &TempDir, file: impl AsRef<Path>) -> Vec<u8> {
    fs::read(root.path().join(file)).unwrap()
}

#[tokio::test]
async fn a_reseed_takes_every_step() {
    let root = root_with(&["dev/urandom", "etc/machine-id", SEED, DBUS_ID]);
    reseed(Machine::new(root.path(), Recording), Origin::Vsock, vec![7; 600]).await.unwrap();
    let calls =
        [&4096u32.to_ne_bytes()[..], &512u32.to_ne_bytes(), &[7; 512], b"reseeded"].concat();
    assert_eq!(read(&root, "dev/urandom"), calls);
    let id = String::from_utf8(read(&root, "etc/machine-id")).unwrap();
    assert_eq!(id, format!("{:032x}\n", u128::from_str_radix(id.trim(), 16).unwrap()));
    let mode = root.path().join("etc/machine-id").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o444);
    assert!(!root.path().join(SEED).exists() && !root.path().join(DBUS_ID).exists());
}

#[tokio::test]
async fn what_is_absent_stays_absent() {
    let root = root_with(&["dev/urandom", "etc/other"]);
    reseed(Machine::new(root.path(), Recording), Origin::Vsock, vec![]).await.unwrap();
    assert_eq!(read(&root, "dev/urandom"), b"reseeded");
    assert!(!root.path().join("etc/machine-id").exists());
}

#[tokio::test]
async fn a_failed_step_stops_no_other() {
    let root = root_with(&["dev/urandom", "etc/machine-id", "var/lib/dbus/other"]);
    std::os::unix::fs::symlink("../../../etc/machine-id", root.path().join(DBUS_ID)).unwrap();
    let failed = reseed(Machine::new(root.path(), Refusing), Origin::Vsock, vec![7]).await;
    insta::assert_snapshot!(failed.unwrap_err(), @r"agent: reseed: add entropy: ioctl RNDADDENTROPY: permission denied\nreseed crng: ioctl RNDRESEEDCRNG: permission denied");
    assert_eq!(read(&root, DBUS_ID).len(), 33);
}

#[tokio::test]
async fn only_vsock_may_reseed() {
    let root = root_with(&["dev/urandom", SEED]);
    for origin in [Origin::Unix, Origin::Other] {
        let refusal =
            reseed(Machine::new(root.path(), Recording), origin, vec![7]).await.unwrap_err();
        assert!(refusal.to_string().ends_with("only for a client on vsock"));
    }
    assert_eq!((read(&root, "dev/urandom"), read(&root, SEED)), (b"old".into(), b"old".into()));
}

#[tokio::test]
async fn the_clock_is_set_to_what_the_client_says() {
    let root = root_with(&["dev/urandom"]);
    let request = Reseed { clock_us: Some(1_500_000), ..Reseed::default() };
    let noted =
        send(Machine::new(root.path(), Recording), Origin::Vsock, request).await.unwrap_err();
    assert_eq!(noted.to_string(), "agent: reseed: set clock: asked for 1.5s");
}

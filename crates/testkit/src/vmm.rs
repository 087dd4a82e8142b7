//! A stand-in for a VMM's hybrid-vsock socket.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::thread;

/// Listens on `path`. Each connection's `CONNECT 1024` is read, and then `script` gets it on a
/// thread of its own, with its number from 0.
pub fn listen(path: &Path, script: impl Fn(usize, UnixStream) + Clone + Send + 'static) {
    let listener = UnixListener::bind(path).unwrap();
    thread::spawn(move || {
        for (number, host) in listener.incoming().enumerate() {
            let mut host = host.unwrap();
            let script = script.clone();
            thread::spawn(move || {
                // A real VMM takes only a line that comes in one piece, and alone.
                let mut line = [0; 64];
                let len = host.read(&mut line).unwrap();
                assert_eq!(&line[..len], b"CONNECT 1024\n");
                script(number, host);
            });
        }
    });
}

/// Answers `OK` and joins `host` to the socket `guest`. Like Firecracker, it carries no half-close.
pub fn relay(mut host: UnixStream, guest: &Path) {
    let guest = UnixStream::connect(guest).unwrap();
    host.write_all(b"OK 1073741824\n").unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            _ = std::io::copy(&mut &host, &mut &guest);
            _ = guest.shutdown(Shutdown::Both);
        });
        _ = std::io::copy(&mut &guest, &mut &host);
        _ = host.shutdown(Shutdown::Both);
    });
}

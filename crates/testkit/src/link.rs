//! A link that fails.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

/// What happens to one connection.
#[derive(Debug, Clone, Copy)]
pub enum Fate {
    /// Nothing.
    Healthy,
    /// Both sides are closed after this many bytes, counted in both directions.
    CutAfter(usize),
    /// After this many bytes the rest vanishes, and neither side is told.
    SilentAfter(usize),
}

/// Listens on `path` and relays to `target`. `fate` gets each connection's number, from 0.
/// Returns the count of failures so far.
pub fn relay(
    path: &Path,
    target: PathBuf,
    mut fate: impl FnMut(usize) -> Fate + Send + 'static,
) -> Arc<AtomicUsize> {
    let (listener, failures) = (UnixListener::bind(path).unwrap(), Arc::new(AtomicUsize::new(0)));
    let counted = failures.clone();
    thread::spawn(move || {
        for (number, near) in listener.incoming().enumerate() {
            let (Ok(near), Ok(far)) = (near, UnixStream::connect(&target)) else { continue };
            let (fate, failures) = (fate(number), counted.clone());
            thread::spawn(move || {
                let passed = AtomicUsize::new(0);
                thread::scope(|scope| {
                    scope.spawn(|| pass(&near, &far, fate, &passed, &failures));
                    pass(&far, &near, fate, &passed, &failures);
                });
            });
        }
    });
    failures
}

fn pass(
    mut from: &UnixStream,
    mut to: &UnixStream,
    fate: Fate,
    passed: &AtomicUsize,
    failures: &AtomicUsize,
) {
    let budget = match fate {
        Fate::Healthy => usize::MAX,
        Fate::CutAfter(bytes) | Fate::SilentAfter(bytes) => bytes,
    };
    let mut piece = vec![0; 64 << 10];
    while let Ok(len @ 1..) = from.read(&mut piece) {
        let before = passed.fetch_add(len, SeqCst);
        let allowed = len.min(budget.saturating_sub(before));
        failures.fetch_add(usize::from(allowed < len && before <= budget), SeqCst);
        if to.write_all(&piece[..allowed]).is_err()
            || (allowed < len && matches!(fate, Fate::CutAfter(_)))
        {
            break;
        }
    }
    _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

//! A link that fails.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

/// What happens to one connection.
#[derive(Debug, Clone, Copy)]
pub enum Fate {
    /// Nothing.
    Healthy,
    /// Both sides are closed after this many bytes, counted in both directions.
    CutAfter(usize),
    /// After this many bytes the rest vanishes, and neither side is told.
    SilentAfter(usize),
    /// Everything arrives, at this speed and this late.
    #[allow(missing_docs)]
    Slow { bytes_per_second: f64, delay: Duration },
}

/// Listens on `path` and relays to `target`. `fate` gets each connection's number, from 0.
/// Returns the count of failures so far.
pub fn relay(
    path: &Path,
    target: PathBuf,
    mut fate: impl FnMut(usize) -> Fate + Send + 'static,
) -> Arc<AtomicUsize> {
    let listener = UnixListener::bind(path).unwrap();
    let failures = Arc::new(AtomicUsize::new(0));
    let counted = failures.clone();
    thread::spawn(move || {
        for (number, near) in listener.incoming().enumerate() {
            let (Ok(near), Ok(far)) = (near, UnixStream::connect(&target)) else { continue };
            let fate = fate(number);
            let failures = counted.clone();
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

/// Relays as [`relay`] does, but loses every answer on the first connection. That one is cut when
/// `meanwhile` returns, and the later ones are healthy.
pub fn answerless_once(path: &Path, target: PathBuf, meanwhile: impl FnOnce() + Send + 'static) {
    let listener = UnixListener::bind(path).unwrap();
    thread::spawn(move || {
        let mut meanwhile = Some(meanwhile);
        for near in listener.incoming() {
            let (Ok(near), Ok(far)) = (near, UnixStream::connect(&target)) else { continue };
            let meanwhile = meanwhile.take();
            thread::spawn(move || {
                let unused = AtomicUsize::new(0);
                thread::scope(|scope| {
                    scope.spawn(|| pass(&near, &far, Fate::Healthy, &unused, &unused));
                    match meanwhile {
                        Some(meanwhile) => meanwhile(),
                        None => pass(&far, &near, Fate::Healthy, &unused, &unused),
                    }
                    _ = near.shutdown(Shutdown::Both);
                });
            });
        }
    });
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
        Fate::Slow { bytes_per_second, delay } => {
            pass_slowly(from, to, bytes_per_second, delay);
            0
        }
        Fate::CutAfter(bytes) | Fate::SilentAfter(bytes) => bytes,
    };
    let mut piece = vec![0; 64 << 10];
    while !matches!(fate, Fate::Slow { .. })
        && let Ok(len @ 1..) = from.read(&mut piece)
    {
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

/// Copies to the end of `from`, as a link of this speed and delay would.
pub fn pass_slowly(
    mut from: impl Read,
    mut to: impl Write + Send,
    bytes_per_second: f64,
    delay: Duration,
) {
    // Enough to be under way on a long link, and next to nothing on a short one.
    let (under_way, arriving) =
        std::sync::mpsc::sync_channel::<(Instant, Vec<u8>)>(4 + 50 * delay.as_millis() as usize);
    thread::scope(|scope| {
        scope.spawn(move || {
            arriving.into_iter().try_for_each(|(due, bytes)| {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                to.write_all(&bytes)
            })
        });
        let under_way = under_way;
        let mut piece = vec![0; 128 << 10];
        let mut free_at = Instant::now();
        while let Ok(len @ 1..) = from.read(&mut piece) {
            free_at = free_at.max(Instant::now())
                + Duration::from_secs_f64(len as f64 / bytes_per_second);
            if under_way.send((free_at + delay, piece[..len].into())).is_err() {
                break;
            }
        }
    });
}

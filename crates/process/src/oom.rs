//! The kernel's out-of-memory killer: whom it takes, and whether it has struck.

use std::fs;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::cgroup;

pub(crate) const SCORE_FILE: &std::ffi::CStr = c"/proc/self/oom_score_adj";

/// A score counts in thousandths of all memory, on top of what a process holds.
const SERVER_SCORE: i32 = -900;
const MAX_SCORE: i32 = 1000;

/// Enough to put a child before any server, and too little to put it before another's real hog.
const CHILD_HANDICAP: i32 = 100;

/// A count may be this old when a command starts. Reading it for each would slow short ones.
const COUNT_LIFETIME: Duration = Duration::from_secs(1);

/// The score that children get, as text.
pub(crate) static CHILD_SCORE: OnceLock<String> = OnceLock::new();

/// From now on the kernel takes this process's children before the process itself.
///
/// For programs, not libraries. Only root can lower its score, but anyone can raise a child's.
pub fn protect() {
    let path = SCORE_FILE.to_str().unwrap_or_default();
    let Some(inherited) =
        fs::read_to_string(path).ok().and_then(|text| text.trim().parse::<i32>().ok())
    else {
        return;
    };
    CHILD_SCORE.get_or_init(|| (inherited.max(0) + CHILD_HANDICAP).min(MAX_SCORE).to_string());
    // A server that another one has started may at least drop its handicap.
    for score in [SERVER_SCORE, 0].into_iter().filter(|score| *score < inherited) {
        if fs::write(path, score.to_string()).is_ok() {
            return;
        }
    }
}

/// How many processes the kernel had killed for memory, shortly before some moment.
///
/// It counts for this process's cgroup, or else for the machine. So it only shows that a process
/// which died of `SIGKILL` meanwhile was very likely among them.
#[derive(Debug, Clone, Copy)]
pub struct Count(Option<u64>);

static LATEST: Mutex<Option<(Instant, Count)>> = Mutex::new(None);

impl Count {
    /// The present.
    pub fn now() -> Self {
        let latest = *LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        match latest {
            Some((when, count)) if when.elapsed() < COUNT_LIFETIME => count,
            _ => Self::read(),
        }
    }

    /// Whether the kernel has killed a process for memory since.
    pub fn has_risen(self) -> bool {
        self.0.is_some() && Self::read().0 > self.0
    }

    fn read() -> Self {
        static SOURCE: LazyLock<PathBuf> = LazyLock::new(|| {
            let events = cgroup::own_path().map(|folder| folder.join("memory.events"));
            events.filter(|path| path.exists()).unwrap_or_else(|| "/proc/vmstat".into())
        });
        let count = Self(
            fs::read_to_string(&*SOURCE).ok().and_then(|text| cgroup::field(&text, "oom_kill")),
        );
        *LATEST.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), count));
        count
    }
}

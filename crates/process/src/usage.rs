use std::time::Duration;

/// What a process or a family of them has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// CPU time in its own code.
    pub user_time: Duration,
    /// CPU time in the kernel.
    pub system_time: Duration,
    /// The most memory that it held at once, if the kernel says.
    pub peak_memory_bytes: Option<u64>,
    /// Whether the kernel killed it, or one of the family, for lack of memory.
    pub out_of_memory: bool,
}

impl From<libc::rusage> for Usage {
    fn from(usage: libc::rusage) -> Self {
        let time =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        Self {
            user_time: time(usage.ru_utime),
            system_time: time(usage.ru_stime),
            // It is in KiB, and an emulated kernel says 0.
            peak_memory_bytes: (usage.ru_maxrss > 0).then(|| usage.ru_maxrss as u64 * 1024),
            out_of_memory: false,
        }
    }
}

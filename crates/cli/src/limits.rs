use bytesize::ByteSize;

/// The flags that limit a command.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct LimitArgs {
    /// Kill it when it and its descendants use more memory than this, such as 512M or 2G
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    pub memory: Option<u64>,

    /// Let it have at most this many processes and threads
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    pub pids: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
#[error("expected a size of at least 1M, such as 512M or 2G")]
struct BadSize;

/// A single letter is a power of 1,024, as for Docker and systemd.
fn memory(text: &str) -> Result<u64, BadSize> {
    let unit = if text.ends_with(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']) { "iB" } else { "" };
    let size = format!("{text}{unit}").parse::<ByteSize>().ok();
    size.filter(|size| *size >= ByteSize::mib(1)).map(|size| size.as_u64()).ok_or(BadSize)
}

/// Says that the kernel has killed a command for memory.
pub fn describe_memory_kill(limit: Option<u64>, peak: Option<u64>) -> String {
    let cause = match (limit, peak) {
        (Some(limit), _) => format!("it reached its memory limit of {}", ByteSize(limit)),
        (None, Some(peak)) => format!("memory ran out while it held {}", ByteSize(peak)),
        (None, None) => "memory ran out".into(),
    };
    format!("the kernel killed the command, because {cause}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let sizes =
            ["512M", "512m", "1.5G", "2GiB", "2 MB", "1048576"].map(|text| memory(text).unwrap());
        assert_eq!(sizes, [512 << 20, 512 << 20, 3 << 29, 2 << 30, 2_000_000, 1 << 20]);
        assert!(["512", "", "M", "-1G", "lots"].iter().all(|text| memory(text).is_err()));
    }
}

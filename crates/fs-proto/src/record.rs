//! The records of version 3.

use crate::DecodeError;
use crate::field::{Field, Input, Output};

codes! {
    /// What an [`Entry`] is.
    Kind {
        /// A regular file.
        File = 1,
        /// A directory.
        Dir = 2,
        /// A pipe, a socket, a device, or a link that leads nowhere.
        #[default]
        Other = 3,
    }

    /// How a [`Pane`]'s processes were found.
    Found {
        /// They were not.
        #[default]
        None = 0,
        /// By their terminal session.
        Session = 1,
        /// By a variable in their environment.
        Marker = 2,
    }

    /// Why a request has failed.
    ErrorKind {
        /// The path does not exist.
        NotFound = 1,
        /// The server's user may not do this.
        PermissionDenied = 2,
        /// The name is taken.
        AlreadyExists = 3,
        /// A part of the path is no directory.
        NotADirectory = 4,
        /// The path is a directory.
        IsADirectory = 5,
        /// The directory holds something.
        DirectoryNotEmpty = 6,
        /// The data is over the limit.
        TooLarge = 7,
        /// The request makes no sense for this path.
        Invalid = 8,
        /// Anything else.
        #[default]
        Other = 255,
    }
}

records! {
    /// A name in a directory. For a link, all but the last two fields describe what it leads to.
    Entry {
        /// The last part of its path.
        name: String,
        /// What it is.
        kind: Kind,
        /// In bytes.
        size: u64,
        /// Unix time of its last change; 0 if unknown.
        mtime_ms: i64,
        /// Its permission bits.
        mode: u32,
        /// Whether it is a link.
        symlink: bool,
        /// The link's text.
        link_target: String,
    }

    /// A sample of the process table. CPU is in thousandths of a core, since the previous sample.
    Processes {
        /// Logical processors.
        cpu_count: u32,
        /// What `mem` measures.
        memory_metric: String,
        /// All processes.
        total: u32,
        /// Those that match the filter.
        matched: u32,
        /// Those whose use is unknown.
        unmeasured: u32,
        /// Of all processes.
        cpu_milli: Option<u64>,
        /// Of all processes, in bytes.
        mem: u64,
        /// The top ones by CPU, and then by memory.
        rows: Vec<Row>,
    }

    /// One process.
    Row {
        /// Its id.
        pid: u32,
        /// Its parent's.
        ppid: Option<u32>,
        /// With the id, it names the process between samples.
        start_key: u64,
        /// Unix time.
        started_at_ms: Option<u64>,
        /// Its program's short name.
        name: String,
        /// Absent in its first sample.
        cpu_milli: Option<u32>,
        /// In bytes.
        mem: Option<u64>,
        /// In bytes.
        mem_resident: Option<u64>,
    }

    /// The processes of one terminal, beside those of the whole host.
    Pane {
        /// How they were found.
        found: Found,
        /// How many.
        processes: u32,
        /// The first root's name, and then the others by falling count.
        names: Vec<Name>,
        /// When the first root began.
        started_at_ms: Option<u64>,
        /// Their sum.
        cpu_milli: Option<u64>,
        /// Their sum.
        mem: Option<u64>,
        /// Their sum.
        mem_resident: Option<u64>,
        /// Those whose use is unknown.
        unmeasured: u32,
        /// What `mem` measures.
        memory_metric: String,
        /// Logical processors.
        cpu_count: u32,
        /// As in [`Processes`].
        host_cpu_milli: Option<u64>,
        /// As in [`Processes`].
        host_mem: u64,
        /// As in [`Processes`].
        host_processes: u32,
        /// As in [`Processes`].
        host_unmeasured: u32,
    }

    /// How many of a [`Pane`]'s processes have one name.
    Name {
        /// The name.
        name: String,
        /// How many.
        count: u32,
    }
}

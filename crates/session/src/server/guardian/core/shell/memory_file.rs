use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use rustix::fs::MemfdFlags;

/// The path by which a shell opens one of this process's descriptors.
pub(crate) fn shared_path(descriptor: impl AsFd) -> String {
    // Not our own idea of our id, since /proc may belong to another namespace.
    static PROCESS: LazyLock<String> = LazyLock::new(|| {
        std::fs::read_link("/proc/self").unwrap_or_default().to_string_lossy().into()
    });
    format!("/proc/{}/fd/{}", *PROCESS, descriptor.as_fd().as_raw_fd())
}

/// A file that needs no disk, and that a shell can open for as long as this lives.
pub(super) struct MemoryFile(File);

impl MemoryFile {
    pub(super) fn new(content: &[u8]) -> io::Result<Self> {
        let mut file = File::from(rustix::fs::memfd_create("sandwire", MemfdFlags::CLOEXEC)?);
        file.write_all(content)?;
        Ok(Self(file))
    }

    pub(super) fn path(&self) -> String {
        shared_path(&self.0)
    }

    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        let mut content = vec![0; self.0.metadata()?.len() as usize];
        self.0.read_exact_at(&mut content, 0)?;
        Ok(content)
    }
}

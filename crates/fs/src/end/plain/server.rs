//! Blocking calls to a plain server, for its end's thread.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use futures::executor::block_on;
use futures::future::try_join_all;
use sandwire_fs_proto::{Entry, ErrorKind, Kind, Reply, Request};

use crate::git::{FileKind, Files};
use crate::path::to_wire;
use crate::tree::Switch;
use crate::{Client, Error};

#[derive(Clone)]
pub(super) struct Server {
    pub(super) client: Client,
    switch: Switch,
}

pub(super) fn unsupported(what: &str) -> Error {
    let message = format!(
        "the server speaks only protocol 3, which cannot carry {what}; \
         `sandwire-remote install` puts a newer one there"
    );
    Error::file("", ErrorKind::Invalid, message)
}

impl Server {
    pub(super) fn new(client: Client, switch: Switch) -> Self {
        Self { client, switch }
    }

    /// Sends all at once, unless the copy has ended. Returns the last reply or the first error.
    pub(super) fn change(
        &self,
        requests: impl IntoIterator<Item = Request>,
    ) -> Result<Reply, Error> {
        let send = || Ok(Vec::from_iter(requests.into_iter().map(|it| self.client.call(it))));
        let answers = self.switch.while_on(send).map_err(|_| Error::Interrupted)?;
        let mut replies = block_on(try_join_all(answers))?;
        match replies.iter().position(|reply| matches!(reply, Reply::Err { .. })) {
            Some(failed) => Err(Error::unexpected("", replies.swap_remove(failed))),
            None => Ok(replies.pop().unwrap_or(Reply::Done {})),
        }
    }

    /// `None` if there is nothing at `path`.
    pub(super) fn stat(&self, path: &str) -> Result<Option<Entry>, Error> {
        if path.contains('\0') {
            return Err(unsupported("a name that is not UTF-8"));
        }
        match block_on(self.client.stat(path)) {
            Err(error) if error.kind() == Some(ErrorKind::NotFound) => Ok(None),
            entry => entry.map(Some),
        }
    }

    pub(super) fn realpath(&self, path: &str) -> Result<String, Error> {
        block_on(self.client.realpath(path))
    }

    pub(super) fn list(&self, path: &str, max_bytes: usize) -> Result<Vec<Entry>, Error> {
        block_on(self.client.list_within(path, max_bytes))
    }

    /// `None` also for what the server does not let this client see.
    fn visible(&self, path: &Path) -> io::Result<Option<Entry>> {
        match self.stat(&to_wire(path)) {
            Err(Error::File { .. }) => Ok(None),
            entry => entry.map_err(io::Error::other),
        }
    }
}

impl Files for Server {
    fn kind(&self, path: &Path) -> io::Result<Option<FileKind>> {
        Ok(self.visible(path)?.map(|entry| match entry.kind {
            _ if entry.symlink => FileKind::Link,
            Kind::File => FileKind::File,
            Kind::Dir => FileKind::Dir,
            Kind::Other => FileKind::Other,
        }))
    }

    fn read(&self, path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
        if self.visible(path)?.is_none_or(|entry| entry.kind != Kind::File) {
            return Ok(None);
        }
        match block_on(self.client.read_to_end(path, limit)) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(error) => Err(match error.kind() {
                Some(ErrorKind::TooLarge) => io::ErrorKind::FileTooLarge.into(),
                Some(ErrorKind::PermissionDenied) => io::ErrorKind::PermissionDenied.into(),
                _ => io::Error::other(error),
            }),
        }
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        if name == "HOME" { self.realpath("~").ok().map(OsString::from) } else { None }
    }
}

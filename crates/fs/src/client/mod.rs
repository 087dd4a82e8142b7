//! The typed calls.

mod pipeline;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::{Bytes, BytesMut};
use futures::{Stream as AsyncStream, StreamExt, TryStreamExt};
use sandwire_connect::{Connector, FarEnd, Local};
use sandwire_fs_proto::{
    Entry, ErrorKind, MAX_LIST_ENTRIES, Pane, Processes, Reply, Request, name,
};
use sandwire_transport::Stream;

pub(crate) use self::pipeline::{Answer, Pipeline};
use crate::Error;

const FAR_END: FarEnd = FarEnd {
    program: "sandwire-remote",
    arguments: &["serve", "--stdio"],
    #[cfg(all(feature = "server", target_os = "linux"))]
    local: Local::InProcess(|stream| _ = tokio::spawn(crate::Server::new().serve(stream))),
    #[cfg(not(all(feature = "server", target_os = "linux")))]
    local: Local::Spawn,
};

/// Of each Read of a long file, and how many are under way.
const READ_BYTES: u32 = 512 << 10;
const READS_AHEAD: usize = 16;

/// The most memory that the entries of one directory may take.
const MAX_LISTING_BYTES: usize = 256 << 20;

/// A connection to a file server. Clones share it, and it closes with the last of them.
///
/// A relative path, and `~/`, begin at the far user's home. Calls take effect in the order in which
/// they are first polled, and dropping one's future does not take it back.
#[derive(Debug, Clone)]
pub struct Client {
    pub(crate) pipeline: Pipeline,
    /// Held by the copy that has the connection's open tree.
    pub(crate) copying: std::sync::Arc<tokio::sync::Mutex<()>>,
}

pub(crate) fn wire_path(path: impl AsRef<Path>) -> String {
    name::escape(path.as_ref().as_os_str().as_bytes())
}

impl Client {
    /// Connects to the server at `connector`'s place. For `local` that is a thread of this process,
    /// unless a far-end binary is named.
    pub async fn connect(connector: &Connector) -> Result<Self, Error> {
        Ok(Self::new(connector.far_end(&FAR_END).await?))
    }

    /// A client on any stream that reaches a server. Needs a tokio runtime. A plain server cannot say
    /// that it is busy, so it may be silent eight times as long as the stream allows.
    pub fn new(stream: Stream) -> Self {
        Self { pipeline: Pipeline::open(stream), copying: Default::default() }
    }

    /// Sends any request of version 3 at once, and returns its reply.
    pub fn call(
        &self,
        request: Request,
    ) -> impl Future<Output = Result<Reply, Error>> + Send + use<> {
        self.pipeline.send(request)
    }

    async fn ask<T>(
        &self,
        path: impl AsRef<Path>,
        request: impl FnOnce(String) -> Request,
        pick: fn(Reply) -> Option<T>,
    ) -> Result<T, Error> {
        let path = wire_path(path);
        match self.call(request(path.clone())).await? {
            Reply::Err { kind, message } => Err(Error::File { path, kind, message }),
            reply => pick(reply).ok_or(Error::protocol("a reply of the wrong kind")),
        }
    }

    async fn tell(
        &self,
        path: impl AsRef<Path>,
        request: impl FnOnce(String) -> Request,
    ) -> Result<(), Error> {
        self.ask(path, request, |reply| if reply == (Reply::Done {}) { Some(()) } else { None })
            .await
    }

    /// Describes a path, or what it links to.
    pub async fn stat(&self, path: impl AsRef<Path>) -> Result<Entry, Error> {
        self.ask(
            path,
            |path| Request::Stat { path },
            |reply| if let Reply::Stat { entry } = reply { Some(entry) } else { None },
        )
        .await
    }

    /// A directory's entries, in the order of their names. [`proto::name`](crate::proto::name) says
    /// how a name that is not UTF-8 is written.
    pub async fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Entry>, Error> {
        self.list_by_wire_path(&wire_path(path)).await
    }

    pub(crate) async fn list_by_wire_path(&self, path: &str) -> Result<Vec<Entry>, Error> {
        let (mut all, mut offset, mut bytes) = (Vec::new(), 0u32, 0);
        loop {
            let (total, entries) = match self
                .call(Request::List { path: path.into(), offset, limit: MAX_LIST_ENTRIES })
                .await?
            {
                Reply::List { total, entries } => (total, entries),
                other => return Err(Error::unexpected(path, other)),
            };
            if entries.is_empty() && offset < total {
                return Err(Error::file(
                    path,
                    ErrorKind::PermissionDenied,
                    "its entries cannot be looked at",
                ));
            }
            bytes += entries
                .iter()
                .map(|it| size_of::<Entry>() + it.name.len() + it.link_target.len())
                .sum::<usize>();
            if bytes > MAX_LISTING_BYTES {
                return Err(Error::file(path, ErrorKind::TooLarge, "it has too many entries"));
            }
            all.extend(entries);
            // Not by the entries that came: a name that has just gone is left out of its page.
            offset = offset.saturating_add(MAX_LIST_ENTRIES);
            if offset >= total {
                return Ok(all);
            }
        }
    }

    /// Up to `len` bytes from `offset`, and whether the file ends there.
    pub async fn read(
        &self,
        path: impl AsRef<Path>,
        offset: u64,
        len: u32,
    ) -> Result<(Bytes, bool), Error> {
        let pick = |reply| {
            if let Reply::Read { data, eof } = reply { Some((data, eof)) } else { None }
        };
        match self.ask(path, |path| Request::Read { path, offset, len }, pick).await? {
            (data, _) if data.len() > len as usize => {
                Err(Error::protocol("more data than was asked for"))
            }
            read => Ok(read),
        }
    }

    /// A whole file, in pieces that are asked for ahead.
    pub fn read_pieces<'a>(
        &'a self,
        path: &'a Path,
    ) -> impl AsyncStream<Item = Result<Bytes, Error>> + Send + 'a {
        let piece = move |number: u64| self.read(path, number * u64::from(READ_BYTES), READ_BYTES);
        // Most files end with the first.
        let pieces = futures::stream::once(piece(0))
            .chain(futures::stream::iter(1..).map(piece).buffered(READS_AHEAD));
        futures::stream::try_unfold(Some(Box::pin(pieces)), async |pieces| {
            let Some(mut pieces) = pieces else { return Ok(None) };
            match pieces.try_next().await? {
                Some((data, false)) if data.len() < READ_BYTES as usize => {
                    Err(Error::protocol("a short read"))
                }
                piece => Ok(piece.map(|(data, eof)| (data, (!eof).then_some(pieces)))),
            }
        })
    }

    /// A whole file, unless it has more than `limit` bytes.
    pub async fn read_to_end(&self, path: impl AsRef<Path>, limit: usize) -> Result<Bytes, Error> {
        let (mut pieces, mut whole) =
            (std::pin::pin!(self.read_pieces(path.as_ref())), BytesMut::new());
        while let Some(piece) = pieces.try_next().await? {
            if piece.len() > limit - whole.len() {
                return Err(Error::file(
                    &wire_path(&path),
                    ErrorKind::TooLarge,
                    format!("it has more than {limit} bytes"),
                ));
            }
            whole.extend_from_slice(&piece);
        }
        Ok(whole.freeze())
    }

    /// Replaces a file with up to 32 MiB, atomically and durably. [`put`](Self::put) takes any size.
    pub async fn write(&self, path: impl AsRef<Path>, data: impl Into<Bytes>) -> Result<(), Error> {
        self.tell(path, |path| Request::Write { path, data: data.into() }).await
    }

    /// Adds up to 32 MiB to a file that exists.
    pub async fn append(
        &self,
        path: impl AsRef<Path>,
        data: impl Into<Bytes>,
    ) -> Result<(), Error> {
        self.tell(path, |path| Request::Append { path, data: data.into() }).await
    }

    /// Makes a directory in one that exists.
    pub async fn mkdir(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.tell(path, |path| Request::Mkdir { path, parents: false }).await
    }

    /// Makes a directory and all that are missing above it. One that exists is fine.
    pub async fn mkdir_all(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.tell(path, |path| Request::Mkdir { path, parents: true }).await
    }

    /// Moves something to a name that is free.
    pub async fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<(), Error> {
        self.tell(from, |from| Request::Rename { from, to: wire_path(to) }).await
    }

    /// Moves a file over one that exists.
    pub async fn replace(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<(), Error> {
        self.tell(from, |from| Request::Replace { from, to: wire_path(to) }).await
    }

    /// Removes a file, a link or an empty directory.
    pub async fn delete(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.tell(path, |path| Request::Delete { path, recursive: false }).await
    }

    /// Removes a file, a link or a whole tree.
    pub async fn delete_all(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.tell(path, |path| Request::Delete { path, recursive: true }).await
    }

    /// The absolute path, with all links resolved.
    pub async fn realpath(&self, path: impl AsRef<Path>) -> Result<String, Error> {
        self.ask(
            path,
            |path| Request::Realpath { path },
            |reply| if let Reply::Path { path } = reply { Some(path) } else { None },
        )
        .await
    }

    /// Sets a file's mode, unless 0, and its time of change, if above 0.
    pub async fn set_meta(
        &self,
        path: impl AsRef<Path>,
        mode: u32,
        mtime_ms: i64,
    ) -> Result<(), Error> {
        self.tell(path, |path| Request::SetMeta { path, mode, mtime_ms }).await
    }

    /// Puts a file on disk.
    pub async fn sync(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.tell(path, |path| Request::Sync { path }).await
    }

    /// The `top` processes by CPU and by memory whose name or pid holds every word of `filter`. CPU
    /// is known from the second call on.
    pub async fn processes(&self, top: u32, filter: &str) -> Result<Processes, Error> {
        let pick =
            |reply| if let Reply::Procs { processes } = reply { Some(processes) } else { None };
        self.ask("/proc", |_| Request::Procs { top, filter: filter.into() }, pick).await
    }

    /// The processes of a guardian's `session`, or else those whose `AGENTMUX_BLOCKID` is `block_id`.
    pub async fn pane(&self, session: &str, block_id: &str) -> Result<Pane, Error> {
        let pick = |reply| if let Reply::PaneProcs { pane } = reply { Some(pane) } else { None };
        self.ask(
            "/proc",
            |_| Request::PaneProcs { block_id: block_id.into(), session: session.into() },
            pick,
        )
        .await
    }
}

//! The typed calls.

mod edit;
mod excerpt;
mod list;
mod pipeline;
mod read;
mod redial;
mod replies;
mod search;
mod watch;
mod write;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use sandwire_connect::{Connector, FarEnd, Local};
use sandwire_fs_proto::{Entry, ErrorKind, Op, Pane, Processes, Reply, Request};
use sandwire_transport::Stream;

pub use self::edit::{Edited, Mismatch, hash_of};
pub use self::excerpt::{Excerpt, ExcerptOptions, Range};
pub(crate) use self::pipeline::Pipeline;
#[cfg(all(feature = "server", target_os = "linux"))]
pub(crate) use self::read::CHANGED_WHILE_READ;
pub(crate) use self::read::plain_stamp;
pub(crate) use self::redial::Redial;
pub use self::search::{FileMatches, Finding, Findings, Found, FoundFile, Grep, Line, Search};
pub(crate) use self::watch::Subscription;
pub use self::watch::{Watch, WatchEvent, WatchOptions};
pub use self::write::WriteOptions;
use crate::Error;
use crate::path::to_wire;

const FAR_END: FarEnd = FarEnd {
    program: "sandwire-remote",
    arguments: &["serve", "--stdio"],
    #[cfg(all(feature = "server", target_os = "linux"))]
    local: Local::InProcess(|stream| _ = tokio::spawn(crate::Server::new().serve(stream))),
    #[cfg(not(all(feature = "server", target_os = "linux")))]
    local: Local::Spawn,
};

/// A connection to a file server. Clones share it, and it closes with the last of them.
///
/// A relative path, and `~/`, begin at the far user's home. Calls take effect in the order in which
/// they are first polled, and dropping one's future does not take it back.
///
/// A client that was made with [`connect`](Self::connect) outlives its link. A call that finds the
/// link lost dials again first. One that only looks is repeated once if the link is lost under it.
/// One that changes something then fails with [`Error::Link`], and may have happened.
#[derive(Debug, Clone)]
pub struct Client {
    /// Replaced when the client dials again.
    pipeline: Arc<Mutex<Pipeline>>,
    pub(crate) connector: Option<Connector>,
    /// Held by the copy that has the connection's open tree.
    pub(crate) copying: Arc<tokio::sync::Mutex<()>>,
    /// Held while the client dials again, so that only one call does.
    dialling: Arc<tokio::sync::Mutex<()>>,
}

impl Client {
    /// Connects to the server at `connector`'s place. For `local` that is a thread of this process,
    /// unless a far-end binary is named.
    pub async fn connect(connector: &Connector) -> Result<Self, Error> {
        let stream = connector.far_end(&FAR_END).await?;
        Ok(Self { connector: Some(connector.clone()), ..Self::new(stream) })
    }

    /// A client on any stream that reaches a server. Needs a tokio runtime. It cannot dial again
    /// when the link is lost.
    pub fn new(stream: Stream) -> Self {
        let pipeline = Arc::new(Mutex::new(Pipeline::open(stream)));
        Self { pipeline, connector: None, copying: Arc::default(), dialling: Arc::default() }
    }

    pub(crate) fn pipeline(&self) -> Pipeline {
        self.pipeline.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Sends any request of version 3 at once, and returns its reply.
    pub fn call(
        &self,
        request: Request,
    ) -> impl Future<Output = Result<Reply, Error>> + Send + use<> {
        self.pipeline().send(request)
    }

    async fn ask<T>(
        &self,
        path: impl AsRef<Path>,
        request: impl FnOnce(String) -> Request,
        pick: fn(Reply) -> Option<T>,
    ) -> Result<T, Error> {
        let path = to_wire(path);
        let request = request(path.clone());
        let only_looks = matches!(
            Op::from(&request),
            Op::Stat | Op::Realpath | Op::Procs | Op::PaneProcs | Op::List | Op::Read
        );
        let reply = if only_looks {
            self.repeating(|pipeline| pipeline.send(request.clone())).await?
        } else {
            self.connected().await?.send(request).await?
        };
        match reply {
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
        self.tell(from, |from| Request::Rename { from, to: to_wire(to) }).await
    }

    /// Moves a file over one that exists.
    pub async fn replace(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<(), Error> {
        self.tell(from, |from| Request::Replace { from, to: to_wire(to) }).await
    }

    /// Moves something to a name that is free, or a file over one that exists.
    pub async fn rename_over(
        &self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
    ) -> Result<(), Error> {
        match self.rename(&from, &to).await {
            Err(error) if error.kind() == Some(ErrorKind::AlreadyExists) => {
                self.replace(from, to).await
            }
            renamed => renamed,
        }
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

//! The far end. A connection is served by one thread with blocking calls, which is what files are
//! fastest with.

mod connection;
mod draft;
mod edit;
mod excerpt;
mod extension;
mod inspect;
mod modify;
mod paths;
mod procs;
mod search;
mod upload;

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use sandwire_fs_proto::{ErrorKind, MAX_WRITE_BYTES, PROBE, PROTOCOL, Reply, Request};
use sandwire_transport::Stream;
use tokio_util::io::SyncIoBridge;

use self::connection::Notifier;
use self::extension::Extension;
use self::paths::{Paths, Root};
use crate::error::{invalid, refusal};

/// Serves this user's files. Clones share one configuration.
#[derive(Debug, Clone, Default)]
pub struct Server {
    root: Option<Arc<Root>>,
    plain: bool,
}

impl Server {
    /// A server for all that the user may touch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes `directory` the home, and has the kernel refuse every path and link that leaves it.
    /// Needs Linux 5.6 and `/proc`.
    pub fn root(self, directory: &Path) -> io::Result<Self> {
        Ok(Self { root: Some(Arc::new(Root::open(directory)?)), ..self })
    }

    /// Offers no extension.
    pub fn plain(self) -> Self {
        Self { plain: true, ..self }
    }

    /// Serves one connection, on the calling thread. It fails if the input is no whole messages.
    pub fn serve_blocking(&self, input: impl Read, output: impl Write + Send) -> io::Result<()> {
        connection::serve(input, output, |notifier| Session {
            paths: Paths::new(self.root.clone()),
            offers_extension: !self.plain,
            listing: None,
            sampler: procs::Sampler::default(),
            notifier,
            extension: None,
        })
    }

    /// Serves one connection, on a thread of its own. Dropping the future does not end it.
    pub async fn serve(self, stream: Stream) -> io::Result<()> {
        let (reader, writer, _) = stream.split();
        let reader = SyncIoBridge::new(reader);
        let writer = SyncIoBridge::new(writer);
        sandwire_transport::thread::run(move || self.serve_blocking(reader, writer)).await?
    }
}

/// What one connection remembers.
struct Session {
    paths: Paths,
    offers_extension: bool,
    listing: Option<inspect::Listing>,
    sampler: procs::Sampler,
    notifier: Notifier,
    /// Once the client has asked for it.
    extension: Option<Extension>,
}

impl Session {
    /// `None` if the reply comes later, through the notifier.
    fn answer(&mut self, id: u32, request: Request) -> Option<Reply> {
        let unwrapped = self.extension.as_ref().and_then(|_| request.unwrapped());
        let request = unwrapped.unwrap_or(request);
        let paths = &self.paths;
        let done = |()| Reply::Done {};
        let answered = match request {
            Request::Hello {} => Ok(Reply::Hello {
                protocol: PROTOCOL,
                home: paths.show(paths.home()),
                os: "linux".into(),
            }),
            Request::Realpath { path } if path == PROBE && self.offers_extension => {
                self.paths.extended = true;
                self.extension = Some(Extension::new(self.paths.clone(), self.notifier.clone()));
                Ok(Reply::Path { path })
            }
            Request::Write { data, .. } | Request::Append { data, .. }
                if data.len() > MAX_WRITE_BYTES =>
            {
                Ok(Reply::Err {
                    kind: ErrorKind::TooLarge,
                    message: format!("more than {MAX_WRITE_BYTES} bytes at once"),
                })
            }
            Request::Stat { path } => inspect::stat(paths, &path),
            Request::List { path, offset, limit } => {
                inspect::list(paths, &mut self.listing, &path, offset, limit)
            }
            Request::Read { path, offset, len } => inspect::read(paths, &path, offset, len),
            Request::Realpath { path } => inspect::realpath(paths, &path),
            Request::Write { path, data } => modify::write(paths, &path, &data).map(done),
            Request::Append { path, data } => modify::append(paths, &path, &data).map(done),
            Request::Mkdir { path, parents } => modify::mkdir(paths, &path, parents).map(done),
            Request::Rename { from, to } => modify::rename(paths, &from, &to).map(done),
            Request::Replace { from, to } => modify::replace(paths, &from, &to).map(done),
            Request::Delete { path, recursive } => {
                modify::delete(paths, &path, recursive).map(done)
            }
            Request::SetMeta { path, mode, mtime_ms } => {
                modify::set_meta(paths, &path, mode, mtime_ms).map(done)
            }
            Request::Sync { path } => modify::sync(paths, &path).map(done),
            Request::Procs { top, filter } => {
                Ok(Reply::Procs { processes: self.sampler.processes(top, &filter) })
            }
            Request::PaneProcs { block_id, session } => {
                Ok(Reply::PaneProcs { pane: self.sampler.pane(&block_id, &session) })
            }
            Request::Version { path } if paths.extended => inspect::version(paths, &path),
            request => match &mut self.extension {
                Some(extension) => extension.answer(id, request).transpose()?,
                None => Err(invalid("unknown op")),
            },
        };
        Some(answered.unwrap_or_else(refusal))
    }
}

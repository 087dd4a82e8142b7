//! `find` and `grep`. A search has threads of its own, so the connection goes on answering.
//!
//! ```text
//! walker's threads ─▶ Outbox ─▶ sending thread ─▶ one reply for each More
//! ```

mod find;
mod grep;
mod matcher;
mod outbox;
mod walker;

use std::io;
use std::sync::{Arc, mpsc};

use sandwire_fs_proto::{Query, Reply, Walk};
use sandwire_transport::thread;

pub(super) use self::find::Listing;
use self::outbox::Outbox;
use self::walker::Walker;
use super::connection::LateReply;
use super::paths::Paths;
use crate::error::refusal;
use crate::tree::compressed;

/// A search that is under way. Dropping it stops it.
pub(super) struct Search {
    outbox: Arc<Outbox>,
    requests: mpsc::Sender<More>,
}

struct More {
    reply: LateReply,
    compress: bool,
}

impl Search {
    pub(super) fn find(paths: Arc<Paths>, walk: Walk, listing: Listing) -> io::Result<Self> {
        Self::start(paths, walk, move |walker| find::run(walker, &listing))
    }

    pub(super) fn grep(paths: Arc<Paths>, walk: Walk, query: Query) -> io::Result<Self> {
        let matcher = matcher::compile(&query)?;
        Self::start(paths, walk, move |walker| grep::run(walker, &matcher, &query))
    }

    fn start(
        paths: Arc<Paths>,
        walk: Walk,
        run: impl FnOnce(&Walker) + Send + 'static,
    ) -> io::Result<Self> {
        let outbox = Arc::new(Outbox::default());
        let walker = Walker::new(paths, walk, outbox.clone())?;
        let (requests, waiting) = mpsc::channel();
        let search = Self { outbox: outbox.clone(), requests };
        thread::spawn(move || send(&outbox, waiting))?;
        thread::spawn(move || {
            walker.confine_thread();
            run(&walker);
            walker.end();
        })?;
        Ok(search)
    }

    pub(super) fn request(&self, reply: LateReply, compress: bool) {
        _ = self.requests.send(More { reply, compress });
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        self.outbox.close();
    }
}

fn send(outbox: &Outbox, requests: mpsc::Receiver<More>) {
    for More { reply, compress } in requests {
        let answer = outbox.take().map(|data| {
            let shorter = if compress { compressed(&data) } else { None };
            Reply::Found { len: data.len() as u32, data: shorter.map_or(data, Into::into) }
        });
        reply.send(answer.unwrap_or_else(refusal));
    }
}

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use sandwire_fs_proto::{Reply, Request, name};
use tokio::sync::{OwnedMutexGuard, oneshot};

use crate::client::{Answer, Pipeline};
use crate::error::{invalid, refusal};
use crate::tree::{self, anchor_at};
use crate::{Client, Error};

/// One end of a copy, which answers the extension's requests in order.
pub(super) struct End {
    pub(super) pipeline: Pipeline,
    /// Of the tree.
    pub(super) path: String,
    /// It has no hashes or links.
    pub(super) is_plain: bool,
    /// A connection has one open tree.
    _turn: Option<OwnedMutexGuard<()>>,
}

/// The thread behind the local end.
pub(super) struct Worker(oneshot::Receiver<()>);

impl Worker {
    /// Waits until it has tidied up, which it does once its end is dropped.
    pub(super) async fn finish(self) {
        _ = self.0.await;
    }
}

pub(super) fn join(root: &str, path: &str) -> String {
    if path.is_empty() || root.is_empty() {
        format!("{root}{path}")
    } else {
        format!("{}/{path}", root.trim_end_matches('/'))
    }
}

impl End {
    pub(super) fn local(path: String) -> (Self, Worker) {
        let ((pipeline, mut calls), (alive, finished)) = (Pipeline::new(), oneshot::channel());
        tokio::task::spawn_blocking(move || {
            let (_alive, mut tree) = (alive, None);
            while let Some((request, answer)) = calls.blocking_recv() {
                // Nobody waits for it once the copy has stopped.
                if !answer.is_closed() || matches!(request, Request::Store { .. }) {
                    _ = answer.send(answer_locally(&mut tree, request).unwrap_or_else(refusal));
                }
            }
        });
        (Self { pipeline, path, is_plain: false, _turn: None }, Worker(finished))
    }

    pub(super) async fn remote(client: &Client, path: String) -> Result<Self, Error> {
        let turn = client.copying.clone().lock_owned().await;
        let is_plain = !client.pipeline.is_extended().await?;
        let pipeline =
            if is_plain { super::plain::adapt(client.clone()) } else { client.pipeline.clone() };
        Ok(Self { pipeline, path, is_plain, _turn: Some(turn) })
    }

    pub(super) fn send(&self, request: Request) -> Answer {
        self.pipeline.send(request)
    }

    pub(super) async fn make_parents(&self) -> Result<(), Error> {
        let parent =
            self.path.trim_end_matches('/').rsplit_once('/').map_or(".", |(parent, _)| parent);
        match self.send(Request::Mkdir { path: parent.into(), parents: true }).await? {
            Reply::Done {} => Ok(()),
            other => Err(Error::unexpected(parent, other)),
        }
    }
}

fn answer_locally(tree: &mut Option<tree::Tree>, request: Request) -> io::Result<Reply> {
    let local = |path: &str| {
        let path = PathBuf::from(OsString::from_vec(
            name::unescape(path).ok_or_else(|| invalid("the path holds a NUL"))?,
        ));
        Ok::<_, io::Error>(std::path::absolute(path)?.components().collect::<PathBuf>())
    };
    if let Request::Mkdir { path, .. } = &request {
        let path = local(path)?;
        std::fs::create_dir_all(&path)?;
        path.ancestors().filter_map(|dir| File::open(dir).ok()).for_each(|dir| _ = dir.sync_all());
        return Ok(Reply::Done {});
    }
    tree::answer(tree, request, |path| {
        let path = local(path)?;
        let path = if path.is_symlink() { path.canonicalize()? } else { path };
        anchor_at(&path, |dir: &Path| Ok(File::open(dir.join("."))?.into()))
    })
}

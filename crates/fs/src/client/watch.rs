//! Watching a tree at the server.

use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use sandwire_fs_proto::{ChangeKind, Changes, NodeKind, Reply, Request};

use super::pipeline::{Answer, new_number};
use super::{Pipeline, Redial};
use crate::path::{is_in_tree, join, to_wire};
use crate::tree::Selection;
use crate::{Client, Error};

/// What a [`Watch`] passes over.
#[derive(Debug, Clone, Default)]
pub struct WatchOptions {
    exclude: Vec<String>,
    gitignore: bool,
}

impl WatchOptions {
    /// Watches everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Passes over what matches `pattern`: a line of a `.gitignore` at the tree's root.
    pub fn exclude(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.exclude.push(pattern.into());
        self
    }

    /// Passes over what git ignores.
    pub fn gitignore(&mut self) -> &mut Self {
        self.gitignore = true;
        self
    }
}

/// An item of a [`Watch`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum WatchEvent {
    /// Changes of one path that follow each other quickly may come as one.
    Changed {
        /// What has happened.
        kind: ChangeKind,
        /// It begins with the watched path, and is in the [form of the wire](crate::proto::name).
        path: String,
    },
    /// Some changes are not listed: there were too many, or the link was lost for a while. Look at
    /// the tree again.
    Missed,
}

/// The changes of a file or a tree. It ends only after an error. Dropping it ends the watch.
pub struct Watch(BoxStream<'static, Result<WatchEvent, Error>>);

impl Stream for Watch {
    type Item = Result<WatchEvent, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl std::fmt::Debug for Watch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Watch").finish_non_exhaustive()
    }
}

impl Client {
    /// Watches a file, or a directory with all that it holds. Each change after this returns is in
    /// the stream, or the stream says that it has missed some.
    ///
    /// Changes wait at the server until the stream is read, and other calls go on meanwhile. After
    /// a lost link it dials again. It fails if the server's kernel can watch no more directories.
    pub async fn watch(
        &self,
        path: impl AsRef<Path>,
        options: &WatchOptions,
    ) -> Result<Watch, Error> {
        let selection = Selection {
            path: to_wire(path),
            recursive: true,
            gitignore: options.gitignore,
            exclude: options.exclude.clone(),
        };
        self.connected().await?;
        let subscription = Subscription::open(self, &selection).await?;
        let watching =
            Watching { client: self.clone(), redial: Redial::new(self), selection, subscription };
        let batches = futures::stream::try_unfold(watching, async |mut watching| {
            let events = futures::stream::iter(watching.next().await?).map(Ok);
            Ok::<_, Error>(Some((events, watching)))
        });
        Ok(Watch(batches.try_flatten().boxed()))
    }
}

struct Watching {
    client: Client,
    redial: Redial,
    selection: Selection,
    subscription: Subscription,
}

impl Watching {
    async fn next(&mut self) -> Result<Vec<WatchEvent>, Error> {
        let changes = match self.subscription.next(false).await {
            Ok(changes) => changes,
            Err(error) => {
                self.subscribe_again(error).await?;
                Changes { missed: true, ..Changes::default() }
            }
        };
        let changed = changes.paths.into_iter().map(|change| WatchEvent::Changed {
            kind: change.kind,
            path: join(&self.selection.path, &change.path),
        });
        Ok(changes.missed.then_some(WatchEvent::Missed).into_iter().chain(changed).collect())
    }

    async fn subscribe_again(&mut self, mut error: Error) -> Result<(), Error> {
        self.redial.note_progress();
        loop {
            self.redial.after(error, |_| {}).await?;
            match Subscription::open(&self.client, &self.selection).await {
                Ok(subscription) => {
                    self.subscription = subscription;
                    return Ok(());
                }
                Err(next) => error = next,
            }
        }
    }
}

/// A watch on one connection.
pub(crate) struct Subscription {
    pipeline: Pipeline,
    number: u32,
    path: String,
    /// Kept here, so that dropping a call of [`next`](Self::next) loses nothing.
    asked: Option<Answer>,
}

impl Subscription {
    pub(crate) async fn open(client: &Client, selection: &Selection) -> Result<Self, Error> {
        let Selection { path, gitignore, exclude, .. } = selection.clone();
        let watch = new_number();
        let this =
            Self { pipeline: client.pipeline(), number: watch, path: path.clone(), asked: None };
        match this.pipeline.send(Request::Watch { watch, path, gitignore, exclude }).await? {
            Reply::Done {} => Ok(this),
            other => Err(this.pipeline.refusal(&this.path, "watch", other)),
        }
    }

    /// Waits for changes. Whatever the server sends, their paths are inside the tree.
    pub(crate) async fn next(&mut self, previews: bool) -> Result<Changes, Error> {
        let request = Request::Next { watch: self.number, previews };
        let asked = self.asked.get_or_insert_with(|| self.pipeline.send(request));
        let reply = tokio::select! {
            reply = asked => reply,
            error = self.pipeline.lost() => Err(error),
        };
        self.asked = None;
        match reply? {
            Reply::Changes { changes } if is_sound(&changes) => Ok(changes),
            Reply::Changes { .. } => Err(Error::protocol("changes that are no part of the tree")),
            other => Err(Error::unexpected(&self.path, other)),
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        drop(self.pipeline.send(Request::Unwatch { watch: self.number }));
    }
}

fn is_sound(changes: &Changes) -> bool {
    let says_something = changes.missed || changes.rules_changed || !changes.paths.is_empty();
    let mut sizes = changes.previews.iter().map(|node| node.size);
    says_something
        && changes.paths.iter().all(|change| is_in_tree(&change.path))
        && changes.previews.iter().all(|it| it.kind == NodeKind::File && is_in_tree(&it.path))
        && sizes.try_fold(0u64, u64::checked_add) == Some(changes.data.len() as u64)
}

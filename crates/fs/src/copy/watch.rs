//! Keeping a copy current.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use futures::future::select_all;
use sandwire_fs_proto::Changes;
use tokio::sync::oneshot;

use super::copier::{Copier, Task};
use super::ends::Direction;
use crate::Error;
use crate::client::Subscription;
use crate::tree::{Host, Selection, TreeWatch};

/// The changes of one source.
enum Feed {
    Local {
        path: String,
        watch: TreeWatch,
        /// Kept here, so that dropping a call of [`Feed::next`] loses nothing.
        asked: Option<oneshot::Receiver<io::Result<Changes>>>,
    },
    Far(Subscription),
}

impl Feed {
    async fn local(selection: Selection) -> Result<Self, Error> {
        let path = selection.path.clone();
        let started =
            sandwire_transport::thread::run(|| TreeWatch::start(Arc::new(Host), selection));
        let watch = started.await.map_err(|cause| Error::NoThread(cause.into()))?;
        Ok(Self::Local {
            watch: watch.map_err(|error| Error::io(&path, error))?,
            path,
            asked: None,
        })
    }

    async fn next(&mut self, previews: bool) -> Result<Changes, Error> {
        match self {
            Self::Far(subscription) => subscription.next(previews).await,
            Self::Local { path, watch, asked } => {
                let changes = match asked {
                    Some(changes) => changes,
                    None => {
                        let (deliver, changes) = oneshot::channel();
                        watch.request(previews, |changes| _ = deliver.send(changes));
                        asked.insert(changes)
                    }
                };
                let changes = changes.await;
                *asked = None;
                changes.map_err(|_| Error::Interrupted)?.map_err(|error| Error::io(path, error))
            }
        }
    }
}

impl Copier<'_> {
    /// Returns why it has ended.
    pub(super) async fn watch(&mut self) -> Error {
        loop {
            let Err(error) = self.follow().await;
            if let Err(error) = self.reconnect(error).await {
                return error;
            }
        }
    }

    /// Copies everything and then each change, while one connection lasts.
    async fn follow(&mut self) -> Result<Infallible, Error> {
        let options = self.context.options;
        // Before the first pass, so that no change falls between the two.
        let feeds = options.stop.run_until_cancelled(self.open_feeds()).await;
        let mut feeds = feeds.ok_or(Error::Interrupted)??;
        // A preview is written unseen, and a part of the tree says nothing about the size of all.
        let previews = !options.update && !options.dry_run && !options.has_caps();
        self.queue_everything();
        loop {
            self.work().await?;
            self.context.tally.in_sync();
            let pipeline = self.client.pipeline();
            let next = select_all(feeds.iter_mut().map(|feed| Box::pin(feed.next(previews))));
            let (changes, index, _) = tokio::select! {
                next = next => next,
                error = pipeline.lost(), if self.direction == Direction::Put => return Err(error),
                () = options.stop.cancelled() => return Err(Error::Interrupted),
            };
            let mut changes = changes?;
            // It goes last, so that a source that changes all the time keeps no other waiting.
            feeds.rotate_left(index + 1);
            self.jobs.rotate_left(index + 1);
            let index = self.jobs.len() - 1;
            if !previews || !self.jobs[index].has_passed_guards {
                changes.previews.clear();
            }
            self.tasks.push_back(
                if changes.missed || changes.rules_changed || options.has_caps() {
                    Task::Full(index)
                } else {
                    Task::Changes(index, changes)
                },
            );
        }
    }

    async fn open_feeds(&self) -> Result<Vec<Feed>, Error> {
        let mut feeds = Vec::new();
        for job in &self.jobs {
            let selection = self.context.options.selection(&job.from);
            feeds.push(match self.direction {
                Direction::Put => Feed::local(selection).await?,
                Direction::Get => Feed::Far(Subscription::open(self.client, &selection).await?),
            });
        }
        Ok(feeds)
    }
}

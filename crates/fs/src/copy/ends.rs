//! The two ends of one attempt at a copy.

use std::sync::Arc;

use crate::client::Pipeline;
use crate::end::{End, LocalEnd, far_end};
use crate::{Client, Error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub(super) enum Direction {
    Put,
    Get,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Attempt {
    First,
    AfterLostLink,
}

pub(super) struct Ends {
    pub(super) direction: Direction,
    pub(super) attempt: Attempt,
    local: LocalEnd,
    far: Box<dyn End>,
    pipeline: Pipeline,
}

impl Ends {
    /// Waits until the client's earlier copies are over.
    pub(super) async fn new(client: &Client, direction: Direction, attempt: Attempt) -> Self {
        let tree_lock = Arc::new(client.copying.clone().lock_owned().await);
        let local = LocalEnd::new(tree_lock.clone());
        Self {
            direction,
            attempt,
            local,
            pipeline: client.pipeline(),
            far: far_end(client, tree_lock),
        }
    }

    pub(super) fn far(&self) -> &dyn End {
        &*self.far
    }

    pub(super) fn source(&self) -> &dyn End {
        match self.direction {
            Direction::Put => &self.local,
            Direction::Get => self.far(),
        }
    }

    pub(super) fn sink(&self) -> &dyn End {
        match self.direction {
            Direction::Put => self.far(),
            Direction::Get => &self.local,
        }
    }

    /// Whether the server was taken for sandwire's, and has turned out not to be. It has then
    /// refused every request.
    pub(super) fn has_misjudged_server(&self) -> bool {
        !self.far.is_plain() && self.pipeline.is_known_plain()
    }

    /// After `error`: the files that have arrived whole take their names, and then nothing changes.
    pub(super) async fn close_after(self, error: &Error) {
        let is_at_work = !matches!(error, Error::File { .. } | Error::Refused { .. });
        let is_far = self.direction == Direction::Put;
        // Nothing has been sent to a server that has not answered yet.
        if is_far && !self.pipeline.was_answered() {
            return;
        }
        if is_at_work {
            drop(self.sink().commit());
        }
        _ = self.sink().close().await;
    }
}

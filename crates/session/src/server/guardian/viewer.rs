//! What an attached person types and sees.

use std::rc::Rc;
use std::time::Duration;

use sandwire_session_proto::RpcError;
use sandwire_session_proto::stream::{InputParams, Size, View};

use super::prompt::Prompt;
use super::session::Session;
use super::streams::internal;
use crate::server::store::digest;

/// Larger than any display, and small enough for the emulator's memory.
const MAX_SIZE: Size = Size { rows: 500, cols: 1000 };

impl Session {
    pub(super) async fn input(self: &Rc<Self>, params: InputParams) -> Result<bool, RpcError> {
        let writer = digest(&params.writer, 8);
        if self.writers.borrow_mut().get(&writer).is_some_and(|last| *last >= params.sequence) {
            return Ok(false);
        }
        self.writers.borrow_mut().insert(writer, params.sequence);
        self.recorder.touch();
        self.offer_prompt();
        self.recorder.until(Duration::from_secs(5), || self.prompt.get() != Prompt::Coming).await;
        if let Some(job) = self.main.running() {
            self.main.type_in(&job, b"").await.map_err(internal)?;
        }
        self.main.terminal.type_in(&params.data).await.map_err(internal)?;
        Ok(true)
    }

    pub(super) fn view(&self, size: Option<Size>) -> Result<View, RpcError> {
        if let Some(Size { rows, cols }) = size.filter(|size| size.rows > 1 && size.cols > 1) {
            // What was drawn for the old size is read at the old size.
            self.with_screen(&self.main, |_| ());
            self.main
                .terminal
                .resize(Size { rows: rows.min(MAX_SIZE.rows), cols: cols.min(MAX_SIZE.cols) })
                .map_err(internal)?;
        }
        let (text, redraw) = self.with_screen(&self.main, |screen| {
            let alternate = if screen.alternate_screen() { "\x1b[?1049h" } else { "" };
            (
                super::screen::rows(screen).join("\n"),
                format!("{alternate}{}", screen.state_formatted()),
            )
        });
        Ok(View { text, redraw: redraw.into(), offset: self.main.screen.borrow().offset })
    }
}

//! Running each action once, however often it is sent.

use std::rc::Rc;

use sandwire_session_proto::action::ActionParams;
use sandwire_session_proto::outcome::ActionResult;
use sandwire_session_proto::{Code, RpcError};
use tokio::sync::OnceCell;

use super::Winx;
use crate::server::store::digest;

#[derive(Clone)]
pub(super) struct Replay {
    /// A hash of the params, which can be large.
    params: String,
    result: Rc<OnceCell<Result<ActionResult, RpcError>>>,
}

impl Winx {
    pub(crate) async fn run_once(
        &self,
        mut params: ActionParams,
    ) -> Result<ActionResult, RpcError> {
        if params.consumer_id.is_empty() {
            params.consumer_id = "legacy-adapter".into();
        }
        if params.request_key.is_empty() {
            return self.act(params).await;
        }
        let hash =
            digest(serde_json::to_vec(&params).map_err(|error| Code::INTERNAL.because(error))?, 16);
        let replay = self.replay(&params.request_key, hash)?;
        replay.result.get_or_init(|| self.act(params)).await.clone()
    }

    fn replay(&self, key: &str, params: String) -> Result<Replay, RpcError> {
        let mut replays = self.replays.borrow_mut();
        match replays.get(key) {
            Some(replay) if replay.params == params => Ok(replay.clone()),
            Some(_) => Err(Code::INTERNAL.because("request_key was used before with other params")),
            None => {
                let replay = Replay { params, result: Rc::default() };
                let kept = replays.insert_sparing(key.into(), replay.clone(), |other| {
                    !other.result.initialized()
                });
                kept.then_some(replay)
                    .ok_or_else(|| Code::INTERNAL.because("too many actions are in flight"))
            }
        }
    }

    /// Marks a key, so that the command that has it does not start.
    pub(crate) fn cancel(&self, key: String) -> bool {
        self.cancellations.borrow_mut().insert_sparing(key, (), |()| true)
    }
}

//! Asking the user about a call, in the way that the host's protocol revision has for that.

use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
    InputRequest, InputRequiredResult, ProtocolVersion,
};
use serde::Deserialize;

use crate::server::Request;

const QUESTION: &str = "approval";

pub(crate) enum Approval {
    Given,
    Refused,
    /// The host has no way to ask.
    Impossible,
    /// The host is to ask this, and then to repeat the call with the answer.
    Pending(Box<InputRequiredResult>),
}

/// `fingerprint` stands for all that the user agrees to, so that an answer holds for nothing else.
pub(crate) async fn ask(request: &Request, message: String, fingerprint: String) -> Approval {
    let Request { params, context } = request;
    let elicitation = context.client_capabilities().and_then(|host| host.elicitation);
    if !elicitation.is_some_and(|elicitation| elicitation.supports_form()) {
        return Approval::Impossible;
    }
    // A form without fields has only the buttons to accept and to decline.
    let form = ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema: ElicitationSchema::new(Default::default()),
    };
    let takes_requests = context
        .protocol_version()
        .is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str());
    if takes_requests {
        return context.peer.create_elicitation(form).await.map_or(Approval::Impossible, of_answer);
    }
    let answer = params.input_responses.as_ref().and_then(|answers| answers.get(QUESTION));
    match answer {
        Some(answer) if params.request_state.as_ref() == Some(&fingerprint) => {
            ElicitResult::deserialize(answer).map_or(Approval::Refused, of_answer)
        }
        _ => {
            let question = (QUESTION.into(), InputRequest::Elicitation(ElicitRequest::new(form)));
            let pending = InputRequiredResult::new(Some([question].into()), Some(fingerprint));
            Approval::Pending(Box::new(pending))
        }
    }
}

fn of_answer(answer: ElicitResult) -> Approval {
    match answer.action {
        ElicitationAction::Accept => Approval::Given,
        _ => Approval::Refused,
    }
}

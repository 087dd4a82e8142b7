//! JSON-RPC 2.0, without notifications, batches or string ids.

use std::fmt::Display;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Call, Method, frame};

const VERSION: &str = "2.0";

/// A request, whose params stay JSON until they are asked for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    jsonrpc: String,
    /// Comes back in the response.
    pub id: u64,
    method: String,
    params: Box<RawValue>,
}

impl Request {
    /// A request for the method `C`.
    pub fn new<C: Call>(id: u64, params: &C::Params) -> serde_json::Result<Self> {
        let method = C::METHOD.to_string();
        Ok(Self { jsonrpc: VERSION.into(), id, method, params: sorted(params)? })
    }

    /// Reads a frame's body.
    pub fn parse(body: &[u8]) -> Result<Self, frame::Error> {
        parse_object(body)
    }

    /// The method, or the error that answers this request.
    pub fn method(&self) -> Result<Method, RpcError> {
        if self.jsonrpc != VERSION {
            return Err(Code::INVALID_REQUEST.because("JSON-RPC version must be 2.0"));
        }
        self.method.parse().map_err(|_| Code::METHOD_NOT_FOUND.because("method not found"))
    }

    /// The params, as those of the method `C`.
    pub fn params<C: Call>(&self) -> Result<C::Params, RpcError> {
        self.params_as()
    }

    /// The params as any type, such as one that picks a few fields.
    pub fn params_as<'a, T: Deserialize<'a>>(&'a self) -> Result<T, RpcError> {
        serde_json::from_str(self.params.get()).map_err(|error| Code::INVALID_PARAMS.because(error))
    }
}

/// A response: a result, which stays JSON until it is asked for, or an error.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Response {
    jsonrpc: String,
    /// The request's.
    pub id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<RpcError>,
}

impl Response {
    /// The answer to a request for the method `C`.
    pub fn new<C: Call>(id: u64, outcome: Result<&C::Result, RpcError>) -> Self {
        match outcome
            .and_then(|result| sorted(result).map_err(|error| Code::INTERNAL.because(error)))
        {
            Ok(result) => Self { jsonrpc: VERSION.into(), id, result: Some(result), error: None },
            Err(error) => Self::error(id, error),
        }
    }

    /// An error, for any method.
    pub fn error(id: u64, error: RpcError) -> Self {
        Self { jsonrpc: VERSION.into(), id, result: None, error: Some(error) }
    }

    /// Reads a frame's body.
    pub fn parse(body: &[u8]) -> Result<Self, frame::Error> {
        parse_object(body)
    }

    /// Whether the request has failed.
    pub fn is_error(&self) -> bool {
        self.error.is_some()
    }

    /// What the server answered to a request for `C`. The outer error means that it made no sense.
    pub fn outcome<C: Call>(&self) -> serde_json::Result<Result<C::Result, RpcError>> {
        match (&self.error, &self.result) {
            (Some(error), _) => Ok(Err(error.clone())),
            (None, Some(result)) => serde_json::from_str(result.get()).map(Ok),
            (None, None) => Err(serde_json::Error::missing_field("result")),
        }
    }
}

/// serde would also read a struct from an array.
fn parse_object<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T, frame::Error> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(serde_json::Error::custom("expected an object").into());
    }
    Ok(serde_json::from_slice(body)?)
}

/// Upstream writes every object inside an envelope with its keys in order.
fn sorted(value: &impl Serialize) -> serde_json::Result<Box<RawValue>> {
    let mut value = serde_json::to_value(value)?;
    value.sort_all_objects();
    serde_json::value::to_raw_value(&value)
}

/// A request has failed. The connection stays usable.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    /// What kind of failure.
    pub code: Code,
    /// Free text.
    pub message: String,
}

impl RpcError {
    /// There is no such session. Upstream's adapter looks for these very words.
    pub fn session_not_found() -> Self {
        Code::NOT_FOUND.because("session not found")
    }
}

/// The kind of an [`RpcError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code(pub i32);

impl Code {
    /// `jsonrpc` is not `"2.0"`.
    pub const INVALID_REQUEST: Self = Self(-32600);
    /// The method is unknown.
    pub const METHOD_NOT_FOUND: Self = Self(-32601);
    /// The params do not decode, or control finds a precondition unmet.
    pub const INVALID_PARAMS: Self = Self(-32602);
    /// The request failed outside the shell.
    pub const INTERNAL: Self = Self(-32603);
    /// Sessions could not be listed.
    pub const LIST_FAILED: Self = Self(-32000);
    /// Control cannot reach or start the guardian, or the quota is used up.
    pub const GUARDIAN_UNAVAILABLE: Self = Self(-32001);
    /// The connection to the guardian broke, so the outcome is unknown.
    pub const RELAY_BROKEN: Self = Self(-32002);
    /// Pruning, or cleaning up after a kill, failed.
    pub const CLEANUP_FAILED: Self = Self(-32003);
    /// There is no such session or job.
    pub const NOT_FOUND: Self = Self(-32004);
    /// The command outlasted the interrupt.
    pub const INTERRUPT_FAILED: Self = Self(-32005);
    /// The guardian is ending, and did nothing. A new request gets a new one.
    pub const RETIRING: Self = Self(-32011);
    /// sandwire's: a job was not started, because another command runs.
    pub const BUSY: Self = Self(-32050);
    /// sandwire's: a job was not started, because the mode or its key forbids it.
    pub const REFUSED: Self = Self(-32051);
    /// sandwire's: the guardian lives but does not answer. It may still carry the request out.
    pub const STALLED: Self = Self(-32052);

    /// An error of this kind.
    pub fn because(self, reason: impl Display) -> RpcError {
        RpcError { code: self, message: reason.to_string() }
    }
}

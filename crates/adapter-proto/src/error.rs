/// A rule of the protocol is broken. No message shows a claim token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not the JSON that is expected.
    #[error("malformed JSON: {0}")]
    Malformed(#[from] serde_json::Error),
    /// A line is over the limit.
    #[error(transparent)]
    TooLong(#[from] sandwire_framing::LineTooLong),
    /// A field breaks its rule.
    #[error("{field} must be {rule}")]
    Invalid {
        /// The field.
        field: &'static str,
        /// What it must be.
        rule: &'static str,
    },
    /// A message does not belong to the operation, or comes twice.
    #[error("an unexpected {0} message")]
    Unexpected(crate::MessageType),
    /// The operation's answer never came.
    #[error("no {0} message")]
    Missing(crate::MessageType),
    /// The work did not complete. Trying again would give the same.
    #[error("the outcome is {0:.64?}")]
    NotCompleted(String),
    /// A result breaks a rule. Trying again would give the same.
    #[error("in the result, {0}")]
    BadResult(Box<Error>),
}

impl Error {
    /// Whether another attempt is pointless.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::NotCompleted(_) | Self::BadResult(_))
    }
}

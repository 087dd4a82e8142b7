//! The wording of `error` frames, which is all that plain frames say about a failure.

/// What the text of an `error` frame tells a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// The agent tried to start the program and could not.
    Start(StartFailure),
    /// The agent refused the request or had no room for it. Nothing ran.
    Refused,
    /// The session broke, and the command may have run.
    Broken,
}

/// Why a program did not start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StartFailure {
    /// There is no such program.
    NotFound,
    /// The program is there, but the kernel or the agent will not run it.
    CannotRun,
    /// The directory cannot be entered.
    Cwd,
    /// There is no such user, or the agent may not act as that one.
    User,
}

impl Failure {
    /// Sorts the `message` of an `error` frame, from upstream's agent or from sandwire's.
    pub fn of(message: &str) -> Self {
        const NOT_FOUND: [&str; 3] =
            ["executable file not found in $PATH", "no such file or directory", "no command"];
        const REFUSED: [&str; 9] = [
            "exec: limit: ",
            "hello: ",
            "forward: connect ",
            "expected first frame type ",
            "exec: argv is empty",
            "exec: open ",
            "decode frame: ",
            "read frame: ",
            "accept: ",
        ];
        if message.starts_with("exec: start ") {
            let not_found = NOT_FOUND.iter().any(|ending| message.ends_with(ending));
            Self::Start(if not_found { StartFailure::NotFound } else { StartFailure::CannotRun })
        } else if REFUSED.iter().any(|opening| message.starts_with(opening)) {
            Self::Refused
        } else {
            Self::Broken
        }
    }
}

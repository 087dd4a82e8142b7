use std::fmt;

use sandwire_exec_proto::extension::{Ending, Usage};

/// What an `exit` says.
#[derive(Clone, Copy)]
pub(super) struct Ended {
    pub(super) status: ExitStatus,
    pub(super) usage: Option<Usage>,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExitStatus {
    /// It exited with this code, which is at most 255 except on Windows.
    Code(i64),
    /// The signal with this number in the sandbox killed it.
    Signal(u8),
    /// A signal killed it, and plain frames do not say which.
    Killed,
    /// The agent ended it when its time was up.
    TimedOut,
}

impl ExitStatus {
    pub(super) fn from_wire(code: i64, ending: Ending) -> Self {
        match ending {
            Ending { timed_out: true, .. } => Self::TimedOut,
            Ending { signal: Some(signal), .. } => Self::Signal(signal),
            _ if code == -1 => Self::Killed,
            _ => Self::Code(code),
        }
    }

    /// Whether it exited with code 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    /// The status for a process that stands in for the command. It is 0 only for success.
    pub fn process_code(self) -> u8 {
        match self {
            Self::Code(code) if code == 0 || code as u8 != 0 => code as u8,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::TimedOut => 124,
            Self::Code(_) | Self::Killed => u8::MAX,
        }
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exit code {code}"),
            Self::Signal(signal) => write!(formatter, "signal {signal}"),
            Self::Killed => formatter.write_str("a signal"),
            Self::TimedOut => formatter.write_str("a timeout"),
        }
    }
}

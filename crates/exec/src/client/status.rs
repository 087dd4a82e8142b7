use std::fmt;

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExitStatus {
    /// It exited with this code, which is at most 255 except on Windows.
    Code(i64),
    /// A signal killed it.
    Killed,
}

impl ExitStatus {
    pub(super) fn from_wire(code: i64) -> Self {
        if code == -1 { Self::Killed } else { Self::Code(code) }
    }

    /// Whether it exited with code 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    /// The status for a process that stands in for the command. It is 0 only for success.
    pub fn process_code(self) -> u8 {
        match self {
            Self::Code(code) if code == 0 || code as u8 != 0 => code as u8,
            Self::Code(_) | Self::Killed => u8::MAX,
        }
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exit code {code}"),
            Self::Killed => formatter.write_str("a signal"),
        }
    }
}

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{Channel, RawFrame};

/// One message, with the fields that its type gives a meaning.
#[derive(Debug, Clone, PartialEq, Eq, strum::EnumDiscriminants)]
#[strum_discriminants(
    name(FrameType),
    doc = "The `type` of a [`Frame`], convertible to and from its name on the wire.",
    derive(strum::EnumString, strum::IntoStaticStr, strum::VariantArray),
    strum(serialize_all = "snake_case")
)]
#[non_exhaustive]
pub enum Frame {
    /// A client's first frame: run a command.
    Exec(Exec),
    /// A client's first frame: refresh a cloned machine's randomness.
    Reseed(Reseed),
    /// Bytes for the command's stdin.
    Stdin(Bytes),
    /// The end of the command's stdin.
    StdinClose,
    /// The command runs.
    Started {
        /// Its process id in the sandbox.
        pid: i64,
    },
    /// Bytes from the command's stdout.
    Stdout(Bytes),
    /// Bytes from the command's stderr.
    Stderr(Bytes),
    /// The command has ended. Terminal.
    Exit {
        /// Its exit code, or -1 for death by a signal.
        code: i64,
    },
    /// The session has failed. Terminal.
    Error {
        /// Why; [`Failure::of`](crate::Failure::of) sorts these texts.
        message: String,
    },
    /// A type that this version does not know. Peers skip it.
    Unknown(Box<RawFrame>),
}

/// The command that an `exec` frame asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exec {
    /// The program and its arguments. No shell sees them.
    pub argv: Vec<String>,
    /// Variables laid over the agent's own environment.
    pub env: BTreeMap<String, String>,
}

/// What a `reseed` frame asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reseed {
    /// Fresh random bytes, of which the kernel is credited the first 512.
    pub entropy: Bytes,
    /// Whether to replace `/etc/machine-id` too.
    pub regen_machine_id: bool,
}

impl Frame {
    /// The frame that carries `bytes` on `channel`.
    pub fn data(channel: Channel, bytes: Bytes) -> Self {
        match channel {
            Channel::Stdin => Self::Stdin(bytes),
            Channel::Stdout => Self::Stdout(bytes),
            Channel::Stderr => Self::Stderr(bytes),
        }
    }

    /// The value of `type` on the wire.
    pub fn type_name(&self) -> &str {
        match self {
            Self::Unknown(raw) => &raw.type_name,
            known => <&'static str>::from(FrameType::from(known)),
        }
    }

    /// Whether this frame ends its session.
    pub fn is_terminal(&self) -> bool {
        matches!(self.type_name().parse(), Ok(FrameType::Exit | FrameType::Error))
    }
}

impl From<RawFrame> for Frame {
    fn from(raw: RawFrame) -> Self {
        match raw.type_name.parse().unwrap_or(FrameType::Unknown) {
            FrameType::Exec => Self::Exec(Exec { argv: raw.argv, env: raw.env }),
            FrameType::Reseed => {
                Self::Reseed(Reseed { entropy: raw.data, regen_machine_id: raw.regen_machine_id })
            }
            FrameType::Stdin => Self::Stdin(raw.data),
            FrameType::StdinClose => Self::StdinClose,
            FrameType::Started => Self::Started { pid: raw.pid },
            FrameType::Stdout => Self::Stdout(raw.data),
            FrameType::Stderr => Self::Stderr(raw.data),
            FrameType::Exit => Self::Exit { code: raw.exit_code },
            FrameType::Error => Self::Error { message: raw.message },
            FrameType::Unknown => Self::Unknown(Box::new(raw)),
        }
    }
}

impl From<Frame> for RawFrame {
    fn from(frame: Frame) -> Self {
        let bare = Self { type_name: frame.type_name().to_owned(), ..Self::default() };
        match frame {
            Frame::Exec(Exec { argv, env }) => Self { argv, env, ..bare },
            Frame::Reseed(Reseed { entropy, regen_machine_id }) => {
                Self { data: entropy, regen_machine_id, ..bare }
            }
            Frame::Stdin(data) | Frame::Stdout(data) | Frame::Stderr(data) => Self { data, ..bare },
            Frame::StdinClose => bare,
            Frame::Started { pid } => Self { pid, ..bare },
            Frame::Exit { code } => Self { exit_code: code, ..bare },
            Frame::Error { message } => Self { message, ..bare },
            Frame::Unknown(raw) => *raw,
        }
    }
}

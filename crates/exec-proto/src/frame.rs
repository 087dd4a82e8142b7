use std::collections::BTreeMap;

use bytes::Bytes;
use sandwire_framing::NonExhaustive;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::extension::{Capabilities, Ending, Forward, Hello, Link, Options, Ports, Signal, Size};
use crate::raw::is_default;
use crate::{Channel, RawFrame, StartFailure};

/// One message, with the fields that its type gives a meaning. Those marked as sandwire's are for
/// peers that have asked for them; see [`extension`](crate::extension).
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
        /// sandwire's: which of the client's `wants` hold from here on.
        granted: Capabilities,
    },
    /// Bytes from the command's stdout.
    Stdout(Bytes),
    /// Bytes from the command's stderr.
    Stderr(Bytes),
    /// The command has ended. Terminal.
    Exit {
        /// Its exit code, or -1 for death by a signal.
        code: i64,
        /// sandwire's.
        ending: Ending,
    },
    /// The session has failed. Terminal.
    Error {
        /// Why; [`Failure::of`](crate::Failure::of) sorts these texts.
        message: String,
        /// sandwire's: why the program did not start.
        start_failure: Option<StartFailure>,
    },
    /// sandwire's: the version and the capabilities.
    Hello(Hello),
    /// sandwire's: a client's first frame for a connection to a port or socket.
    Forward(Box<Forward>),
    /// sandwire's: a signal for the command's process group.
    Signal(Signal),
    /// sandwire's: a new size for the command's terminal.
    Resize(Size),
    /// sandwire's: how many bytes of stdin the command has taken, in all.
    Credit(u64),
    /// sandwire's: this end is alive.
    Ping,
    /// sandwire's: a forwarded port will send no more.
    StdoutClose,
    /// sandwire's: `len` unencoded bytes follow this line. A [`Decoder`](crate::Decoder) gives them
    /// as ordinary data frames.
    Raw {
        /// Whose they are.
        channel: Channel,
        /// How many.
        len: u32,
    },
    /// sandwire's: a client's first frame for many connections over this one.
    Link(Link),
    /// sandwire's: a client's first frame for a listener, which lasts as long as this connection.
    Listen(Box<Forward>),
    /// sandwire's: a client's first frame for the next connection of such a listener.
    Accept(Box<Forward>),
    /// sandwire's: the listener is open, or a connection has come. `started` follows.
    Ready {
        /// The listener's port, or 0 for a Unix socket.
        port: u16,
    },
    /// sandwire's: a client's first frame for the sockets that listen.
    Ports(Box<Ports>),
    /// A type that this version does not know, or one with a `sandwire` field that it cannot read.
    Unknown(Box<RawFrame>),
}

/// The command that an `exec` frame asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exec {
    /// The program and its arguments. No shell sees them.
    pub argv: Vec<String>,
    /// Variables laid over the agent's own environment.
    pub env: BTreeMap<String, String>,
    /// sandwire's.
    pub options: Box<Options>,
}

/// What a `reseed` frame asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reseed {
    /// Fresh random bytes, of which the kernel is credited the first 512.
    pub entropy: Bytes,
    /// Whether to replace `/etc/machine-id` too.
    pub regen_machine_id: bool,
    /// sandwire's: the time to set, in microseconds since 1970.
    pub clock_us: Option<u64>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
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

    /// A plain `started`.
    pub fn started(pid: i64) -> Self {
        Self::Started { pid, granted: Capabilities::default() }
    }

    /// A plain `exit`.
    pub fn exit(code: i64) -> Self {
        Self::Exit { code, ending: Ending::default() }
    }

    /// A plain `error`.
    pub fn error(message: impl Into<String>) -> Self {
        Self::Error { message: message.into(), start_failure: None }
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

fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

/// A plain frame has no `sandwire` field, and an absent part of it is the default.
fn read_or_default<T: DeserializeOwned + Default>(value: &Value) -> Option<T> {
    read::<Option<T>>(value).map(Option::unwrap_or_default)
}

/// `null`, which is left out, unless it says something.
fn part<T: Serialize + Default + PartialEq>(name: &str, value: T) -> Value {
    if is_default(&value) {
        Value::Null
    } else if name.is_empty() {
        json!(value)
    } else {
        json!({ name: value })
    }
}

impl From<RawFrame> for Frame {
    fn from(mut raw: RawFrame) -> Self {
        use std::mem::take;
        let more = &raw.sandwire;
        let known = match raw.type_name.parse().unwrap_or(FrameType::Unknown) {
            FrameType::Exec => read_or_default(more).map(|options| {
                Self::Exec(Exec { argv: take(&mut raw.argv), env: take(&mut raw.env), options })
            }),
            FrameType::Reseed => read(&more["clock_us"]).map(|clock_us| {
                Self::Reseed(Reseed {
                    entropy: take(&mut raw.data),
                    regen_machine_id: raw.regen_machine_id,
                    clock_us,
                    ..Default::default()
                })
            }),
            FrameType::Stdin => Some(Self::Stdin(take(&mut raw.data))),
            FrameType::StdinClose => Some(Self::StdinClose),
            FrameType::Started => read_or_default(&more["granted"])
                .map(|granted| Self::Started { pid: raw.pid, granted }),
            FrameType::Stdout => Some(Self::Stdout(take(&mut raw.data))),
            FrameType::Stderr => Some(Self::Stderr(take(&mut raw.data))),
            FrameType::Exit => {
                read_or_default(more).map(|ending| Self::Exit { code: raw.exit_code, ending })
            }
            FrameType::Error => Some(Self::Error {
                message: take(&mut raw.message),
                start_failure: read(&more["start_failure"]),
            }),
            FrameType::Hello => read(more).map(Self::Hello),
            FrameType::Forward => read(more).map(Self::Forward),
            FrameType::Signal => read(&more["name"]).map(Self::Signal),
            FrameType::Resize => read(more).map(Self::Resize),
            FrameType::Credit => read(&more["taken"]).map(Self::Credit),
            FrameType::Ping => more.is_object().then_some(Self::Ping),
            FrameType::StdoutClose => more.is_object().then_some(Self::StdoutClose),
            FrameType::Raw => read(&more["channel"])
                .zip(read(&more["len"]))
                .map(|(channel, len)| Self::Raw { channel, len }),
            FrameType::Link => read(more).map(Self::Link),
            FrameType::Listen => read(more).map(Self::Listen),
            FrameType::Accept => read(more).map(Self::Accept),
            FrameType::Ready => read(&more["port"]).map(|port| Self::Ready { port }),
            FrameType::Ports => read(more).map(Self::Ports),
            FrameType::Unknown => None,
        };
        known.unwrap_or_else(|| Self::Unknown(Box::new(raw)))
    }
}

impl From<Frame> for RawFrame {
    fn from(frame: Frame) -> Self {
        let bare = Self { type_name: frame.type_name().to_owned(), ..Self::default() };
        match frame {
            Frame::Exec(Exec { argv, env, options }) => {
                Self { argv, env, sandwire: part("", options), ..bare }
            }
            Frame::Reseed(Reseed { entropy, regen_machine_id, clock_us, .. }) => Self {
                data: entropy,
                regen_machine_id,
                sandwire: part("clock_us", clock_us),
                ..bare
            },
            Frame::Stdin(data) | Frame::Stdout(data) | Frame::Stderr(data) => Self { data, ..bare },
            Frame::StdinClose => bare,
            Frame::Started { pid, granted } => {
                Self { pid, sandwire: part("granted", granted), ..bare }
            }
            Frame::Exit { code, ending } => {
                Self { exit_code: code, sandwire: part("", ending), ..bare }
            }
            Frame::Error { message, start_failure } => {
                Self { message, sandwire: part("start_failure", start_failure), ..bare }
            }
            Frame::Hello(hello) => Self { sandwire: json!(hello), ..bare },
            Frame::Forward(place) | Frame::Listen(place) | Frame::Accept(place) => {
                Self { sandwire: json!(place), ..bare }
            }
            Frame::Ready { port } => Self { sandwire: json!({ "port": port }), ..bare },
            Frame::Signal(name) => Self { sandwire: json!({ "name": name }), ..bare },
            Frame::Resize(size) => Self { sandwire: json!(size), ..bare },
            Frame::Credit(taken) => Self { sandwire: json!({ "taken": taken }), ..bare },
            Frame::Ping | Frame::StdoutClose => Self { sandwire: json!({}), ..bare },
            Frame::Raw { channel, len } => {
                Self { sandwire: json!({ "channel": channel, "len": len }), ..bare }
            }
            Frame::Link(link) => Self { sandwire: json!(link), ..bare },
            Frame::Ports(ports) => Self { sandwire: json!(ports), ..bare },
            Frame::Unknown(raw) => *raw,
        }
    }
}

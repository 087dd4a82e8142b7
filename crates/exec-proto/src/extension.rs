//! sandwire's extensions. All of them travel in one field, `sandwire`, so none can clash with a
//! field or a type that upstream adds.

use bytes::Bytes;
use sandwire_framing::{NonExhaustive, base64};
use serde::{Deserialize, Serialize};

use crate::raw::is_default;

/// An agent with another version refuses a hello.
pub const VERSION: u32 = 1;

/// How much stdin a client may have sent beyond the last `credit`. The agent can always take that
/// much, so a signal behind it is never held up.
pub const WINDOW_BYTES: u64 = 2 << 20;

/// Something that an agent can do beyond plain frames.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Capability {
    /// [`Options::cwd`].
    Cwd,
    /// [`Options::user`].
    User,
    /// [`Options::timeout_ms`].
    Timeout,
    /// [`Options::argv`] and [`Options::env`].
    Bytes,
    /// [`Options::tty`], and `resize` frames.
    Tty,
    /// `forward` as a first frame.
    Forward,
    /// A clock in `reseed`.
    Clock,
    /// `signal` frames, and with them the window on stdin and `credit` frames.
    Signals,
    /// The signal and the timeout in `exit`, and the kind of failure in `error`.
    Status,
    /// `raw` frames, in both directions.
    Raw,
    /// `ping` frames, in both directions. Needs [`Signals`](Self::Signals).
    Keepalive,
    /// `link` as a first frame.
    Link,
    /// [`Forward::path`].
    Sockets,
    /// `listen` and `accept` as first frames.
    Listen,
    /// [`Options::search_env_path`].
    Path,
    /// [`Options::memory_bytes`] and [`Options::pids`].
    Limits,
    /// The [`Usage`] in `exit`.
    Usage,
    /// `ports` as a first frame.
    Ports,
}

/// Names of capabilities, some of which may be newer than this crate.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities(pub Vec<String>);

impl Capabilities {
    /// Whether `capability` is among them.
    pub fn has(&self, capability: Capability) -> bool {
        self.0.iter().any(|name| name.parse() == Ok(capability))
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(capabilities: I) -> Self {
        Self(capabilities.into_iter().map(|capability| capability.to_string()).collect())
    }
}

/// A first frame that a plain agent refuses. A request may follow it at once, and runs only if the
/// agent has all the capabilities that it names. The agent's own names all that it has.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// [`VERSION`].
    pub version: u32,
    /// What the client needs, or what the agent has.
    pub capabilities: Capabilities,
    /// The agent's release.
    #[serde(default, skip_serializing_if = "is_default")]
    pub build: String,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// Bytes that need not be UTF-8.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binary(#[serde(with = "base64")] pub Bytes);

/// What an `exec` or a `forward` asks for beyond plain frames. A plain agent ignores it, so a
/// [`Hello`] must come first for all but `wants` and `silence_ms`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// What the client would like to use. `started` says which it may.
    #[serde(skip_serializing_if = "is_default")]
    pub wants: Capabilities,
    /// After how long a silence either end takes the other for lost. Each pings at a third of it.
    #[serde(skip_serializing_if = "is_default")]
    pub silence_ms: Option<u64>,
    /// The command's directory.
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<Binary>,
    /// `USER[:GROUP]`, by name or number.
    #[serde(skip_serializing_if = "is_default")]
    pub user: Option<String>,
    /// The command is ended after this long.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_ms: Option<u64>,
    /// Runs it on a terminal of this size.
    #[serde(skip_serializing_if = "is_default")]
    pub tty: Option<Size>,
    /// Takes the place of the frame's `argv`.
    #[serde(skip_serializing_if = "is_default")]
    pub argv: Vec<Binary>,
    /// Names and values, laid over the frame's `env`.
    #[serde(skip_serializing_if = "is_default")]
    pub env: Vec<(Binary, Binary)>,
    /// Looks the program up in the command's `PATH`, and not in the agent's.
    #[serde(skip_serializing_if = "is_default")]
    pub search_env_path: bool,
    /// The most memory for the command and its descendants together.
    #[serde(skip_serializing_if = "is_default")]
    pub memory_bytes: Option<u64>,
    /// The most processes and threads for them.
    #[serde(skip_serializing_if = "is_default")]
    pub pids: Option<u32>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The place of a `forward`, a `listen` or an `accept`: a TCP port on the sandbox's loopback, or a
/// Unix socket there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forward {
    /// The port.
    #[serde(default, skip_serializing_if = "is_default")]
    pub port: u16,
    /// The socket, in place of the port.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<Binary>,
    /// Only `wants` and `silence_ms` count.
    #[serde(flatten)]
    pub options: Options,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A first frame: from here on the connection is HTTP/2, each of whose streams is a connection to the
/// agent. It must follow a [`Hello`], and the client sends nothing more until that is answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// After how long a silence the client takes the link for lost. It pings at a third of that.
    #[serde(skip_serializing_if = "is_default")]
    pub silence_ms: Option<u64>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A terminal's size in characters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    /// Its height.
    pub rows: u16,
    /// Its width.
    pub cols: u16,
}

/// A signal, by name, since numbers differ between systems.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Signal {
    Hup,
    Int,
    Quit,
    Kill,
    Usr1,
    Usr2,
    Term,
}

/// What an `exit` says beyond its code.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    /// The sandbox's number for the signal that killed the command.
    #[serde(skip_serializing_if = "is_default")]
    pub signal: Option<u8>,
    /// Whether the agent ended it because its time was up.
    #[serde(skip_serializing_if = "is_default")]
    pub timed_out: bool,
    /// What it used.
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// What a command used, with the descendants that it waited for. Under a limit, all of them count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// From its start to its end, in microseconds.
    pub elapsed_us: u64,
    /// CPU time in its own code.
    pub user_us: u64,
    /// CPU time in the kernel.
    pub system_us: u64,
    /// The resident size of its largest process. Under a memory limit it is the most that all held
    /// together, with the files that they brought into the page cache.
    pub peak_memory_bytes: Option<u64>,
    /// Whether the kernel killed it for lack of memory.
    pub out_of_memory: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A first frame: which sockets listen. They come as a command's stdout would, a
/// [line](ListeningSocket::to_line) each.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports {
    /// Waits until this TCP port listens, and gives only its sockets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait: Option<u16>,
    /// Only `wants`, `silence_ms` and `timeout_ms` count.
    #[serde(flatten)]
    pub options: Options,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A socket in the sandbox that waits for connections or datagrams.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListeningSocket {
    /// Its kind.
    pub protocol: Protocol,
    /// Its IP address, or a Unix socket's path.
    pub address: String,
    /// Unless it is a Unix socket.
    pub port: Option<u16>,
    /// A process that holds it, if the agent may inspect one.
    pub pid: Option<u32>,
    /// That process's name.
    pub program: Option<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

impl ListeningSocket {
    /// As JSON, with a newline.
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("it has only strings and numbers");
        line.push(b'\n');
        line
    }

    /// Reads such a line.
    pub fn from_line(line: &[u8]) -> Result<Self, crate::DecodeError> {
        serde_json::from_slice(line).map_err(|cause| crate::DecodeError::malformed(cause, line))
    }
}

/// A kind of socket.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Unix,
}

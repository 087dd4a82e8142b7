use bytes::{Buf, BufMut, Bytes, BytesMut};
use sandwire_framing::NonExhaustive;
use serde::{Deserialize, Serialize};

use crate::frame::{self, FRAMING};
use crate::stream::Job;
use crate::{RpcError, is_default};

const TERMINAL: u8 = 1;
const STDOUT: u8 = 2;
const STDERR: u8 = 3;
const INPUT: u8 = 4;
const EVENT: u8 = 5;
const CLOSE: u8 = 6;

/// A frame of a stream. Its first byte says its kind, and is one that no JSON text begins with.
///
/// ```text
/// 1 | 2 | 3   next offset (8 bytes, big-endian)   output of a terminal | stdout | stderr
/// 4           offset (8 bytes, big-endian)        input
/// 5           an event, as JSON
/// 6           the close, as JSON
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Packet {
    /// From the daemon.
    Output {
        /// Where it was written.
        channel: Channel,
        /// Where to follow from after it.
        next_offset: u64,
        /// The bytes.
        data: Bytes,
    },
    /// From the client.
    Input {
        /// How many bytes its writer has sent before.
        offset: u64,
        /// The bytes.
        data: Bytes,
    },
    /// From either end.
    Event(Event),
    /// From the daemon, last.
    Close(Close),
}

/// Where output was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// To a terminal, which mixes stdout and stderr and turns `\n` into `\r\n`.
    Terminal,
    /// To the pipe that was stdout.
    Stdout,
    /// To the pipe that was stderr.
    Stderr,
}

/// What a stream carries besides bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// From the daemon: output would have come here, but is not kept.
    Gone {
        /// How much.
        bytes: u64,
        /// Where to follow from after it.
        next_offset: u64,
    },
    /// From the daemon: something that the job's user should know. Each stream repeats them all.
    Notice {
        /// Counts the job's notices, from 0.
        index: usize,
        /// A sentence.
        text: String,
    },
    /// From the daemon: how far the client's input has got.
    Input(InputProgress),
    /// From the daemon, to a reader of the terminal: the `writer` of the same name has typed Ctrl-D
    /// at an empty prompt. The close follows.
    Detach,
    /// From the client: the job's input ends after what was sent before this.
    InputEnd,
    /// From the client: it asks for the close.
    Leave,
    /// The sender is still there. An unknown event means as much.
    #[serde(other)]
    Keepalive,
}

/// How far one writer's input has got.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputProgress {
    /// How many of its bytes the job's pipe or terminal has taken.
    pub taken: u64,
    /// Whether more can follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: InputState,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// Whether a writer can send more input.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputState {
    /// It can.
    #[default]
    Open,
    /// It has ended the input.
    Ended,
    /// The job takes no more, for this reason.
    Refused(String),
}

/// The end of a stream.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Close {
    /// Where a later stream would go on.
    pub next_offset: u64,
    /// The job as it is now, if the subject is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// Why the stream ends early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RpcError>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

impl Packet {
    /// Whether a frame's body is a packet rather than a request or a response.
    pub fn is_packet(body: &[u8]) -> bool {
        matches!(body.first(), Some(TERMINAL..=CLOSE))
    }

    /// Whether a frame's body ends a stream. A relay needs to know no more.
    pub fn is_close(body: &[u8]) -> bool {
        body.first() == Some(&CLOSE)
    }

    /// Reads a frame's body, without copying its data.
    pub fn parse(mut body: Bytes) -> Result<Self, frame::Error> {
        let channel = match body.try_get_u8() {
            Ok(EVENT) => return Ok(Self::Event(serde_json::from_slice(&body)?)),
            Ok(CLOSE) => return Ok(Self::Close(serde_json::from_slice(&body)?)),
            Ok(INPUT) => None,
            Ok(TERMINAL) => Some(Channel::Terminal),
            Ok(STDOUT) => Some(Channel::Stdout),
            Ok(STDERR) => Some(Channel::Stderr),
            _ => return Err(frame::Error::NoPacket),
        };
        let offset = body.try_get_u64().map_err(|_| frame::Error::NoPacket)?;
        Ok(match channel {
            Some(channel) => Self::Output { channel, next_offset: offset, data: body },
            None => Self::Input { offset, data: body },
        })
    }

    /// Appends its frame.
    pub fn write(&self, output: &mut BytesMut) -> Result<(), frame::Error> {
        let data = self.write_head(output)?;
        output.extend_from_slice(&data);
        Ok(())
    }

    /// Appends its frame up to its data, and returns that for the caller to send next.
    pub fn write_head(&self, output: &mut BytesMut) -> Result<Bytes, frame::Error> {
        let data = match self {
            Self::Output { data, .. } | Self::Input { data, .. } => data.clone(),
            Self::Event(_) | Self::Close(_) => Bytes::new(),
        };
        FRAMING.write_head(output, |body| {
            match self {
                Self::Output { channel, next_offset, .. } => {
                    body.put_u8(match channel {
                        Channel::Terminal => TERMINAL,
                        Channel::Stdout => STDOUT,
                        Channel::Stderr => STDERR,
                    });
                    body.put_u64(*next_offset);
                }
                Self::Input { offset, .. } => {
                    body.put_u8(INPUT);
                    body.put_u64(*offset);
                }
                Self::Event(event) => {
                    body.put_u8(EVENT);
                    serde_json::to_writer(body.writer(), event)?;
                }
                Self::Close(close) => {
                    body.put_u8(CLOSE);
                    serde_json::to_writer(body.writer(), close)?;
                }
            }
            Ok::<_, frame::Error>(data.len())
        })?;
        Ok(data)
    }
}

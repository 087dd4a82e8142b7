//! The tuned path: canonical data frames, whose payload no JSON parser sees.

use bytes::{Bytes, BytesMut};
use sandwire_framing::base64;

/// One of a command's three streams.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Channel {
    /// Standard input.
    Stdin,
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

impl Channel {
    const fn opening(self) -> &'static [u8] {
        match self {
            Self::Stdin => br#"{"type":"stdin","data":""#,
            Self::Stdout => br#"{"type":"stdout","data":""#,
            Self::Stderr => br#"{"type":"stderr","data":""#,
        }
    }
}

const CLOSING: &[u8] = br#""}"#;

/// Appends the line that carries `payload`, which is not empty.
pub(crate) fn write(channel: Channel, payload: &[u8], output: &mut BytesMut) {
    output.extend_from_slice(channel.opening());
    base64::encode(payload, output);
    output.extend_from_slice(CLOSING);
    output.extend_from_slice(b"\n");
}

/// Reads a canonical data line. `None` leaves the verdict to the general path.
///
/// Base64 has no quote or backslash, so text that decodes was one plain JSON string.
pub(crate) fn parse(line: &[u8], scratch: &mut BytesMut) -> Option<(Channel, Bytes)> {
    let (channel, text) = [Channel::Stdout, Channel::Stdin, Channel::Stderr]
        .into_iter()
        .find_map(|channel| Some((channel, line.strip_prefix(channel.opening())?)))?;
    Some((channel, base64::decode(text.strip_suffix(CLOSING)?, scratch)?.freeze()))
}

//! The tuned path: canonical data frames, whose payload no JSON parser sees.

use std::fmt;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::GeneralPurposeConfig;
use bytes::{Bytes, BytesMut};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serializer};

/// One of a command's three streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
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

/// Go accepts spare bits that are not zero.
const CONFIG: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);

#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
static BASE64: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(CONFIG));

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon"))))]
static BASE64: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, CONFIG));

/// Appends the line that carries `payload`, which is not empty.
pub(crate) fn write(channel: Channel, payload: &[u8], output: &mut BytesMut) {
    let text_len = payload.len().div_ceil(3) * 4;
    output.reserve(channel.opening().len() + text_len + CLOSING.len() + 1);
    output.extend_from_slice(channel.opening());
    let start = output.len();
    output.resize(start + text_len, 0);
    BASE64.encode_slice(payload, &mut output[start..]).expect("sized for the padded text");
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
    let text = text.strip_suffix(CLOSING)?;
    scratch.resize(base64::decoded_len_estimate(text.len()), 0);
    let len = BASE64.decode_slice(text, scratch).ok()?;
    scratch.truncate(len);
    Some((channel, scratch.split().freeze()))
}

/// Bytes as the general path spells them.
#[derive(Default)]
pub(crate) struct Base64(pub(crate) Bytes);

impl Base64 {
    pub(crate) fn serialize_bytes<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Self::default())
    }
}

impl Visitor<'_> for Base64 {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a base64 string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        // Go skips line breaks anywhere in base64.
        let decoded = match memchr::memchr2(b'\r', b'\n', text.as_bytes()) {
            None => BASE64.decode(text),
            Some(_) => BASE64.decode(text.replace(['\r', '\n'], "")),
        };
        decoded.map(|bytes| Self(bytes.into())).map_err(|e| E::custom(format!("bad base64 ({e})")))
    }
}

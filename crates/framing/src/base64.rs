//! Padded standard base64, with SIMD where the processor has it. The module also serves as
//! `#[serde(with)]` for byte fields.

use std::fmt;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::GeneralPurposeConfig;
use bytes::BytesMut;
use serde::de::{Error, Visitor};
use serde::{Deserializer, Serializer};

/// Go accepts spare bits that are not zero.
const CONFIG: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);

#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
static ENGINE: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(CONFIG));

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon"))))]
static ENGINE: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, CONFIG));

/// Appends the text for `bytes`.
pub fn encode(bytes: &[u8], output: &mut BytesMut) {
    let start = output.len();
    output.resize(start + bytes.len().div_ceil(3) * 4, 0);
    ENGINE.encode_slice(bytes, &mut output[start..]).expect("sized for the padded text");
}

/// The bytes for `text`, cut from `scratch`. `None` if it is not plain base64.
pub fn decode(text: &[u8], scratch: &mut BytesMut) -> Option<BytesMut> {
    scratch.resize(base64::decoded_len_estimate(text.len()), 0);
    let len = ENGINE.decode_slice(text, scratch).ok()?;
    scratch.truncate(len);
    Some(scratch.split())
}

/// Writes bytes as a string.
pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&ENGINE.encode(bytes))
}

/// Reads bytes from a string. Like Go, it skips line breaks.
pub fn deserialize<'de, D: Deserializer<'de>, T: From<Vec<u8>>>(from: D) -> Result<T, D::Error> {
    from.deserialize_str(Text).map(T::from)
}

struct Text;

impl Visitor<'_> for Text {
    type Value = Vec<u8>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a base64 string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Vec<u8>, E> {
        let decoded = match memchr::memchr2(b'\r', b'\n', text.as_bytes()) {
            None => ENGINE.decode(text),
            Some(_) => ENGINE.decode(text.replace(['\r', '\n'], "")),
        };
        decoded.map_err(|error| E::custom(format!("bad base64 ({error})")))
    }
}

//! The general path: any line, through a JSON parser.

use std::collections::BTreeMap;
use std::fmt;

use bytes::{Bytes, BytesMut};
use sandwire_framing::base64;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{DecodeError, EncodeError};

/// A line as the wire has it, where any type may carry any field. Most users want
/// [`Frame`](crate::Frame); this is for proxies and for types of their own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct RawFrame {
    /// `type`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// `argv`.
    #[serde(skip_serializing_if = "is_default")]
    pub argv: Vec<String>,
    /// `env`.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// `data`, decoded.
    #[serde(skip_serializing_if = "is_default", with = "base64")]
    pub data: Bytes,
    /// `pid`.
    #[serde(skip_serializing_if = "is_default")]
    pub pid: i64,
    /// `exit_code`.
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: i64,
    /// `message`.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// `regen_machine_id`.
    #[serde(skip_serializing_if = "is_default")]
    pub regen_machine_id: bool,
    /// `sandwire`, the field of all [extensions](crate::extension); `null` if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub sandwire: serde_json::Value,
}

impl RawFrame {
    /// Parses one line.
    pub fn parse(line: &[u8]) -> Result<Self, DecodeError> {
        match serde_json::from_slice::<Option<Self>>(line) {
            Ok(frame) => Ok(frame.unwrap_or_default()),
            Err(cause) => Err(DecodeError::malformed(cause, line)),
        }
    }

    /// Appends the canonical line, with its newline.
    pub fn write(&self, output: &mut BytesMut) -> Result<(), EncodeError> {
        Ok(sandwire_framing::json::write_line(self, output).map_err(std::io::Error::from)?)
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

// By hand, because names match in any letter case and `null` stands for any empty value.
impl<'de> Deserialize<'de> for RawFrame {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields)
    }
}

#[derive(Default, Deserialize)]
struct Base64(#[serde(with = "base64")] Bytes);

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = RawFrame;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a frame object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<RawFrame, A::Error> {
        let mut frame = RawFrame::default();
        while let Some(mut name) = map.next_key::<String>()? {
            name.make_ascii_lowercase();
            match name.as_str() {
                "type" => frame.type_name = nullable(&mut map)?,
                "argv" => {
                    let words: Vec<Option<String>> = nullable(&mut map)?;
                    frame.argv = words.into_iter().map(Option::unwrap_or_default).collect();
                }
                "env" => {
                    let env: BTreeMap<String, Option<String>> = nullable(&mut map)?;
                    frame.env = env.into_iter().map(|(k, v)| (k, v.unwrap_or_default())).collect();
                }
                "data" => frame.data = nullable::<Base64, A>(&mut map)?.0,
                "pid" => frame.pid = nullable(&mut map)?,
                "exit_code" => frame.exit_code = nullable(&mut map)?,
                "message" => frame.message = nullable(&mut map)?,
                "regen_machine_id" => frame.regen_machine_id = nullable(&mut map)?,
                "sandwire" => frame.sandwire = map.next_value()?,
                _ => drop(map.next_value::<serde::de::IgnoredAny>()?),
            }
        }
        Ok(frame)
    }
}

fn nullable<'de, T, A>(map: &mut A) -> Result<T, A::Error>
where
    T: Deserialize<'de> + Default,
    A: MapAccess<'de>,
{
    map.next_value::<Option<T>>().map(Option::unwrap_or_default)
}

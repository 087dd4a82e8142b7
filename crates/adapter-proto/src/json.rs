//! Reading JSON as Go's strict decoder does.

use bytes::BytesMut;
use serde::Serialize;
use serde::de::{DeserializeOwned, Error as _};
use serde_json::{Error, Value};

/// Names match in any letter case, and `null` is an absent field.
pub(crate) fn read<T: DeserializeOwned>(text: &[u8]) -> Result<T, Error> {
    // serde's own words could quote a value, such as the token.
    let unquoted = |error: Error| match error.to_string().split_once(", expected ") {
        Some((found, expected)) if found.starts_with("invalid") => {
            Error::custom(format!("a field is not {expected}"))
        }
        _ => error,
    };
    T::deserialize(normal(serde_json::from_slice(text)?, false)?).map_err(unquoted)
}

/// serde would also read a struct from an array, so arrays pass only where lists belong.
fn normal(value: Value, is_list: bool) -> Result<Value, Error> {
    match value {
        Value::Object(fields) => {
            let present =
                fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| {
                    let name = name.to_ascii_lowercase();
                    normal(value, name.starts_with("artifact")).map(|value| (name, value))
                });
            present.collect::<Result<_, _>>().map(Value::Object)
        }
        Value::Array(items) if is_list => {
            items.into_iter().map(|item| normal(item, false)).collect()
        }
        Value::Array(_) => Err(Error::custom("an array where none belongs")),
        Value::Null => Ok(Value::Object(Default::default())),
        other => Ok(other),
    }
}

pub(crate) fn line(value: &impl Serialize) -> Vec<u8> {
    let mut line = BytesMut::new();
    sandwire_framing::json::write_line(value, &mut line).expect("plain structs always serialize");
    line.into()
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

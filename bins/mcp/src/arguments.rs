//! A tool's arguments, as models really send them.

use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Error;
use crate::schema;

pub(crate) fn parse<T: DeserializeOwned + JsonSchema>(
    mut arguments: JsonObject,
) -> Result<T, Error> {
    // Models that must fill in every argument give null for those that they do not want.
    arguments.retain(|_, value| !value.is_null());
    if let Ok(parsed) = T::deserialize(&arguments) {
        return Ok(parsed);
    }
    let schema = schema::of_arguments::<T>();
    for (name, value) in &mut arguments {
        // serde has the better message for an unknown name.
        let property = schema.get("properties").and_then(|properties| properties.get(name));
        let Some(wanted) = property.and_then(|property| property["type"].as_str()) else {
            continue;
        };
        *value = convert(value.take(), wanted)
            .map_err(|expected| Error::WrongType { name: name.clone(), expected })?;
    }
    Ok(T::deserialize(&arguments)?)
}

/// `value` as the schema's type `wanted`, if it can mean only one thing. If not, that type in words.
fn convert(value: Value, wanted: &str) -> Result<Value, &'static str> {
    // Some models quote every argument, lists too.
    let value = match value {
        Value::String(text) if wanted != "string" => {
            serde_json::from_str(&text).unwrap_or(Value::String(text))
        }
        value => value,
    };
    match (wanted, value) {
        ("string", text @ Value::String(_)) => Ok(text),
        // A fraction is refused, since 1.10 has become 1.1 on the way.
        ("string", Value::Number(number)) if !number.is_f64() => Ok(number.to_string().into()),
        ("string", _) => Err("a string"),
        ("boolean", flag @ Value::Bool(_)) => Ok(flag),
        ("boolean", _) => Err("true or false"),
        ("number", number @ Value::Number(_)) => Ok(number),
        ("number", _) => Err("a number"),
        ("integer", value) => match value.as_f64() {
            Some(_) if value.is_u64() => Ok(value),
            Some(number) if number >= 0.0 && number.fract() == 0.0 => Ok((number as u64).into()),
            _ => Err("a whole number, 0 or more"),
        },
        ("array", list @ Value::Array(_)) => Ok(list),
        ("array", _) => Err("a list"),
        (_, value) => Ok(value),
    }
}

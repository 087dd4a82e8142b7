//! How each type lies on the wire, and the macros that build records and messages from fields.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::DecodeError;

/// Where fields are written.
pub struct Output<'a> {
    pub(crate) head: &'a mut BytesMut,
    /// A payload is always a message's last field, so it can be left out of `head`.
    pub(crate) payload: Bytes,
}

/// Where fields are read.
pub struct Input {
    pub(crate) rest: Bytes,
    pub(crate) body_len: usize,
}

pub(crate) trait Field: Sized {
    /// The fewest bytes that a value takes.
    const LEAST: usize;

    fn put(&self, output: &mut Output);
    fn take(input: &mut Input) -> Result<Self, DecodeError>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Field for $number {
            const LEAST: usize = size_of::<Self>();

            fn put(&self, output: &mut Output) {
                output.head.put_slice(&self.to_be_bytes());
            }

            fn take(input: &mut Input) -> Result<Self, DecodeError> {
                let number = Self::from_be_bytes(*input.rest.first_chunk().ok_or(DecodeError::Short)?);
                input.rest.advance(Self::LEAST);
                Ok(number)
            }
        }

        /// All bits set stand for absence, so the largest number is written as one less.
        impl Field for Option<$number> {
            const LEAST: usize = <$number>::LEAST;

            fn put(&self, output: &mut Output) {
                self.map_or(<$number>::MAX, |number| number.min(<$number>::MAX - 1)).put(output);
            }

            fn take(input: &mut Input) -> Result<Self, DecodeError> {
                Ok(Some(<$number>::take(input)?).filter(|&number| number != <$number>::MAX))
            }
        }
    )*};
}

numbers!(u8, u32, u64, u128);

impl Field for i64 {
    const LEAST: usize = 8;

    fn put(&self, output: &mut Output) {
        self.cast_unsigned().put(output);
    }

    fn take(input: &mut Input) -> Result<Self, DecodeError> {
        u64::take(input).map(u64::cast_signed)
    }
}

impl Field for bool {
    const LEAST: usize = 1;

    fn put(&self, output: &mut Output) {
        u8::from(*self).put(output);
    }

    fn take(input: &mut Input) -> Result<Self, DecodeError> {
        Ok(u8::take(input)? != 0)
    }
}

// A length that does not fit is over the limit of a frame too, which the encoder checks.
impl Field for Bytes {
    const LEAST: usize = 4;

    fn put(&self, output: &mut Output) {
        (self.len() as u32).put(output);
        output.payload = self.clone();
    }

    fn take(input: &mut Input) -> Result<Self, DecodeError> {
        let len = u32::take(input)? as usize;
        if len > input.rest.len() { Err(DecodeError::Short) } else { Ok(input.rest.split_to(len)) }
    }
}

impl Field for String {
    const LEAST: usize = 4;

    fn put(&self, output: &mut Output) {
        (self.len() as u32).put(output);
        output.head.put_slice(self.as_bytes());
    }

    fn take(input: &mut Input) -> Result<Self, DecodeError> {
        Ok(str::from_utf8(&<Bytes as Field>::take(input)?)
            .map_err(|_| DecodeError::NotUtf8)?
            .to_owned())
    }
}

impl<T: Field> Field for Vec<T> {
    const LEAST: usize = 4;

    fn put(&self, output: &mut Output) {
        (self.len() as u32).put(output);
        for item in self {
            item.put(output);
        }
    }

    fn take(input: &mut Input) -> Result<Self, DecodeError> {
        let count = u32::take(input)?;
        if count as usize > input.body_len / T::LEAST {
            return Err(DecodeError::Count(count));
        }
        (0..count).map(|_| <T as Field>::take(input)).collect()
    }
}

/// A record that may be absent follows a byte that says whether it is there.
macro_rules! optional_records {
    ($($record:ty),*) => {$(
        impl Field for Option<$record> {
            const LEAST: usize = 1;

            fn put(&self, output: &mut Output) {
                self.is_some().put(output);
                if let Some(record) = self {
                    record.put(output);
                }
            }

            fn take(input: &mut Input) -> Result<Self, DecodeError> {
                if bool::take(input)? { <$record>::take(input).map(Some) } else { Ok(None) }
            }
        }
    )*};
}

/// Structs whose fields lie on the wire in their order.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Field for $name {
            const LEAST: usize = 0 $(+ <$type>::LEAST)*;

            fn put(&self, output: &mut Output) {
                $(self.$field.put(output);)*
            }

            fn take(input: &mut Input) -> Result<Self, DecodeError> {
                Ok(Self { $($field: Field::take(input)?,)* })
            }
        }
    )*};
}

/// Enums of one byte, in which any unknown code reads as the `#[default]`.
macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $code:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::VariantArray)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum $name {
            $($(#[$variant_doc])* $variant = $code,)*
        }

        impl Field for $name {
            const LEAST: usize = 1;

            fn put(&self, output: &mut Output) {
                (*self as u8).put(output);
            }

            fn take(input: &mut Input) -> Result<Self, DecodeError> {
                Ok(match u8::take(input)? {
                    $($code => Self::$variant,)*
                    _ => Self::default(),
                })
            }
        }
    )*};
}

/// An enum of messages, and one of their codes.
macro_rules! messages {
    ($(#[$doc:meta])* $name:ident, $(#[$codes_doc:meta])* $codes:ident {
        $($(#[$variant_doc:meta])* $variant:ident = $code:literal { $($field:ident: $type:ty),* })*
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(tag = "type"))]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "each message's text covers its fields")]
        pub enum $name {
            $($(#[$variant_doc])* $variant { $($field: $type),* },)*
        }

        $(#[$codes_doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
        #[non_exhaustive]
        pub enum $codes {
            $($(#[$variant_doc])* $variant = $code,)*
        }

        impl From<&$name> for $codes {
            fn from(message: &$name) -> Self {
                match message {
                    $($name::$variant { .. } => Self::$variant,)*
                }
            }
        }

        impl crate::Message for $name {
            fn put(&self, output: &mut Output) {
                ($codes::from(self) as u8).put(output);
                match self {
                    $(Self::$variant { $($field),* } => { $($field.put(output);)* })*
                }
            }

            fn take(id: u32, input: &mut Input) -> Result<Self, DecodeError> {
                Ok(match u8::take(input)? {
                    $($code => Self::$variant { $($field: Field::take(input)?),* },)*
                    code => return Err(DecodeError::Unknown { id, code }),
                })
            }
        }
    };
}

//! Gives each type of the model the habits of Google's JSON, so that the model itself is only a list of fields.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::scalar::Scalar;

/// Declares structs whose fields are public, camelCase, optional, and left out when they are not set.
macro_rules! objects {
    ($(
        $(#[$struct_doc:meta])*
        pub struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$struct_doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {$(
            $(#[$field_doc])*
            #[serde(default, skip_serializing_if = "is_unset")]
            pub $field: $type,
        )*}
    )*};
}
pub(super) use objects;

/// Declares enums whose first variant means "not set". Google writes a value as its name, or as its number.
macro_rules! enumerations {
    ($(
        pub enum $name:ident { $($variant:ident = $text:literal $(| $number:literal)?,)* }
    )*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
        pub enum $name {
            $(#[serde(rename = $text)] $variant,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self::Unspecified
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let Text(text) = Text::deserialize(deserializer)?;
                match text.as_str() {
                    $($text $(| stringify!($number))? => Ok(Self::$variant),)*
                    _ => Err(serde::de::Error::custom(format!("expected one of {}", [$($text),*].join(", ")))),
                }
            }
        }
    )*};
}
pub(super) use enumerations;

pub(super) fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Text that people often write as a bare number, such as a CPU count or a secret's version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Scalar")]
pub struct Text(pub String);

impl From<Scalar> for Text {
    fn from(scalar: Scalar) -> Self {
        Self(scalar.to_string())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Scalar::json_schema(generator)
    }
}

//! Reads and writes YAML so that it means to us what it means to kubectl and gcloud.

mod dialect;
mod stream;

pub use dialect::Dialect;
pub use stream::{Ending, MAX_BYTES, MAX_VALUES_IN_DOCUMENT, MAX_VALUES_IN_FILE, for_each_document};

use serde::de::DeserializeOwned;
use serde_json::Value;

use self::dialect::{options, refusal};
use crate::base::json::{self, Refusal};

/// Every document of a file but the empty ones. JSON is YAML too.
pub fn documents(bytes: &[u8], max_bytes: usize) -> Result<Vec<Value>, Refusal> {
    not_empty(&json::file_text(bytes, max_bytes)?, Dialect::Kubectl)
}

/// The same, for a file of gcloud's.
pub fn gcloud_documents(bytes: &[u8], max_bytes: usize) -> Result<Vec<Value>, Refusal> {
    let mut documents = Vec::new();
    for_each_document(&json::file_text(bytes, max_bytes)?, Dialect::Gcloud, |document| {
        documents.push(document)
    })?;
    Ok(documents)
}

pub fn typed_documents<T: DeserializeOwned>(bytes: &[u8], max_bytes: usize) -> Result<Vec<T>, Refusal> {
    let text = json::file_text(bytes, max_bytes)?;
    serde_saphyr::from_str_multiple_with_options::<T, _>(&text, options(Dialect::Kubectl)).map_err(refusal)
}

fn not_empty(text: &str, dialect: Dialect) -> Result<Vec<Value>, Refusal> {
    let mut documents: Vec<Value> =
        serde_saphyr::from_str_multiple_with_options::<Value, _>(text, options(dialect)).map_err(refusal)?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// Writes block YAML. The library quotes whatever YAML 1.1 would read as something other than text.
pub fn write(value: &Value) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    // JSON is YAML too, should the library ever refuse a value.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| json::pretty(value))
}

//! Reads and writes YAML so that it means to us what it means to kubectl and gcloud.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::json::{self, Refusal};

/// Enough for tens of thousands of manifests.
pub const MAX_MANIFEST_BYTES: usize = 64 << 20;

/// Every document of a file but the empty ones. JSON is YAML too.
pub fn documents(bytes: &[u8], max_bytes: usize) -> Result<Vec<Value>, Refusal> {
    Ok(typed_documents::<Value>(bytes, max_bytes)?
        .into_iter()
        .filter(|document| !document.is_null())
        .collect())
}

/// The same, for a file of gcloud's. It prints texts such as `no` and `on` without quotes.
pub fn gcloud_documents(bytes: &[u8], max_bytes: usize) -> Result<Vec<Value>, Refusal> {
    let mut documents: Vec<Value> = parse(bytes, max_bytes, true)?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

pub fn typed_documents<T: DeserializeOwned>(bytes: &[u8], max_bytes: usize) -> Result<Vec<T>, Refusal> {
    parse(bytes, max_bytes, false)
}

fn parse<T: DeserializeOwned>(
    bytes: &[u8],
    max_bytes: usize,
    strict_booleans: bool,
) -> Result<Vec<T>, Refusal> {
    let options = serde_saphyr::options! {
            // kubectl reads YAML 1.1, where 0123 is octal and `yes` is a boolean.
            legacy_octal_numbers: true,
            strict_booleans: strict_booleans,
    with_snippet: false,
            // The size limit bounds everything but aliases, which keep their own limits.
            budget: serde_saphyr::budget! {
                max_documents: max_bytes,
                max_events: max_bytes,
                max_nodes: max_bytes,
                max_total_scalar_bytes: max_bytes,
                max_depth: json::MAX_DEPTH,
            },
        };
    let parsed =
        serde_saphyr::from_str_multiple_with_options::<T, Vec<_>>(json::text(bytes, max_bytes)?, options);
    parsed.map_err(|error| {
        let line = error.location().map_or(0, |location| location.line());
        match error.without_snippet() {
            serde_saphyr::Error::DuplicateMappingKey { .. } => Refusal::DuplicateKey { line },
            serde_saphyr::Error::Budget { .. } => Refusal::TooDeep,
            _ => Refusal::Syntax { line },
        }
    })
}

/// Writes block YAML. The library quotes whatever YAML 1.1 would read as something other than text.
pub fn write(value: &Value) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    // JSON is YAML too, should the library ever refuse a value.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| json::pretty(value))
}

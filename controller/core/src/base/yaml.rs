//! Reads and writes YAML so that it means to us what it means to kubectl and gcloud.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::json::{self, Refusal};

/// Which words are booleans.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// YAML 1.1, with `yes` and `on`.
    Kubectl,
    /// It prints those words without quotes, as text.
    Gcloud,
}

/// Every document of a file but the empty ones. JSON is YAML too.
pub fn documents(bytes: &[u8], max_bytes: usize) -> Result<Vec<Value>, Refusal> {
    not_empty(&json::file_text(bytes, max_bytes)?, Dialect::Kubectl)
}

/// The same, for a file of gcloud's.
pub fn gcloud_documents(bytes: &[u8], max_bytes: usize) -> Result<Vec<Value>, Refusal> {
    not_empty(&json::file_text(bytes, max_bytes)?, Dialect::Gcloud)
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

/// Holds one document at a time. The caller must have bounded what the aliases come to.
pub fn for_each_document(text: &str, mut each: impl FnMut(Value)) -> Result<(), Refusal> {
    let mut options = options(Dialect::Kubectl);
    options.alias_limits.max_total_replayed_events = usize::MAX;
    for document in serde_saphyr::read_with_options::<_, Value>(&mut text.as_bytes(), options) {
        match document.map_err(refusal)? {
            Value::Null => {}
            document => each(document),
        }
    }
    Ok(())
}

fn options(dialect: Dialect) -> serde_saphyr::Options {
    let mut options = serde_saphyr::Options::default();
    // kubectl reads 0123 as octal.
    options.legacy_octal_numbers = true;
    options.strict_booleans = dialect == Dialect::Gcloud;
    options.with_snippet = false;
    // The size of the file bounds all but what aliases expand to, which has limits of its own.
    options.budget = serde_saphyr::budget! {
        max_documents: usize::MAX,
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_aliases: usize::MAX,
        max_anchors: usize::MAX,
        max_merge_keys: usize::MAX,
        enforce_alias_anchor_ratio: false,
        max_depth: json::MAX_DEPTH,
    };
    options
}

fn refusal(error: serde_saphyr::Error) -> Refusal {
    let line = error.location().map_or(0, |location| location.line());
    match error.without_snippet() {
        serde_saphyr::Error::DuplicateMappingKey { .. } => Refusal::DuplicateKey { line },
        serde_saphyr::Error::Budget { breach: serde_saphyr::budget::BudgetBreach::Depth { .. }, .. } => {
            Refusal::TooDeep
        }
        serde_saphyr::Error::Budget { .. } => Refusal::TooLarge,
        _ => Refusal::Syntax { line },
    }
}

/// Writes block YAML. The library quotes whatever YAML 1.1 would read as something other than text.
pub fn write(value: &Value) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    // JSON is YAML too, should the library ever refuse a value.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| json::pretty(value))
}

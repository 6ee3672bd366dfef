//! Reads a file of manifests as kubectl does, one document at a time, and refuses what the two could read differently.

use runwitness_crds::API_VERSION;
use serde_json::{Value, value::RawValue};

use crate::base::{
    json::{self, Refusal},
    yaml::{self, Dialect, MAX_VALUES_IN_DOCUMENT, MAX_VALUES_IN_FILE},
};

/// Enough for tens of thousands of manifests.
pub const MAX_MANIFEST_BYTES: usize = yaml::MAX_BYTES;

/// Gives `each` every document but the empty ones.
pub fn for_each_document(bytes: &[u8], mut each: impl FnMut(Value)) -> Result<(), Refusal> {
    let text = json::file_text(bytes, MAX_MANIFEST_BYTES)?;
    if !is_json_stream(&text) {
        let mut is_last_ours = false;
        let ending = yaml::for_each_document(&text, Dialect::Kubectl, |document| {
            is_last_ours = document["apiVersion"] == API_VERSION;
            each(document);
        })?;
        return if is_last_ours && ending == yaml::Ending::InOpenBlock {
            Err(Refusal::OpenBlock)
        } else {
            Ok(())
        };
    }
    let mut in_file = 0;
    for document in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>().flatten() {
        let (value, values) = json::admit_counted(document.get(), MAX_VALUES_IN_DOCUMENT)?;
        in_file += values;
        if in_file > MAX_VALUES_IN_FILE {
            return Err(Refusal::TooManyValues { limit: MAX_VALUES_IN_FILE });
        }
        each(value);
    }
    Ok(())
}

/// Whether it is nothing but JSON objects, one after another, as `jq` prints them.
fn is_json_stream(text: &str) -> bool {
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    text.trim_start().starts_with('{') && documents.all(|document| document.is_ok())
}

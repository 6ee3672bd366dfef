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

pub fn typed_documents<T: DeserializeOwned>(bytes: &[u8], max_bytes: usize) -> Result<Vec<T>, Refusal> {
    let options = serde_saphyr::options! {
        // kubectl reads YAML 1.1, where 0123 is octal and `yes` is a boolean.
        legacy_octal_numbers: true,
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

/// Writes block YAML. Text is left bare only where YAML 1.1 and 1.2 both read it back as that text.
pub fn write(value: &Value) -> String {
    let mut out = String::new();
    write_block(value, 0, false, &mut out);
    out
}

fn write_block(value: &Value, indent: usize, mut line_open: bool, out: &mut String) {
    let mut begin_line = |out: &mut String| {
        if !std::mem::take(&mut line_open) {
            out.push_str(&" ".repeat(indent));
        }
    };
    match value {
        Value::Object(members) if !members.is_empty() => {
            for (key, member) in members {
                begin_line(out);
                let inline = !is_block(member);
                *out += &format!("{}:{}", scalar(key), if inline { ' ' } else { '\n' });
                write_block(member, indent + 2, inline, out);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                begin_line(out);
                out.push_str("- ");
                write_block(item, indent + 2, true, out);
            }
        }
        Value::String(text) => *out += &format!("{}\n", scalar(text)),
        other => *out += &format!("{other}\n"),
    }
}

fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|members| !members.is_empty()) || !json::items(value).is_empty()
}

fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./@:-".contains(c))
        && !text.ends_with(':')
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if bare {
        return text.to_owned();
    }
    // A JSON string is a YAML string, but for characters that YAML forbids or reads as line breaks.
    let quoted = Value::from(text).to_string();
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        _ => c.to_string(),
    };
    quoted.chars().map(escape).collect()
}

//! Reads a file of manifests as kubectl does, one document at a time, and refuses what the two could read differently.

use std::collections::HashMap;

use serde_json::{Value, value::RawValue};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::base::{
    json::{self, Refusal},
    names::is_match,
    yaml,
};

/// Enough for tens of thousands of manifests.
pub const MAX_MANIFEST_BYTES: usize = 64 << 20;
/// A document is held in memory whole, where a value takes far more room than in the file.
const MAX_VALUES_IN_DOCUMENT: usize = 1_000_000;
const MAX_VALUES_IN_FILE: usize = 6_000_000;

/// Gives `each` every document but the empty ones.
pub fn for_each_document(bytes: &[u8], mut each: impl FnMut(Value)) -> Result<(), Refusal> {
    let text = json::file_text(bytes, MAX_MANIFEST_BYTES)?;
    if !is_json_stream(&text) {
        check_yaml(&text)?;
        return yaml::for_each_document(&text, each);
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

/// How much a part of the file holds, with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

/// A list or a map whose end has not come yet.
struct Open {
    anchor: usize,
    size_before: Size,
    is_map: bool,
    /// How many keys and values it has so far.
    children: usize,
}

/// Goes through the file once without building anything, so that a refusal is quick and costs no memory.
fn check_yaml(text: &str) -> Result<(), Refusal> {
    let (mut size, mut values_before_document) = (Size::default(), 0);
    let mut anchored: HashMap<usize, Size> = HashMap::new();
    let mut open: Vec<Open> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| Refusal::Syntax { line: error.marker().line() as u64 })?;
        let line = span.start.line() as u64;
        let parent = open.last();
        let is_key = parent.is_some_and(|parent| parent.is_map && parent.children % 2 == 0);
        let added = match &event {
            Event::Scalar(word, style, anchor, _) => {
                if is_key && *style == ScalarStyle::Plain {
                    check_key(word, parent.is_some_and(|parent| parent.children == 0), line)?;
                }
                let own = Size { values: 1, bytes: word.len() };
                if *anchor != 0 {
                    anchored.insert(*anchor, own);
                }
                own
            }
            Event::Alias(_) if is_key => return Err(Refusal::AmbiguousKey { line }),
            Event::Alias(anchor) => anchored.get(anchor).copied().unwrap_or_default(),
            Event::MappingStart(..) | Event::SequenceStart(..) => Size { values: 1, bytes: 0 },
            Event::MappingEnd | Event::SequenceEnd => {
                if let Some(Open { anchor: anchor @ 1.., size_before, .. }) = open.pop() {
                    anchored.insert(
                        anchor,
                        Size {
                            values: size.values - size_before.values,
                            bytes: size.bytes - size_before.bytes,
                        },
                    );
                }
                continue;
            }
            Event::DocumentStart(..) => {
                values_before_document = size.values;
                anchored.clear();
                continue;
            }
            _ => continue,
        };
        if let Some(parent) = open.last_mut() {
            parent.children += 1;
        }
        if let Event::MappingStart(_, anchor, _) | Event::SequenceStart(_, anchor, _) = &event {
            open.push(Open {
                anchor: *anchor,
                size_before: size,
                is_map: matches!(event, Event::MappingStart(..)),
                children: 0,
            });
        }
        size = Size { values: size.values + added.values, bytes: size.bytes + added.bytes };
        check_limits(size, size.values - values_before_document, open.len())?;
    }
    Ok(())
}

fn check_limits(file: Size, values_in_document: usize, depth: usize) -> Result<(), Refusal> {
    if values_in_document > MAX_VALUES_IN_DOCUMENT {
        Err(Refusal::TooManyValues { limit: MAX_VALUES_IN_DOCUMENT })
    } else if file.values > MAX_VALUES_IN_FILE {
        Err(Refusal::TooManyValues { limit: MAX_VALUES_IN_FILE })
    } else if file.bytes > MAX_MANIFEST_BYTES {
        Err(Refusal::TooLarge)
    } else if depth > json::MAX_DEPTH {
        Err(Refusal::TooDeep)
    } else {
        Ok(())
    }
}

fn check_key(key: &str, is_first: bool, line: u64) -> Result<(), Refusal> {
    // kubectl lets a merge overwrite the keys before it, where YAML itself says that they win.
    if key == "<<" && !is_first {
        return Err(Refusal::LateMerge { line });
    }
    // kubectl reads these as booleans and numbers, and then writes them back as other text.
    const NOT_TEXT: &str = r"^([yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|True|TRUE|False|FALSE|~|null|Null|NULL|[-+]?(0[xXoObB][0-9a-fA-F_]+|[0-9][0-9_]*\.?[0-9_]*([eE][-+]?[0-9]+)?|\.[0-9]+([eE][-+]?[0-9]+)?|\.(inf|Inf|INF|nan|NaN|NAN)))$";
    let could_be = key.len() <= 5 || !key.starts_with(char::is_alphabetic);
    if could_be && is_match!(NOT_TEXT, key) && !is_match!("^(0|[1-9][0-9]{0,17})$", key) {
        return Err(Refusal::AmbiguousKey { line });
    }
    Ok(())
}

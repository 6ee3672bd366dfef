//! Builds each document from the parser's events, in one pass that also keeps the limits. The library's own
//! reader cannot say how a key was written, which decides whether kubectl reads it as the same text.

use std::{cell::LazyCell, collections::HashMap};

use serde_json::{Value, json};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Tag};

use super::dialect::{Dialect, check_key};
use crate::base::json::{MAX_DEPTH, Refusal};

/// These count what aliases come to.
pub const MAX_BYTES: usize = 64 << 20;
/// A document is held in memory whole, where a value takes far more room than in the file.
pub const MAX_VALUES_IN_DOCUMENT: usize = 1_000_000;
pub const MAX_VALUES_IN_FILE: usize = 6_000_000;

/// How much a part of the file holds, with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

/// A list or a map whose end has not come yet.
struct Open {
    value: Value,
    anchor: usize,
    size_before: Size,
    /// In a map, the key whose value comes next.
    key: Option<Key>,
    /// What a `<<` gave. The map's own keys win over these.
    merged: Option<Value>,
}

enum Key {
    Named(String),
    Merge,
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchored: HashMap<usize, (Value, Size)>,
    size: Size,
    values_before_document: usize,
    /// How many values of this document are kept a second time, for their anchors.
    values_anchored: usize,
}

#[derive(PartialEq)]
pub enum Ending {
    Plain,
    /// In a `|` or `>` block with no final newline. kubectl adds one to the text, and Kustomize and gcloud do not.
    InOpenBlock,
}

/// Gives `each` every document but the empty ones, and holds only one at a time.
pub fn for_each_document(
    text: &str,
    dialect: Dialect,
    mut each: impl FnMut(Value),
) -> Result<Ending, Refusal> {
    let (mut builder, mut ending) = (Builder::default(), Ending::Plain);
    let last_line = text.rsplit(['\n', '\r']).next().unwrap_or_default().trim_start();
    let characters = LazyCell::new(|| text.chars().count());
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| Refusal::Syntax { line: error.marker().line() as u64 })?;
        let line = span.start.line() as u64;
        let complete = match event {
            Event::Scalar(word, style, anchor, tag) if builder.expects_key() => {
                builder.add_key(
                    &word,
                    style == ScalarStyle::Plain && tag.is_none(),
                    dialect,
                    anchor,
                    line,
                )?;
                continue;
            }
            Event::Alias(_) | Event::MappingStart(..) | Event::SequenceStart(..) if builder.expects_key() => {
                return Err(Refusal::AmbiguousKey { line });
            }
            Event::Scalar(mut word, style, anchor, tag) => {
                let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
                if is_block
                    && !last_line.is_empty()
                    && span.end.index() >= *characters
                    && word.ends_with(&format!("{last_line}\n"))
                {
                    ending = Ending::InOpenBlock;
                    if dialect == Dialect::Gcloud {
                        word.to_mut().pop();
                    }
                }
                let is_text = match tag.as_deref().and_then(Tag::core_suffix) {
                    Some("binary") => return Err(Refusal::Syntax { line }),
                    Some(name) => name == "str",
                    None => style != ScalarStyle::Plain,
                };
                let size = Size { values: 1, bytes: word.len() };
                builder.count(size)?;
                builder.anchor(anchor, if is_text { word.into() } else { dialect.resolve(&word) }, size)?
            }
            Event::Alias(anchor) => builder.repeat(anchor, line)?,
            Event::MappingStart(_, anchor, _) | Event::SequenceStart(_, anchor, _) => {
                builder.open(
                    if matches!(event, Event::MappingStart(..)) { json!({}) } else { json!([]) },
                    anchor,
                )?;
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => builder.close(line)?,
            Event::DocumentStart(..) => {
                builder = Builder {
                    size: builder.size,
                    values_before_document: builder.size.values,
                    ..Builder::default()
                };
                continue;
            }
            _ => continue,
        };
        match builder.open.last_mut() {
            Some(parent) => parent.add(complete),
            None if complete.is_null() => {}
            None => each(complete),
        }
    }
    Ok(ending)
}

impl Builder {
    fn expects_key(&self) -> bool {
        self.open.last().is_some_and(|parent| parent.value.is_object() && parent.key.is_none())
    }

    fn count(&mut self, added: Size) -> Result<(), Refusal> {
        self.size = Size { values: self.size.values + added.values, bytes: self.size.bytes + added.bytes };
        if self.size.values - self.values_before_document > MAX_VALUES_IN_DOCUMENT {
            Err(Refusal::TooManyValues { limit: MAX_VALUES_IN_DOCUMENT })
        } else if self.size.values > MAX_VALUES_IN_FILE {
            Err(Refusal::TooManyValues { limit: MAX_VALUES_IN_FILE })
        } else if self.size.bytes > MAX_BYTES {
            Err(Refusal::TooLarge)
        } else {
            Ok(())
        }
    }

    fn add_key(
        &mut self,
        word: &str,
        is_bare: bool,
        dialect: Dialect,
        anchor: usize,
        line: u64,
    ) -> Result<(), Refusal> {
        let size = Size { values: 1, bytes: word.len() };
        self.count(size)?;
        if anchor != 0 {
            self.anchor(anchor, word.into(), size)?;
        }
        let Some(Open { value: Value::Object(entries), key, merged, .. }) = self.open.last_mut() else {
            return Ok(());
        };
        if is_bare && dialect == Dialect::Kubectl {
            check_key(word, entries.is_empty() && merged.is_none(), line)?;
        }
        if entries.contains_key(word) {
            return Err(Refusal::DuplicateKey { line });
        }
        *key = Some(if is_bare && word == "<<" { Key::Merge } else { Key::Named(word.to_owned()) });
        Ok(())
    }

    /// Keeps a copy of the value, if it has an anchor.
    fn anchor(&mut self, anchor: usize, value: Value, size: Size) -> Result<Value, Refusal> {
        if anchor != 0 {
            // A long text counts by its length, since each anchor around it copies it.
            self.values_anchored += size.values + size.bytes / 64;
            if self.values_anchored > MAX_VALUES_IN_DOCUMENT {
                return Err(Refusal::TooManyValues { limit: MAX_VALUES_IN_DOCUMENT });
            }
            self.anchored.insert(anchor, (value.clone(), size));
        }
        Ok(value)
    }

    fn repeat(&mut self, anchor: usize, line: u64) -> Result<Value, Refusal> {
        let (_, size) = self.anchored.get(&anchor).ok_or(Refusal::Syntax { line })?;
        self.count(*size)?;
        let (value, _) = &self.anchored[&anchor];
        if self.open.len() + depth_of(value) > MAX_DEPTH { Err(Refusal::TooDeep) } else { Ok(value.clone()) }
    }

    fn open(&mut self, value: Value, anchor: usize) -> Result<(), Refusal> {
        self.open.push(Open { value, anchor, size_before: self.size, key: None, merged: None });
        if self.open.len() > MAX_DEPTH {
            Err(Refusal::TooDeep)
        } else {
            self.count(Size { values: 1, bytes: 0 })
        }
    }

    fn close(&mut self, line: u64) -> Result<Value, Refusal> {
        let Open { mut value, anchor, size_before, merged, .. } =
            self.open.pop().ok_or(Refusal::Syntax { line })?;
        let sources = match merged {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(several)) => several,
            Some(one) => vec![one],
        };
        for source in sources {
            let (Value::Object(entries), Value::Object(source)) = (&mut value, source) else {
                return Err(Refusal::Syntax { line });
            };
            source.into_iter().for_each(|(key, member)| _ = entries.entry(key).or_insert(member));
        }
        self.anchor(
            anchor,
            value,
            Size {
                values: self.size.values - size_before.values,
                bytes: self.size.bytes - size_before.bytes,
            },
        )
    }
}

impl Open {
    fn add(&mut self, child: Value) {
        match (&mut self.value, self.key.take()) {
            (Value::Object(entries), Some(Key::Named(key))) => _ = entries.insert(key, child),
            (Value::Array(items), _) => items.push(child),
            _ => self.merged = Some(child),
        }
    }
}

fn depth_of(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}

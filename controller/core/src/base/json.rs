//! Admits JSON within fixed bounds, and reads typed values from it without quoting any of them.

use std::{borrow::Cow, cell::Cell, convert::identity, fmt};

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, map::Entry};

use crate::base::diagnostic::{child_path, shown};

pub const MAX_REPLY_BYTES: usize = 1 << 20;
pub const MAX_FILE_BYTES: usize = 4 << 20;
pub const MAX_DEPTH: usize = 64;
pub const MAX_ENTRIES: usize = 4096;

/// Why a document was not admitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    TooLarge,
    NotUtf8,
    Syntax { line: u64 },
    TooDeep,
    TooManyEntries,
    TooManyValues { limit: usize },
    DuplicateKey { line: u64 },
    AmbiguousKey { line: u64 },
    OpenBlock,
    LateMerge { line: u64 },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => f.write_str("past the size limit"),
            Self::NotUtf8 => f.write_str("not UTF-8 text"),
            Self::Syntax { line } => write!(f, "syntax error at line {line}"),
            Self::TooDeep => write!(f, "nested deeper than {MAX_DEPTH}"),
            Self::TooManyEntries => write!(f, "more than {MAX_ENTRIES} entries in one object or array"),
            Self::TooManyValues { limit } => write!(f, "more than {limit} values: split it"),
            Self::AmbiguousKey { line } => {
                write!(f, "the key at line {line} needs quotes: kubectl would not read it as this text")
            }
            Self::OpenBlock => f.write_str("it ends in a | or > block with no newline, which kubectl and Kustomize read differently: add one"),
            Self::LateMerge { line } => write!(
                f,
                "the << at line {line} must come first: kubectl lets it overwrite the keys before it"
            ),
            Self::DuplicateKey { line } => write!(f, "duplicate key at line {line}"),
        }
    }
}

/// The text of a file or a reply, without the byte order mark that Windows editors add.
pub fn text(bytes: &[u8], max_bytes: usize) -> Result<&str, Refusal> {
    if bytes.len() > max_bytes {
        return Err(Refusal::TooLarge);
    }
    Ok(str::from_utf8(bytes).map_err(|_| Refusal::NotUtf8)?.trim_start_matches('\u{feff}'))
}

/// The text of a user's file. With a byte order mark it may be UTF-16, which is what PowerShell writes.
pub fn file_text(bytes: &[u8], max_bytes: usize) -> Result<Cow<'_, str>, Refusal> {
    if bytes.len() > max_bytes {
        return Err(Refusal::TooLarge);
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed { Err(Refusal::NotUtf8) } else { Ok(text) }
}

pub fn admit(bytes: &[u8], max_bytes: usize) -> Result<Value, Refusal> {
    admit_page(bytes, max_bytes, identity)
}

/// Admits an object that holds a list. Each item is given to `reduce` as soon as it is read, and only the result is kept.
pub fn admit_page(bytes: &[u8], max_bytes: usize, reduce: fn(Value) -> Value) -> Result<Value, Refusal> {
    parse(text(bytes, max_bytes)?, &Limits { reduce, ..Limits::new(MAX_ENTRIES, usize::MAX) })
}

/// Admits a large document, whose lists may be long. It also gives the number of keys and values in it.
pub fn admit_counted(text: &str, max_values: usize) -> Result<(Value, usize), Refusal> {
    let limits = Limits::new(usize::MAX, max_values);
    Ok((parse(text, &limits)?, limits.values.get()))
}

fn parse(text: &str, limits: &Limits) -> Result<Value, Refusal> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let parsed = Bounded { depth: 0, limits }.deserialize(&mut parser);
    parsed.and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        let line = error.line() as u64;
        match limits.breach.take() {
            Some(Refusal::DuplicateKey { .. }) => Refusal::DuplicateKey { line },
            other => other.unwrap_or(Refusal::Syntax { line }),
        }
    })
}

/// Applies the depth and entry bounds to a value that another parser built.
pub fn rebound(value: Value) -> Result<Value, Refusal> {
    let limits = Limits::new(MAX_ENTRIES, usize::MAX);
    Bounded { depth: 0, limits: &limits }
        .deserialize(value)
        .map_err(|_| limits.breach.take().unwrap_or(Refusal::TooDeep))
}

struct Limits {
    max_entries: usize,
    max_values: usize,
    values: Cell<usize>,
    breach: Cell<Option<Refusal>>,
    /// For the items of a list that is a member of the document itself.
    reduce: fn(Value) -> Value,
}

impl Limits {
    fn new(max_entries: usize, max_values: usize) -> Self {
        Self { max_entries, max_values, values: Cell::new(0), breach: Cell::new(None), reduce: identity }
    }
}

#[derive(Clone, Copy)]
struct Bounded<'a> {
    depth: usize,
    limits: &'a Limits,
}

impl Bounded<'_> {
    fn ensure<E: de::Error>(self, holds: bool, refusal: Refusal) -> Result<(), E> {
        if holds { Ok(()) } else { Err(self.refuse(refusal)) }
    }

    fn refuse<E: de::Error>(self, refusal: Refusal) -> E {
        self.limits.breach.set(Some(refusal));
        E::custom("refused")
    }

    /// Counts one more entry, of `values` keys and values, in a list or an object that has `entries`.
    fn count<E: de::Error>(self, entries: usize, values: usize) -> Result<(), E> {
        let Limits { max_entries, max_values, values: counted, .. } = self.limits;
        counted.set(counted.get() + values);
        self.ensure(entries < *max_entries, Refusal::TooManyEntries)?;
        self.ensure(counted.get() <= *max_values, Refusal::TooManyValues { limit: *max_values })
    }

    fn descend<E: de::Error>(self) -> Result<Self, E> {
        self.ensure(self.depth < MAX_DEPTH, Refusal::TooDeep)?;
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            self.count(items.len(), 1)?;
            items.push(if self.depth == 1 { (self.limits.reduce)(item) } else { item });
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        let mut entries = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            self.count(entries.len(), 2)?;
            match entries.entry(key) {
                Entry::Vacant(entry) => entry.insert(access.next_value_seed(inner)?),
                Entry::Occupied(_) => return Err(self.refuse(Refusal::DuplicateKey { line: 0 })),
            };
        }
        Ok(Value::Object(entries))
    }
}

/// Where and how a value does not fit a type.
#[derive(Debug, PartialEq, Eq)]
pub enum Misfit {
    UnknownKey { path: String },
    Other { path: String, detail: String },
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey { path } => f.write_str(path),
            Self::Other { path, detail } if path.is_empty() => f.write_str(detail),
            Self::Other { path, detail } => write!(f, "{path}: {detail}"),
        }
    }
}

/// Reads `value`, which stands at `root`, as a `T`.
pub fn typed<T: DeserializeOwned>(value: &Value, root: &str) -> Result<T, Misfit> {
    // Keeping track of the path is slow, so that is done only to explain a failure.
    T::deserialize(value).or_else(|_| deserialize(value, root))
}

/// A value, and the keys that its type has no field for.
pub struct Leniently<T> {
    pub value: T,
    pub unknown_keys: Vec<UnknownKey>,
}

pub struct UnknownKey {
    /// The key as it was written. It may be a value in disguise, so only the path is ever shown.
    pub key: String,
    pub path: String,
}

/// Like `typed`, for a type that passes over the keys that it does not know.
pub fn typed_leniently<T: DeserializeOwned>(value: &Value, root: &str) -> Result<Leniently<T>, Misfit> {
    typed_leniently_beside(value, root, |_| false)
}

/// The same, for a caller that knows more of the top-level keys than the type does.
pub fn typed_leniently_beside<T: DeserializeOwned>(
    value: &Value,
    root: &str,
    is_known_at_top: impl Fn(&str) -> bool,
) -> Result<Leniently<T>, Misfit> {
    use serde_ignored::Path;

    let mut unknown_keys = Vec::new();
    let mut note = |path: Path<'_>| {
        if let Path::Map { parent, key } = &path
            && !(matches!(parent, Path::Root) && is_known_at_top(key))
        {
            unknown_keys.push(UnknownKey { key: key.clone(), path: path_text(&path, root) });
        }
    };
    // With one type of callback, the code that reads a nested type is compiled once for all that contain it.
    let note: &mut dyn FnMut(Path<'_>) = &mut note;
    let value = serde_ignored::deserialize(value, note).or_else(|_| deserialize(value, root))?;
    Ok(Leniently { value, unknown_keys })
}

fn path_text(path: &serde_ignored::Path<'_>, root: &str) -> String {
    use serde_ignored::Path;

    match path {
        Path::Root => root.to_owned(),
        Path::Seq { parent, index } => format!("{}[{index}]", path_text(parent, root)),
        Path::Map { parent, key } => child_path(&path_text(parent, root), key),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            path_text(parent, root)
        }
    }
}

fn deserialize<'de, T: DeserializeOwned>(from: impl de::Deserializer<'de>, root: &str) -> Result<T, Misfit> {
    use serde_path_to_error::Segment;

    serde_path_to_error::deserialize(from).map_err(|error| {
        let path = error.path().iter().fold(root.to_owned(), |path, segment| match segment {
            Segment::Seq { index } => format!("{path}[{index}]"),
            Segment::Map { key } | Segment::Enum { variant: key } => child_path(&path, key),
            Segment::Unknown => path,
        });
        // serde's message quotes the value. Only its fixed parts are kept.
        let message = error.into_inner().to_string();
        if message.starts_with("unknown field") {
            return Misfit::UnknownKey { path };
        }
        let detail = match message.strip_prefix("missing field ") {
            Some(field) => format!("{} is required", shown(field.trim_matches('`'))),
            None => message.rfind("expected ").map_or("not valid", |at| &message[at..]).to_owned(),
        };
        Misfit::Other { path, detail }
    })
}

/// Two-space JSON with a final newline: the form of every file that runwitness writes.
pub fn pretty(value: &Value) -> String {
    format!("{value:#}\n")
}

/// Drops null members at every depth, as the API server does, and as an absent option is written.
pub fn without_nulls(mut value: Value) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|_, member| !member.is_null());
                members.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut value);
    value
}

/// The items of an array that Google omits when it is empty.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string that Google omits when it is empty.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The members of an object that Google omits when it is empty.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Whether this is what Google's JSON means by a field that is left out.
pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

/// The value, or null in place of an empty one, for `without_nulls` to drop.
pub fn if_set(value: impl serde::Serialize) -> Value {
    let value = serde_json::json!(value);
    if is_unset(&value) { Value::Null } else { value }
}

// These four edit an object, and leave a value of the wrong type as it is, for its reader to refuse.

pub fn take(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|members| members.shift_remove(key)).unwrap_or_default()
}

pub fn put(object: &mut Value, key: &str, value: Value) {
    if let Some(members) = object.as_object_mut()
        && !value.is_null()
    {
        members.insert(key.to_owned(), value);
    }
}

pub fn rename(object: &mut Value, from: &str, to: &str) {
    let value = take(object, from);
    put(object, to, value);
}

pub fn each<'a>(object: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> {
    object.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

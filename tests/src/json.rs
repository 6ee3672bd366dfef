//! Short ways to read and edit JSON in a test.

use serde_json::{Value, json};

pub trait Edit {
    /// Sets the value at a JSON pointer, and makes its parents. `-` appends, and null removes.
    fn set(&mut self, pointer: &str, value: impl Into<Value>);

    #[must_use]
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self
    where
        Self: Sized,
    {
        self.set(pointer, value);
        self
    }

    #[must_use]
    fn without(self, pointer: &str) -> Self
    where
        Self: Sized,
    {
        self.with(pointer, Value::Null)
    }
}

impl Edit for Value {
    fn set(&mut self, pointer: &str, value: impl Into<Value>) {
        let path = pointer.strip_prefix('/').expect("a pointer starts with a slash");
        let (key, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        let (key, value) = (key.replace("~1", "/"), value.into());
        if self.is_null() {
            *self = if key == "-" { json!([]) } else { json!({}) };
        }
        let removing = rest.is_empty() && value.is_null();
        let slot = match self {
            Self::Object(members) if removing => return drop(members.shift_remove(&key)),
            Self::Array(items) if removing => return drop(items.remove(key.parse().unwrap())),
            Self::Array(items) if key == "-" => items.push_mut(Self::Null),
            Self::Array(items) => &mut items[key.parse::<usize>().unwrap()],
            other => &mut other[key],
        };
        if rest.is_empty() { *slot = value } else { slot.set(rest, value) }
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The documents of a YAML file.
pub fn yaml(text: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).unwrap();
    documents.into_iter().filter(|document| !document.is_null()).collect()
}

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

pub fn condition<'a>(status: &'a Value, type_: &str) -> &'a Value {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

/// Each scalar of a document, by its pointer.
pub fn leaves(value: &Value) -> Vec<(String, Value)> {
    let below = |key: String, inner| {
        leaves(inner).into_iter().map(move |(rest, leaf)| (format!("/{key}{rest}"), leaf))
    };
    match value {
        Value::Object(members) => {
            members.iter().flat_map(|(key, inner)| below(key.replace('/', "~1"), inner)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, inner)| below(index.to_string(), inner)).collect()
        }
        scalar => vec![(String::new(), scalar.clone())],
    }
}

/// Drops zero values, as Google does. A member of a oneof stays, and an argument may be empty.
pub fn omit_zeros(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.values_mut().for_each(omit_zeros);
            let zeros = [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})];
            let is_meant = |key: &str, member: &Value| {
                key == "maxRetries" && *member == 0
                    || ["emptyDir", "httpGet", "tcpSocket", "grpc", "dockerBuild"].contains(&key)
                        && member.is_object()
            };
            members.retain(|key, member| is_meant(key, member) || !zeros.contains(member));
        }
        Value::Array(items) => items.iter_mut().for_each(omit_zeros),
        _ => {}
    }
}

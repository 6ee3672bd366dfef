//! Walks a part of a `runway.yaml` against its schema: checks it, interpolates it, and spells it as the kind does.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::schema::Node;
use crate::{
    Diagnostic::{InvalidStageFile, UnknownProperty, UnknownVariable, UnsupportedKey},
    base::{
        diagnostic::{Findings, child_path},
        names::camel_case,
        suggest::nearest,
    },
};

/// What each `${name}` stands for.
pub type Scope = BTreeMap<String, String>;

#[derive(Default)]
pub struct Converter {
    pub found: Findings,
    /// Without one, text is only checked for its type: another stage's variables are not known.
    pub scope: Option<Scope>,
    /// Each path in the manifest, to the path in the file that it came from.
    pub origins: BTreeMap<String, String>,
}

impl Converter {
    /// `from` is the value's path in the file, and `to` its path in the manifest. A null is dropped.
    pub fn convert(&mut self, value: &Value, node: &Node, from: &str, to: &str) -> Value {
        self.origins.insert(to.into(), from.into());
        let expected = match (node, value) {
            (_, Value::Null) | (Node::Unsupported, Value::Bool(false)) => return Value::Null,
            (Node::Unsupported, _) => {
                self.found.add(UnsupportedKey, from);
                return Value::Null;
            }
            (Node::Template, Value::String(text)) => return self.interpolate(text, from).into(),
            (Node::Text | Node::Amount, Value::String(_)) | (Node::Flag, Value::Bool(_)) => {
                return value.clone();
            }
            (Node::Integer | Node::Amount, Value::Number(number)) if number.is_i64() => return value.clone(),
            (Node::Amount, Value::Number(number)) => return number.to_string().into(),
            (Node::Switch(_), Value::Bool(enabled)) => return json!({"enabled": enabled}),
            (Node::Switch(inner), _) => return self.convert(value, inner, from, to),
            (Node::List(inner), Value::Array(items)) => {
                let item = |(index, item)| {
                    self.convert(item, inner, &format!("{from}[{index}]"), &format!("{to}[{index}]"))
                };
                return items.iter().enumerate().map(item).collect();
            }
            (Node::Map(_) | Node::Object(_), Value::Object(members)) => {
                return members
                    .iter()
                    .filter_map(|(key, member)| self.member(node, key, member, from, to))
                    .collect::<Map<_, _>>()
                    .into();
            }
            (Node::Text | Node::Template, _) => "text",
            (Node::Integer, _) => "a whole number",
            (Node::Amount, _) => "a number or text",
            (Node::Flag, _) => "true or false",
            (Node::List(_), _) => "a list",
            (Node::Map(_) | Node::Object(_), _) => "a map",
        };
        self.found.add(InvalidStageFile, &format!("{from}: expected {expected}"));
        Value::Null
    }

    /// Converts one member of a map or an object, whose own paths are `from` and `to`.
    pub fn member(
        &mut self,
        parent: &Node,
        key: &str,
        value: &Value,
        from: &str,
        to: &str,
    ) -> Option<(String, Value)> {
        let from = child_path(from, key);
        let (name, node) = match parent {
            Node::Object(fields) => {
                let Some(node) = parent.field(key) else {
                    let meant = nearest(key, fields.iter().map(|(name, _)| *name));
                    self.found.push(UnknownProperty.at(from).suggesting(meant));
                    return None;
                };
                (camel_case(key), node)
            }
            Node::Map(inner) => (key.to_owned(), *inner),
            _ => return None,
        };
        let converted = self.convert(value, node, &from, &child_path(to, &name));
        Some((name, converted))
    }

    fn interpolate(&mut self, text: &str, path: &str) -> String {
        let Some(scope) = &self.scope else { return text.into() };
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            done += before;
            let (replacement, tail) = match after.strip_prefix('{').map(|inner| inner.split_once('}')) {
                None => (Some("$"), after.strip_prefix('$').unwrap_or(after)),
                Some(Some((name, tail))) => (scope.get(name).map(String::as_str), tail),
                Some(None) => (None, ""),
            };
            done += self.found.take(replacement, UnknownVariable, path).unwrap_or_default();
            rest = tail;
        }
        done + rest
    }
}

type Texts = Option<BTreeMap<String, Option<String>>>;
type Parts = Option<BTreeMap<String, Option<Verbatim>>>;

/// The places where people leave text unquoted. Read as text, `1.10`, `010` and `no` stay as they were typed.
#[derive(Deserialize, Serialize)]
pub struct Verbatim {
    vars: Texts,
    env: Texts,
    tags: Texts,
    labels: Texts,
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
    provider: Option<Box<Self>>,
    service: Option<Box<Self>>,
    stages: Parts,
    sidecars: Parts,
    buckets: Parts,
    secrets: Parts,
}

/// Puts the text of `verbatim` in the same places of `file`.
pub fn overlay(file: &mut Value, verbatim: &Value) {
    match (file, verbatim) {
        (Value::Object(members), _) => {
            members.iter_mut().for_each(|(key, member)| overlay(member, &verbatim[key]))
        }
        (Value::Array(items), _) => {
            items.iter_mut().enumerate().for_each(|(index, item)| overlay(item, &verbatim[index]))
        }
        (scalar, Value::String(_)) if !scalar.is_null() => *scalar = verbatim.clone(),
        _ => {}
    }
}

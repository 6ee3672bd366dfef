//! Walks a reply against the field classes, to find what the normalisers do not read.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Malformed,
    fields::{Class, DOCUMENTS, Nested, Shape},
};
use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::diagnostic::{child_path, shown},
};

#[derive(Debug, Default)]
pub struct Survey {
    /// The keys of unsupported fields that are in use.
    pub(super) unsupported: BTreeSet<String>,
    /// The paths of unknown keys in the task template or in Google's annotations.
    unknown_in_task: BTreeSet<String>,
    unknown_elsewhere: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Zone {
    Elsewhere,
    Task,
    Annotations,
}

impl Survey {
    pub(super) fn of(reply: &Value, shape: &Shape) -> Result<Self, Malformed> {
        let mut survey = Self::default();
        survey.walk(reply, shape, "", Zone::Elsewhere)?;
        Ok(survey)
    }

    pub(super) fn walk(
        &mut self,
        value: &Value,
        shape: &Shape,
        path: &str,
        zone: Zone,
    ) -> Result<(), Malformed> {
        let malformed =
            |path: &str| Malformed(if path.is_empty() { "expected an object" } else { path }.to_owned());
        for (key, member) in value.as_object().ok_or_else(|| malformed(path))? {
            match shape.class(key) {
                Some(Class::Compared | Class::Harmless) => {}
                Some(Class::Unsupported) if is_default(member) => {}
                Some(Class::Unsupported) => drop(self.unsupported.insert(key.clone())),
                Some(Class::Nested(nested)) => {
                    let path = child_path(path, key);
                    match nested {
                        Nested::Object(shape) => self.walk(member, shape, &path, zone)?,
                        Nested::Task(shape) => self.walk(member, shape, &path, Zone::Task)?,
                        Nested::Annotations(shape) => self.walk(member, shape, &path, Zone::Annotations)?,
                        Nested::List(shape) => {
                            for item in member.as_array().ok_or_else(|| malformed(&path))? {
                                self.walk(item, shape, &path, zone)?;
                            }
                        }
                    }
                }
                None if zone == Zone::Annotations && !key.starts_with("run.googleapis.com/") => {}
                None if zone == Zone::Elsewhere => drop(self.unknown_elsewhere.insert(child_path(path, key))),
                None => drop(self.unknown_in_task.insert(child_path(path, key))),
            }
        }
        Ok(())
    }

    /// The unknown keys that stand in the way of a verdict. `everywhere` is the Strict policy's reach.
    pub fn unclassified(&self, ignored: &IgnoredFields, everywhere: bool) -> Vec<String> {
        let elsewhere = self.unknown_elsewhere.iter().filter(|_| everywhere);
        self.unknown_in_task
            .iter()
            .chain(elsewhere)
            .filter(|path| !ignored.0.contains(*path))
            .cloned()
            .collect()
    }
}

pub(crate) fn is_default(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

/// Unknown keys that an operator has reviewed and accepted.
#[derive(Clone, Debug, Default)]
pub struct IgnoredFields(BTreeSet<String>);

impl IgnoredFields {
    pub fn new(paths: &[String]) -> Result<Self, Problem> {
        for path in paths {
            let known =
                DOCUMENTS.iter().any(|shape| !matches!(shape.class_at(path), None | Some(Class::Harmless)));
            // `<hidden>` stands for many keys, so it cannot be accepted either.
            if known || path.split('.').any(|key| shown(key) == "<hidden>") {
                return Err(InvalidOption
                    .at("--ignore-evidence-field: only a key that is not classified may be ignored"));
            }
        }
        Ok(Self(paths.iter().cloned().collect()))
    }
}

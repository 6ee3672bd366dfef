//! Finds the keys of a reply that neither the model nor the field classes know.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::template::{RevisionTemplate, TaskTemplate, defines};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::fields::{Class, DOCUMENTS, Nested, OUTPUT_ONLY_IN_A_CONTAINER, PRIORITY_TIER, STAMPS, Shape};
use crate::{
    Diagnostic::{self, InvalidOption},
    Problem,
    base::{
        diagnostic::{HIDDEN, child_path, shown},
        json::{self, Leniently, UnknownKey},
    },
    google::evidence::Malformed,
};

const GOOGLES_ANNOTATIONS: &str = "run.googleapis.com/";
/// Where each reply has its task: a v2 Job and execution, then a v1 Job and execution.
const TASK_PATHS: [&str; 4] =
    ["template.template.", "template.", "spec.template.spec.template.spec.", "spec.template.spec."];

/// The paths of a reply's unknown keys, without list indices.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// In the task or the revision, or among Google's annotations. These could change what runs.
    in_workload: BTreeSet<String>,
    elsewhere: BTreeSet<String>,
}

/// Which unknown keys stand in the way of a verdict.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Workload,
    Everywhere,
}

impl Survey {
    /// Reads a v2 reply as a `T`. `shape` classes the top-level keys that `T` lacks, and unknown keys below
    /// `workload_path` are in the workload.
    pub fn read_v2<T: DeserializeOwned>(
        reply: &Value,
        shape: &Shape,
        workload_path: &str,
    ) -> Result<(T, Self), Malformed> {
        members(reply, "")?;
        let is_classed = |key: &str| matches!(shape.class(key), Some(Class::Read | Class::Harmless));
        let Leniently { value, unknown_keys } = json::typed_leniently_beside(reply, "", is_classed)?;
        let mut survey = Self::default();
        for UnknownKey { key, path } in unknown_keys {
            let is_top_level = path == shown(&key);
            match shape.class(&key) {
                Some(Class::Nested(nested)) if is_top_level => {
                    survey.walk_nested(&reply[&key], nested, &path)?
                }
                _ => survey.note(&path, workload_path),
            }
        }
        Ok((value, survey))
    }

    /// Walks the part of a v1 reply that is not configuration.
    pub(super) fn of_v1(reply: &Value, shape: &Shape) -> Result<Self, Malformed> {
        let mut survey = Self::default();
        survey.walk(reply, shape, "")?;
        Ok(survey)
    }

    /// Notes a key that the model did not read.
    pub(super) fn note(&mut self, path: &str, workload_path: &str) {
        let path = without_indices(path);
        if path.strip_prefix(workload_path) == Some(OUTPUT_ONLY_IN_A_CONTAINER)
            || (PRIORITY_TIER.contains(&path.as_str()) && !path.starts_with(workload_path))
        {
            return;
        }
        if path.starts_with(workload_path) {
            self.in_workload.insert(path);
        } else {
            self.elsewhere.insert(path);
        }
    }

    /// Notes what a `T` lacks of the object at `path`. If it is no `T` at all, the whole of it is unknown.
    pub(crate) fn note_unknown_in<T: DeserializeOwned>(&mut self, object: &Value, path: &str) {
        match json::typed_leniently::<T>(object, path) {
            Ok(read) => read.unknown_keys.iter().for_each(|key| self.note(&key.path, &format!("{path}."))),
            Err(_) => self.note(path, ""),
        }
    }

    /// In v2, Google has no annotation that is configuration. So any but a stamp is new.
    pub(crate) fn note_v2_annotations(&mut self, annotations: &BTreeMap<String, String>, path: &str) {
        for key in annotations.keys() {
            if key.starts_with(GOOGLES_ANNOTATIONS) && !STAMPS.contains(&key.as_str()) {
                self.in_workload.insert(child_path(path, key));
            }
        }
    }

    fn walk(&mut self, object: &Value, shape: &Shape, path: &str) -> Result<(), Malformed> {
        for (key, member) in members(object, path)? {
            match shape.class(key) {
                Some(Class::Read | Class::Harmless) => {}
                Some(Class::Nested(nested)) => self.walk_nested(member, nested, &child_path(path, key))?,
                None => {
                    self.elsewhere.insert(child_path(path, key));
                }
            }
        }
        Ok(())
    }

    fn walk_nested(&mut self, value: &Value, nested: &Nested, path: &str) -> Result<(), Malformed> {
        match nested {
            Nested::Object(shape) => self.walk(value, shape, path)?,
            Nested::List(shape) => {
                for item in value.as_array().ok_or_else(|| Malformed(path.into()))? {
                    self.walk(item, shape, path)?;
                }
            }
            Nested::Annotations(shape) => {
                for key in members(value, path)?.keys() {
                    if key.starts_with(GOOGLES_ANNOTATIONS) && shape.class(key).is_none() {
                        self.in_workload.insert(child_path(path, key));
                    }
                }
            }
            Nested::Modelled => {}
        }
        Ok(())
    }

    /// The unknown keys within `reach` that no operator has accepted.
    pub fn unclassified(&self, ignored: &IgnoredFields, reach: Reach) -> Vec<String> {
        let mut paths: Vec<_> = self.in_workload.iter().cloned().collect();
        if reach == Reach::Everywhere {
            paths.extend(self.elsewhere.iter().cloned());
        }
        paths.retain(|path| !ignored.has(path));
        paths
    }

    pub fn require_classified(&self, ignored: &IgnoredFields, reach: Reach) -> Result<(), Problem> {
        let unclassified = self.unclassified(ignored, reach);
        if unclassified.is_empty() { Ok(()) } else { Err(Diagnostic::UnclassifiedField.at_all(unclassified)) }
    }
}

fn members<'a>(object: &'a Value, path: &str) -> Result<&'a Map<String, Value>, Malformed> {
    let described = if path.is_empty() { "expected an object" } else { path };
    object.as_object().ok_or_else(|| Malformed(described.to_owned()))
}

fn without_indices(path: &str) -> String {
    let keys: Vec<_> = path.split('.').map(|key| key.split('[').next().unwrap_or(key)).collect();
    keys.join(".")
}

/// Unknown keys that an operator has reviewed and accepted.
#[derive(Clone, Debug, Default)]
pub struct IgnoredFields(BTreeSet<String>);

impl IgnoredFields {
    pub fn new(paths: &[String]) -> Result<Self, Problem> {
        for path in paths {
            // `<hidden>` stands for many keys, so it cannot be accepted either.
            if is_compared(path) || path.split('.').any(|key| shown(key) == HIDDEN) {
                return Err(InvalidOption
                    .at("--ignore-evidence-field: only a key that is not classified may be ignored"));
            }
        }
        Ok(Self(paths.iter().cloned().collect()))
    }

    pub fn paths(&self) -> Vec<String> {
        self.0.iter().cloned().collect()
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains(path)
    }
}

fn is_compared(path: &str) -> bool {
    let is_read = |shape: &&Shape| !matches!(shape.class_at(path), None | Some(Class::Harmless));
    let mut within_task = TASK_PATHS.iter().filter_map(|task| path.strip_prefix(task));
    DOCUMENTS.iter().any(is_read)
        || within_task.any(defines::<TaskTemplate>)
        || defines::<RevisionTemplate>(path)
}

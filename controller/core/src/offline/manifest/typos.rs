//! Finds every key of an object that its kind does not have, and what each was probably meant to be.

use std::sync::LazyLock;

use runwitness_crds::{Kind, definition};
use serde_json::Value;

use crate::{
    Diagnostic::UnknownProperty,
    Problem,
    base::{diagnostic::child_path, json::members, suggest::nearest},
};

/// Gives a problem for each unknown key of `spec`. It also corrects or drops the key, so that the rest can be
/// checked as if the typo were not there.
pub fn correct(kind: Kind, spec: &mut Value) -> Vec<Problem> {
    static SCHEMAS: LazyLock<Vec<(Kind, Value)>> = LazyLock::new(|| {
        let of_spec = |kind| {
            definition(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take()
        };
        Kind::ALL.into_iter().map(|kind| (kind, of_spec(kind))).collect()
    });
    let mut problems = Vec::new();
    // A profile's paths have never had the prefix.
    let root = if kind == Kind::BindingProfile { "" } else { "spec" };
    for (_, schema) in SCHEMAS.iter().filter(|(of, _)| *of == kind) {
        walk(spec, schema, root, &mut problems);
    }
    problems
}

fn walk(value: &mut Value, schema: &Value, path: &str, problems: &mut Vec<Problem>) {
    const MOST_PROBLEMS: usize = 100;
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                walk(item, &schema["items"], &format!("{path}[{index}]"), problems);
            }
        }
        Value::Object(object) => {
            let fields = &schema["properties"];
            let mut unknown = Vec::new();
            object.retain(|key, member| {
                let is_known = fields.is_null() || fields.get(key).is_some();
                if !is_known && problems.len() + unknown.len() < MOST_PROBLEMS {
                    unknown.push((key.clone(), member.take()));
                }
                is_known
            });
            for (key, member) in unknown {
                let meant = nearest(&key, members(fields).map(|(field, _)| field.as_str()));
                problems.push(UnknownProperty.at(child_path(path, &key)).suggesting(meant));
                if let Some(meant) = meant {
                    object.entry(meant).or_insert(member);
                }
            }
            for (key, member) in object {
                walk(
                    member,
                    fields.get(key).unwrap_or(&schema["additionalProperties"]),
                    &child_path(path, key),
                    problems,
                );
            }
        }
        _ => {}
    }
}

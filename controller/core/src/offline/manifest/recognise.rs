//! Tells our objects from others. An object that is left out by a slip would have OpenTofu destroy its Job.

use runwitness_crds::{API_VERSION, GROUP, Kind};
use serde_json::Value;

use crate::{
    Diagnostic::{ObjectUnreadable, UnknownProperty},
    Problem,
    base::{
        diagnostic::{child_path, shown},
        json::{items, members, text_of},
    },
};

const TOP_LEVEL: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
/// The fields of Kubernetes' ObjectMeta.
const METADATA: [&str; 15] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "generateName",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "finalizers",
    "managedFields",
    "selfLink",
];

pub enum Recognised<'a> {
    Ours(Kind),
    List(&'a [Value]),
    /// It looks like one of ours, or holds one, and the API server would not take it for that.
    Lookalike(Problem),
    Other,
}

pub fn recognise(document: &Value) -> Recognised<'_> {
    let kind = text_of(&document["kind"]);
    if let (true, Some(listed)) = (kind.ends_with("List"), document["items"].as_array()) {
        return Recognised::List(listed);
    }
    match Kind::named(kind) {
        Some(kind) if document["apiVersion"] == API_VERSION => Recognised::Ours(kind),
        _ if looks_like_ours(document) => {
            Recognised::Lookalike(ObjectUnreadable.at(format!(
                "apiVersion or kind: expected {API_VERSION} and one of its kinds, spelt exactly"
            )))
        }
        _ if holds_one_of_ours(document) => Recognised::Lookalike(
            ObjectUnreadable
                .at("an object of ours is inside a list or another object: give it a document of its own"),
        ),
        _ => Recognised::Other,
    }
}

/// A member whose key may be in the wrong case.
fn loosely<'a>(object: &'a Value, key: &str) -> &'a Value {
    members(object)
        .find(|(written, _)| written.eq_ignore_ascii_case(key))
        .map_or(&Value::Null, |(_, value)| value)
}

fn looks_like_ours(object: &Value) -> bool {
    let api_version = text_of(loosely(object, "apiVersion")).to_ascii_lowercase();
    let product = GROUP.trim_end_matches(".dev");
    let spec = loosely(object, "spec");
    let has_our_spec = !spec["sourceRevision"].is_null()
        && ["job", "profileRef", "intentRef", "jobRefs"].iter().any(|key| !spec[key].is_null());
    api_version.contains(product)
        || Kind::from_alias(text_of(loosely(object, "kind"))).is_some()
        || has_our_spec
}

/// A mere mention, such as a patch's target or an owner reference, has no spec.
fn holds_one_of_ours(value: &Value) -> bool {
    let is_or_holds = |inner: &Value| {
        (loosely(inner, "spec").is_object() && looks_like_ours(inner)) || holds_one_of_ours(inner)
    };
    items(value).iter().any(is_or_holds) || members(value).any(|(_, inner)| is_or_holds(inner))
}

/// Checks all of an object but its spec.
pub fn check_envelope(document: &Value) -> Result<(), Problem> {
    let metadata = &document["metadata"];
    if let Some((key, _)) = members(document).find(|(key, _)| !TOP_LEVEL.contains(&key.as_str())) {
        return Err(UnknownProperty.at(shown(key)));
    }
    if let Some((key, _)) = members(metadata).find(|(key, _)| !METADATA.contains(&key.as_str())) {
        return Err(UnknownProperty.at(child_path("metadata", key)));
    }
    if metadata.get("namespace").is_some_and(|namespace| !namespace.is_string()) {
        return Err(ObjectUnreadable.at("metadata.namespace: expected a string"));
    }
    for field in ["labels", "annotations"] {
        let Some(entries) = metadata.get(field) else { continue };
        if !entries.is_object() || members(entries).any(|(_, value)| !value.is_string()) {
            return Err(ObjectUnreadable.at(format!("metadata.{field}: expected a map of strings")));
        }
    }
    Ok(())
}

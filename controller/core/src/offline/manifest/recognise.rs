//! Tells our objects from others. An object that is left out by a slip would have OpenTofu destroy its Job.

use runwitness_crds::{API_VERSION, GROUP, Kind};
use serde_json::Value;

use crate::{
    Diagnostic::{ObjectUnreadable, UnknownProperty},
    Problem,
    base::{
        diagnostic::child_path,
        json::{items, members, text_of},
        suggest::nearest,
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
            let problem = ObjectUnreadable.at(format!(
                "apiVersion or kind: expected {API_VERSION} and one of its kinds, spelt exactly"
            ));
            let meant = match Kind::named(kind) {
                Some(_) => Some(API_VERSION),
                None => nearest(kind, Kind::ALL.map(Kind::name)),
            };
            Recognised::Lookalike(problem.suggesting(meant))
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

/// The problems of all of an object but its spec.
pub fn check_envelope(document: &Value) -> Vec<Problem> {
    let (metadata, mut problems) = (&document["metadata"], Vec::new());
    for (object, path, known) in [(document, "", &TOP_LEVEL[..]), (metadata, "metadata", &METADATA[..])] {
        for (key, _) in members(object).filter(|(key, _)| !known.contains(&key.as_str())).take(100) {
            problems.push(
                UnknownProperty.at(child_path(path, key)).suggesting(nearest(key, known.iter().copied())),
            );
        }
    }
    if metadata.get("namespace").is_some_and(|namespace| !namespace.is_string()) {
        problems.push(ObjectUnreadable.at("metadata.namespace: expected a string"));
    }
    for field in ["labels", "annotations"] {
        let Some(entries) = metadata.get(field) else { continue };
        if !entries.is_object() || members(entries).any(|(_, value)| !value.is_string()) {
            problems.push(ObjectUnreadable.at(format!("metadata.{field}: expected a map of strings")));
        }
    }
    problems
}

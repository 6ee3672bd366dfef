//! Finds the Jobs or the services in what `tofu show -json` or `terraform show -json` prints of a plan or a state.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Map, Value};

use super::{Candidate, Form, Kind};
use crate::{
    base::{
        diagnostic::child_path,
        json::{self, items, members, text_of},
        names::{camel_case, compile},
    },
    google::compare::MAPS,
};

/// The provider's own attributes, and Google's outputs. None says what runs.
const NOT_CONFIGURATION: [&str; 32] = [
    "tags",
    "start_execution_token",
    "run_execution_token",
    "uri",
    "urls",
    "traffic",
    "traffic_statuses",
    "latest_created_revision",
    "latest_ready_revision",
    "threat_detection_enabled",
    "id",
    "timeouts",
    "deletion_policy",
    "deletion_protection",
    "effective_annotations",
    "effective_labels",
    "terraform_labels",
    "conditions",
    "terminal_condition",
    "latest_created_execution",
    "create_time",
    "update_time",
    "delete_time",
    "expire_time",
    "creator",
    "last_modifier",
    "etag",
    "uid",
    "generation",
    "observed_generation",
    "execution_count",
    "reconciling",
];
/// The provider writes every block as a list. Only these are lists to Google too.
const LISTS: [&str; 8] =
    ["containers", "volumes", "env", "ports", "volume_mounts", "items", "http_headers", "network_interfaces"];
/// A plan shows these as unknown when they are merely left to Google.
const LEFT_TO_GOOGLE: [&str; 23] = [
    "ingress",
    "scaling",
    "max_instance_request_concurrency",
    "ports",
    "name",
    "build_info",
    "liveness_probe",
    "path",
    "project",
    "launch_stage",
    "task_count",
    "parallelism",
    "timeout",
    "service_account",
    "execution_environment",
    "resources",
    "limits",
    "port",
    "egress",
    "network",
    "subnetwork",
    "network_interfaces",
    "startup_probe",
];

pub(super) fn is_output(document: &Value) -> bool {
    document.get("format_version").is_some()
}

/// The address of a resource in `terraform.tfstate` itself, which has another form than `show -json` gives it.
pub(super) fn address_in_raw_state(state: &Value, kind: Kind) -> Option<String> {
    let resource = items(&state["resources"]).iter().find(|resource| is_of_kind(resource, kind))?;
    let parts: Vec<_> = ["module", "type", "name"].iter().filter_map(|key| resource[key].as_str()).collect();
    Some(parts.join("."))
}

pub(super) fn candidates(output: &Value, kind: Kind) -> Vec<Candidate> {
    let mut found = Vec::new();
    collect_from_state(&output["values"]["root_module"], kind, &mut found);
    for resource in items(&output["resource_changes"]).iter().filter(|resource| is_of_kind(resource, kind)) {
        let change = &resource["change"];
        // A resource that the plan destroys has no values after it.
        if change["after"].is_object() {
            let mut candidate = candidate(resource, kind, &change["after"], &change["after_sensitive"]);
            let expressions = expressions_of(resource, &output["configuration"]);
            let unknown = marked(&change["after_unknown"])
                .into_iter()
                .filter(|keys| !is_left_to_google(keys, expressions));
            if items(&change["actions"]).iter().any(|action| action == "create") {
                candidate.form = Form::Plan;
            }
            candidate.unknown = unknown.map(|keys| path_text(&keys)).collect();
            found.push(candidate);
        }
    }
    found
}

fn collect_from_state(module: &Value, kind: Kind, found: &mut Vec<Candidate>) {
    for resource in items(&module["resources"]).iter().filter(|resource| is_of_kind(resource, kind)) {
        found.push(candidate(resource, kind, &resource["values"], &resource["sensitive_values"]));
    }
    for child in items(&module["child_modules"]) {
        collect_from_state(child, kind, found);
    }
}

fn is_of_kind(resource: &Value, kind: Kind) -> bool {
    let resource_type = match kind {
        Kind::Job => "google_cloud_run_v2_job",
        Kind::Service => "google_cloud_run_v2_service",
    };
    let is_deposed = resource.get("deposed").or(resource.get("deposed_key")).is_some();
    resource["type"] == resource_type && resource["mode"] == "managed" && !is_deposed
}
fn candidate(resource: &Value, kind: Kind, values: &Value, sensitive: &Value) -> Candidate {
    let mut values = values.clone();
    for key in NOT_CONFIGURATION {
        json::take(&mut values, key);
    }
    let [project, region, name] =
        ["project", "location", "name"].map(|key| text_of(&json::take(&mut values, key)).to_owned());
    let mut document = in_googles_spelling("", &values);
    let collection = if kind == Kind::Job { "jobs" } else { "services" };
    json::put(
        &mut document,
        "name",
        format!("projects/{project}/locations/{region}/{collection}/{name}").into(),
    );
    Candidate {
        name,
        address: resource["address"].as_str().map(str::to_owned),
        document,
        form: Form::CopyOfLive { address: text_of(&resource["address"]).to_owned() },
        unknown: Vec::new(),
        sensitive: marked(sensitive).iter().map(|keys| path_text(keys)).collect(),
    }
}

fn in_googles_spelling(key: &str, value: &Value) -> Value {
    match value {
        Value::Object(_) if MAPS.contains(&key) => json::without_nulls(value.clone()),
        Value::Object(attributes) => {
            // A state has an empty text or list for what is not set.
            let set = attributes.iter().filter(|(_, value)| !json::is_unset(value));
            set.map(|(key, value)| (camel_case(key), in_googles_spelling(key, value))).collect()
        }
        Value::Array(blocks) if LISTS.contains(&key) => {
            blocks.iter().map(|block| in_googles_spelling("", block)).collect()
        }
        Value::Array(items) => match items.as_slice() {
            [block @ Value::Object(_)] => in_googles_spelling("", block),
            // The provider keeps an empty word as null, and likewise a block with nothing set.
            [Value::Null] if !["args", "command"].contains(&key) => Map::new().into(),
            words => words.iter().map(|word| if word.is_null() { "".into() } else { word.clone() }).collect(),
        },
        other => other.clone(),
    }
}

/// The keys that lead to each `true` in a tree of marks. Positions in lists are left out.
fn marked(marks: &Value) -> Vec<Vec<&str>> {
    let mut found = Vec::new();
    if *marks == true {
        found.push(Vec::new());
    }
    found.extend(items(marks).iter().flat_map(marked));
    for (key, inner) in members(marks) {
        found.extend(marked(inner).into_iter().map(|rest| [vec![key.as_str()], rest].concat()));
    }
    found.retain(|keys| keys.first().is_none_or(|first| !NOT_CONFIGURATION.contains(first)));
    found
}

fn path_text(keys: &[&str]) -> String {
    keys.iter().fold(String::new(), |path, key| child_path(&path, key))
}

/// The resource's expressions, as its module has them.
fn expressions_of<'a>(resource: &Value, configuration: &'a Value) -> &'a Value {
    static MODULE_CALL: LazyLock<Regex> =
        LazyLock::new(|| compile(r#"module\.([^.\[]+)(\[("([^"\\]|\\.)*"|[0-9]+)\])?"#));
    let mut module = &configuration["root_module"];
    for call in MODULE_CALL.captures_iter(text_of(&resource["module_address"]).as_bytes()) {
        module = &module["module_calls"][&*String::from_utf8_lossy(&call[1])]["module"];
    }
    let is_it = |declared: &&Value| {
        declared["mode"] == "managed"
            && declared["type"] == resource["type"]
            && declared["name"] == resource["name"]
    };
    items(&module["resources"]).iter().find(is_it).map_or(&Value::Null, |declared| &declared["expressions"])
}

/// Whether an unknown attribute is one that the configuration does not compute.
fn is_left_to_google(keys: &[&str], expressions: &Value) -> bool {
    let Some(last) = keys.last() else { return false };
    // Without the configuration the two cases cannot be told apart.
    // Of all names, Google picks only a port's.
    let may_be_left =
        LEFT_TO_GOOGLE.contains(last) && (*last != "name" || keys.ends_with(&["ports", "name"]));
    may_be_left && expressions.is_object() && !is_computed(keys, expressions)
}

fn is_computed(keys: &[&str], expressions: &Value) -> bool {
    match (expressions, keys) {
        (Value::Array(blocks), [_, ..]) => blocks.iter().any(|block| is_computed(keys, block)),
        (Value::Object(attributes), [first, rest @ ..]) => {
            attributes.get(*first).is_some_and(|inner| is_computed(rest, inner))
        }
        (Value::Object(expression), []) => !expression.contains_key("constant_value"),
        _ => false,
    }
}

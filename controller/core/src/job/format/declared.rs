//! The bundle of the `job` form: a plan that holds each Job, and an OpenTofu file for each.

use serde_json::{Map, Value, json};

use super::{PLAN_FILE, TARGET, terraform};
use crate::{
    Diagnostic::{BundleInconsistent, WrongFileSet},
    Problem,
    base::{
        json::{self, if_set, items, without_nulls},
        names::{is_match, sha256_hex},
    },
    bundle::{Bundle, Files, opentofu::literal},
    google::compare::{DEFAULT_CPU, DEFAULT_MEMORY, MAPS, add_cloud_sql_mount},
    job::{
        declared::DeclaredJob,
        intent::Intent,
        job_set::{DeclaredJobs, JobSet},
    },
};

pub const GENERATOR_VERSION: &str = "runwitness/2";
const RESOURCE_TYPE: &str = "google_cloud_run_v2_job";
/// It is made from the Job's whole name, so no two Jobs in one root share a file or an address.
fn resource_name(declared: &DeclaredJob) -> String {
    format!("{}_{}_{}", declared.name, declared.place.project, declared.place.region)
}

pub fn is_terraform_file(name: &str) -> bool {
    is_match!(r"^[a-z0-9-]+_[a-z0-9-]+_[a-z]+-[a-z]+[0-9]+\.tf\.json$", name)
}

pub fn render(release: &DeclaredJobs) -> Bundle {
    let file = |job| (format!("{}.tf.json", resource_name(job)), json::pretty(&terraform_file(job)));
    let files: Files = release.jobs().map(file).collect();
    let entry = |declared: &DeclaredJob| {
        json!({
            "resourceAddress": format!("{RESOURCE_TYPE}.{}", resource_name(declared)),
            "spec": {
                "logicalId": declared.id,
                "sourceRevision": declared.source_revision,
                "environment": declared.environment,
                "projectNumber": declared.place.number,
                "notSecret": if_set(&declared.not_secret),
                "job": declared.job,
            },
        })
    };
    let plan = without_nulls(json!({
        "schemaVersion": "2.0",
        "target": TARGET,
        "generatorVersion": GENERATOR_VERSION,
        "sourceRevision": release.first().source_revision,
        "jobs": release.jobs().map(entry).collect::<Value>(),
        "sha256": files.iter().map(|(name, text)| (name, sha256_hex(text.as_bytes()))).collect::<Value>(),
    }));
    Bundle::new(PLAN_FILE, json::pretty(&plan), files)
}

/// Proves that the files are one rendering, by rendering them again from the plan.
pub fn cross_check(files: &Files, plan: &Value) -> Result<JobSet, Problem> {
    let intent = |entry: &Value| Intent::validate("", &json::typed(&entry["spec"], "").ok()?).ok();
    let intents: Option<Vec<_>> = items(&plan["jobs"]).iter().map(intent).collect();
    let Some(Ok(JobSet::Declared(jobs))) = intents.map(|intents| JobSet::of(None, intents)) else {
        return Err(BundleInconsistent.at(PLAN_FILE));
    };
    let rendered = render(&jobs).files;
    if !files.keys().eq(rendered.keys()) {
        return Err(WrongFileSet.into());
    }
    match files.iter().find(|(name, text)| rendered.get(*name) != Some(text)) {
        Some((name, text)) => Err(super::altered(name, text)),
        None => Ok(JobSet::Declared(jobs)),
    }
}

/// It has no `terraform` block, since a root may have only one that names providers.
fn terraform_file(declared: &DeclaredJob) -> Value {
    let mut job = declared.job.clone();
    job.name = declared.name.to_string();
    job.labels.extend(declared.provenance());
    // Google would add the mount and the limits, and the next plan would then take them away again.
    add_cloud_sql_mount(&mut job.template.template);
    for resources in
        job.template.template.containers.iter_mut().flat_map(|container| &mut container.resources)
    {
        resources.limits.entry("cpu".into()).or_insert(DEFAULT_CPU.into());
        resources.limits.entry("memory".into()).or_insert(DEFAULT_MEMORY.into());
    }
    let mut resource = in_providers_spelling("", &json!(job));
    resource["project"] = json!(declared.place.project);
    resource["location"] = json!(declared.place.region);
    let name = resource_name(declared);
    json!({
        "resource": {RESOURCE_TYPE: {&name: resource}},
        // A Job that was applied from the profile form keeps its state.
        "moved": [{"from": terraform::address(&declared.id), "to": format!("{RESOURCE_TYPE}.{name}")}],
    })
}

/// The provider has Google's fields in snake_case. One that it lacks is written too, so that it is refused.
fn in_providers_spelling(key: &str, value: &Value) -> Value {
    match value {
        Value::String(text) => literal(text).into(),
        Value::Array(items) => items.iter().map(|item| in_providers_spelling(key, item)).collect(),
        Value::Object(entries) if MAPS.contains(&key) => {
            entries.iter().map(|(key, value)| (literal(key), in_providers_spelling("", value))).collect()
        }
        Value::Object(fields) => {
            let mut block: Map<_, _> = fields
                .iter()
                .map(|(key, value)| (snake_case(key), in_providers_spelling(key, value)))
                .collect();
            // The provider requires a version where Google has a default.
            if ["secretKeyRef", "items"].contains(&key) {
                block.entry("version").or_insert("latest".into());
            }
            block.into()
        }
        other => other.clone(),
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

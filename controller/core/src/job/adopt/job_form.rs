//! An intent of the `job` form, and its observation.

use runwitness_crds::{
    Kind,
    template::{ExecutionEnvironment, Job, LaunchStage},
};
use serde_json::{Value, json};

use super::{Options, manifest, names_to_vouch_for};
use crate::{
    Diagnostic::Internal,
    Problems,
    base::{
        json::{self, if_set, without_nulls},
        units,
    },
    job::intent::Intent,
    source::wanted_job::{ENVIRONMENT_LABEL, REVISION_LABEL},
};

/// `job` has every image pinned, and nothing in it that is unprintable.
pub fn job_form(job: &Job, options: &Options) -> Result<[Value; 2], Problems> {
    let Options { name, place, source_revision, .. } = options;
    let intent = without_nulls(json!({
        "sourceRevision": source_revision,
        "environment": options.environment.as_ref().or(job.labels.get(ENVIRONMENT_LABEL)),
        "projectNumber": place.number,
        "notSecret": if_set(names_to_vouch_for(&job.template.template.containers, &options.not_secret)),
        "parity": "Shadow",
        "readyWhen": options.discover_since.map(|_| "Rendered"),
        "job": Job { name: place.resource(&format!("jobs/{name}")), ..without_what_tools_add(job) },
    }));
    Intent::validate(name, &json::typed(&intent, "").map_err(|_| Internal)?)?;
    let observation = without_nulls(json!({
        "intentRef": {"name": name},
        "sourceRevision": source_revision,
        "discover": if_set(options.discover_since.is_some()),
        "rules": without_nulls(json!({"reuse": "Forbid", "notBefore": options.discover_since.map(units::status_time)})),
    }));
    Ok([
        manifest(Kind::MigrationJobIntent, name, intent),
        manifest(Kind::ExecutionObservation, name, observation),
    ])
}

/// What is left out here is not compared, or is what the bundle adds by itself.
fn without_what_tools_add(job: &Job) -> Job {
    let mut job = Job { client: String::new(), client_version: String::new(), ..job.clone() };
    job.template.client.clear();
    job.template.client_version.clear();
    for labels in [&mut job.labels, &mut job.template.labels] {
        labels.retain(|key, _| {
            !key.starts_with("goog-")
                && !key.contains('/')
                && key != ENVIRONMENT_LABEL
                && key != REVISION_LABEL
        });
    }
    for annotations in [&mut job.annotations, &mut job.template.annotations] {
        annotations.retain(|key, _| !key.starts_with("run.googleapis.com/"));
    }
    if job.launch_stage == LaunchStage::Ga {
        job.launch_stage = LaunchStage::Unspecified;
    }
    if job.template.template.execution_environment == ExecutionEnvironment::Gen2 {
        job.template.template.execution_environment = ExecutionEnvironment::Unspecified;
    }
    job
}

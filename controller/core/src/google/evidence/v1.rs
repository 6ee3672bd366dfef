//! The v1 API's Job and Execution, which is what gcloud prints.

use std::collections::BTreeMap;

use runwitness_crds::template::Job;
use serde_json::Value;

use super::{run::*, v1_metadata::Metadata, *};
use crate::{
    base::{json, names::is_match},
    google::evidence::survey::Survey,
};

/// The entries that v2 has too. It hides those in Google's and Knative's own namespaces.
pub(super) fn users_own(entries: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut own = entries.clone();
    own.retain(|key, _| !is_match!(r"^[a-z.]+\.(googleapis\.com|knative\.dev)/", key));
    own
}

pub(super) fn job(reply: &Value) -> Result<DeployedJob, Malformed> {
    let mut survey = survey_of(reply, "Job", &fields::V1_JOB)?;
    let metadata = Metadata::of(reply, "")?;
    let template = &reply["spec"]["template"];
    let template_metadata = Metadata::of(template, "spec.template")?;
    let Configuration { mut job, unsupported } =
        v1_task::read(&template["spec"], "spec.template.spec", &template_metadata, &mut survey)?;

    job.template.labels = users_own(&template_metadata.labels);
    job.template.annotations = users_own(&template_metadata.annotations);
    let job = Job {
        labels: users_own(&metadata.labels),
        annotations: users_own(&metadata.annotations),
        // It cannot change what runs, so a stage that this version does not know is no reason to refuse.
        launch_stage: json::typed(&metadata.annotation("launch-stage").into(), "").unwrap_or_default(),
        binary_authorization: metadata.binary_authorization().or(template_metadata.binary_authorization()),
        ..job
    };
    let region = metadata.label(LOCATION_LABEL);
    Ok(DeployedJob {
        newest_run_created_at: None,
        leaves_parallelism: job.template.parallelism.unwrap_or(0) == 0,
        name: Name { project: metadata.namespace, region, job: metadata.name, execution: String::new() },
        deleted: metadata.deletion_timestamp.is_some(),
        configuration: Configuration { job, unsupported },
        survey,
    })
}

pub(super) fn execution(reply: &Value) -> Result<Execution, Malformed> {
    let mut survey = survey_of(reply, "Execution", &fields::V1_EXECUTION)?;
    let metadata = Metadata::of(reply, "")?;
    let status: Option<StatusFields> = json::typed(&reply["status"], "status")?;
    let status = status.unwrap_or_default();
    let mut configuration = v1_task::read(&reply["spec"], "spec", &metadata, &mut survey)?;
    configuration.job.binary_authorization = metadata.binary_authorization();

    let mut inferred = Vec::new();
    if metadata.annotation("execution-environment").is_empty() {
        inferred.push("run.googleapis.com/execution-environment");
    }
    if !metadata.has_tidy_aliases(&reply["spec"]) {
        inferred.push("run.googleapis.com/secrets");
    }
    let name = Name {
        project: metadata.namespace.clone(),
        region: metadata.label(LOCATION_LABEL),
        job: metadata.label(JOB_LABEL),
        execution: metadata.name.clone(),
    };
    Ok(Execution {
        name: (metadata.owners_agree_with_labels() && metadata.links_to_itself()).then_some(name),
        creator: metadata.annotation("creator").to_owned(),
        created_at: metadata.creation_timestamp.unwrap_or_default(),
        uid: metadata.uid,
        generation: count(metadata.generation),
        observed_generation: count(status.observed_generation),
        deleted: metadata.deletion_timestamp.is_some(),
        configuration,
        run: status.run(&reply["status"]["conditions"], completed)?,
        survey,
        inferred,
    })
}

fn survey_of(reply: &Value, kind: &str, shape: &fields::Shape) -> Result<Survey, Malformed> {
    if reply["apiVersion"] != "run.googleapis.com/v1" || reply["kind"] != kind {
        return Err(Malformed("kind".into()));
    }
    Survey::of_v1(reply, shape)
}

fn completed(condition: &Value) -> Completed {
    let status = match condition["status"].as_str() {
        Some("True") => CompletedStatus::True,
        Some("False") => CompletedStatus::False,
        Some("Unknown") => CompletedStatus::InProgress,
        _ => CompletedStatus::Unrecognised,
    };
    const WAITS: [&str; 8] = [
        "Running",
        "CANCELLING",
        "Cancelling",
        "DelayedStartPending",
        "JobStatusServicePollingError",
        "WaitingForOperation",
        "ImmediateRetry",
        "PostponedRetry",
    ];
    let reason = match condition.get("reason").map_or(Some(""), Value::as_str) {
        Some("") => CompletedReason::None,
        Some("Completed") if status == CompletedStatus::True => CompletedReason::None,
        Some("NonZeroExitCode") => CompletedReason::NonZeroExit,
        Some("Cancelled") => CompletedReason::Cancelled,
        Some(reason) if WAITS.contains(&reason) => CompletedReason::Waiting,
        _ => CompletedReason::Unrecognised,
    };
    Completed { status, reason }
}

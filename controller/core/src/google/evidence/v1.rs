//! The v1 API's Job and Execution, which is what gcloud prints.

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;
use serde_json::Value;

use super::{
    survey::Zone,
    task::{self, Container},
    *,
};
use crate::google::read;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    uid: String,
    generation: Option<Count>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
    deletion_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
    name: String,
    uid: Option<String>,
}

/// An execution, and a Job's template of one.
#[derive(Deserialize)]
struct Template {
    #[serde(default)]
    metadata: Metadata,
    spec: ExecutionSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecutionSpec {
    task_count: Option<Count>,
    parallelism: Option<Count>,
    template: TaskTemplate,
}

#[derive(Deserialize)]
struct TaskTemplate {
    spec: Task,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Task {
    containers: Vec<Container>,
    max_retries: Option<Count>,
    timeout_seconds: Option<Count>,
    service_account_name: String,
}

impl Metadata {
    fn label(&self, key: &str) -> String {
        self.labels.get(key).cloned().unwrap_or_default()
    }

    /// One of Google's annotations. gcloud clears one by setting it to "".
    fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations
            .get(&format!("run.googleapis.com/{name}"))
            .map(String::as_str)
            .filter(|text| !text.is_empty())
    }
}

pub(super) fn job(reply: &Value) -> Result<Job, Malformed> {
    let mut survey = survey_of(reply, "Job", &fields::V1_JOB)?;
    let metadata: Metadata = typed(&reply["metadata"], "metadata")?;
    let template: Template = typed(&reply["spec"]["template"], "spec.template")?;
    let config = config(template.spec, &template.metadata, &mut survey)?;
    let region = metadata.label(LOCATION_LABEL);
    let name = Name { project: metadata.namespace, region, job: metadata.name, execution: String::new() };
    Ok(Job { name, labels: metadata.labels, deleted: metadata.deletion_timestamp.is_some(), config, survey })
}

pub(super) fn execution(reply: &Value) -> Result<Execution, Malformed> {
    let mut survey = survey_of(reply, "Execution", &fields::V1_EXECUTION)?;
    let Template { metadata, spec } = typed(reply, "")?;
    let progress: Option<Progress> = typed(&reply["status"], "status")?;
    let progress = progress.unwrap_or_default();
    let conditions = json::items(&reply["status"]["conditions"]);
    let completed = only(conditions, |condition| condition["type"] == "Completed")?.map(completed);
    let config = config(spec, &metadata, &mut survey)?;

    // The v1 URL does not name the Job. Only the label and the owner tie an execution to it.
    let job = metadata.label(JOB_LABEL);
    let job_uid = metadata.labels.get("run.googleapis.com/jobUid");
    let owners_agree = metadata.owner_references.iter().all(|owner| {
        owner.kind == "Job"
            && owner.name == job
            && owner.uid.as_ref().zip(job_uid).is_none_or(|(one, other)| one == other)
    });
    let stated_environment = metadata.annotation("execution-environment").is_some();
    let region = metadata.label(LOCATION_LABEL);
    Ok(Execution {
        name: owners_agree.then_some(Name {
            project: metadata.namespace,
            region,
            job,
            execution: metadata.name,
        }),
        uid: metadata.uid,
        generation: count(metadata.generation),
        observed_generation: count(progress.observed_generation),
        deleted: metadata.deletion_timestamp.is_some(),
        config,
        run: progress.run(completed),
        survey,
        inferred: if stated_environment { vec![] } else { vec!["run.googleapis.com/execution-environment"] },
    })
}

fn survey_of(reply: &Value, kind: &str, shape: &fields::Shape) -> Result<Survey, Malformed> {
    if reply["apiVersion"] != "run.googleapis.com/v1" || reply["kind"] != kind {
        return Err(Malformed("kind".into()));
    }
    Survey::of(reply, shape)
}

fn config(spec: ExecutionSpec, metadata: &Metadata, survey: &mut Survey) -> Result<JobConfig, Malformed> {
    let malformed = |name: &str| Malformed(format!("run.googleapis.com/{name}"));
    let list =
        |name: &str| metadata.annotation(name).into_iter().flat_map(|text| text.split(',')).map(str::trim);

    let mut aliases = BTreeMap::new();
    for entry in list("secrets") {
        let (alias, secret) = entry.split_once(':').ok_or_else(|| malformed("secrets"))?;
        if aliases.insert(alias, secret).is_some_and(|earlier| earlier != secret) {
            return Err(malformed("secrets"));
        }
    }
    let task = spec.template.spec;
    let mut config = task::containers(task.containers, &aliases)?;
    config.cloud_sql = list("cloudsql-instances").map(str::to_owned).collect();
    if metadata.annotation("execution-environment").is_some_and(|environment| environment != "gen2") {
        config.additions.insert("executionEnvironment".into());
    }

    if let Some(text) = metadata.annotation("network-interfaces") {
        const PATH: &str = "run.googleapis.com/network-interfaces";
        let interfaces = read::admit(text.as_bytes()).map_err(|_| Malformed(PATH.into()))?;
        for interface in json::items(&interfaces) {
            survey.walk(interface, &fields::INTERFACE, PATH, Zone::Task)?;
        }
        task::set_interfaces(&mut config, typed(&interfaces, PATH)?);
    }
    config.vpc.connector = metadata.annotation("vpc-access-connector").map(str::to_owned);
    config.vpc.egress = match metadata.annotation("vpc-access-egress") {
        None => None,
        Some("private-ranges-only") => Some(Egress::PrivateRangesOnly),
        Some("all-traffic" | "all") => Some(Egress::AllTraffic),
        Some(_) => return Err(malformed("vpc-access-egress")),
    };
    config.additions.extend(survey.unsupported.iter().cloned());
    Ok(JobConfig {
        tasks: count(spec.task_count),
        parallelism: count(spec.parallelism),
        retries: count(task.max_retries),
        timeout: count(task.timeout_seconds).map(Duration::from_secs),
        service_account: task.service_account_name,
        ..config
    })
}

fn completed(condition: &Value) -> Completed {
    let status = match condition["status"].as_str() {
        Some("True") => Status::True,
        Some("False") => Status::False,
        Some("Unknown") => Status::InProgress,
        _ => Status::Unrecognised,
    };
    let reason = match condition.get("reason").map_or(Some(""), Value::as_str) {
        Some("") => Reason::None,
        Some("Completed") if status == Status::True => Reason::None,
        Some("NonZeroExitCode") => Reason::NonZeroExit,
        Some("Cancelled") => Reason::Cancelled,
        Some(
            "Cancelling"
            | "DelayedStartPending"
            | "JobStatusServicePollingError"
            | "WaitingForOperation"
            | "ImmediateRetry"
            | "PostponedRetry",
        ) => Reason::Waiting,
        _ => Reason::Unrecognised,
    };
    Completed { status, reason }
}

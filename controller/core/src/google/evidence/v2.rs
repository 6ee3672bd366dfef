//! The v2 API's Job and Execution.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::template::{ExecutionEnvironment, ExecutionTemplate, Job, VpcEgress};
use serde::Deserialize;
use serde_json::Value;

use super::{run::*, *};
use crate::{
    base::json,
    google::{compare::has_route, evidence::survey::Survey},
};

/// The fields of an execution that say which one it is.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecutionIdentity {
    name: String,
    uid: String,
    job: String,
    generation: Option<Count>,
    delete_time: Option<String>,
    #[serde(default)]
    creator: String,
    #[serde(default)]
    create_time: String,
}

pub(super) fn job(reply: &Value) -> Result<DeployedJob, Malformed> {
    let (job, mut survey) = Survey::read_v2::<Job>(reply, &fields::V2_JOB, "template.template.")?;
    survey.note_v2_annotations(&job.annotations, "annotations");
    survey.note_v2_annotations(&job.template.annotations, "template.annotations");
    let name = Name::parse(&job.name).filter(|name| name.execution.is_empty());
    Ok(DeployedJob {
        newest_run_created_at: None,
        leaves_parallelism: job.template.parallelism.unwrap_or(0) == 0,
        name: name.ok_or_else(|| Malformed("name".into()))?,
        deleted: !reply["deleteTime"].is_null(),
        configuration: Configuration { job, unsupported: BTreeSet::new() },
        survey,
    })
}

pub(super) fn execution(reply: &Value) -> Result<Execution, Malformed> {
    let (template, mut survey) =
        Survey::read_v2::<ExecutionTemplate>(reply, &fields::V2_EXECUTION, "template.")?;
    survey.note_v2_annotations(&template.annotations, "annotations");
    let identity: ExecutionIdentity = json::typed(reply, "")?;
    let status: StatusFields = json::typed(reply, "")?;
    Ok(Execution {
        name: consistent_name(&identity, &template.labels),
        uid: identity.uid,
        creator: identity.creator,
        created_at: identity.create_time,
        generation: count(identity.generation),
        observed_generation: count(status.observed_generation),
        deleted: identity.delete_time.is_some(),
        run: status.run(&reply["conditions"], completed)?,
        inferred: omitted(&template, &status),
        configuration: Configuration {
            job: Job { template, ..Job::default() },
            unsupported: BTreeSet::new(),
        },
        survey,
    })
}

/// The execution's name, if its `job` field and any system labels say the same.
fn consistent_name(identity: &ExecutionIdentity, labels: &BTreeMap<String, String>) -> Option<Name> {
    let name = Name::parse(&identity.name)?;
    let by_full_name = format!("{}/executions/{}", identity.job, name.execution);
    let is_of_job = identity.job == name.job || identity.name == by_full_name;
    let agrees = |label: &str, value: &str| labels.get(label).is_none_or(|given| given == value);
    (is_of_job && agrees(LOCATION_LABEL, &name.region) && agrees(JOB_LABEL, &name.job)).then_some(name)
}

fn omitted(execution: &ExecutionTemplate, status: &StatusFields) -> Vec<&'static str> {
    let (labels, task) = (&execution.labels, &execution.template);
    let lacks_egress =
        task.vpc_access.iter().any(|access| has_route(access) && access.egress == VpcEgress::Unspecified);
    let fields = [
        ("labels", !labels.contains_key(LOCATION_LABEL) || !labels.contains_key(JOB_LABEL)),
        ("reconciling", status.reconciling.is_none()),
        ("runningCount", status.running_count.is_none()),
        ("succeededCount", status.succeeded_count.is_none()),
        ("failedCount", status.failed_count.is_none()),
        ("cancelledCount", status.cancelled_count.is_none()),
        ("retriedCount", status.retried_count.is_none()),
        ("template.executionEnvironment", task.execution_environment != ExecutionEnvironment::Gen2),
        ("template.vpcAccess.egress", lacks_egress),
    ];
    fields.into_iter().filter(|(_, is_omitted)| *is_omitted).map(|(field, _)| field).collect()
}

impl Name {
    /// Reads the full name of a Job or of an execution.
    pub fn parse(full_name: &str) -> Option<Self> {
        let segments: Vec<_> = full_name.split('/').collect();
        let ["projects", project, "locations", region, "jobs", job, ref rest @ ..] = segments[..] else {
            return None;
        };
        let execution = match rest {
            [] => "",
            ["executions", execution] => execution,
            _ => return None,
        };
        Some(Self {
            project: project.into(),
            region: region.into(),
            job: job.into(),
            execution: execution.into(),
        })
    }
}

fn completed(condition: &Value) -> Completed {
    let status = match enum_text(&condition["state"]).as_str() {
        "CONDITION_SUCCEEDED" | "#4" => CompletedStatus::True,
        "CONDITION_FAILED" | "#3" => CompletedStatus::False,
        "CONDITION_PENDING" | "#1" | "CONDITION_RECONCILING" | "#2" => CompletedStatus::InProgress,
        _ => CompletedStatus::Unrecognised,
    };
    // The reasons are one union, and a value counts only in its own member.
    let member = |name: &str, unset: &str| {
        let reason = enum_text(&condition[name]);
        let is_unset = condition[name].is_null() || reason == unset || reason == "#0";
        (!is_unset).then_some(reason)
    };
    let of_execution = member("executionReason", "EXECUTION_REASON_UNDEFINED");
    let common = member("reason", "COMMON_REASON_UNDEFINED");
    let of_others = member("revisionReason", "REVISION_REASON_UNDEFINED")
        .or(member("instanceReason", "INSTANCE_REASON_UNSPECIFIED"));
    let reason = match (of_execution.as_deref(), common.as_deref(), of_others) {
        (None, None, None) => CompletedReason::None,
        (Some(reason), None, None) => execution_reason(reason),
        (None, Some("WAITING_FOR_OPERATION" | "IMMEDIATE_RETRY" | "POSTPONED_RETRY"), None) => {
            CompletedReason::Waiting
        }
        _ => CompletedReason::Unrecognised,
    };
    Completed { status, reason }
}

fn execution_reason(reason: &str) -> CompletedReason {
    match reason {
        "NON_ZERO_EXIT_CODE" | "#2" => CompletedReason::NonZeroExit,
        "CANCELLED" | "#3" => CompletedReason::Cancelled,
        "JOB_STATUS_SERVICE_POLLING_ERROR" | "#1" => CompletedReason::Waiting,
        "CANCELLING" | "#4" => CompletedReason::Waiting,
        "DELAYED_START_PENDING" | "#6" => CompletedReason::Waiting,
        _ => CompletedReason::Unrecognised,
    }
}

/// Google writes an enum as its name or, on request, as its number. This gives the name, or `#` and the number.
fn enum_text(value: &Value) -> String {
    match value {
        Value::String(name) => name.trim_start_matches('#').to_owned(),
        other => format!("#{other}"),
    }
}

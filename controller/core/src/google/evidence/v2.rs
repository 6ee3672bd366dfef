//! The v2 API's Job and Execution.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    task::{self, Container},
    *,
};
use crate::base::units;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    name: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    delete_time: Option<String>,
}

/// A Job's execution template, and the top level of an execution.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Template {
    task_count: Option<Count>,
    parallelism: Option<Count>,
    template: Task,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Task {
    containers: Vec<Container>,
    volumes: Vec<Volume>,
    max_retries: Option<Count>,
    timeout: Option<String>,
    service_account: String,
    execution_environment: Value,
    vpc_access: VpcAccess,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    cloud_sql_instance: Option<CloudSql>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CloudSql {
    instances: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VpcAccess {
    connector: String,
    egress: Value,
    network_interfaces: Vec<Interface>,
}

#[derive(Deserialize)]
struct ExecutionOnly {
    uid: String,
    job: String,
    generation: Option<Count>,
    #[serde(default)]
    conditions: Vec<Value>,
}

pub(super) fn job(reply: &Value) -> Result<Job, Malformed> {
    let survey = Survey::of(reply, &fields::V2_JOB)?;
    let Resource { name, labels, delete_time } = typed(reply, "")?;
    let name =
        parse_name(&name).filter(|name| name.execution.is_empty()).ok_or_else(|| Malformed("name".into()))?;
    let config = config(typed(&reply["template"], "template")?, &survey)?;
    Ok(Job { name, labels, deleted: delete_time.is_some(), config, survey })
}

pub(super) fn execution(reply: &Value) -> Result<Execution, Malformed> {
    let survey = Survey::of(reply, &fields::V2_EXECUTION)?;
    let Resource { name: full_name, labels, delete_time } = typed(reply, "")?;
    let ExecutionOnly { uid, job, generation, conditions } = typed(reply, "")?;
    let progress: Progress = typed(reply, "")?;
    let config = config(typed(reply, "")?, &survey)?;

    let agrees = |label: &str, value: &str| labels.get(label).is_none_or(|given| given == value);
    let name = parse_name(&full_name).filter(|name| {
        let of_job = job == name.job || full_name == format!("{job}/executions/{}", name.execution);
        of_job && agrees(LOCATION_LABEL, &name.region) && agrees(JOB_LABEL, &name.job)
    });
    let has_vpc = config.vpc.interface.is_some() || config.vpc.connector.is_some();
    let stated = [
        ("labels", labels.contains_key(LOCATION_LABEL) && labels.contains_key(JOB_LABEL)),
        ("reconciling", progress.reconciling.is_some()),
        ("runningCount", progress.running_count.is_some()),
        ("succeededCount", progress.succeeded_count.is_some()),
        ("failedCount", progress.failed_count.is_some()),
        ("cancelledCount", progress.cancelled_count.is_some()),
        ("retriedCount", progress.retried_count.is_some()),
        ("template.executionEnvironment", is_gen2(&reply["template"]["executionEnvironment"])),
        ("template.vpcAccess.egress", !has_vpc || config.vpc.egress.is_some()),
    ];
    let completed = only(&conditions, |condition| condition["type"] == "Completed")?.map(completed);
    Ok(Execution {
        name,
        uid,
        generation: count(generation),
        observed_generation: count(progress.observed_generation),
        deleted: delete_time.is_some(),
        config,
        run: progress.run(completed),
        survey,
        inferred: stated.into_iter().filter(|(_, stated)| !stated).map(|(field, _)| field).collect(),
    })
}

fn parse_name(name: &str) -> Option<Name> {
    let segments: Vec<_> = name.split('/').collect();
    let ["projects", project, "locations", region, "jobs", job, ref rest @ ..] = segments[..] else {
        return None;
    };
    let execution = match rest {
        [] => "",
        ["executions", execution] => execution,
        _ => return None,
    };
    Some(Name {
        project: project.into(),
        region: region.into(),
        job: job.into(),
        execution: execution.into(),
    })
}

fn config(
    Template { task_count, parallelism, template: task }: Template,
    survey: &Survey,
) -> Result<JobConfig, Malformed> {
    let mounts = task.containers.first().map_or(&[][..], |container| &container.volume_mounts);
    let socket_mounted =
        matches!(mounts, [only] if only.name == "cloudsql" && only.mount_path == "/cloudsql");
    let mount_count = mounts.len();

    let mut config = task::containers(task.containers, &BTreeMap::new())?;
    config.additions.extend(survey.unsupported.iter().cloned());
    for volume in task.volumes {
        match volume.cloud_sql_instance {
            Some(sql) if volume.name == "cloudsql" && config.cloud_sql.is_empty() => {
                config.cloud_sql.extend(sql.instances)
            }
            _ => drop(config.additions.insert("volumes".into())),
        }
    }
    let mounts_as_expected = if config.cloud_sql.is_empty() { mount_count == 0 } else { socket_mounted };
    if !mounts_as_expected {
        config.additions.insert("volumeMounts".into());
    }
    let environment = &task.execution_environment;
    if !is_unset(environment, "EXECUTION_ENVIRONMENT_UNSPECIFIED") && !is_gen2(environment) {
        config.additions.insert("executionEnvironment".into());
    }

    let VpcAccess { connector, egress, network_interfaces } = task.vpc_access;
    task::set_interfaces(&mut config, network_interfaces);
    config.vpc.connector = Some(connector).filter(|connector| !connector.is_empty());
    config.vpc.egress = match egress {
        egress if is(&egress, "ALL_TRAFFIC", 1) => Some(Egress::AllTraffic),
        egress if is(&egress, "PRIVATE_RANGES_ONLY", 2) => Some(Egress::PrivateRangesOnly),
        egress if is_unset(&egress, "VPC_EGRESS_UNSPECIFIED") => None,
        _ => return Err(Malformed("vpcAccess.egress".into())),
    };
    let timeout = task.timeout.map(|text| units::duration(&text).ok_or_else(|| Malformed("timeout".into())));
    Ok(JobConfig {
        tasks: count(task_count),
        parallelism: count(parallelism),
        retries: count(task.max_retries),
        timeout: timeout.transpose()?,
        service_account: task.service_account,
        ..config
    })
}

fn completed(condition: &Value) -> Completed {
    let status = match &condition["state"] {
        state if is(state, "CONDITION_SUCCEEDED", 4) => Status::True,
        state if is(state, "CONDITION_FAILED", 3) => Status::False,
        state if is(state, "CONDITION_PENDING", 1) || is(state, "CONDITION_RECONCILING", 2) => {
            Status::InProgress
        }
        _ => Status::Unrecognised,
    };
    // The reasons are one union, and a value counts only in its own member.
    let members = [
        ("executionReason", "EXECUTION_REASON_UNDEFINED"),
        ("reason", "COMMON_REASON_UNDEFINED"),
        ("revisionReason", "REVISION_REASON_UNDEFINED"),
        ("instanceReason", "INSTANCE_REASON_UNSPECIFIED"),
    ];
    let given: Vec<_> = (members.iter())
        .filter(|(member, unset)| !is_unset(&condition[member], unset))
        .map(|(member, _)| (*member, &condition[member]))
        .collect();
    const WAITS: [(&str, u8); 3] =
        [("JOB_STATUS_SERVICE_POLLING_ERROR", 1), ("CANCELLING", 4), ("DELAYED_START_PENDING", 6)];
    const RETRIES: [&str; 3] = ["WAITING_FOR_OPERATION", "IMMEDIATE_RETRY", "POSTPONED_RETRY"];
    let reason = match given[..] {
        [] => Reason::None,
        [("executionReason", reason)] if is(reason, "NON_ZERO_EXIT_CODE", 2) => Reason::NonZeroExit,
        [("executionReason", reason)] if is(reason, "CANCELLED", 3) => Reason::Cancelled,
        [("executionReason", reason)] if WAITS.iter().any(|(name, number)| is(reason, name, *number)) => {
            Reason::Waiting
        }
        [("reason", reason)] if RETRIES.iter().any(|name| reason == name) => Reason::Waiting,
        _ => Reason::Unrecognised,
    };
    Completed { status, reason }
}

/// Google writes an enum as its name or, on request, as its number.
fn is(value: &Value, name: &str, number: u8) -> bool {
    *value == name || *value == number
}

fn is_unset(value: &Value, name: &str) -> bool {
    value.is_null() || is(value, name, 0)
}

fn is_gen2(environment: &Value) -> bool {
    is(environment, "EXECUTION_ENVIRONMENT_GEN2", 2)
}

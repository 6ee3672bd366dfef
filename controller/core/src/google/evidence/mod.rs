//! Reads Cloud Run's v1 and v2 replies about Jobs and executions into the model.

#[rustfmt::skip]
pub mod fields;
mod run;
pub mod survey;
mod v1;
mod v1_metadata;
pub mod v1_service;
mod v1_task;
mod v2;

pub use run::{Completed, CompletedReason, CompletedStatus, Run};
use std::collections::BTreeSet;
pub use v1_task::{ACCELERATOR, GCS_DRIVER};

use jiff::Timestamp;
use runwitness_crds::template::{Job, TaskTemplate};
use serde_json::Value;

use crate::{
    base::{diagnostic::child_path, json::Misfit, units},
    google::{compare::with_job_defaults, evidence::survey::Survey},
};

/// The path at which a reply is not what Google's schema says.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed(pub String);

impl From<Misfit> for Malformed {
    fn from(misfit: Misfit) -> Self {
        Self(misfit.to_string())
    }
}

/// What a Job would run, or what an execution ran.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Configuration {
    pub job: Job,
    /// The keys in use that only the v1 API has. The model has no place for them, so each is a difference.
    pub unsupported: BTreeSet<String>,
}

impl Configuration {
    pub fn task(&self) -> &TaskTemplate {
        &self.job.template.template
    }
}

/// A resource's name, as its reply gives it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Name {
    /// An id or a number.
    pub project: String,
    pub region: String,
    pub job: String,
    /// Empty in a Job's name.
    pub execution: String,
}

#[derive(Debug)]
pub struct DeployedJob {
    pub name: Name,
    pub deleted: bool,
    /// With Google's defaults written in.
    pub configuration: Configuration,
    /// Whether the parallelism is among those defaults.
    pub leaves_parallelism: bool,
    pub newest_run_created_at: Option<Timestamp>,
    pub survey: Survey,
}

#[derive(Debug)]
pub struct Execution {
    /// `None` if the reply's fields disagree about it.
    pub name: Option<Name>,
    pub uid: String,
    /// Who started it, and when. Each is empty if the reply does not say.
    pub creator: String,
    pub created_at: String,
    pub generation: Option<u64>,
    pub observed_generation: Option<u64>,
    pub deleted: bool,
    pub configuration: Configuration,
    pub run: Run,
    pub survey: Survey,
    /// Fields that are omitted or untidy, and whose meaning Strict will not infer.
    pub inferred: Vec<&'static str>,
}

impl DeployedJob {
    pub fn read(reply: &Value) -> Result<Self, Malformed> {
        let mut deployed = if is_v1(reply) { v1::job(reply)? } else { v2::job(reply)? };
        check_task(deployed.configuration.task())?;
        let (of_v1, of_v2) =
            ("/status/latestCreatedExecution/creationTimestamp", "/latestCreatedExecution/createTime");
        let created_at = reply.pointer(if is_v1(reply) { of_v1 } else { of_v2 }).and_then(Value::as_str);
        deployed.newest_run_created_at = created_at.and_then(units::timestamp);
        deployed.configuration.job = with_job_defaults(deployed.configuration.job);
        Ok(deployed)
    }
}

impl Execution {
    pub fn read(reply: &Value) -> Result<Self, Malformed> {
        let execution = if is_v1(reply) { v1::execution(reply)? } else { v2::execution(reply)? };
        check_task(execution.configuration.task())?;
        Ok(execution)
    }

    pub fn images(&self) -> Vec<String> {
        self.configuration.task().containers.iter().map(|container| container.image.clone()).collect()
    }

    /// Whether it has ended without success, for whatever reason.
    pub fn has_failed(&self) -> bool {
        self.run.completed.is_some_and(|completed| completed.status == CompletedStatus::False)
    }
}

fn is_v1(reply: &Value) -> bool {
    reply.get("apiVersion").is_some()
}

/// Refuses a task that Google could not have stored.
fn check_task(task: &TaskTemplate) -> Result<(), Malformed> {
    if task.containers.is_empty() {
        return Err(Malformed("containers".into()));
    }
    for variable in task.containers.iter().flat_map(|container| &container.env) {
        if variable.value_source.is_some() && !variable.value.is_empty() {
            return Err(Malformed(child_path("env", &variable.name)));
        }
    }
    if !task.timeout.is_empty() && units::duration(&task.timeout).is_none() {
        return Err(Malformed("timeout".into()));
    }
    Ok(())
}

pub const LOCATION_LABEL: &str = "cloud.googleapis.com/location";
const JOB_LABEL: &str = "run.googleapis.com/job";

//! Reads Cloud Run's v1 and v2 replies into one form.

#[rustfmt::skip]
pub mod fields;
pub mod image_index;
pub mod survey;
mod task;
mod v1;
mod v2;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use self::survey::Survey;
use crate::{base::json, job::profile::Egress};

/// The path at which a reply is not what Google's schema says.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed(pub String);

/// What a Job would run, or what an execution ran. `None` is a value that the reply does not prove.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobConfig {
    pub image: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    /// A name has several values if the reply repeats it.
    pub env: BTreeMap<String, Vec<EnvValue>>,
    pub tasks: Option<u64>,
    pub parallelism: Option<u64>,
    pub retries: Option<u64>,
    pub timeout: Option<Duration>,
    pub cpu: Option<String>,
    pub memory: Option<String>,
    pub service_account: String,
    pub cloud_sql: BTreeSet<String>,
    pub vpc: Vpc,
    /// Whatever else affects the run and no intent can declare: a sidecar, a volume, a probe.
    pub additions: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum EnvValue {
    Plain(String),
    /// The secret's short or full name, with any v1 alias resolved.
    Secret {
        name: String,
        version: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Vpc {
    pub interface: Option<Interface>,
    pub connector: Option<String>,
    pub egress: Option<Egress>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Interface {
    pub network: String,
    pub subnetwork: String,
    pub tags: BTreeSet<String>,
}

/// A resource's name, as its reply gives it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Name {
    /// An id or a number.
    pub project: String,
    pub region: String,
    pub job: String,
    pub execution: String,
}

#[derive(Debug)]
pub struct Job {
    pub name: Name,
    pub labels: BTreeMap<String, String>,
    pub deleted: bool,
    pub config: JobConfig,
    pub survey: Survey,
}

#[derive(Debug)]
pub struct Execution {
    /// `None` if the reply's fields disagree about it.
    pub name: Option<Name>,
    pub uid: String,
    pub generation: Option<u64>,
    pub observed_generation: Option<u64>,
    pub deleted: bool,
    pub config: JobConfig,
    pub run: Run,
    pub survey: Survey,
    /// Fields that Google may omit and Strict will not infer.
    pub inferred: Vec<&'static str>,
}

/// How far the run has got.
#[derive(Debug, PartialEq)]
pub struct Run {
    pub completed: Option<Completed>,
    pub reconciling: bool,
    pub started: bool,
    pub completion_time: Option<String>,
    pub running: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub cancelled: u64,
}

/// The `Completed` condition, which alone decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Completed {
    pub status: Status,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    True,
    False,
    InProgress,
    Unrecognised,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    None,
    NonZeroExit,
    Cancelled,
    /// Cancelling, a delayed start, or Google's own retries and waits.
    Waiting,
    Unrecognised,
}

impl Job {
    pub fn read(reply: &Value) -> Result<Self, Malformed> {
        let mut job = if is_v1(reply) { v1::job(reply) } else { v2::job(reply) }?;
        // The documented defaults of a Job. An execution must state its own.
        let config = &mut job.config;
        config.tasks = config.tasks.or(Some(1));
        config.parallelism = config.parallelism.filter(|count| *count > 0).or(config.tasks);
        config.retries = config.retries.or(Some(3));
        config.timeout = config.timeout.or(Some(Duration::from_secs(600)));
        Ok(job)
    }
}

impl Execution {
    pub fn read(reply: &Value) -> Result<Self, Malformed> {
        if is_v1(reply) { v1::execution(reply) } else { v2::execution(reply) }
    }
}

fn is_v1(reply: &Value) -> bool {
    reply.get("apiVersion").is_some()
}

fn typed<T: DeserializeOwned>(value: &Value, root: &str) -> Result<T, Malformed> {
    json::typed(value, root).map_err(|misfit| Malformed(misfit.to_string()))
}

/// The one condition of this type. Its position varies, and a second one is a contradiction.
fn only<T>(conditions: &[T], is_completed: impl Fn(&T) -> bool) -> Result<Option<&T>, Malformed> {
    let mut found = conditions.iter().filter(|condition| is_completed(condition));
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ => Err(Malformed("conditions".into())),
    }
}

/// A count, which Google writes as a number or, where it is 64-bit, as a string.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(try_from = "runwitness_crds::Scalar")]
struct Count(u64);

impl TryFrom<runwitness_crds::Scalar> for Count {
    type Error = &'static str;

    fn try_from(scalar: runwitness_crds::Scalar) -> Result<Self, Self::Error> {
        scalar.to_string().parse().map(Self).map_err(|_| "expected a count")
    }
}

fn count(value: Option<Count>) -> Option<u64> {
    value.map(|Count(count)| count)
}

/// The status fields that v1 and v2 name alike.
#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Progress {
    observed_generation: Option<Count>,
    reconciling: Option<bool>,
    start_time: Option<String>,
    completion_time: Option<String>,
    running_count: Option<Count>,
    succeeded_count: Option<Count>,
    failed_count: Option<Count>,
    cancelled_count: Option<Count>,
    retried_count: Option<Count>,
}

impl Progress {
    fn run(&self, completed: Option<Completed>) -> Run {
        Run {
            completed,
            reconciling: self.reconciling.unwrap_or(false),
            started: self.start_time.is_some(),
            completion_time: self.completion_time.clone(),
            running: count(self.running_count).unwrap_or(0),
            succeeded: count(self.succeeded_count).unwrap_or(0),
            failed: count(self.failed_count).unwrap_or(0),
            cancelled: count(self.cancelled_count).unwrap_or(0),
        }
    }
}

const LOCATION_LABEL: &str = "cloud.googleapis.com/location";
const JOB_LABEL: &str = "run.googleapis.com/job";

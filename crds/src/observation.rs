//! `ExecutionObservation`: the verdict on one execution.

use kube::{CustomResource, KubeSchema, core::Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommonStatus, LocalRef, kind::impl_spec, rules::*, workload::number};

/// Follows one Cloud Run execution. It is Ready only if that execution ran the reviewed bundle and succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "runwitness.dev", version = "v1alpha1", kind = "ExecutionObservation", namespaced)]
#[kube(status = "ExecutionObservationStatus")]
#[x_kube(validation = polls_within_timeout())]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExecutionObservationSpec {
    /// The MigrationJobIntent whose bundle the execution must match.
    pub intent_ref: LocalRef,
    /// Selects the intent's newest retained bundle for this revision.
    #[schemars(length(max = 512))]
    #[x_kube(validation = source_revision())]
    pub source_revision: String,
    /// Selects exactly this one of the intent's bundles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = matches("ASDEPLOY170", DIGEST, "must be sha256: and 64 lowercase hexadecimal digits"))]
    pub bundle_digest: Option<String>,
    /// projects/PROJECT/locations/REGION/jobs/JOB/executions/NAME. `runwitness bind` sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = matches("ASDEPLOY170", EXECUTION, "must be projects/PROJECT/locations/REGION/jobs/JOB/executions/NAME"))]
    pub execution_resource_name: Option<String>,
    /// The revision that the name was bound for. If it is not sourceRevision, the name counts as absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = source_revision())]
    pub execution_source_revision: Option<String>,
    /// How long to observe. Defaults to the longest that the tasks may take, plus 15m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = budget())]
    pub timeout: Option<String>,
    /// The time between reads. The controller reads at most once a second.
    #[serde(default = "default_poll_interval")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = budget())]
    pub poll_interval: String,
    /// Standard reads the v2 API. Strict reads v1, infers no default, and needs projectNumber.
    #[serde(default)]
    pub evidence: EvidencePolicy,
    /// Keeps polling through 404 until the execution first appears.
    #[serde(default)]
    pub await_creation: bool,
    /// Finds the newest execution that has the bundle's image and configuration, unless one is bound.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub discover: bool,
    /// What the execution must be, besides a successful run of the bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<ObservationRules>,
    /// How many receipts status.receipts lists, from 0 to 1000. Every ExecutionReceipt is kept, whatever this says.
    #[serde(default = "number::<100>")]
    #[x_kube(validation = rule("ASDEPLOY170", "self >= 0 && self <= 1000", "must be from 0 to 1000"))]
    pub receipts_kept: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ObservationRules {
    /// Forbid refuses an execution that belongs to another revision, or that a later run puts in doubt. Defaults to Forbid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reuse: Option<ReusePolicy>,
    /// Who may have started the execution, as email addresses in which * is a wildcard. With none, anyone may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub started_by: Vec<String>,
    /// When the release began. An execution that was created earlier is refused. `runwitness set` stamps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub not_before: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReusePolicy {
    Allow,
    #[default]
    Forbid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EvidencePolicy {
    #[default]
    Standard,
    Strict,
}

/// The verdict, and the progress that lets a restarted controller carry on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecutionObservationStatus {
    /// A summary for people. Gate on the Ready condition, which carries the generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<ExecutionState>,
    #[serde(flatten)]
    pub common: CommonStatus,
    /// The logical id of the job in the pinned bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logical_job_id: Option<String>,
    /// The revision that this status is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_revision: Option<String>,
    /// With discover, when the observation was set to that revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision_set_at: Option<String>,
    /// The execution that this status is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_resource_name: Option<String>,
    /// True only if every compared field matched in the last read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub configuration_matched: Option<bool>,
    /// The time of the read that last changed this status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<String>,
    /// The paths of the fields that differ.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mismatched_fields: Vec<String>,
    /// A hash of what is observed. When it changes, the observation starts afresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject_digest: Option<String>,
    /// True if the verdict was reached under rules.reuse: Allow. It is reached anew when that rule goes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reuse_allowed: bool,
    /// The pinned bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle_digest: Option<String>,
    /// The execution's UID, pinned at the first read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_uid: Option<String>,
    /// When the budget ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<String>,
    /// When the observation finished. No more is read after that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<String>,
    /// The execution's logs in the Google Cloud console.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_url: Option<String>,
    /// What the run itself did, even on a mismatch. It informs and never gates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_outcome: Option<ExecutionState>,
    #[serde(flatten)]
    pub run: RunFacts,
    /// The last ten verdicts before this one, and executions that were replaced before theirs, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub previous: Vec<PreviousVerdict>,
    /// The digests of the latest receipts, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub receipts: Vec<String>,
}

/// What the execution says of itself. It informs and never gates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunFacts {
    /// When the execution was created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<String>,
    /// When it began to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<String>,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<String>,
    /// Who started it, if Google gives a well-formed email address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_by: Option<String>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// A fixed word.
    pub cause: FailureCause,
    /// The index of the first task that failed. This and the next two are absent if the tasks could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<i64>,
    /// That task's exit code, unless it is 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// The signal that ended that task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FailureCause {
    NonZeroExit,
    OutOfMemory,
    TimedOut,
    Signal,
    Internal,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExecutionState {
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Unknown,
}

impl ExecutionState {
    /// A final verdict stands for its subject, whatever happens later.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviousVerdict {
    /// The revision that was observed.
    pub source_revision: String,
    /// The execution that was observed.
    pub execution_resource_name: String,
    /// The bundle that it was compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle_digest: Option<String>,
    /// The verdict.
    pub state: ExecutionState,
    /// Its code.
    pub diagnostic_code: String,
    /// When it was reached.
    pub finished_at: String,
}

impl_spec!(ExecutionObservation, ExecutionObservationSpec, ExecutionObservationStatus);

fn default_poll_interval() -> String {
    "5s".into()
}

fn budget() -> Rule {
    let bounds = "d > duration('0s') && d <= duration('4294967294ms')";
    duration("ASDEPLOY170", bounds, "must be a positive duration of at most 4294967294ms")
}

fn polls_within_timeout() -> Rule {
    let condition = "!has(self.timeout) || duration(self.pollInterval) <= duration(self.timeout)";
    rule("ASDEPLOY170", condition, "pollInterval must be at most the timeout")
}

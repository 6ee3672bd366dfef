//! The status of a `Release`. It holds all that the controller knows, so a restart loses nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CommonStatus, Input};

/// Each claim of the release, and what the controller has seen of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    /// A summary for people. Gate on the Ready condition, which carries the generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<ReleaseState>,
    #[serde(flatten)]
    pub common: CommonStatus,
    /// The image that this status is about, shortened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// The first claim that is not proven, with its Job or service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unproven: Option<String>,
    /// The claims, as `runwitness prove --json` gives them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("items" = {"type": "object", "x-kubernetes-preserve-unknown-fields": true}))]
    pub claims: Vec<Value>,
    /// The logs of the migration, in the Google Cloud console.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_url: Option<String>,
    /// The name of the ExecutionReceipt that was stored when this release was first proven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
    /// A hash of the release and of its intents. When it changes, the status starts afresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject_digest: Option<String>,
    /// When the controller first saw this release. The timeout counts from then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began_at: Option<String>,
    /// The intents and profiles that were used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
    /// What the last check came to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_check: Option<LastCheck>,
    /// What the controller saw earlier, and Google no longer shows.
    #[serde(default, skip_serializing_if = "SeenEarlier::is_empty")]
    pub seen_earlier: SeenEarlier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReleaseState {
    Pending,
    Proven,
    Failed,
    TimedOut,
    Superseded,
    Drifted,
    Unknown,
    Suspended,
    Invalid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastCheck {
    /// The state that the check found, before the timeout is applied.
    pub state: ReleaseState,
    /// The reason of what stands in the way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What it found.
    pub message: String,
    /// A hash of the release's Jobs and services on Cloud Run. While it stays the same, so does the result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The scheduled Jobs that have a successWithin.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub successes_due: Vec<SuccessDue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SuccessDue {
    /// The Job.
    pub job: String,
    /// When its next success is due. It is absent if the Job's runs could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeenEarlier {
    /// The runs that matched their Job before it was edited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ordinary_runs: Vec<OrdinaryRun>,
    /// The revisions that were seen without traffic, as in a blue/green release.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrouted_revisions: Vec<UnroutedRevision>,
}

impl SeenEarlier {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OrdinaryRun {
    /// The Job's full name.
    pub job: String,
    /// The execution's UID.
    pub uid: String,
    /// How it compared with the declared migration.
    pub kind: RunKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunKind {
    Migration,
    EarlierAttempt,
    Plain,
    Allowed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnroutedRevision {
    /// The revision's name.
    pub revision: String,
    /// Its UID.
    pub uid: String,
    /// The last generation of its service at which it had still had no traffic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// It had no traffic before this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_traffic_before: Option<String>,
}

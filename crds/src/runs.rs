//! What an intent's status keeps of its Job's runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunsStatus {
    #[serde(flatten)]
    pub ledger: RunLedger,
    /// The executions that matched no bundle or overlapped another, newest first, until each is acknowledged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreviewed: Vec<UnreviewedRun>,
    /// How many more there is no room for. They are named as others are acknowledged.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub more_unreviewed: i64,
}

/// How far the Job's list has been gone through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunLedger {
    /// The Job's full name.
    pub job: String,
    /// Every execution that was created up to this time has ended and was judged, or is from before the intent.
    pub settled_through: String,
    /// How many executions the Job is known to have had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<i64>,
    /// The last execution that the Job named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub newest: Option<String>,
    /// The executions since settledThrough.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<OpenRun>,
    /// Why the list could not be gone through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// While an execution is still to be judged, the digest of the oldest bundle that it may match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oldest_bundle: Option<String>,
    /// The digest of the bundle that the unreviewed executions were last compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged_against: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenRun {
    /// Its name, as gcloud prints it.
    pub execution: String,
    /// What has been made of it so far.
    pub review: Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Review {
    Pending,
    Matched,
    Raised,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnreviewedRun {
    /// Its name, as gcloud prints it.
    pub execution: String,
    /// Why it was raised.
    pub cause: UnreviewedCause,
    /// The paths in which it differs from the intent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// Who started it, if Google gives a well-formed email address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum UnreviewedCause {
    MatchesNoBundle,
    Overlapped,
    Deleted,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

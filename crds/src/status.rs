//! The parts of a status that several kinds share.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommonStatus {
    /// The generation that this status describes, or -1 before the first reconcile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready is always present. Reconciling and Stalled are present only while true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// The current diagnostic. `runwitness explain CODE` describes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnostic_code: Option<String>,
    /// The last value of the runwitness.dev/requestedAt annotation whose result this status holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
}

impl CommonStatus {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    pub fn is_true(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == ConditionStatus::True)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect that the condition reports.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: ConditionStatus,
    /// The CamelCase name of the diagnostic, or of the healthy state.
    pub reason: String,
    /// Fixed text and field paths. It never holds a value.
    pub message: String,
    /// When the status of this condition last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
    /// The generation that was evaluated.
    pub observed_generation: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

/// What a kind that renders a bundle reports about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleStatus {
    /// The newest bundle. It is the spec's only while the Rendered condition is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<CurrentBundle>,
    /// Earlier bundles that are still kept, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<BundleRef>,
    /// The other objects that were evaluated. The status is current only while they are unchanged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
}

/// What a service and a preview report about their plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanStatus {
    #[serde(flatten)]
    pub bundles: BundleStatus,
    /// create, update, no_change, conflict or unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The revision that has, or will have, the declared configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The URL, exactly as Cloud Run gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The paths of the fields that the plan changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drifted_fields: Vec<String>,
    /// A hash of what the plan was made for. When that changes, the plan is withdrawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject_digest: Option<String>,
    /// The last generation that the cloud matched. Until that is the current one, drift is AwaitingApply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_matched_generation: Option<i64>,
    /// The time of the read that last changed the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<String>,
    /// Always not-independently-verified: project and IAP policies cannot be read with a GET.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authorization: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleRef {
    /// sha256: and the hash of the plan file.
    pub digest: String,
    /// The immutable ConfigMap that holds the files.
    pub config_map_name: String,
    /// The revision that the bundle was rendered for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source_revision: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CurrentBundle {
    #[serde(flatten)]
    pub reference: BundleRef,
    /// Each file and its hash.
    pub artifacts: Vec<ArtifactHash>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArtifactHash {
    /// The file's name, and its key in the ConfigMap.
    pub name: String,
    /// The hash of its bytes, in hexadecimal.
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// The object's kind.
    pub kind: String,
    /// Its name, in this namespace.
    pub name: String,
    /// Its UID when it was evaluated.
    pub uid: String,
    /// Its generation when it was evaluated.
    pub generation: i64,
}

/// Another object in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(deny_unknown_fields)]
pub struct LocalRef {
    /// The object's name.
    #[schemars(length(max = 512))]
    #[x_kube(validation = crate::rules::matches("ASDEPLOY101", crate::rules::OBJECT_NAME, "must be an object's name"))]
    pub name: String,
}

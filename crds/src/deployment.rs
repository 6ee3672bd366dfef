//! `DeploymentIntent`: several jobs in one bundle.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BundleStatus, CommonStatus, IntentState, LocalRef, kind::impl_spec, rules::*};

/// Joins several MigrationJobIntents in one bundle, because two bundles cannot share an OpenTofu root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "runwitness.dev", version = "v1alpha1", kind = "DeploymentIntent", namespaced)]
#[kube(status = "DeploymentIntentStatus")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeploymentIntentSpec {
    /// The revision that every member must have before anything is rendered.
    #[schemars(length(max = 512))]
    #[x_kube(validation = source_revision())]
    pub source_revision: String,
    /// The MigrationJobIntents to join. They must share one profile.
    #[schemars(length(max = 256))]
    #[x_kube(validation = rule("ASDEPLOY118", "size(self) > 0", "name at least one job"))]
    #[x_kube(validation = rule("ASDEPLOY117", "self.all(a, self.exists_one(b, a == b))", "a job is named twice"))]
    pub job_refs: Vec<LocalRef>,
}

/// The joint bundle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeploymentIntentStatus {
    /// Pending, Invalid or Rendered. This kind reads no cloud.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<IntentState>,
    #[serde(flatten)]
    pub common: CommonStatus,
    #[serde(flatten)]
    pub bundles: BundleStatus,
}

impl_spec!(DeploymentIntent, DeploymentIntentSpec, DeploymentIntentStatus);

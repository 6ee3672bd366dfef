//! `ServiceIntent`: one stage of one Cloud Run service, and what it stands on.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema, core::Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommonStatus, LocalRef, PlanStatus, Workload, default_interval, kind::impl_spec, rules::*};

/// One stage of a Cloud Run service, named APP-STAGE unless it gives a name. It is planned and verified; the pipeline applies the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "runwitness.dev", version = "v1alpha1", kind = "ServiceIntent", namespaced)]
#[kube(status = "ServiceIntentStatus")]
#[x_kube(validation = rule("RW202", "has(self.name) || size(self.app) + size(self.stage) < 49", "APP-STAGE must be at most 49 characters"))]
#[x_kube(validation = no_secret_shaped(has_no_secret_shaped_name("self.service.env")))]
#[x_kube(validation = no_secret_shaped(has_harmless_database_url("self.service.env")))]
#[x_kube(validation = in_each_sidecar(has_no_secret_shaped_name))]
#[x_kube(validation = in_each_sidecar(has_harmless_database_url))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServiceIntentSpec {
    /// The application: a DNS label of at most 40 characters, without "--".
    #[schemars(length(max = 512))]
    #[x_kube(validation = name_part(40))]
    pub app: String,
    /// The stage: a DNS label of at most 20 characters, without "--".
    #[schemars(length(max = 512))]
    #[x_kube(validation = name_part(20))]
    pub stage: String,
    /// The service's name, in place of APP-STAGE. At most 49 characters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = rule("RW202", format!("size(self) <= 49 && {}", test("self", RESOURCE_NAME)), "must be a DNS label of at most 49 characters"))]
    pub name: Option<String>,
    /// The Google Cloud project id.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(PROJECT, "a project id"))]
    pub project: String,
    /// The Cloud Run region.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(REGION, "a region"))]
    pub region: String,
    /// The full commit hash of this release.
    #[schemars(length(max = 512))]
    #[x_kube(validation = source_revision())]
    pub source_revision: String,
    /// What runs, and who may reach it.
    pub service: Workload,
    /// Names in env that look like secrets, and are not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 256)))]
    pub not_secret: Vec<String>,
    /// What must exist around the service. It is rendered as OpenTofu.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foundations: Option<Foundations>,
    /// A canary or a split. Unset, this revision gets all traffic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<TrafficSpec>,
    /// Migrations that must be proven before this revision is created or its share is raised.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub requires: Vec<Requirement>,
    /// Takes over a service that has no owner's labels.
    #[serde(default)]
    pub adopt: bool,
    /// Paths of live settings that a rollout may remove, as a plan lists them. * is a wildcard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 512)))]
    pub discard: Vec<String>,
    /// How often the service is compared. At least 10s.
    #[serde(default = "default_interval")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = interval())]
    pub interval: String,
    /// Stops reading and planning.
    #[serde(default)]
    pub suspend: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Foundations {
    /// Enables the APIs that the stack needs.
    #[serde(default)]
    pub enable_apis: bool,
    /// Further APIs to enable, such as pubsub.googleapis.com.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apis: Vec<String>,
    /// Resource Manager tags of the project, as PARENT/key: value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// Buckets to create, by key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub buckets: BTreeMap<String, Bucket>,
    /// Secrets to create, without values, by key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, ManagedSecret>,
    /// A Docker repository to create in Artifact Registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<Repository>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Bucket {
    /// The bucket's name.
    pub name: String,
    /// Defaults to the region.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// STANDARD, NEARLINE, COLDLINE or ARCHIVE.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_class: Option<String>,
    /// Keeps objects that are replaced.
    #[serde(default)]
    pub versioning: bool,
    /// Deletes objects of this age.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_after_days: Option<i64>,
    /// Labels besides the owner's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ManagedSecret {
    /// The secret's id. Defaults to the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Who may add versions, such as group:team@example.com.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adders: Vec<String>,
    /// Where it is replicated. Defaults to the region; an empty list lets Google choose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locations: Option<Vec<String>>,
    /// Labels besides the owner's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repository {
    /// The repository's id.
    pub name: String,
    /// Defaults to the region.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = rule("RW203", "!has(self.canary) || !has(self.split)", "give canary or split, not both"))]
#[serde(deny_unknown_fields)]
pub struct TrafficSpec {
    /// Gives this revision a part of the traffic. Removing it is the promotion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
    /// Exact shares that sum to 100. This is how to roll back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100))]
    #[x_kube(validation = rule("RW203", "self.all(s, s.percent >= 0 && s.percent <= 100) && self.map(s, s.percent).sum() == 100", "the shares must sum to 100"))]
    pub split: Option<Vec<SplitEntry>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(deny_unknown_fields)]
pub struct Canary {
    /// From 1 to 99.
    #[x_kube(validation = rule("RW203", "self >= 1 && self <= 99", "must be from 1 to 99"))]
    pub percent: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SplitEntry {
    /// A revision, a tag, or latest. Latest is this intent's own revision, and never a preview's.
    pub target: String,
    /// Its share.
    pub percent: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Requirement {
    /// An ExecutionObservation that must be Ready for this source revision.
    pub observation_ref: LocalRef,
}

/// The plan, and what serves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceIntentStatus {
    /// A summary for people. Gate on the conditions, which carry the generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<ServiceState>,
    #[serde(flatten)]
    pub common: CommonStatus,
    #[serde(flatten)]
    pub plan: PlanStatus,
    /// The revisions that serve, and their shares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub serving: Vec<Share>,
    /// The last ten revisions that served and no longer do, newest first, each with the share that it last had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub served_before: Vec<Share>,
    /// The URL of the tag canary, exactly as Cloud Run gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary_url: Option<String>,
    /// The service's tags that no PreviewRevision declares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undeclared_tags: Vec<String>,
    /// The dataset roles and tags that were asked for and may be in place. OpenTofu does not revoke these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<String>,
    /// The last image whose required migrations were all proven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub migrated_image: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    /// The revision's name.
    pub revision: String,
    /// Its share.
    pub percent: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ServiceState {
    Pending,
    Invalid,
    Matched,
    Drifted,
    Missing,
    Refused,
    Unknown,
}

impl_spec!(ServiceIntent, ServiceIntentSpec, ServiceIntentStatus);

fn name_part(longest: usize) -> Rule {
    let condition =
        format!("size(self) <= {longest} && !self.contains('--') && {}", test("self", RESOURCE_NAME));
    rule("RW202", condition, &format!("must be a DNS label of at most {longest} characters, without '--'"))
}

fn in_each_sidecar(condition_on_env: fn(&str) -> String) -> Rule {
    let each = condition_on_env("self.service.sidecars[s].env");
    no_secret_shaped(format!("!has(self.service.sidecars) || self.service.sidecars.all(s, {each})"))
}

//! `PreviewRevision`: a revision with its own URL and no traffic.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommonStatus, PlanStatus, SecretRef, kind::impl_spec, rules::*};

/// A revision of an existing service for one pull request, under a tag. It never gets traffic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "runwitness.dev", version = "v1alpha1", kind = "PreviewRevision", namespaced)]
#[kube(status = "PreviewRevisionStatus")]
#[x_kube(validation = rule("RW202", "!has(self.tag) || size(self.service) + size(self.tag) <= 46", "service and tag must be at most 46 characters together"))]
#[x_kube(validation = rule("ASDEPLOY102", "has(self.image) || self.ensure == 'Absent'", "image is required unless ensure is Absent"))]
#[x_kube(validation = no_secret_shaped(has_no_secret_shaped_name("self.env")))]
#[x_kube(validation = no_secret_shaped(has_harmless_database_url("self.env")))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PreviewRevisionSpec {
    /// The Google Cloud project id.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(PROJECT, "a project id"))]
    pub project: String,
    /// The Cloud Run region.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(REGION, "a region"))]
    pub region: String,
    /// The service's name. It must exist.
    #[schemars(length(max = 512))]
    #[x_kube(validation = matches("RW202", RESOURCE_NAME, "must be a service's name"))]
    pub service: String,
    /// The image, as registry/repository@sha256:DIGEST. It is not needed with ensure: Absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    pub image: Option<String>,
    /// Settings that are added to the template's, or replace them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 4096))]
    #[x_kube(validation = setting_names(), validation = no_reserved_setting())]
    pub env: BTreeMap<String, String>,
    /// Names in env that look like secrets, and are not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 256)))]
    pub not_secret: Vec<String>,
    /// Secret Manager references, by variable. A preview mounts no files.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, SecretRef>,
    /// The container that gets the image and the variables. Defaults to the one with the port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The tag in its URL, of at least three characters. Defaults to the object's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = rule("RW202", format!("size(self) >= 3 && !(self in ['canary', 'latest']) && {}", test("self", RESOURCE_NAME)), "must be a DNS label of at least 3 characters, and neither canary nor latest"))]
    pub tag: Option<String>,
    /// Allows pinning traffic that follows LATEST. Later deploys then get no traffic by themselves.
    #[serde(default)]
    pub pin_latest: bool,
    /// Allows copying the live template's plain variables and arguments into the bundle's ConfigMap.
    #[serde(default)]
    pub copy_live_template: bool,
    /// Renders a request only once the annotation runwitness.dev/approved names the revision.
    #[serde(default)]
    pub production: bool,
    /// Absent plans to remove the tag. For a deleted object, the ServiceIntent's discard can.
    #[serde(default)]
    pub ensure: Ensure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Ensure {
    #[default]
    Present,
    Absent,
}

/// The plan, and the preview's URL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PreviewRevisionStatus {
    /// A summary for people. Gate on the conditions, which carry the generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<PreviewState>,
    #[serde(flatten)]
    pub common: CommonStatus,
    #[serde(flatten)]
    pub plan: PlanStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PreviewState {
    Matched,
    Changed,
    Missing,
    Refused,
    Unknown,
}

impl_spec!(PreviewRevision, PreviewRevisionSpec, PreviewRevisionStatus);

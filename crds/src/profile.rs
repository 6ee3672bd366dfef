//! `BindingProfile`: the Google Cloud names behind an environment's logical ids.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema, core::Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommonStatus, Scalar, kind::impl_spec, rules::*};

/// Binds the logical ids of one environment to names in Google Cloud. It holds identifiers, never secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "runwitness.dev", version = "v1alpha1", kind = "BindingProfile", namespaced)]
#[kube(status = "BindingProfileStatus")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BindingProfileSpec {
    /// The profile format. Always "1.0".
    #[serde(default = "schema_version")]
    #[x_kube(validation = rule("ASDEPLOY133", "self == '1.0'", "must be \"1.0\""))]
    pub schema_version: String,
    /// Must equal the environment of every intent that uses this profile.
    #[schemars(length(max = 512))]
    #[x_kube(validation = environment_given(), validation = environment_fits_label())]
    pub environment: String,
    /// The Google Cloud project id.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(PROJECT, "a project id"))]
    pub project: String,
    /// The project's number. Needed for Strict evidence, and for names that Google spells with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = positive_number())]
    pub project_number: Option<Scalar>,
    /// The Cloud Run region.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(REGION, "a region"))]
    pub region: String,
    /// Logical job id to Cloud Run Job name. No two names may be alike.
    #[schemars(extend("maxProperties" = 256, "additionalProperties" = {"type": "string", "maxLength": 128}))]
    #[x_kube(validation = logical_keys(), validation = job_names(), validation = distinct_job_names())]
    pub jobs: BTreeMap<String, String>,
    /// The Cloud SQL instance, as project:region:instance. Needed when an intent requires the socket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = matches("ASDEPLOY135", CLOUD_SQL, "must be project:region:instance"))]
    pub cloud_sql_instance_connection_name: Option<String>,
    /// VPC access. Needed when an intent requires a private network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkSpec>,
    /// Logical id to service account email.
    #[schemars(extend("maxProperties" = 1024, "additionalProperties" = {"type": "string", "maxLength": 128}))]
    #[x_kube(validation = logical_keys(), validation = service_accounts())]
    pub service_accounts: BTreeMap<String, String>,
    /// Logical id to Secret Manager secret.
    #[schemars(extend("maxProperties" = 1024))]
    #[x_kube(validation = logical_keys())]
    pub secrets: BTreeMap<String, SecretSpec>,
}

/// Either Direct VPC (network and subnetwork) or a connector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = one_route())]
#[serde(deny_unknown_fields)]
pub struct NetworkSpec {
    /// projects/PROJECT/global/networks/NAME. The project may be a Shared VPC host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(NETWORK, "projects/PROJECT/global/networks/NAME"))]
    pub network: Option<String>,
    /// projects/PROJECT/regions/REGION/subnetworks/NAME.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(SUBNETWORK, "projects/PROJECT/regions/REGION/subnetworks/NAME"))]
    pub subnetwork: Option<String>,
    /// Network tags, for Direct VPC only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 128)))]
    #[x_kube(validation = rule("ASDEPLOY141", format!("self.all(t, {})", test("t", RESOURCE_NAME)), "each must be a network tag"))]
    pub tags: Vec<String>,
    /// projects/PROJECT/locations/REGION/connectors/NAME.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(CONNECTOR, "projects/PROJECT/locations/REGION/connectors/NAME"))]
    pub connector: Option<String>,
    /// Which traffic goes through the VPC.
    #[schemars(extend("enum" = ["PRIVATE_RANGES_ONLY", "ALL_TRAFFIC"]))]
    pub egress: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = rule("ASDEPLOY137", "has(self.version) == (self.versionMode == 'pinned')", "give a version if, and only if, versionMode is pinned"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretSpec {
    /// The secret's id in the profile's project.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(SECRET_ID, "a secret id"))]
    pub secret_id: String,
    /// Whether an execution reads the latest version or a pinned one.
    #[schemars(extend("enum" = ["latest", "pinned"]))]
    pub version_mode: String,
    /// The version number, when pinned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxLength" = 32))]
    #[x_kube(validation = positive_number())]
    pub version: Option<Scalar>,
}

/// Whether the profile is valid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BindingProfileStatus {
    /// Valid or Invalid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<ProfileState>,
    #[serde(flatten)]
    pub common: CommonStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ProfileState {
    Valid,
    Invalid,
}

impl_spec!(BindingProfile, BindingProfileSpec, BindingProfileStatus);

pub fn schema_version() -> String {
    "1.0".into()
}

fn job_names() -> Rule {
    rule(
        "ASDEPLOY141",
        format!("self.all(k, {})", test("self[k]", RESOURCE_NAME)),
        "each value must be a Job name",
    )
}

fn distinct_job_names() -> Rule {
    rule("ASDEPLOY158", "self.all(a, self.exists_one(b, self[a] == self[b]))", "two jobs have one name")
}

fn service_accounts() -> Rule {
    let condition = format!("self.all(k, {})", test("self[k]", SERVICE_ACCOUNT));
    rule("ASDEPLOY142", condition, "each value must be a service account's email")
}

fn one_route() -> Rule {
    let condition = "has(self.connector) \
        ? !has(self.network) && !has(self.subnetwork) && (!has(self.tags) || size(self.tags) == 0) \
        : has(self.network) && has(self.subnetwork)";
    rule("ASDEPLOY141", condition, "give network and subnetwork, or a connector alone")
}

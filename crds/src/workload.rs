//! The `service` block of a `ServiceIntent`: what runs, and who may reach it.

use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Scalar, job::yes, rules::*};

/// Gives serde a default that is a constant.
pub(crate) fn number<const N: i64>() -> i64 {
    N
}

fn one_cpu() -> Scalar {
    Scalar::Integer(1)
}

fn default_memory() -> String {
    "512Mi".into()
}

fn internal() -> Ingress {
    Ingress::Internal
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = rule("RW201", "self.minInstances >= 0 && self.minInstances <= self.maxInstances", "minInstances must be from 0 to maxInstances"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Workload {
    /// The image, as registry/repository@sha256:DIGEST.
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    pub image: String,
    /// The email of the account that the service runs as.
    #[schemars(length(max = 512))]
    #[x_kube(validation = matches("ASDEPLOY142", SERVICE_ACCOUNT, "must be a service account's email"))]
    pub service_account: String,
    /// Replaces the image's entrypoint. Each word is an item.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Arguments, in order. They are stored in the bundle, so they must hold no secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Cloud SQL instances, each PROJECT:REGION:INSTANCE or a bare name. Their sockets are under /cloudsql.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cloud_sql: Vec<String>,
    /// How it reaches a VPC network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vpc: Option<Vpc>,
    /// Labels of the service and of its revisions. They may have others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Sends a client's requests to the same instance where possible.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_affinity: Option<bool>,
    /// Adds CPU while an instance starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup_cpu_boost: Option<bool>,
    /// Audiences that a caller's token may name, besides the service's URL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub custom_audiences: Vec<String>,
    /// Unset, Cloud Run chooses. A bucket needs gen2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_environment: Option<Generation>,
    /// Another spelling of cpuIdle, which is true for request-based.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub billing: Option<Billing>,
    /// The port that requests go to.
    #[serde(default = "number::<8080>")]
    #[x_kube(validation = within(1, 65_535))]
    pub port: i64,
    /// From "0.08" to 1, or 2, 4, 6 or 8.
    #[serde(default = "one_cpu")]
    pub cpu: Scalar,
    /// From 128Mi to 32Gi. Above 4, 8, 16 and 24Gi it needs 2, 4, 6 and 8 CPUs.
    #[serde(default = "default_memory")]
    pub memory: String,
    /// Whether CPU is allocated only during requests. Unset, it is so unless there is a sidecar or a collector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_idle: Option<bool>,
    /// The limit of one request.
    #[serde(default = "number::<300>")]
    #[x_kube(validation = within(1, 3600))]
    pub timeout_seconds: i64,
    /// Requests at once in one instance. Unset it is 80, or 1 below one CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = within(1, 1000))]
    pub concurrency: Option<i64>,
    /// Instances that stay warm.
    #[serde(default)]
    pub min_instances: i64,
    /// The most instances of one revision.
    #[serde(default = "number::<10>")]
    #[x_kube(validation = within(1, 1000))]
    pub max_instances: i64,
    /// Whether anyone may call it without signing in.
    #[serde(default)]
    pub public: bool,
    /// Where requests may come from. Defaults to all, but a live service's narrower ingress is widened only if this is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ingress: Option<Ingress>,
    /// Settings that are not secret. Secret-shaped and reserved names are refused.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 4096))]
    #[x_kube(validation = setting_names(), validation = no_reserved_setting())]
    pub env: BTreeMap<String, String>,
    /// Secret Manager references, by variable. One with a path is a file instead.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, SecretRef>,
    /// HTTP probes. Unset, Cloud Run only checks that the port opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check: Option<HealthCheck>,
    /// Cloud Storage buckets to mount, by volume name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub volumes: BTreeMap<String, Volume>,
    /// Whether to create the service account, and what to grant it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// Identity-Aware Proxy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iap: Option<Iap>,
    /// Resource Manager tags of the service, as PARENT/key: value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// Further containers, by name. A service has ten containers at most.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 10))]
    pub sidecars: BTreeMap<String, Sidecar>,
    /// An OpenTelemetry collector as a sidecar.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub otel_collector: Option<Collector>,
    /// How the service is first created, until its tags have taken effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bootstrap: Option<Bootstrap>,
}

impl Workload {
    /// Whether CPU is allocated only during requests, if either spelling says.
    pub fn declared_cpu_idle(&self) -> Option<bool> {
        self.cpu_idle.or(self.billing.map(|billing| billing == Billing::RequestBased))
    }
}

/// Direct VPC egress through a network or a subnet, or else a connector. A bare name is in the stage's project and region.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = rule("RW201", "has(self.connector) ? !has(self.network) && !has(self.subnet) && !has(self.networkTags) : has(self.network) || has(self.subnet)", "give network, subnet and networkTags, or connector"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Vpc {
    /// A network's name, or its full name. Defaults to the subnet's network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    /// A subnet's name, or its full name. Defaults to the one with the network's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subnet: Option<String>,
    /// Network tags, which firewall rules can name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub network_tags: Vec<String>,
    /// A Serverless VPC Access connector's name, or its full name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connector: Option<String>,
    /// Which traffic goes through the VPC.
    #[serde(default)]
    pub egress: Egress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Egress {
    #[default]
    PrivateRangesOnly,
    AllTraffic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Generation {
    Gen1,
    Gen2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Billing {
    RequestBased,
    InstanceBased,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ingress {
    #[default]
    All,
    Internal,
    InternalAndCloudLoadBalancing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretRef {
    /// A secret's id, or projects/PROJECT/secrets/ID.
    pub secret: String,
    /// A number, or latest. Unset, a service's variable is pinned to the newest enabled version; all else is latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Scalar>,
    /// The file to mount it as. Each needs a folder of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HealthCheck {
    /// The path to GET.
    pub path: String,
    /// By default every 10s, with a limit of 3s, up to 12 failures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup: Option<Probe>,
    /// By default every 30s, with a limit of 3s, up to 3 failures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub liveness: Option<Probe>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Probe {
    /// False leaves the probe out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The wait before the first try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_delay_seconds: Option<i64>,
    /// The time between tries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<i64>,
    /// The limit of one try. At most the period.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i64>,
    /// How many tries in a row must fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Volume {
    /// The bucket's name.
    pub bucket: String,
    /// Where the main container sees it.
    pub mount_path: String,
    /// Mounts it read-only, and grants only reading.
    #[serde(default)]
    pub read_only: bool,
    /// Cloud Storage FUSE options.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mount_options: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Identity {
    /// Whether the foundations create the account.
    #[serde(default)]
    pub create: bool,
    /// The display name of an account that is created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    /// Grants beyond those that secrets, volumes and the collector imply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<Role>,
}

/// A role, on exactly one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Role {
    /// roles/NAME, or a custom role's full name.
    pub role: String,
    /// A project id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// A bucket's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<String>,
    /// A secret's id, or projects/PROJECT/secrets/ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// A BigQuery dataset, as DATASET, PROJECT.DATASET or PROJECT:DATASET.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Iap {
    /// False turns it off.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// Who may pass, such as group:team@example.com.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Sidecar {
    /// The image, by digest.
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    pub image: String,
    /// Replaces the image's entrypoint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Arguments, in order. They are stored in the bundle, so they must hold no secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Its CPU.
    #[serde(default = "one_cpu")]
    pub cpu: Scalar,
    /// Its memory.
    #[serde(default = "default_memory")]
    pub memory: String,
    /// Settings that are not secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 256))]
    #[schemars(extend("additionalProperties" = {"type": "string", "maxLength": VALUE_BOUND}))]
    pub env: BTreeMap<String, String>,
    /// Secret Manager references, by variable.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, SecretRef>,
    /// The service's volumes that it sees, as name: mount path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub volumes: BTreeMap<String, String>,
    /// A start-up probe: every 5s, with a limit of 3s, up to 24 failures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check: Option<SidecarCheck>,
    /// Whether the main container waits for it. Cloud Run can wait only for a sidecar with a healthCheck.
    #[serde(default = "yes")]
    pub start_before_app: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SidecarCheck {
    /// The port to probe.
    pub port: i64,
    /// The path to GET. Unset, the port only has to open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Collector {
    /// False leaves it out.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// The collector's image, by digest. Required while it is enabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Its CPU.
    #[serde(default = "one_cpu")]
    pub cpu: Scalar,
    /// Its memory.
    #[serde(default = "default_memory")]
    pub memory: String,
    /// Its YAML configuration, which must serve health checks on 13133. Unset, OTLP goes to Google Cloud.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bootstrap {
    /// The ingress at first.
    #[serde(default = "internal")]
    pub ingress: Ingress,
    /// A placeholder image to run at first, by digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}

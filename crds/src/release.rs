//! `Release`: everything that ships together, and whether it is proven now.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema, core::Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LocalRef, ReleaseStatus, kind::impl_spec, rules::*};

/// Watches a release on Cloud Run, whatever deploys it. It is Ready while `runwitness prove` would pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "runwitness.dev", version = "v1alpha1", kind = "Release", namespaced)]
#[kube(status = "ReleaseStatus")]
#[x_kube(validation = has_a_member(), validation = no_job_twice())]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReleaseSpec {
    /// The Google Cloud project id of each member that does not have a full name.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(PROJECT, "a project id"))]
    pub project: String,
    /// The region of each member that does not have a full name.
    #[schemars(length(max = 512))]
    #[x_kube(validation = identifier(REGION, "a region"))]
    pub region: String,
    /// The image that was built, as registry/repository@sha256:DIGEST. Each member has it, unless it names its own.
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    pub image: String,
    /// The commit that is released. The receipt and the metrics carry it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = source_revision())]
    pub source_revision: Option<String>,
    /// When the release began. A migration that was started earlier does not count. `runwitness set` stamps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub not_before: Option<String>,
    /// The Jobs that must have run the image and succeeded, before it gets any traffic.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = each_once())]
    pub migrations: Vec<ReleaseMigration>,
    /// The services that must serve the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = each_once())]
    pub services: Vec<ReleaseService>,
    /// The worker pools that must run the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = each_once())]
    pub worker_pools: Vec<ReleaseWorkerPool>,
    /// The Jobs that a schedule starts, and that must not be left on an old image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = each_once())]
    pub scheduled_jobs: Vec<ReleaseScheduledJob>,
    /// The time between checks, once the release is out. At least 10s.
    #[serde(default = "default_interval")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = interval())]
    pub interval: String,
    /// How long the pipeline may take, from when the controller first sees this release.
    #[serde(default = "default_timeout")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = positive_duration())]
    pub timeout: String,
    /// Stops the checks. The Release is then not Ready.
    #[serde(default)]
    pub suspend: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReleaseMigration {
    /// The Job's name, or projects/PROJECT/locations/REGION/jobs/NAME.
    #[schemars(length(max = 200))]
    #[x_kube(validation = member_name("jobs"))]
    pub name: String,
    /// Its own image, if that is not the release's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    pub image: Option<String>,
    /// The MigrationJobIntent whose configuration the run must have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intent_ref: Option<LocalRef>,
    /// The arguments that the pipeline starts the Job with, if it overrides the Job's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Vec<String>>,
    /// The variables that the pipeline starts the Job with, or that change with each release.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// Lists of arguments that other runs may have, such as [[seed]]. Those runs must not fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_args: Vec<Vec<String>>,
    /// The names of the variables that other runs may override.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 256)))]
    #[x_kube(validation = rule("RW161", "self.all(name, name != '' && !name.contains('='))", "must be names, with no values"))]
    pub allow_env: Vec<String>,
    /// Who may have started the migration, as email addresses in which * is a wildcard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub started_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReleaseService {
    /// The service's name, or projects/PROJECT/locations/REGION/services/NAME.
    #[schemars(length(max = 200))]
    #[x_kube(validation = member_name("services"))]
    pub name: String,
    /// Its own image, if that is not the release's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    pub image: Option<String>,
    /// The ServiceIntent whose configuration the service must have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intent_ref: Option<LocalRef>,
    /// The least share of the traffic that must have the image, for a canary. Defaults to 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = percentage())]
    pub percent: Option<i64>,
    /// The revisions that must serve. Defaults to the newest with the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(max = 64)))]
    #[x_kube(validation = revision_names())]
    pub revisions: Vec<String>,
    /// Any lets the image have traffic before the migrations.
    #[serde(default)]
    pub order: ReleaseOrder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReleaseWorkerPool {
    /// The pool's name, or projects/PROJECT/locations/REGION/workerPools/NAME.
    #[schemars(length(max = 200))]
    #[x_kube(validation = member_name("workerPools"))]
    pub name: String,
    /// Its own image, if that is not the release's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    pub image: Option<String>,
    /// The least share of the instances that must have the image. Defaults to 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = percentage())]
    pub percent: Option<i64>,
    /// The revisions that must run. Defaults to the newest with the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(max = 64)))]
    #[x_kube(validation = revision_names())]
    pub revisions: Vec<String>,
    /// Any lets the image run before the migrations.
    #[serde(default)]
    pub order: ReleaseOrder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReleaseScheduledJob {
    /// The Job's name, or projects/PROJECT/locations/REGION/jobs/NAME.
    #[schemars(length(max = 200))]
    #[x_kube(validation = member_name("jobs"))]
    pub name: String,
    /// Its own image, if that is not the release's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    pub image: Option<String>,
    /// The longest time that may pass without a successful run, such as 25h. It sets the condition JobsOnTime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = positive_duration())]
    pub success_within: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReleaseOrder {
    #[default]
    MigrationFirst,
    Any,
}

fn default_interval() -> String {
    "1m".into()
}

fn default_timeout() -> String {
    "1h".into()
}

fn has_a_member() -> Rule {
    let has = ["migrations", "services", "workerPools", "scheduledJobs"]
        .map(|list| format!("has(self.{list}) && size(self.{list}) > 0"));
    rule(
        "RW161",
        has.join(" || "),
        "a Release needs a migration, a service, a worker pool or a scheduled Job",
    )
}

fn no_job_twice() -> Rule {
    let condition = "!has(self.migrations) || !has(self.scheduledJobs) \
        || self.migrations.all(m, self.scheduledJobs.all(s, s.name != m.name))";
    rule("RW161", condition, "a Job is both a migration and a scheduled Job")
}

fn each_once() -> Rule {
    rule("RW161", "self.all(a, self.exists_one(b, a.name == b.name))", "a name is given twice")
}

fn member_name(collection: &str) -> Rule {
    let inner = |pattern: &'static str| pattern.trim_matches(['^', '$']);
    let place = format!("projects/{}/locations/{}/{collection}/", inner(PROJECT), inner(REGION));
    let message = format!("must be a name, or projects/PROJECT/locations/REGION/{collection}/NAME");
    matches("RW161", &format!("^({place})?{}$", inner(RESOURCE_NAME)), &message)
}

fn revision_names() -> Rule {
    rule(
        "RW161",
        format!("self.all(name, {})", test("name", RESOURCE_NAME)),
        "must be the names of revisions",
    )
}

fn percentage() -> Rule {
    rule("RW161", "self >= 1 && self <= 100", "must be from 1 to 100")
}

fn positive_duration() -> Rule {
    duration("RW161", "d > duration('0s')", "must be a duration such as 90m or 25h")
}

impl_spec!(Release, ReleaseSpec, ReleaseStatus);

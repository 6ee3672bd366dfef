//! `MigrationJobIntent`: the reviewed configuration of one Cloud Run Job.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema, core::Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BundleStatus, CommonStatus, LocalRef, Scalar, kind::impl_spec, rules::*, template::Job};

/// The reviewed configuration of one migration Job. It is rendered into a bundle and compared with Cloud Run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "runwitness.dev", version = "v1alpha1", kind = "MigrationJobIntent", namespaced)]
#[kube(status = "MigrationJobIntentStatus", validation = name_is_logical_id())]
#[x_kube(validation = has_one_form(), validation = profile_form_is_whole(), validation = number_goes_with_job())]
#[x_kube(validation = no_secret_shaped(has_no_secret_shaped_name("self.env")))]
#[x_kube(validation = no_secret_shaped(has_harmless_database_url("self.env")))]
#[x_kube(validation = database_names_the_secret(), validation = variable_count())]
#[x_kube(validation = settings_avoid_secrets(), validation = secret_variables_differ())]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MigrationJobIntentSpec {
    /// The writable part of Cloud Run's v2 Job. It takes the place of profileRef and of the fields that go with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// Beside job, the project's number. Strict evidence needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = positive_number())]
    pub project_number: Option<Scalar>,
    /// Names in env that look like secrets, and are not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 256)))]
    pub not_secret: Vec<String>,
    /// The BindingProfile that gives this job's names, when there is no job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile_ref: Option<LocalRef>,
    /// The environment. It must fit a label, and equal the profile's. Beside job it is optional.
    #[schemars(length(max = 512))]
    #[x_kube(validation = environment_given(), validation = environment_fits_label())]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// The full commit hash that this configuration was reviewed at.
    #[schemars(length(max = 512))]
    #[x_kube(validation = source_revision())]
    pub source_revision: String,
    /// The job's key in a bundle, and in the profile. Defaults to the object's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = logical_id())]
    pub logical_id: Option<String>,
    /// When in a release the job runs.
    #[serde(default)]
    pub phase: Phase,
    /// The image, pinned by digest.
    #[schemars(length(max = 1024))]
    #[x_kube(validation = image())]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// One executable. Omit it to use the image's entrypoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32768))]
    #[x_kube(validation = rule("ASDEPLOY110", "self.trim() != ''", "must not be blank"))]
    pub command: Option<String>,
    /// Up to 1,000 arguments, in order. They are stored in the bundle, so they must hold no secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4096))]
    #[x_kube(validation = rule("ASDEPLOY113", format!("size(self) <= {MAX_ARGUMENTS}"), "too many arguments"))]
    pub args: Vec<String>,
    /// Settings that are not secret. Secret-shaped and reserved names are refused.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 4096))]
    #[x_kube(validation = setting_names())]
    #[x_kube(validation = no_reserved_setting())]
    pub env: BTreeMap<String, String>,
    /// Task bounds. All four are required, because Google's defaults retry a failed migration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<ExecutionSpec>,
    /// CPU and memory. Unset, the Job must have Google's 1 CPU and 512Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourcesSpec>,
    /// The secret that holds the connection string. It is a reference, and is never read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection_secret: Option<ConnectionSecretSpec>,
    /// Further secrets, each delivered in a variable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024))]
    pub additional_secrets: Vec<AdditionalSecretSpec>,
    /// The database that this job migrates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<DatabaseSpec>,
    /// False means that the Job has no VPC access. Defaults to true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub require_private_network: Option<bool>,
    /// The logical id of the Job's service account.
    #[schemars(length(max = 512))]
    #[x_kube(validation = logical_id())]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_identity: Option<String>,
    /// Shadow compares the configuration, Owned adds the provenance labels, and None only renders.
    #[serde(default)]
    pub parity: ParityMode,
    /// Matched makes Ready wait for the deployed Job. With Rendered, drift cannot block a sync.
    #[serde(default)]
    pub ready_when: ReadyWhen,
    /// How often the Job is compared. At least 10s.
    #[serde(default = "default_interval")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = interval())]
    pub interval: String,
    /// Stops reading Cloud Run. The bundle is still rendered.
    #[serde(default)]
    pub suspend: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    #[default]
    CandidatePreparation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ParityMode {
    #[default]
    Shadow,
    Owned,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReadyWhen {
    #[default]
    Matched,
    Rendered,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = rule("ASDEPLOY105", "self.parallelism >= 1 && (self.tasks < 1 || self.parallelism <= self.tasks)", "parallelism must be from 1 to tasks"))]
#[serde(deny_unknown_fields)]
pub struct ExecutionSpec {
    /// From 1 to 10,000.
    #[x_kube(validation = rule("ASDEPLOY104", "self >= 1 && self <= 10000", "must be from 1 to 10000"))]
    pub tasks: i64,
    /// From 1 to tasks.
    pub parallelism: i64,
    /// Retries of each task, from 0 to 10.
    #[x_kube(validation = rule("ASDEPLOY106", "self >= 0 && self <= 10", "must be from 0 to 10"))]
    pub retries: i64,
    /// The limit of one attempt, in whole seconds up to 168h.
    #[schemars(length(max = 64))]
    #[x_kube(validation = task_timeout())]
    pub timeout: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(deny_unknown_fields)]
pub struct ResourcesSpec {
    /// For example 2 or "2000m". Defaults to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxLength" = 64))]
    #[x_kube(validation = cpu())]
    pub cpu: Option<Scalar>,
    /// For example 2Gi. Defaults to 512Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    #[x_kube(validation = rule("RW108", format!("{} && self.matches('[1-9]')", test("self", MEMORY)), "must be a size such as 2Gi"))]
    pub memory: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ConnectionSecretSpec {
    /// The secret's key in the profile.
    #[schemars(length(max = 512))]
    #[x_kube(validation = logical_id())]
    pub id: String,
    /// The variable that the Job receives it in.
    #[schemars(length(max = 512))]
    #[x_kube(validation = secret_variable(), validation = not_reserved())]
    pub environment_variable: String,
    /// The application's name for the secret. Defaults to the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = logical_id())]
    pub parameter: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AdditionalSecretSpec {
    /// The secret's key in the profile.
    #[schemars(length(max = 512))]
    #[x_kube(validation = logical_id())]
    pub id: String,
    /// The variable that the Job receives it in.
    #[schemars(length(max = 512))]
    #[x_kube(validation = secret_variable(), validation = not_reserved())]
    pub environment_variable: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DatabaseSpec {
    /// The database's logical id.
    #[schemars(length(max = 512))]
    #[x_kube(validation = logical_id())]
    pub id: String,
    /// The application's key for the connection. Defaults to the secret's variable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = rule("ASDEPLOY109", "self.trim() != ''", "must not be blank"))]
    pub configuration_key: Option<String>,
    /// Defaults to connectionSecret.id, and must equal it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub connection_secret: Option<String>,
    /// States that this job owns the database's migrations. Must be true.
    #[serde(default = "yes")]
    #[x_kube(validation = rule("ASDEPLOY112", "self", "must be true"))]
    pub migration_owner: bool,
    /// False means that the Job has no Cloud SQL attachment.
    #[serde(default = "yes")]
    pub require_unix_socket: bool,
}

/// The bundle, and how the deployed Job compares with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MigrationJobIntentStatus {
    /// A summary for people. Gate on the conditions, which carry the generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<IntentState>,
    #[serde(flatten)]
    pub common: CommonStatus,
    #[serde(flatten)]
    pub bundles: BundleStatus,
    /// The paths of the fields that differ.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drifted_fields: Vec<String>,
    /// The mode of the comparison that the state reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parity: Option<ParityMode>,
    /// The last bundle that the Job matched. Until that is the current one, drift is AwaitingApply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_matched_digest: Option<String>,
    /// The time of the read that last changed this status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<String>,
    /// The Job's runs since the intent was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs: Option<crate::RunsStatus>,
    /// Always not-independently-verified: inherited IAM cannot be seen from a Job's policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authorization: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IntentState {
    Pending,
    Invalid,
    Rendered,
    Matched,
    Drifted,
    Missing,
    Unknown,
}

impl_spec!(MigrationJobIntent, MigrationJobIntentSpec, MigrationJobIntentStatus);

pub(crate) fn yes() -> bool {
    true
}

pub fn default_interval() -> String {
    "10m".into()
}

fn name_is_logical_id() -> Rule {
    // A root rule also runs on status writes, which must succeed for an object stored before the rule.
    let condition = format!(
        "has(self.spec.logicalId) || {} || (oldSelf.hasValue() && !has(oldSelf.value().spec.logicalId))",
        test("self.metadata.name", LOGICAL_ID)
    );
    rule("ASDEPLOY101", condition, "the name is not a logical id, so set spec.logicalId")
        .optional_old_self(true)
}

fn has_one_form() -> Rule {
    let any_given = PROFILE_FORM_FIELDS.map(|field| format!("has(self.{field})")).join(" || ");
    rule(
        "RW114",
        format!("!has(self.job) || !({any_given})"),
        "job cannot stand beside profileRef or the fields that go with it",
    )
}

fn number_goes_with_job() -> Rule {
    rule(
        "RW114",
        "has(self.job) || !has(self.projectNumber)",
        "projectNumber goes with job, or else in the profile",
    )
}

fn profile_form_is_whole() -> Rule {
    let required = [
        "profileRef",
        "environment",
        "image",
        "execution",
        "connectionSecret",
        "database",
        "serviceIdentity",
    ];
    let all_given = required.map(|field| format!("has(self.{field})")).join(" && ");
    rule(
        "RW105",
        format!("has(self.job) || {all_given}"),
        &format!("give job, or all of {}", required.join(", ")),
    )
}

fn database_names_the_secret() -> Rule {
    let condition = "!has(self.database) || !has(self.connectionSecret) \
        || self.database.?connectionSecret.orValue(self.connectionSecret.id) == self.connectionSecret.id";
    rule("ASDEPLOY111", condition, "database.connectionSecret must equal connectionSecret.id")
}

fn variable_count() -> Rule {
    let condition = format!(
        "(has(self.env) ? size(self.env) : 0) + (has(self.additionalSecrets) ? size(self.additionalSecrets) : 0) \
         < {MAX_VARIABLES}"
    );
    rule("ASDEPLOY169", condition, "more than 1000 variables, counting the secrets")
}

fn settings_avoid_secrets() -> Rule {
    let condition = "!has(self.env) || !has(self.connectionSecret) || !(self.connectionSecret.environmentVariable in self.env) \
        && (!has(self.additionalSecrets) || self.additionalSecrets.all(s, !(s.environmentVariable in self.env)))";
    rule("ASDEPLOY129", condition, "env sets a secret's variable")
}

/// Comparing the additional secrets with each other is past CEL's cost budget. Core does that.
fn secret_variables_differ() -> Rule {
    let condition = "!has(self.additionalSecrets) || !has(self.connectionSecret) \
        || self.additionalSecrets.all(s, s.environmentVariable != self.connectionSecret.environmentVariable)";
    rule("ASDEPLOY129", condition, "two secrets share a variable")
}

fn task_timeout() -> Rule {
    let bounds = "d > duration('0s') && d <= duration('168h') && int(timestamp(0) + d) == int(timestamp(0) + d + duration('999999999ns'))";
    duration("ASDEPLOY107", bounds, "must be whole seconds, from 1s to 168h")
}

fn cpu() -> Rule {
    let text = format!("{} && self.matches('[1-9]')", test("self", CPU));
    rule(
        "RW108",
        format!("type(self) == int ? self >= 1 && self <= 99 : {text}"),
        "must be a CPU count such as 2",
    )
}

//! Validates the `job` form of an intent.
//!
//! It refuses what could not be compared or should not be stored. What else Cloud Run accepts is for Google to say.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::{
    MigrationJobIntentSpec, rules,
    template::{EnvVar, ExecutionTemplate, Job},
};
use serde_json::json;

use super::profile_form::bound::BoundJob;
use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        diagnostic::{Findings, child_path},
        names::*,
        units,
        validate::{self, check_arguments, is_setting},
    },
    google::{
        access::AccessPolicy,
        compare::{container_path, default_account, text_or},
        evidence::Name,
    },
    source::wanted_job::{ENVIRONMENT_LABEL, REVISION_LABEL, WantedJob},
};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeclaredJob {
    pub id: LogicalId,
    pub source_revision: SourceRevision,
    pub environment: Option<Environment>,
    pub place: Place,
    pub name: ResourceName,
    /// As it was written, with no default filled in.
    pub job: Job,
    pub not_secret: BTreeSet<String>,
}

impl DeclaredJob {
    pub(super) fn validate(name: &str, spec: &MigrationJobIntentSpec, job: &Job) -> Result<Self, Problems> {
        let mut found = Findings::default();
        let written = json!(spec);
        for field in rules::PROFILE_FORM_FIELDS {
            found.require(written[field].is_null(), FormsMixed, field);
        }
        let id = LogicalId::parse(spec.logical_id.as_deref().unwrap_or(name));
        let id = found.take(id, InvalidLogicalId, "logicalId");
        let source_revision = validate::source_revision(&spec.source_revision, &mut found);
        let environment = spec.environment.as_ref().and_then(|text| validate::environment(text, &mut found));
        validate::interval(&spec.interval, &mut found);
        let number = (spec.project_number.as_ref())
            .and_then(|number| found.take(Number::from_scalar(number), InvalidIdentifier, "projectNumber"));
        let located = found.take(locate(&job.name), InvalidIdentifier, "job.name");

        for label in [ENVIRONMENT_LABEL, REVISION_LABEL] {
            found.require(
                !job.labels.contains_key(label),
                InvalidJob,
                &format!("job.labels.{label}: the bundle sets it"),
            );
        }
        check_bounds(&job.template, &mut found);
        check_containers(job, &spec.not_secret, &mut found);
        found.finish(|| {
            let (place, name) = located?;
            Some(Self {
                id: id?,
                source_revision: source_revision?,
                environment,
                place: Place { number, ..place },
                name,
                job: job.clone(),
                not_secret: spec.not_secret.iter().cloned().collect(),
            })
        })
    }

    /// A job of the profile form, for a bundle that it shares with one of this form.
    pub(super) fn of_bound(bound: &BoundJob) -> Self {
        let name = bound.place.resource(&format!("jobs/{}", bound.name));
        Self {
            id: bound.intent.id.clone(),
            source_revision: bound.intent.source_revision.clone(),
            environment: Some(bound.intent.environment.clone()),
            place: bound.place.clone(),
            name: bound.name.clone(),
            job: Job { name, ..bound.as_job() },
            not_secret: bound.intent.not_secret.iter().cloned().collect(),
        }
    }

    pub(super) fn wanted(&self) -> WantedJob {
        let mut wanted = WantedJob::new(self.place.clone(), self.name.clone(), self.job.clone());
        wanted.id = self.id.clone();
        wanted.provenance = self.provenance();
        wanted
    }

    /// A profile bounds the accounts of the other form. For this one, the access policy does.
    pub fn check_account(&self, policy: &AccessPolicy, namespace: &str) -> Result<(), Problem> {
        // The stated project number is not trusted to say whose the default account is.
        let default = default_account(None);
        let account = text_or(&self.job.template.template.service_account, &default);
        policy.check_account(namespace, &self.place.project, account, "job.template.template.serviceAccount")
    }

    /// The labels that say which release a Job was applied from.
    pub fn provenance(&self) -> BTreeMap<String, String> {
        let mut labels = BTreeMap::from([(REVISION_LABEL.to_owned(), self.source_revision.to_string())]);
        if let Some(environment) = &self.environment {
            labels.insert(ENVIRONMENT_LABEL.into(), environment.to_ascii_lowercase());
        }
        labels
    }
}

/// Reads `projects/ID/locations/REGION/jobs/JOB`.
pub fn locate(full_name: &str) -> Option<(Place, ResourceName)> {
    let name = Name::parse(full_name).filter(|name| name.execution.is_empty())?;
    let place = Place {
        project: ProjectId::parse(&name.project)?,
        number: None,
        region: Region::parse(&name.region)?,
    };
    Some((place, ResourceName::parse(&name.job)?))
}

fn check_bounds(execution: &ExecutionTemplate, found: &mut Findings) {
    let task = &execution.template;
    let within = |value: Option<i64>, low, high| value.is_none_or(|value| (low..=high).contains(&value));
    found.require(within(execution.task_count, 1, 10_000), InvalidTaskCount, "job.template.taskCount");
    // Zero asks for as many as possible.
    found.require(within(execution.parallelism, 0, 10_000), InvalidParallelism, "job.template.parallelism");
    found.require(within(task.max_retries, 0, 10), InvalidRetries, "job.template.template.maxRetries");
    let is_timeout = is_match!("^[0-9]+s$", &task.timeout)
        && units::duration(&task.timeout)
            .is_some_and(|timeout| (1..=168 * 3600).contains(&timeout.as_secs()));
    found.require(
        task.timeout.is_empty() || is_timeout,
        InvalidJob,
        "job.template.template.timeout: expected whole seconds, from 1s to 604800s",
    );
}

fn check_containers(job: &Job, not_secret: &[String], found: &mut Findings) {
    let task = &job.template.template;
    let count = task.containers.len();
    found.require(
        (1..=rules::MAX_CONTAINERS).contains(&count),
        InvalidJob,
        "containers: expected from 1 to 10",
    );
    let mut paths = BTreeSet::new();
    for (position, container) in task.containers.iter().enumerate() {
        let path = container_path(position, container);
        found.require(paths.insert(path.clone()), InvalidJob, &format!("{path}: the name is used twice"));
        found.require(Image::parse(&container.image).is_some(), InvalidImage, &format!("{path}.image"));
        check_arguments(&container.command, &format!("{path}.command"), found);
        check_arguments(&container.args, &format!("{path}.args"), found);
        check_variables(&container.env, &format!("{path}.env"), not_secret, found);
        for mount in &container.volume_mounts {
            let has_volume = task.volumes.iter().any(|volume| volume.name == mount.name);
            let mount_path = child_path(&format!("{path}.volumeMounts"), &mount.name);
            found.require(has_volume, InvalidJob, &format!("{mount_path}: there is no such volume"));
        }
    }
    for sandbox in task.sandboxes.iter().flat_map(|sandboxes| &sandboxes.templates) {
        let path = child_path("sandboxes.templates", &sandbox.name);
        found.require(Image::parse(&sandbox.image).is_some(), InvalidImage, &format!("{path}.image"));
        check_variables(&sandbox.env, &format!("{path}.env"), not_secret, found);
    }
}

fn check_variables(env: &[EnvVar], parent: &str, not_secret: &[String], found: &mut Findings) {
    found.require(env.len() <= rules::MAX_VARIABLES, TooManyVariables, parent);
    let mut names = BTreeSet::new();
    for EnvVar { name, value, value_source } in env {
        let path = child_path(parent, name);
        found.require(is_setting(name, value), InvalidSetting, &path);
        found.require(names.insert(name), InvalidJob, &format!("{path}: the name is used twice"));
        if let Some(source) = value_source {
            found.require(value.is_empty(), SettingCollidesWithSecret, &path);
            found.require(
                !source.secret_key_ref.secret.is_empty(),
                InvalidJob,
                &format!("{path}: it names no secret"),
            );
        } else {
            validate::check_not_secret_shaped(name, value, &path, not_secret, found);
        }
    }
}

//! Writes the manifests that match an existing Job. It prints no value that may be a credential.

mod job_form;
mod profile_form;

use std::collections::BTreeSet;

use jiff::Timestamp;
use runwitness_crds::{
    API_VERSION, Kind,
    template::{Container, EnvVar, Job},
};
use serde_json::{Value, json};

use super::doubtful::{Doubtful, not_vouched_for};
use crate::{
    Diagnostic::{DoubtfulValue, SensitiveValue},
    Problem,
    base::{diagnostic::child_path, names::*, validate::needs_vouching},
    google::compare::container_path,
    job::doubtful::doubtful_values,
};

pub use job_form::job_form;
pub use profile_form::profile_form;

pub struct Options {
    pub source_revision: SourceRevision,
    pub place: Place,
    pub name: ResourceName,
    pub environment: Option<String>,
    /// Which secret is the database connection, when the Job has several.
    pub connection_variable: Option<String>,
    /// If the observation is to find its execution, and to be the only gate: when the present release began.
    pub discover_since: Option<Timestamp>,
    /// The variables and the paths that the user vouches for.
    pub not_secret: Vec<String>,
}

/// The v1 API names a project only by number, so the service account's project is the best guess at its id.
pub fn guess_project(service_account: &str) -> Option<ProjectId> {
    let (_, domain) = service_account.split_once('@')?;
    ProjectId::parse(domain.strip_suffix(".iam.gserviceaccount.com")?)
}

/// A problem for each value that must not be printed. Nobody can vouch for one that OpenTofu marks as sensitive.
pub fn unprintable(job: &Job, sensitive: &[String], not_secret: &[String]) -> Vec<Problem> {
    let doubted = unvouched(doubtful_values(job), &job.template.template.containers, not_secret);
    let marked: BTreeSet<_> = sensitive.iter().collect();
    marked.into_iter().map(|path| SensitiveValue.at(path)).chain(doubted).collect()
}

/// A problem for each doubtful value, and for each plain variable whose name admission would refuse. Only the
/// user can vouch for either.
pub(crate) fn unvouched(
    mut doubted: Vec<Doubtful>,
    containers: &[Container],
    not_secret: &[String],
) -> Vec<Problem> {
    for (position, container) in containers.iter().enumerate() {
        for EnvVar { name, .. } in container.env.iter().filter(|it| needs_vouching(&it.name, &it.value)) {
            let path = child_path(&format!("{}.env", container_path(position, container)), name);
            if doubted.iter().all(|value| value.path != path) {
                doubted.push(Doubtful { path, name: name.clone(), is_sure: false });
            }
        }
    }
    not_vouched_for(doubted, not_secret).into_iter().map(|value| DoubtfulValue.at(value.path)).collect()
}

/// What the user vouched for, as far as the manifest has it: a plain variable, or a path.
pub(crate) fn names_to_vouch_for(containers: &[Container], not_secret: &[String]) -> BTreeSet<String> {
    let plain = containers
        .iter()
        .flat_map(|container| &container.env)
        .filter(|variable| variable.value_source.is_none());
    let paths = not_secret.iter().filter(|name| name.contains('.'));
    plain
        .map(|variable| &variable.name)
        .filter(|name| not_secret.contains(name))
        .chain(paths)
        .cloned()
        .collect()
}

pub(crate) fn manifest(kind: Kind, name: &str, spec: Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": kind.name(), "metadata": {"name": name}, "spec": spec})
}

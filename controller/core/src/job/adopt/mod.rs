//! Writes the manifests that match an existing Job. It prints no value that may be a credential.

mod job_form;
mod profile_form;

use std::collections::BTreeSet;

use runwitness_crds::{
    API_VERSION, Kind,
    template::{Container, Job},
};
use serde_json::{Value, json};

use crate::{
    Diagnostic::{DoubtfulValue, SensitiveValue},
    Problem,
    base::names::*,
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
    let doubted = doubtful_values(job).into_iter().filter(|doubtful| !not_secret.contains(&doubtful.name));
    let doubted = doubted.map(|doubtful| DoubtfulValue.at(doubtful.path));
    let marked: BTreeSet<_> = sensitive.iter().collect();
    marked.into_iter().map(|path| SensitiveValue.at(path)).chain(doubted).collect()
}

/// The plain variables that admission or `validate` would question, once they have been found printable.
pub(crate) fn names_to_vouch_for(containers: &[Container], not_secret: &[String]) -> BTreeSet<String> {
    let variables = containers.iter().flat_map(|container| &container.env);
    let plain = variables.filter(|variable| variable.value_source.is_none()).map(|variable| &variable.name);
    plain.filter(|name| is_secret_shaped(name) || not_secret.contains(name)).cloned().collect()
}

pub(crate) fn manifest(kind: Kind, name: &str, spec: Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": kind.name(), "metadata": {"name": name}, "spec": spec})
}

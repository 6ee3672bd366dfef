//! The checks that several kinds share.

use std::{collections::BTreeMap, time::Duration};

use runwitness_crds::rules;

use crate::{
    Diagnostic::{self, *},
    base::{
        diagnostic::{Findings, child_path},
        names::{
            Environment, Place, ProjectId, Region, SourceRevision, Variable, is_match, is_reserved_variable,
            is_secret_shaped,
        },
        units,
    },
};

pub fn source_revision(text: &str, found: &mut Findings) -> Option<SourceRevision> {
    found.take(SourceRevision::parse(text), InvalidSourceRevision, "sourceRevision")
}

pub fn interval(text: &str, found: &mut Findings) -> Option<Duration> {
    found.take(units::duration(text).filter(|interval| interval.as_secs() >= 10), InvalidInterval, "interval")
}

pub fn is_value(text: &str) -> bool {
    text.len() <= rules::MAX_VALUE_BYTES && !text.contains('\0')
}

pub fn check_arguments(args: &[String], field: &str, found: &mut Findings) {
    let valid = args.len() <= rules::MAX_ARGUMENTS && args.iter().all(|arg| !arg.contains('\0'));
    found.require(valid, InvalidArgument, field);
}

pub fn is_setting(name: &str, value: &str) -> bool {
    let is_name = !name.trim().is_empty() && name.chars().count() <= rules::MAX_VARIABLE_NAME;
    is_name && !name.contains(['=', '\0']) && is_value(value)
}

/// Whether a plain variable is refused unless someone vouches for it. The path of a secret's file is no secret,
/// and nor is a database's URL with no password.
pub fn needs_vouching(name: &str, value: &str) -> bool {
    let is_path_of_a_file = name.ends_with("_FILE") && value.starts_with('/');
    let is_plain_database_url =
        name == rules::DATABASE_URL && value.contains("://") && !is_match!(rules::CREDENTIAL_IN_URL, value);
    is_secret_shaped(name) && !value.is_empty() && !is_path_of_a_file && !is_plain_database_url
}

pub fn check_not_secret_shaped(
    name: &String,
    value: &str,
    path: &str,
    not_secret: &[String],
    found: &mut Findings,
) {
    found.require(!needs_vouching(name, value) || not_secret.contains(name), SecretShapedSetting, path);
}
pub fn check_settings(
    env: &BTreeMap<String, String>,
    field: &str,
    not_secret: &[String],
    found: &mut Findings,
) {
    for (name, value) in env {
        let path = child_path(field, name);
        found.require(is_setting(name, value), InvalidSetting, &path);
        check_not_secret_shaped(name, value, &path, not_secret, found);
        found.require(!is_reserved_variable(name), ReservedVariable, &path);
    }
}

pub fn secret_variable(name: &str, field: &str, found: &mut Findings) -> Option<Variable> {
    found.require(!is_reserved_variable(name), ReservedVariable, field);
    found.take(Variable::parse(name), InvalidSecretVariable, field)
}

pub fn environment(text: &str, found: &mut Findings) -> Option<Environment> {
    let diagnostic: Diagnostic =
        if text.trim().is_empty() { BlankEnvironment } else { EnvironmentUnfitForLabel };
    found.take(Environment::parse(text), diagnostic, "environment")
}

pub fn place(project: &str, region: &str, found: &mut Findings) -> Option<Place> {
    let project = found.take(ProjectId::parse(project), InvalidIdentifier, "project");
    let region = found.take(Region::parse(region), InvalidIdentifier, "region");
    Some(Place { project: project?, number: None, region: region? })
}

//! Validates the names in a service's foundations, grants and tags.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::{Foundations, Role, Workload};

use super::{
    containers,
    workload::{check_labels, is_bucket, is_secret},
};
use crate::{
    Diagnostic::*,
    base::{
        diagnostic::{Findings, child_path},
        names::{ProjectId, ResourceName, SecretId, is_match},
    },
};

/// Each foundation costs a read at every check.
const MAX_FOUNDATIONS: usize = 200;

pub fn validate(workload: &Workload, foundations: &Foundations, found: &mut Findings) {
    let is_location = |text: &String| is_match!("^[A-Za-z][A-Za-z0-9-]{1,40}$", text);
    for (index, api) in foundations.apis.iter().enumerate() {
        let is_api = is_match!(r"^[a-z][a-z0-9.-]{0,100}\.googleapis\.com$", api);
        found.require(is_api, InvalidIdentifier, &format!("foundations.apis[{index}]"));
    }
    check_tags(&foundations.tags, "foundations.tags", found);
    check_tags(&workload.tags, "service.tags", found);

    let mut names = BTreeSet::new();
    for (key, bucket) in &foundations.buckets {
        let path = |field: &str| format!("{}.{field}", child_path("foundations.buckets", key));
        found.require(
            is_bucket(&bucket.name) && names.insert(&bucket.name),
            InvalidIdentifier,
            &path("name"),
        );
        found.require(bucket.location.as_ref().is_none_or(is_location), InvalidIdentifier, &path("location"));
        let is_class = |class: &String| is_match!("^(STANDARD|NEARLINE|COLDLINE|ARCHIVE)$", class);
        found.expect(
            bucket.storage_class.as_ref().is_none_or(is_class),
            InvalidServiceSetting,
            &path("storageClass"),
            "STANDARD, NEARLINE, COLDLINE or ARCHIVE",
        );
        found.expect(
            bucket.delete_after_days.is_none_or(|days| days > 0),
            InvalidServiceSetting,
            &path("deleteAfterDays"),
            "1 or more",
        );
        check_labels(&bucket.labels, &path("labels"), found);
    }
    names.clear();
    for (key, secret) in &foundations.secrets {
        let path = |field: &str| format!("{}.{field}", child_path("foundations.secrets", key));
        let name = secret.name.as_ref().unwrap_or(key);
        found.require(
            SecretId::parse(name).is_some() && names.insert(name),
            InvalidIdentifier,
            &path("name"),
        );
        found.require(
            secret.locations.iter().flatten().all(is_location),
            InvalidIdentifier,
            &path("locations"),
        );
        check_members(&secret.adders, &path("adders"), found);
        check_labels(&secret.labels, &path("labels"), found);
    }
    if let Some(repository) = &foundations.repository {
        found.require(
            ResourceName::parse(&repository.name).is_some(),
            InvalidIdentifier,
            "foundations.repository.name",
        );
        found.require(
            repository.location.as_ref().is_none_or(is_location),
            InvalidIdentifier,
            "foundations.repository.location",
        );
    }

    let identity = workload.identity.clone().unwrap_or_default();
    let is_googles_own = workload.service_account.ends_with("@developer.gserviceaccount.com");
    found.expect(
        !(identity.create && is_googles_own),
        InvalidServiceSetting,
        "service.identity.create",
        "false, since Google creates the default account",
    );
    found.expect(
        identity.display_name.is_none_or(|name| name.len() <= 100),
        InvalidServiceSetting,
        "service.identity.displayName",
        "at most 100 bytes",
    );
    for (index, role) in identity.roles.iter().enumerate() {
        check_role(role, &format!("service.identity.roles[{index}]"), found);
    }
    if let Some(iap) = workload.iap.as_ref().filter(|iap| iap.enabled) {
        found.expect(
            !workload.public,
            InvalidServiceSetting,
            "service.public",
            "false, since iap is enabled",
        );
        check_members(&iap.members, "service.iap.members", found);
    }

    let adders: usize = foundations.secrets.values().map(|secret| 1 + secret.adders.len()).sum();
    let of_service = containers::secrets(workload).count()
        + workload.volumes.len()
        + identity.roles.len()
        + workload.tags.len()
        + workload.cloud_sql.len();
    let count =
        foundations.apis.len() + foundations.tags.len() + foundations.buckets.len() + adders + of_service;
    found.require(
        count <= MAX_FOUNDATIONS,
        InvalidServiceSetting,
        "foundations: more than 200, with secrets and grants",
    );
}

fn check_tags(tags: &BTreeMap<String, String>, field: &str, found: &mut Findings) {
    for (key, value) in tags {
        let valid = is_match!("^[a-z0-9-]{1,30}/[^/]+$", key) && is_match!("^[^/]+$", value);
        found.require(valid, InvalidIdentifier, &child_path(field, key));
    }
}

fn check_members(members: &[String], field: &str, found: &mut Findings) {
    for (index, member) in members.iter().enumerate() {
        let valid = is_match!("^(user|group|serviceAccount|domain|principal|principalSet):[!-~]+$", member);
        found.require(valid, InvalidIdentifier, &format!("{field}[{index}]"));
    }
}

fn check_role(role: &Role, path: &str, found: &mut Findings) {
    let named = is_match!("^((projects|organizations)/[a-z0-9-]+/)?roles/[A-Za-z0-9_.]+$", &role.role);
    found.require(named, InvalidIdentifier, &format!("{path}.role"));
    let is_dataset = |name: &str| is_match!(r"^([a-z][a-z0-9-]{4,28}[a-z0-9][.:])?[A-Za-z0-9_]+$", name);
    let targets = [
        ("project", role.project.as_deref().map(|id| ProjectId::parse(id).is_some())),
        ("bucket", role.bucket.as_deref().map(is_bucket)),
        ("secret", role.secret.as_deref().map(is_secret)),
        ("dataset", role.dataset.as_deref().map(is_dataset)),
    ];
    match targets.iter().filter_map(|(field, valid)| Some((field, (*valid)?))).collect::<Vec<_>>()[..] {
        [(field, valid)] => found.require(valid, InvalidIdentifier, &format!("{path}.{field}")),
        _ => found.push(
            InvalidServiceSetting.at(path).expecting("exactly one of project, bucket, secret and dataset"),
        ),
    }
}

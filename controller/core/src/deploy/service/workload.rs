//! Validates the `service` block. Whatever reaches a URL is matched against an anchored pattern.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::{
    Billing, Generation, Probe, Scalar, SecretRef, Workload,
    rules::{self, MAX_CONTAINERS},
};

use super::{
    connections,
    containers::{self, COLLECTOR, COLLECTOR_ENDPOINT, LIVENESS, MAIN_CONTAINER, ProbeDefaults, STARTUP},
};
use crate::{
    Diagnostic::*,
    base::{
        diagnostic::{Findings, child_path},
        names::*,
        units,
        validate::{check_arguments, check_settings, secret_variable},
    },
};

const URL_PATH: &str = "a path that starts with / and has no space";

pub(in crate::deploy) fn check(workload: &Workload, not_secret: &[String], found: &mut Findings) {
    found.require(Image::parse(&workload.image).is_some(), InvalidImage, "service.image");
    let account = ServiceAccount::parse(&workload.service_account);
    found.require(account.is_some(), InvalidServiceAccount, "service.serviceAccount");
    within(workload.port, 1, 65_535, "service.port", found);
    within(workload.timeout_seconds, 1, 3600, "service.timeoutSeconds", found);
    within(workload.max_instances, 1, 1000, "service.maxInstances", found);
    within(workload.min_instances, 0, workload.max_instances.max(0), "service.minInstances", found);
    let millis = check_resources(&workload.cpu, &workload.memory, "service", found);
    within(
        workload.concurrency.unwrap_or(1),
        1,
        if millis < 1000 { 1 } else { 1000 },
        "service.concurrency",
        found,
    );
    check_variables(&workload.env, &workload.secrets, "service", not_secret, found);
    if containers::collector(workload).is_some() {
        let path = format!("service.secrets.{COLLECTOR_ENDPOINT}");
        found.require(!workload.secrets.contains_key(COLLECTOR_ENDPOINT), SettingCollidesWithSecret, &path);
    }

    if let Some(health) = &workload.health_check {
        found.expect(is_url_path(&health.path), InvalidServiceSetting, "service.healthCheck.path", URL_PATH);
        check_probe(&health.startup, STARTUP, 240, "service.healthCheck.startup", found);
        check_probe(&health.liveness, LIVENESS, 3600, "service.healthCheck.liveness", found);
    }
    for (name, volume) in &workload.volumes {
        let path = child_path("service.volumes", name);
        let is_name = ResourceName::parse(name).is_some() && name != "cloudsql";
        found.expect(is_name, InvalidServiceSetting, &path, "a DNS label other than cloudsql as its name");
        found.require(is_bucket(&volume.bucket), InvalidIdentifier, &format!("{path}.bucket"));
    }
    let mounts = workload
        .volumes
        .iter()
        .map(|(name, it)| (child_path("service.volumes", name) + ".mountPath", &*it.mount_path));
    check_mounts(mounts, &workload.secrets, "service", found);
    check_sidecars(workload, not_secret, found);
    check_arguments(&workload.command, "service.command", found);
    check_arguments(&workload.args, "service.args", found);
    check_labels(&workload.labels, "service.labels", found);
    check_choices(workload, found);
    connections::check(workload, found);
    let placeholder = workload.bootstrap.as_ref().and_then(|bootstrap| bootstrap.image.as_ref());
    found.require(
        placeholder.is_none_or(|image| Image::parse(image).is_some()),
        InvalidImage,
        "service.bootstrap.image",
    );
}

fn check_choices(workload: &Workload, found: &mut Findings) {
    let billing_agrees = workload
        .billing
        .is_none_or(|billing| workload.declared_cpu_idle() == Some(billing == Billing::RequestBased));
    found.require(billing_agrees, InvalidServiceSetting, "service.billing: it contradicts cpuIdle");
    let can_mount = workload.volumes.is_empty() || workload.execution_environment != Some(Generation::Gen1);
    found.require(can_mount, InvalidServiceSetting, "service.executionEnvironment: a bucket needs gen2");
    for (index, audience) in workload.custom_audiences.iter().enumerate() {
        let field = format!("service.customAudiences[{index}]");
        found.expect(
            is_match!("^[!-~]+$", audience),
            InvalidServiceSetting,
            &field,
            "printable ASCII with no space",
        );
    }
}

fn check_sidecars(workload: &Workload, not_secret: &[String], found: &mut Findings) {
    let sidecars = containers::sidecars(workload);
    let few_enough = format!("at most {}, and found {}", MAX_CONTAINERS - 1, sidecars.len());
    found.expect(sidecars.len() < MAX_CONTAINERS, InvalidServiceSetting, "service.sidecars", &few_enough);
    for (name, sidecar) in &sidecars {
        let is_collector = name == COLLECTOR && containers::collector(workload).is_some();
        let path =
            if is_collector { "service.otelCollector".into() } else { child_path("service.sidecars", name) };
        let taken = name == MAIN_CONTAINER || is_collector && workload.sidecars.contains_key(name);
        let is_name = ResourceName::parse(name).is_some() && !taken;
        found.expect(
            is_name,
            InvalidServiceSetting,
            &path,
            "a DNS label that no other container has as its name",
        );
        found.require(Image::parse(&sidecar.image).is_some(), InvalidImage, &format!("{path}.image"));
        check_arguments(&sidecar.command, &format!("{path}.command"), found);
        check_arguments(&sidecar.args, &format!("{path}.args"), found);
        check_resources(&sidecar.cpu, &sidecar.memory, &path, found);
        check_variables(&sidecar.env, &sidecar.secrets, &path, not_secret, found);
        if let Some(check) = &sidecar.health_check {
            within(check.port, 1, 65_535, &format!("{path}.healthCheck.port"), found);
            let is_path = check.path.as_deref().is_none_or(is_url_path);
            found.expect(is_path, InvalidServiceSetting, &format!("{path}.healthCheck.path"), URL_PATH);
        }
        let volume_path = |volume: &str| child_path(&format!("{path}.volumes"), volume);
        for volume in sidecar.volumes.keys() {
            let is_declared = workload.volumes.contains_key(volume);
            found.expect(
                is_declared,
                InvalidServiceSetting,
                &volume_path(volume),
                "a name from service.volumes",
            );
        }
        check_mounts(
            sidecar.volumes.iter().map(|(volume, at)| (volume_path(volume), &**at)),
            &sidecar.secrets,
            &path,
            found,
        );
    }
}

fn within(value: i64, low: i64, high: i64, field: &str, found: &mut Findings) {
    found.expect_within(value, low..=high, InvalidServiceSetting, field);
}

/// Gives the CPU in thousandths.
fn check_resources(cpu: &Scalar, memory: &str, parent: &str, found: &mut Findings) -> u64 {
    let allowed = |millis: &u64| (80..=1000).contains(millis) || [2000, 4000, 6000, 8000].contains(millis);
    let millis = found.take(
        units::cpu_millis(&cpu.to_string()).filter(allowed),
        InvalidResources,
        &format!("{parent}.cpu"),
    );
    let most_gibibytes = match millis {
        Some(..2000) => 4,
        Some(2000) => 8,
        Some(4000) => 16,
        Some(6000) => 24,
        _ => 32,
    };
    let fits =
        units::memory_bytes(memory).is_some_and(|bytes| (128 << 20..=most_gibibytes << 30).contains(&bytes));
    found.require(fits, InvalidResources, &format!("{parent}.memory"));
    millis.unwrap_or(1000)
}

/// `parent` is the path of the container, which is empty for a preview.
pub(in crate::deploy) fn check_variables(
    env: &BTreeMap<String, String>,
    secrets: &BTreeMap<String, SecretRef>,
    parent: &str,
    not_secret: &[String],
    found: &mut Findings,
) {
    check_settings(env, &child_path(parent, "env"), not_secret, found);
    found.require(
        env.len() + secrets.len() <= rules::MAX_VARIABLES,
        TooManyVariables,
        &child_path(parent, "env"),
    );
    for (name, used) in secrets {
        let path = child_path(&child_path(parent, "secrets"), name);
        if used.path.is_none() {
            secret_variable(name, &path, found);
        }
        found.require(!env.contains_key(name), SettingCollidesWithSecret, &path);
        found.require(is_secret(&used.secret), InvalidIdentifier, &format!("{path}.secret"));
        let is_version =
            |version: &Scalar| version.to_string() == "latest" || Number::from_scalar(version).is_some();
        found.require(
            used.version.as_ref().is_none_or(is_version),
            InvalidIdentifier,
            &format!("{path}.version"),
        );
    }
}

fn check_probe(
    probe: &Option<Probe>,
    defaults: ProbeDefaults,
    longest: i64,
    path: &str,
    found: &mut Findings,
) {
    let Some(probe) = probe else { return };
    let period = probe.period_seconds.unwrap_or(defaults.period);
    within(period, 1, longest, &format!("{path}.periodSeconds"), found);
    within(
        probe.timeout_seconds.unwrap_or(defaults.timeout),
        1,
        period,
        &format!("{path}.timeoutSeconds"),
        found,
    );
    within(
        probe.initial_delay_seconds.unwrap_or(0),
        0,
        longest,
        &format!("{path}.initialDelaySeconds"),
        found,
    );
    within(
        probe.failure_threshold.unwrap_or(1),
        1,
        i32::MAX.into(),
        &format!("{path}.failureThreshold"),
        found,
    );
}

/// Each volume and each secret file of one container needs a folder of its own.
fn check_mounts<'a>(
    volumes: impl Iterator<Item = (String, &'a str)>,
    secrets: &'a BTreeMap<String, SecretRef>,
    parent: &str,
    found: &mut Findings,
) {
    let is_absolute =
        |path: &str| is_match!("^(/[A-Za-z0-9_.@+-]+)+$", path) && !path.split('/').any(|part| part == "..");
    let files = secrets.iter().filter_map(|(name, used)| {
        let path = used.path.as_ref()?;
        let folder = match path.rsplit_once('/') {
            Some((folder, _)) if is_absolute(path) => folder,
            _ => "",
        };
        Some((child_path(&format!("{parent}.secrets"), name) + ".path", folder))
    });
    let mut taken = BTreeSet::new();
    for (field, folder) in volumes.chain(files) {
        let is_free = is_absolute(folder) && taken.insert(folder);
        found.expect(
            is_free,
            InvalidServiceSetting,
            &field,
            "an absolute path in a folder that no other mount uses",
        );
    }
}

fn is_url_path(path: &str) -> bool {
    is_match!("^/[!-~]*$", path)
}

pub(in crate::deploy) fn is_bucket(name: &str) -> bool {
    is_match!("^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$", name)
}

/// A secret's id, and its project if the name gives one.
pub(in crate::deploy) struct SecretName<'a> {
    pub project: Option<&'a str>,
    pub id: &'a str,
}

impl<'a> SecretName<'a> {
    pub fn of(name: &'a str) -> Self {
        match name.strip_prefix("projects/").and_then(|rest| rest.split_once("/secrets/")) {
            Some((project, id)) => Self { project: Some(project), id },
            None => Self { project: None, id: name },
        }
    }
}

/// The access policy lists project ids, so a number is not accepted.
pub(in crate::deploy) fn is_secret(name: &str) -> bool {
    let SecretName { project, id } = SecretName::of(name);
    project.is_none_or(|project| ProjectId::parse(project).is_some()) && SecretId::parse(id).is_some()
}

pub(in crate::deploy) fn check_labels(labels: &BTreeMap<String, String>, field: &str, found: &mut Findings) {
    for (key, value) in labels {
        let valid = is_match!("^[a-z][a-z0-9_-]{0,62}$", key) && is_match!("^[a-z0-9_-]{0,63}$", value);
        let is_owners = is_match!("^(managed-by|runway-app|runway-stage)$", key);
        let path = child_path(field, key);
        found.expect(
            valid,
            InvalidServiceSetting,
            &path,
            "at most 63 lowercase letters, digits, _ and -, and a key that starts with a letter",
        );
        found.expect(
            !(valid && is_owners),
            InvalidServiceSetting,
            &path,
            "another key, since this one says who owns the service",
        );
    }
}

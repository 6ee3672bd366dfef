//! The one comparison that serves both parity and observation.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use crate::{
    base::{diagnostic::child_path, names::Place, units},
    google::evidence::{EnvValue, Interface, Job, JobConfig, Vpc},
    job::{
        intent::Resources,
        profile::{Egress, Network, Route},
        release::{BoundJob, BoundSecret, ENVIRONMENT_LABEL, REVISION_LABEL},
    },
};

/// The paths at which `live` is not `job`. They are the intent's and the profile's own, and hold no value.
pub fn differences(job: &BoundJob, live: &JobConfig) -> BTreeSet<String> {
    let intent = &job.intent;
    let bounds = intent.bounds;
    let default = Resources::default();
    let wanted = intent.resources.as_ref().unwrap_or(&default);
    let cpu = units::cpu_millis(live.cpu.as_ref().unwrap_or(&default.cpu));
    let memory = units::memory_bytes(live.memory.as_ref().unwrap_or(&default.memory));
    let equal = [
        ("image", live.image == *intent.image),
        ("command", live.command == intent.command.as_slice()),
        ("args", live.args == intent.args),
        ("execution.tasks", live.tasks == Some(bounds.tasks)),
        ("execution.parallelism", live.parallelism == Some(bounds.parallelism)),
        ("execution.retries", live.retries == Some(bounds.retries)),
        ("execution.timeout", live.timeout == Some(Duration::from_secs(bounds.timeout_seconds))),
        ("resources.cpu", cpu == units::cpu_millis(&wanted.cpu)),
        ("resources.memory", memory == units::memory_bytes(&wanted.memory)),
        ("serviceIdentity", live.service_account == *job.service_account),
        (
            "cloudSqlInstanceConnectionName",
            live.cloud_sql.iter().map(String::as_str).eq(job.cloud_sql.as_deref()),
        ),
    ];
    let network = network(job.network.as_ref(), &live.vpc, &job.place);
    let fixed = equal.into_iter().chain(network).filter(|(_, equal)| !equal).map(|(path, _)| path.to_owned());
    fixed.chain(variables(job, live)).chain(live.additions.iter().cloned()).collect()
}

/// The wanted and the live value at a path that differs, for a person who asked to see them.
pub fn values(job: &BoundJob, Job { config: live, labels, .. }: &Job, path: &str) -> (Value, Value) {
    let (intent, bounds) = (&job.intent, job.intent.bounds);
    let resources = intent.resources.clone().unwrap_or_default();
    let secret = |field: &str| {
        job.secrets().find(|bound| field.starts_with(&format!("{}.", bound.id)) || *bound.variable == *field)
    };
    let variable = |bound: Option<&BoundSecret>| {
        let wanted = bound.map(|bound| json!({"name": bound.secret.id, "version": bound.secret.version()}));
        json!([wanted, bound.and_then(|bound| live.env.get(&*bound.variable)?.last())])
    };
    let mut pair = match path.split_once('.').unwrap_or((path, "")) {
        ("image", _) => json!([intent.image, live.image]),
        ("command", _) => json!([intent.command.as_slice(), live.command]),
        ("args", _) => json!([intent.args, live.args]),
        ("env", name) => json!([intent.env.get(name), live.env.get(name).and_then(|values| values.last())]),
        ("execution", "tasks") => json!([bounds.tasks, live.tasks]),
        ("execution", "parallelism") => json!([bounds.parallelism, live.parallelism]),
        ("execution", "retries") => json!([bounds.retries, live.retries]),
        ("execution", _) => {
            json!([bounds.timeout_seconds, live.timeout.map(|timeout| timeout.as_secs_f64())])
        }
        ("resources", "cpu") => json!([resources.cpu, live.cpu]),
        ("resources", "memory") => json!([resources.memory, live.memory]),
        ("serviceIdentity", _) => json!([job.service_account, live.service_account]),
        ("cloudSqlInstanceConnectionName", _) => json!([job.cloud_sql.as_slice(), live.cloud_sql]),
        ("network", _) => json!([job.network, live.vpc]),
        ("connectionSecret", _) => variable(Some(&job.connection_secret)),
        ("secrets" | "additionalSecrets", field) => variable(secret(field)),
        ("environment", _) => json!([job.environment_label(), labels.get(ENVIRONMENT_LABEL)]),
        ("sourceRevision", _) => json!([intent.source_revision, labels.get(REVISION_LABEL)]),
        // An addition, which no intent can declare.
        _ => json!([null, "set"]),
    };
    (pair[0].take(), pair[1].take())
}

fn variables(job: &BoundJob, live: &JobConfig) -> Vec<String> {
    let values = |name: &str| live.env.get(name).map_or(&[][..], Vec::as_slice);
    let changed = (job.intent.env.iter())
        .filter(|(name, wanted)| !matches!(values(name), [EnvValue::Plain(value)] if value == *wanted))
        .map(|(name, _)| name);
    let secret_variables: BTreeSet<&str> = job.secrets().map(|bound| &*bound.variable).collect();
    let added = live
        .env
        .keys()
        .filter(|name| !job.intent.env.contains_key(*name) && !secret_variables.contains(name.as_str()));
    let mut paths: Vec<_> = changed.chain(added).map(|name| child_path("env", name)).collect();

    for BoundSecret { id, variable, secret } in job.secrets() {
        let [EnvValue::Secret { name, version }] = values(variable) else {
            let connection = *variable == job.connection_secret.variable;
            paths.push(if connection {
                "connectionSecret".into()
            } else {
                child_path("additionalSecrets", variable)
            });
            continue;
        };
        if job.place.expand(name, "secrets") != job.place.expand(&secret.id, "secrets") {
            paths.push(format!("secrets.{id}.secretId"));
        }
        if version != secret.version() {
            paths.push(format!("secrets.{id}.version"));
        }
    }
    paths
}

fn network(wanted: Option<&Network>, live: &Vpc, place: &Place) -> Vec<(&'static str, bool)> {
    let connector = live.connector.as_ref().map(|name| connector_path(name, place));
    let Some(Network { route, egress }) = wanted else {
        return vec![("network", live.interface.is_none()), ("network.connector", connector.is_none())];
    };
    let mut equal = match (route, &live.interface) {
        (Route::Direct { .. }, None) => vec![("network", false), ("network.connector", connector.is_none())],
        (Route::Direct { network, subnetwork, tags }, Some(interface)) => {
            let (live_network, live_subnetwork) = interface_paths(interface, place);
            vec![
                // A subnetwork belongs to one network, so naming it alone names both.
                ("network.network", live_network.is_none_or(|name| name == **network)),
                ("network.subnetwork", live_subnetwork == **subnetwork),
                ("network.tags", interface.tags.iter().map(String::as_str).eq(tags.iter().map(|tag| &**tag))),
                ("network.connector", connector.is_none()),
            ]
        }
        (Route::Connector(wanted), interface) => {
            vec![
                ("network", interface.is_none()),
                ("network.connector", connector.as_deref() == Some(wanted)),
            ]
        }
    };
    if live.interface.is_some() || connector.is_some() {
        equal.push(("network.egress", live.egress.unwrap_or(Egress::PrivateRangesOnly) == *egress));
    }
    equal
}

pub(crate) fn connector_path(name: &str, place: &Place) -> String {
    place.expand(name, &format!("locations/{}/connectors", place.region))
}

/// The full network and subnetwork. Left out, the subnetwork is the one with the network's name.
pub(crate) fn interface_paths(interface: &Interface, place: &Place) -> (Option<String>, String) {
    let network =
        (!interface.network.is_empty()).then(|| place.expand(&interface.network, "global/networks"));
    let subnetworks = format!("regions/{}/subnetworks", place.region);
    let subnetwork = match &network {
        Some(network) if interface.subnetwork.is_empty() => {
            network.replace("/global/networks/", &format!("/{subnetworks}/"))
        }
        _ => place.expand(&interface.subnetwork, &subnetworks),
    };
    (network, subnetwork)
}

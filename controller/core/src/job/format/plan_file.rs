//! The plan file: the bindings, what parity expects, and the hashes of the other two files.

use serde_json::{Map, Value, json};

use crate::{
    base::json::{if_set, items, without_nulls},
    bundle::GENERATOR_VERSION,
    job::{
        format::{TARGET, terraform},
        profile_form::bound::{BoundJob, BoundJobs},
    },
};

pub fn render(release: &BoundJobs, intent_sha256: &str, terraform_sha256: &str) -> Value {
    let first = release.first();
    let addresses: Map<_, _> = release
        .jobs()
        .map(|job| (job.intent.id.to_string(), terraform::address(&job.intent.id).into()))
        .collect();
    let private_network = release.jobs().any(|job| job.network.is_some()).then_some("private-network");
    let capabilities = [Some("run-to-completion-job"), private_network, Some("relational-connection")];
    without_nulls(json!({
        "$schema": "https://appsurface.dev/schemas/gcp-cloud-run-migration-plan.v1.json",
        "schemaVersion": "1.0",
        "target": TARGET,
        "environment": first.intent.environment,
        "project": first.place.project,
        "region": first.place.region,
        "generatorVersion": GENERATOR_VERSION,
        "sourceRevision": first.intent.source_revision,
        "intentSha256": intent_sha256,
        "terraformSha256": terraform_sha256,
        "resourceAddresses": addresses,
        "requiredCapabilities": capabilities.into_iter().flatten().collect::<Value>(),
        "expected": release.jobs().map(expected).collect::<Value>(),
        "projectNumber": first.place.number,
    }))
}

fn expected(job: &BoundJob) -> Value {
    let intent = &job.intent;
    // A connector is written as text, and a direct route as its three fields.
    let route = json!(job.network.as_ref().map(|network| &network.route));
    let additional: Vec<_> = (job.additional_secrets.iter())
        .map(|bound| {
            json!({
                "secretEnvironmentVariable": bound.variable,
                "secretId": bound.secret.id,
                "secretVersion": bound.secret.version(),
            })
        })
        .collect();
    json!({
        "logicalId": intent.id,
        "physicalJobName": job.name,
        "image": intent.image,
        "command": intent.command,
        "commandElements": intent.command.iter().count(),
        "arguments": intent.args,
        "environment": intent.env,
        "tasks": intent.bounds.tasks,
        "parallelism": intent.bounds.parallelism,
        "retries": intent.bounds.retries,
        "timeout": format!("{}s", intent.bounds.timeout_seconds),
        "network": route["network"],
        "subnetwork": route["subnetwork"],
        "egress": job.network.as_ref().map(|network| network.egress),
        "cloudSqlInstanceConnectionName": job.cloud_sql,
        "secretEnvironmentVariable": job.connection_secret.variable,
        "secretEnvironments": job.secrets().count(),
        "secretId": job.connection_secret.secret.id,
        "secretVersion": job.connection_secret.secret.version(),
        "serviceAccount": job.service_account,
        "environmentLabel": job.environment_label(),
        "sourceRevisionLabel": intent.source_revision,
        "networkTags": if_set(&route["tags"]),
        "connector": route.as_str(),
        "resources": intent.resources,
        "additionalSecrets": if_set(additional),
    })
}

/// The profile that the plan's bindings came from, given the job specs of the intent file.
///
/// Where jobs disagree about a binding the last wins, and the comparison with a new rendering then fails.
pub fn profile_of(plan: &Value, specs: &[Value]) -> Value {
    let mut profile = json!({
        "environment": plan["environment"],
        "project": plan["project"],
        "projectNumber": plan["projectNumber"],
        "region": plan["region"],
        "jobs": {},
        "serviceAccounts": {},
        "secrets": {},
    });
    let key = |id: &Value| id.as_str().unwrap_or_default().to_owned();
    for (spec, expected) in specs.iter().zip(items(&plan["expected"])) {
        profile["jobs"][key(&spec["logicalId"])] = expected["physicalJobName"].clone();
        profile["serviceAccounts"][key(&spec["serviceIdentity"])] = expected["serviceAccount"].clone();
        let additional = items(&spec["additionalSecrets"]).iter().zip(items(&expected["additionalSecrets"]));
        for (used, bound) in additional.chain([(&spec["connectionSecret"], expected)]) {
            profile["secrets"][key(&used["id"])] =
                secret_binding(&bound["secretId"], &bound["secretVersion"]);
        }
        if let Some(instance) = expected.get("cloudSqlInstanceConnectionName") {
            profile["cloudSqlInstanceConnectionName"] = instance.clone();
        }
        if let Some(egress) = expected.get("egress") {
            profile["network"] = json!({
                "network": expected["network"],
                "subnetwork": expected["subnetwork"],
                "tags": expected["networkTags"],
                "connector": expected["connector"],
                "egress": egress,
            });
        }
    }
    without_nulls(profile)
}

pub(crate) fn secret_binding(id: &Value, version: &Value) -> Value {
    if version == "latest" {
        json!({"secretId": id, "versionMode": "latest"})
    } else {
        json!({"secretId": id, "versionMode": "pinned", "version": version})
    }
}

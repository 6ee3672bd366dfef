//! The portable intent file, which names nothing in Google Cloud but the image.

use serde_json::{Value, json};

use crate::{
    base::json::{if_set, items, members, without_nulls},
    job::profile_form::{bound::BoundJobs, intent::ProfileIntent},
};

pub fn render(release: &BoundJobs) -> Value {
    let first = &release.first().intent;
    without_nulls(json!({
        "$schema": "https://appsurface.dev/schemas/deployment-intent.v1.json",
        "schemaVersion": "1.0",
        "environment": first.environment,
        "sourceRevision": {"value": first.source_revision},
        "migrationJobs": release.jobs().map(|job| render_job(&job.intent)).collect::<Value>(),
    }))
}

fn render_job(intent: &ProfileIntent) -> Value {
    let connection = &intent.connection_secret;
    let additional: Vec<_> = (intent.additional_secrets.iter())
        .map(|secret| json!({"id": {"value": secret.id}, "environmentVariable": secret.variable}))
        .collect();
    let mut capabilities = vec!["relational-connection", "run-to-completion-job"];
    if intent.needs_network {
        capabilities.insert(0, "private-network");
    }
    json!({
        "id": {"value": intent.id},
        "phase": "candidate-preparation",
        "image": {"value": intent.image},
        "command": intent.command,
        "arguments": intent.args,
        "execution": {
            "tasks": intent.bounds.tasks,
            "parallelism": intent.bounds.parallelism,
            "retries": intent.bounds.retries,
            "timeout": time_span(intent.bounds.timeout_seconds),
        },
        "connectionSecret": {
            "id": {"value": connection.id},
            "parameter": {"value": intent.parameter},
            "environmentVariable": connection.variable,
            "delivery": "environment-variable",
        },
        "database": {
            "id": {"value": intent.database},
            "configurationKey": intent.configuration_key,
            "connectionSecret": {"value": connection.id},
            "requireUnixSocket": intent.needs_socket,
            "migrationOwner": true,
        },
        "serviceIdentity": {"value": intent.service_identity},
        "requiredCapabilities": capabilities,
        "requirePrivateNetwork": intent.needs_network,
        "environment": intent.env,
        "resources": intent.resources,
        "additionalSecrets": if_set(additional),
    })
}

/// The `MigrationJobIntent` spec that one job of the file came from. Validation does the checking.
pub fn spec_of(file: &Value, job: &Value) -> Value {
    let secret = |secret: &Value| {
        json!({
            "id": secret["id"]["value"],
            "environmentVariable": secret["environmentVariable"],
        })
    };
    let mut connection = secret(&job["connectionSecret"]);
    connection["parameter"] = job["connectionSecret"]["parameter"]["value"].clone();
    let execution = &job["execution"];
    without_nulls(json!({
        "profileRef": {"name": "bundle"},
        "environment": file["environment"],
        "sourceRevision": file["sourceRevision"]["value"],
        "logicalId": job["id"]["value"],
        "image": job["image"]["value"],
        "command": job["command"],
        "args": job["arguments"],
        "env": job["environment"],
        // The file does not record who vouched for a name, and whoever rendered it has checked that.
        "notSecret": members(&job["environment"]).map(|(name, _)| name).collect::<Vec<_>>(),
        "execution": {
            "tasks": execution["tasks"],
            "parallelism": execution["parallelism"],
            "retries": execution["retries"],
            "timeout": execution["timeout"].as_str().and_then(go_duration),
        },
        "resources": job["resources"],
        "connectionSecret": connection,
        "additionalSecrets": items(&job["additionalSecrets"]).iter().map(secret).collect::<Value>(),
        "database": {
            "id": job["database"]["id"]["value"],
            "configurationKey": job["database"]["configurationKey"],
            "requireUnixSocket": job["database"]["requireUnixSocket"],
        },
        "requirePrivateNetwork": job["requirePrivateNetwork"],
        "serviceIdentity": job["serviceIdentity"]["value"],
    }))
}

/// .NET's `[d.]hh:mm:ss`, which the format inherits.
fn time_span(seconds: u64) -> String {
    let clock = format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    match seconds / 86_400 {
        0 => clock,
        days => format!("{days}.{clock}"),
    }
}

fn go_duration(time_span: &str) -> Option<String> {
    let (days, clock) = time_span.split_once('.').unwrap_or(("0", time_span));
    let [hours, minutes, seconds] = clock.split(':').collect::<Vec<_>>().try_into().ok()?;
    Some(format!("{}h{hours}h{minutes}m{seconds}s", u32::from(days.parse::<u8>().ok()?) * 24))
}

//! The OpenTofu file: one `google_cloud_run_v2_job`, repeated with `for_each`.
//!
//! A block that every job has is written plainly. One that only some have is `dynamic`, and each job's
//! entry says whether it has it. So a release that uses no option renders exactly the origin format.

use serde_json::{Map, Value, json};

use crate::{
    base::json::without_nulls,
    bundle::opentofu::literal,
    job::profile_form::{
        bound::{BoundJob, BoundJobs},
        profile::{Network, Route},
    },
    source::wanted_job::{ENVIRONMENT_LABEL, REVISION_LABEL},
};

pub fn address(id: &str) -> String {
    format!("google_cloud_run_v2_job.appsurface_migration[\"{id}\"]")
}

/// Which blocks differ between the jobs.
struct Variation {
    network: bool,
    cloud_sql: bool,
    resources: bool,
    additional_secrets: bool,
}

pub fn render(release: &BoundJobs) -> Value {
    let some = |has: fn(&BoundJob) -> bool| release.jobs().any(has);
    let varies = Variation {
        network: some(|job| job.network.is_some()) && some(|job| job.network.is_none()),
        cloud_sql: some(|job| job.cloud_sql.is_some()) && some(|job| job.cloud_sql.is_none()),
        resources: some(|job| job.intent.resources.is_some()),
        additional_secrets: some(|job| !job.additional_secrets.is_empty()),
    };
    let first = release.first();
    let entries: Map<_, _> =
        release.jobs().map(|job| (job.intent.id.to_string(), entry(job, &varies))).collect();
    without_nulls(json!({
        "terraform": {"required_providers": {"google": {"source": "hashicorp/google"}}},
        "resource": {"google_cloud_run_v2_job": {"appsurface_migration": {
            "for_each": entries,
            "name": "${each.value.name}",
            "location": first.place.region,
            "project": first.place.project,
            "labels": {ENVIRONMENT_LABEL: first.environment_label(), REVISION_LABEL: first.intent.source_revision},
            "template": {
                "task_count": "${each.value.task_count}",
                "parallelism": "${each.value.parallelism}",
                "template": task(release, &varies),
            },
        }}},
    }))
}

fn entry(job: &BoundJob, varies: &Variation) -> Value {
    let intent = &job.intent;
    let environment: Map<_, _> =
        intent.env.iter().map(|(name, value)| (literal(name), literal(value).into())).collect();
    let additional: Map<_, _> = (job.additional_secrets.iter())
        .map(|bound| {
            (
                bound.variable.to_string(),
                json!({"secret": bound.secret.id, "version": bound.secret.version()}),
            )
        })
        .collect();
    json!({
        "name": job.name,
        "image": intent.image,
        "command": intent.command.iter().map(|command| literal(command)).collect::<Value>(),
        "args": intent.args.iter().map(|arg| literal(arg)).collect::<Value>(),
        "environment": environment,
        "task_count": intent.bounds.tasks,
        "parallelism": intent.bounds.parallelism,
        "max_retries": intent.bounds.retries,
        "timeout": format!("{}s", intent.bounds.timeout_seconds),
        "service_account": job.service_account,
        "secret_id": job.connection_secret.secret.id,
        "secret_version": job.connection_secret.secret.version(),
        "secret_environment": job.connection_secret.variable,
        "private_network": varies.network.then_some(job.network.is_some()),
        "cloud_sql": varies.cloud_sql.then_some(job.cloud_sql.is_some()),
        "resources": varies.resources.then_some(intent.resources.as_slice()),
        "additional_secrets": varies.additional_secrets.then_some(additional),
    })
}

fn task(release: &BoundJobs, varies: &Variation) -> Value {
    let network = release.jobs().find_map(|job| job.network.as_ref()).map(vpc_access);
    let volume = (release.jobs().find_map(|job| job.cloud_sql.as_ref()))
        .map(|instance| json!({"name": "cloudsql", "cloud_sql_instance": {"instances": [instance]}}));
    let dynamic = (varies.network || varies.cloud_sql).then(|| {
        json!({
            "vpc_access": varies.network.then(|| only_if("private_network", &network)),
            "volumes": varies.cloud_sql.then(|| only_if("cloud_sql", &volume)),
        })
    });
    json!({
        "service_account": "${each.value.service_account}",
        "timeout": "${each.value.timeout}",
        "max_retries": "${each.value.max_retries}",
        "vpc_access": if varies.network { None } else { network },
        "volumes": if varies.cloud_sql { None } else { volume.as_ref().map(|volume| [volume]) },
        "containers": [container(volume.is_some(), varies)],
        "dynamic": dynamic,
    })
}

fn container(has_volume: bool, varies: &Variation) -> Value {
    // The API adds this mount if it is left out, which would be a permanent diff.
    let mount = has_volume.then(|| json!({"name": "cloudsql", "mount_path": "/cloudsql"}));
    let mut env = json!({
        "for_each": "${each.value.environment}",
        "content": {"name": "${env.key}", "value": "${env.value}"},
    });
    if varies.additional_secrets {
        let content = secret_env("${env.key}", "${env.value.secret}", "${env.value.version}");
        env = json!([env, {"for_each": "${each.value.additional_secrets}", "content": content}]);
    }
    let resources =
        || json!({"for_each": "${each.value.resources}", "content": {"limits": "${resources.value}"}});
    json!({
        "image": "${each.value.image}",
        "command": "${each.value.command}",
        "args": "${each.value.args}",
        "volume_mounts": if varies.cloud_sql { None } else { mount.as_ref().map(|mount| [mount]) },
        "env": [secret_env("${each.value.secret_environment}", "${each.value.secret_id}", "${each.value.secret_version}")],
        "dynamic": {
            "env": env,
            "resources": varies.resources.then(resources),
            "volume_mounts": varies.cloud_sql.then(|| only_if("cloud_sql", &mount)),
        },
    })
}

fn secret_env(name: &str, secret: &str, version: &str) -> Value {
    json!({"name": name, "value_source": [{"secret_key_ref": [{"secret": secret, "version": version}]}]})
}

fn only_if(flag: &str, content: &Option<Value>) -> Value {
    json!({"for_each": format!("${{each.value.{flag} ? [true] : []}}"), "content": content})
}

fn vpc_access(Network { route, egress }: &Network) -> Value {
    match route {
        Route::Direct { network, subnetwork, tags } => {
            let tags = (!tags.is_empty()).then_some(tags);
            json!({
                "network_interfaces": [{"network": network, "subnetwork": subnetwork, "tags": tags}],
                "egress": egress,
            })
        }
        Route::Connector(connector) => json!({"connector": connector, "egress": egress}),
    }
}

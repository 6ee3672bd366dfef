//! The one spelling of a declared template as JSON. A revision is named for a hash of it, and a request sends it.
//!
//! Live revisions bear those names, so no key may move, and a setting that is not declared must add no key.

use runwitness_crds::template::{Container, EnvVar, Probe, RevisionTemplate, SecretVolume, Volume};
use serde_json::{Value, json};

use crate::base::json::{if_set, without_nulls};

pub fn template(template: &RevisionTemplate) -> Value {
    let containers = template.containers.iter().enumerate();
    without_nulls(json!({
        "labels": template.labels,
        "annotations": template.annotations,
        "serviceAccount": template.service_account,
        "timeout": template.timeout,
        "maxInstanceRequestConcurrency": template.max_instance_request_concurrency,
        "scaling": template.scaling,
        "executionEnvironment": Some(template.execution_environment).filter(|chosen| *chosen != Default::default()),
        "containers": containers.map(|(position, it)| if position == 0 { app(it) } else { sidecar(it) }).collect::<Value>(),
        "volumes": template.volumes.iter().map(volume).collect::<Value>(),
        "vpcAccess": template.vpc_access,
        "sessionAffinity": if_set(template.session_affinity),
    }))
}

fn app(container: &Container) -> Value {
    json!({
        "name": if_set(&container.name),
        "image": container.image,
        "command": if_set(&container.command),
        "args": if_set(&container.args),
        "ports": container.ports,
        "resources": resources(container),
        "env": variables(&container.env),
        "volumeMounts": container.volume_mounts,
        "startupProbe": container.startup_probe.as_ref().map(probe),
        "livenessProbe": container.liveness_probe.as_ref().map(probe),
        "dependsOn": container.depends_on,
    })
}

fn sidecar(container: &Container) -> Value {
    json!({
        "name": container.name,
        "image": container.image,
        "command": container.command,
        "args": container.args,
        "resources": resources(container),
        "env": variables(&container.env),
        "volumeMounts": container.volume_mounts,
        "startupProbe": container.startup_probe.as_ref().map(probe),
    })
}

fn resources(container: &Container) -> Option<Value> {
    let resources = container.resources.as_ref()?;
    Some(
        json!({"limits": resources.limits, "cpuIdle": resources.cpu_idle, "startupCpuBoost": if_set(resources.startup_cpu_boost)}),
    )
}

pub fn variables(env: &[EnvVar]) -> Value {
    let variable = |EnvVar { name, value, value_source }: &EnvVar| match value_source {
        Some(source) => json!({"name": name, "valueSource": source}),
        None => json!({"name": name, "value": value}),
    };
    env.iter().map(variable).collect()
}

fn probe(probe: &Probe) -> Value {
    json!({
        "httpGet": probe.http_get.as_ref().map(|action| json!({"port": action.port, "path": action.path})),
        "tcpSocket": probe.tcp_socket,
        "initialDelaySeconds": probe.initial_delay_seconds,
        "periodSeconds": probe.period_seconds,
        "timeoutSeconds": probe.timeout_seconds,
        "failureThreshold": probe.failure_threshold,
    })
}

fn volume(volume: &Volume) -> Value {
    let bucket = volume.gcs.as_ref();
    json!({
        "name": volume.name,
        "gcs": bucket.map(|it| json!({"bucket": it.bucket, "readOnly": it.read_only, "mountOptions": it.mount_options})),
        "secret": volume.secret.as_ref().map(secret_volume),
        "cloudSqlInstance": volume.cloud_sql_instance,
    })
}

pub fn secret_volume(source: &SecretVolume) -> Value {
    let files = source.items.iter().map(|file| json!({"path": file.path, "version": file.version}));
    json!({"secret": source.secret, "items": files.collect::<Value>()})
}

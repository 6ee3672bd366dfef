//! The `service` block that comes nearest to a live template. What is at its default is left out.

use runwitness_crds::{
    Ingress,
    template::{Container, ExecutionEnvironment, Probe, RevisionTemplate, Volume, VpcAccess, VpcEgress},
};
use serde_json::{Value, json};

use crate::{
    base::json::{if_set, members},
    deploy::service::{intent::MANAGED_BY, marks::is_stamp, protections::ingress_name},
    google::{
        compare::{main_container, *},
        service::ServiceSettings,
    },
};

pub(super) fn of(template: &RevisionTemplate, settings: &ServiceSettings, is_public: bool) -> Value {
    let mut sidecars = template.containers.clone();
    if sidecars.is_empty() {
        return json!({"image": "", "serviceAccount": ""});
    }
    let main = sidecars.remove(main_container(&template.containers));
    let own_limit = number_or(template.scaling.max_instance_count, DEFAULT_MAX_INSTANCES);
    let is_boosted = template.containers.iter().flat_map(|it| &it.resources).any(|it| it.startup_cpu_boost);
    let is_request_based = main.resources.as_ref().is_none_or(|resources| resources.cpu_idle);
    let instances =
        template.volumes.iter().flat_map(|volume| &volume.cloud_sql_instance).flat_map(|it| &it.instances);
    let is_users_own =
        |key: &str| !is_stamp(key) && ![MANAGED_BY, "runway-app", "runway-stage"].contains(&key);
    let ingress = [Ingress::Internal, Ingress::InternalAndCloudLoadBalancing]
        .into_iter()
        .find(|ingress| settings.ingress.as_deref() == Some(ingress_name(*ingress)));

    let mut workload = container(&main, &template.volumes);
    let rest = json!({
        "serviceAccount": template.service_account,
        "port": unless(port_of(&main), DEFAULT_PORT),
        "billing": if is_request_based { "request-based" } else { "instance-based" },
        "startupCpuBoost": if_set(is_boosted),
        "timeoutSeconds": template.timeout.trim_end_matches('s').parse().ok().and_then(|seconds| unless(seconds, 300)),
        "concurrency": number_or(template.max_instance_request_concurrency, 80),
        "minInstances": unless(number_or(template.scaling.min_instance_count, 0), 0),
        "maxInstances": settings.cap().map_or(own_limit, |cap| cap.min(own_limit)),
        "sessionAffinity": if_set(template.session_affinity),
        "executionEnvironment": match template.execution_environment {
            ExecutionEnvironment::Gen1 => Some("gen1"),
            ExecutionEnvironment::Gen2 => Some("gen2"),
            ExecutionEnvironment::Unspecified => None,
        },
        "public": if_set(is_public),
        "ingress": ingress,
        "iap": settings.iap_enabled.then(|| json!({"enabled": true})),
        "customAudiences": if_set(&settings.custom_audiences),
        "labels": if_set(settings.labels.iter().filter(|(key, _)| is_users_own(key)).map(|(key, value)| (key, json!(value))).collect::<Value>()),
        "cloudSql": if_set(instances.collect::<Vec<_>>()),
        "vpc": template.vpc_access.as_ref().filter(|access| has_route(access)).map(vpc),
        "healthCheck": health_check(&main),
        "volumes": buckets(&main, &template.volumes),
        "sidecars": if_set(sidecars.iter().map(|it| (&it.name, sidecar(it, &main, &template.volumes))).collect::<Value>()),
    });
    for (key, value) in members(&rest) {
        workload[key] = value.clone();
    }
    workload
}

fn unless(value: i64, default: i64) -> Option<i64> {
    (value != default).then_some(value)
}

/// What the main container and a sidecar declare alike.
fn container(container: &Container, volumes: &[Volume]) -> Value {
    let (mut env, mut secrets) = (Value::Null, Value::Null);
    for variable in &container.env {
        match variable.value_source.as_ref().map(|source| &source.secret_key_ref) {
            Some(used) => {
                secrets[&variable.name] =
                    json!({"secret": used.secret, "version": version_or_latest(&used.version)})
            }
            None => env[&variable.name] = json!(variable.value),
        }
    }
    for (mount_path, volume) in mounted(container, volumes) {
        if let Some(source) = &volume.secret
            && let [file] = source.items.as_slice()
        {
            let path = format!("{mount_path}/{}", file.path);
            secrets[&volume.name] =
                json!({"secret": source.secret, "version": version_or_latest(&file.version), "path": path});
        }
    }
    json!({
        "image": container.image,
        "command": if_set(&container.command),
        "args": if_set(&container.args),
        "cpu": limit_of(container, "cpu"),
        "memory": limit_of(container, "memory"),
        "env": env,
        "secrets": secrets,
    })
}

/// Each volume that a container sees, and where.
fn mounted<'a>(
    container: &'a Container,
    volumes: &'a [Volume],
) -> impl Iterator<Item = (&'a str, &'a Volume)> {
    let mounts = container.volume_mounts.iter();
    mounts.filter_map(|mount| {
        Some((mount.mount_path.as_str(), volumes.iter().find(|volume| volume.name == mount.name)?))
    })
}

fn buckets(main: &Container, volumes: &[Volume]) -> Value {
    let mut buckets = Value::Null;
    for (mount_path, volume) in mounted(main, volumes) {
        let Some(gcs) = &volume.gcs else { continue };
        buckets[&volume.name] = json!({
            "bucket": gcs.bucket,
            "mountPath": mount_path,
            "readOnly": if_set(gcs.read_only),
            "mountOptions": if_set(&gcs.mount_options),
        });
    }
    buckets
}

fn sidecar(sidecar: &Container, main: &Container, volumes: &[Volume]) -> Value {
    let mut declared = container(sidecar, volumes);
    for (mount_path, volume) in mounted(sidecar, volumes).filter(|(_, volume)| volume.gcs.is_some()) {
        declared["volumes"][&volume.name] = mount_path.into();
    }
    if let Some(probe) = &sidecar.startup_probe {
        let port = probe
            .http_get
            .as_ref()
            .and_then(|it| it.port)
            .or(probe.tcp_socket.as_ref().and_then(|it| it.port));
        let path = probe.http_get.as_ref().map(|action| text_or(&action.path, "/"));
        declared["healthCheck"] = json!({"port": number_or(port, DEFAULT_PORT), "path": path});
    }
    declared["startBeforeApp"] = main.depends_on.contains(&sidecar.name).into();
    declared
}

fn vpc(access: &VpcAccess) -> Value {
    let interface = access.network_interfaces.first().cloned().unwrap_or_default();
    json!({
        "network": if_set(interface.network),
        "subnet": if_set(interface.subnetwork),
        "networkTags": if_set(interface.tags),
        "connector": if_set(&access.connector),
        "egress": if egress_of(access) == VpcEgress::AllTraffic { "all-traffic" } else { "private-ranges-only" },
    })
}

fn health_check(main: &Container) -> Option<Value> {
    let probes = [&main.startup_probe, &main.liveness_probe];
    let path = &probes.into_iter().flatten().find_map(|probe| probe.http_get.as_ref())?.path;
    let [startup, liveness] = probes.map(|probe| match probe {
        Some(probe @ Probe { http_get: Some(_), .. }) => json!({
            "initialDelaySeconds": probe.initial_delay_seconds,
            "periodSeconds": number_or(probe.period_seconds, DEFAULT_PROBE_PERIOD),
            "timeoutSeconds": number_or(probe.timeout_seconds, DEFAULT_PROBE_TIMEOUT),
            "failureThreshold": number_or(probe.failure_threshold, DEFAULT_PROBE_FAILURES),
        }),
        Some(_) | None => json!({"enabled": false}),
    });
    Some(json!({"path": text_or(path, "/"), "startup": startup, "liveness": liveness}))
}

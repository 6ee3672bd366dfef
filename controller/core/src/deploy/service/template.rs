//! Renders a workload as the v2 API's revision template.

use std::collections::BTreeMap;

use runwitness_crds::{
    Generation, HealthCheck, Probe, Scalar, SecretRef, Sidecar, SidecarCheck, Workload,
    template::ExecutionEnvironment,
};
use serde_json::{Value, json};

use super::{
    ServiceIntent, connections,
    containers::{
        COLLECTOR_ENDPOINT, LIVENESS, MAIN_CONTAINER, ProbeDefaults, STARTUP, collector, secrets, sidecars,
    },
};
use crate::{
    Diagnostic::{CloudRunWouldRefuse, Internal},
    Problem,
    base::{
        json::{self, if_set, without_nulls},
        units,
    },
    deploy::naming::short_hash,
    google::{compare::cloud_sql_mount, size},
};

/// Marks a preview's revision, which no traffic may reach.
pub const PREVIEW_ANNOTATION: &str = "runway.dev/preview";
/// The release that a revision was made for.
pub const SOURCE_ANNOTATION: &str = "runwitness.dev/source-revision";
const SIDECAR_STARTUP: ProbeDefaults = ProbeDefaults { period: 5, timeout: 3, failures: 24 };

/// A secret, as the spec writes it, to its newest enabled version.
pub type Versions = BTreeMap<String, String>;

/// A revision is named for a hash of this. So a setting that is not declared must add no key.
pub fn render(intent: &ServiceIntent, versions: &Versions) -> Value {
    let (workload, sidecars) = (&intent.workload, sidecars(&intent.workload));
    let bucket_volumes = workload.volumes.iter().map(|(name, volume)| {
        json!({
            "name": name,
            "gcs": {"bucket": volume.bucket, "readOnly": volume.read_only, "mountOptions": volume.mount_options},
        })
    });
    let file_volumes: BTreeMap<_, _> =
        secrets(workload).filter_map(mounted_file).map(|file| (file.volume_name, file.volume)).collect();
    // Supplying `resources` without this would silently allocate CPU all the time.
    let cpu_idle = workload.declared_cpu_idle().unwrap_or(sidecars.is_empty());
    let resources = |cpu: &Scalar, memory| {
        json!({
            "limits": {"cpu": cpu.to_string(), "memory": memory},
            "cpuIdle": cpu_idle,
            "startupCpuBoost": if_set(workload.startup_cpu_boost),
        })
    };

    let mut env = workload.env.clone();
    if collector(workload).is_some() {
        env.entry(COLLECTOR_ENDPOINT.into()).or_insert("http://localhost:4318".into());
    }
    let cloud_sql = connections::cloud_sql_volume(workload, &intent.id.place);
    let bucket_mounts = workload.volumes.iter().map(|(name, volume)| (name, &volume.mount_path));
    let mut main_mounts = mounts(bucket_mounts, &workload.secrets);
    if cloud_sql.is_some() {
        main_mounts.push(json!(cloud_sql_mount()));
    }
    let http_probe = |pick: fn(&HealthCheck) -> &Option<Probe>, defaults| {
        let health = workload.health_check.as_ref()?;
        probe(pick(health), defaults, "httpGet", json!({"path": health.path}))
    };
    // Cloud Run refuses to wait for a container that has no start-up probe.
    let is_awaited = |sidecar: &Sidecar| sidecar.start_before_app && sidecar.health_check.is_some();
    let awaited: Vec<_> =
        sidecars.iter().filter(|(_, sidecar)| is_awaited(sidecar)).map(|(name, _)| name).collect();
    let main = json!({
        "name": (!sidecars.is_empty()).then_some(MAIN_CONTAINER),
        "image": workload.image,
        "command": if_set(&workload.command),
        "args": if_set(&workload.args),
        "ports": [{"containerPort": workload.port}],
        "resources": resources(&workload.cpu, &workload.memory),
        "env": variables(&env, &workload.secrets, versions),
        "volumeMounts": main_mounts,
        "startupProbe": http_probe(|health| &health.startup, STARTUP),
        "livenessProbe": http_probe(|health| &health.liveness, LIVENESS),
        "dependsOn": awaited,
    });
    let others = sidecars.iter().map(|(name, sidecar)| {
        let startup = |check: &SidecarCheck| {
            let action = if check.path.is_some() { "httpGet" } else { "tcpSocket" };
            probe(&None, SIDECAR_STARTUP, action, json!({"port": check.port, "path": check.path}))
        };
        json!({
            "name": name,
            "image": sidecar.image,
            "command": sidecar.command,
            "args": sidecar.args,
            "resources": resources(&sidecar.cpu, &sidecar.memory),
            "env": variables(&sidecar.env, &sidecar.secrets, versions),
            "volumeMounts": mounts(sidecar.volumes.iter(), &sidecar.secrets),
            "startupProbe": sidecar.health_check.as_ref().and_then(startup),
        })
    });
    let below_one_cpu = units::cpu_millis(&workload.cpu.to_string()) < Some(1000);
    without_nulls(json!({
        "labels": intent.labels(),
        "annotations": {SOURCE_ANNOTATION: intent.source_revision},
        "serviceAccount": workload.service_account,
        "timeout": format!("{}s", workload.timeout_seconds),
        "maxInstanceRequestConcurrency": workload.concurrency.unwrap_or(if below_one_cpu { 1 } else { 80 }),
        "scaling": {"minInstanceCount": workload.min_instances, "maxInstanceCount": workload.max_instances},
        "executionEnvironment": execution_environment(workload),
        "containers": std::iter::once(main).chain(others).collect::<Value>(),
        "volumes": bucket_volumes.chain(file_volumes.into_values()).chain(cloud_sql.map(|volume| json!(volume))).collect::<Value>(),
        "vpcAccess": workload.vpc.as_ref().map(|vpc| connections::vpc_access(vpc, &intent.id.place)),
        "sessionAffinity": if_set(workload.session_affinity),
    }))
}

fn execution_environment(workload: &Workload) -> Option<ExecutionEnvironment> {
    match workload.execution_environment {
        Some(Generation::Gen1) => Some(ExecutionEnvironment::Gen1),
        Some(Generation::Gen2) => Some(ExecutionEnvironment::Gen2),
        // Only the second generation can mount a bucket.
        None if !workload.volumes.is_empty() => Some(ExecutionEnvironment::Gen2),
        None => None,
    }
}

pub fn variables(
    env: &BTreeMap<String, String>,
    secrets: &BTreeMap<String, SecretRef>,
    versions: &Versions,
) -> Vec<Value> {
    let references = secrets.iter().filter(|(_, used)| used.path.is_none()).map(|(name, used)| {
        let version = version(used, versions.get(&used.secret));
        json!({"name": name, "valueSource": {"secretKeyRef": {"secret": used.secret, "version": version}}})
    });
    env.iter().map(|(name, value)| json!({"name": name, "value": value})).chain(references).collect()
}

fn version(used: &SecretRef, newest: Option<&String>) -> String {
    used.version.as_ref().map(Scalar::to_string).or(newest.cloned()).unwrap_or("latest".into())
}

/// A secret that is mounted as a file.
struct MountedFile<'a> {
    folder: &'a str,
    volume_name: String,
    volume: Value,
}

fn mounted_file(used: &SecretRef) -> Option<MountedFile<'_>> {
    let (folder, file) = used.path.as_ref()?.rsplit_once('/')?;
    let source = json!({"secret": used.secret, "items": [{"path": file, "version": version(used, None)}]});
    let name = format!("secret-{}", short_hash(&source));
    Some(MountedFile { folder, volume: json!({"name": name, "secret": source}), volume_name: name })
}

fn mounts<'a>(
    buckets: impl Iterator<Item = (&'a String, &'a String)>,
    secrets: &BTreeMap<String, SecretRef>,
) -> Vec<Value> {
    let files = secrets.values().filter_map(mounted_file);
    let files = files.map(|file| json!({"name": file.volume_name, "mountPath": file.folder}));
    buckets.map(|(name, path)| json!({"name": name, "mountPath": path})).chain(files).collect()
}

fn probe(
    given: &Option<Probe>,
    ProbeDefaults { period, timeout, failures }: ProbeDefaults,
    action: &str,
    target: Value,
) -> Option<Value> {
    let given = given.clone().unwrap_or_default();
    (given.enabled != Some(false)).then(|| {
        json!({
            action: target,
            "initialDelaySeconds": given.initial_delay_seconds,
            "periodSeconds": given.period_seconds.unwrap_or(period),
            "timeoutSeconds": given.timeout_seconds.unwrap_or(timeout),
            "failureThreshold": given.failure_threshold.unwrap_or(failures),
        })
    })
}

impl ServiceIntent {
    /// Only a plan that makes a revision is refused by this, so that a rollback is not.
    pub(crate) fn require_valid_size(&self) -> Result<(), Problem> {
        let template = json::typed(&render(self, &Versions::new()), "").map_err(|_| Internal)?;
        match size::broken_rule(&template) {
            Some(rule) => {
                Err(CloudRunWouldRefuse
                    .at(format!("service.cpu and service.memory, with any sidecars': {rule}")))
            }
            None => Ok(()),
        }
    }
}

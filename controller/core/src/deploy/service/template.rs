//! Builds the revision template that a workload declares.

use std::collections::BTreeMap;

use runwitness_crds::{
    Generation, HealthCheck, Probe as DeclaredProbe, Scalar, SecretRef, Sidecar, SidecarCheck, Workload,
    template::{
        Container, ContainerPort, EnvVar, EnvVarSource, ExecutionEnvironment, GcsVolume, HttpGet, Probe,
        Resources, RevisionScaling, RevisionTemplate, SecretFile, SecretKeyRef, SecretVolume, TcpSocket,
        Text, Volume, VolumeMount,
    },
};

use super::{
    ServiceIntent, connections,
    containers::{
        COLLECTOR_ENDPOINT, LIVENESS, MAIN_CONTAINER, ProbeDefaults, STARTUP, collector, secrets, sidecars,
    },
    spelling,
};
use crate::{
    Diagnostic::CloudRunWouldRefuse,
    Problem,
    base::{names::Place, units},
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

pub fn build(intent: &ServiceIntent, versions: &Versions) -> RevisionTemplate {
    let (workload, place) = (&intent.workload, &intent.id.place);
    let sidecars = sidecars(workload);
    let others = sidecars.iter().map(|(name, sidecar)| sidecar_container(name, sidecar, workload, versions));
    let below_one_cpu = units::cpu_millis(&workload.cpu.to_string()) < Some(1000);
    RevisionTemplate {
        labels: intent.labels().into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        annotations: [(SOURCE_ANNOTATION.to_owned(), intent.source_revision.to_string())].into(),
        service_account: workload.service_account.clone(),
        timeout: format!("{}s", workload.timeout_seconds),
        max_instance_request_concurrency: Some(workload.concurrency.unwrap_or(if below_one_cpu {
            1
        } else {
            80
        })),
        scaling: RevisionScaling {
            min_instance_count: Some(workload.min_instances),
            max_instance_count: Some(workload.max_instances),
            ..RevisionScaling::default()
        },
        execution_environment: execution_environment(workload),
        containers: std::iter::once(main_container(workload, &sidecars, versions)).chain(others).collect(),
        volumes: volumes(workload, place),
        vpc_access: workload.vpc.as_ref().map(|vpc| connections::vpc_access(vpc, place)),
        session_affinity: workload.session_affinity == Some(true),
        ..RevisionTemplate::default()
    }
}

fn main_container(
    workload: &Workload,
    sidecars: &BTreeMap<String, Sidecar>,
    versions: &Versions,
) -> Container {
    let mut env = workload.env.clone();
    if collector(workload).is_some() {
        env.entry(COLLECTOR_ENDPOINT.into()).or_insert("http://localhost:4318".into());
    }
    let bucket_mounts = workload.volumes.iter().map(|(name, volume)| (name, &volume.mount_path));
    let mut volume_mounts = mounts(bucket_mounts, &workload.secrets);
    if !workload.cloud_sql.is_empty() {
        volume_mounts.push(cloud_sql_mount());
    }
    let http_probe = |pick: fn(&HealthCheck) -> &Option<DeclaredProbe>, defaults| {
        let health = workload.health_check.as_ref()?;
        let http_get = Some(HttpGet { path: health.path.clone(), ..HttpGet::default() });
        Some(Probe { http_get, ..probe_timing(pick(health), defaults)? })
    };
    // Cloud Run refuses to wait for a container that has no start-up probe.
    let awaited =
        sidecars.iter().filter(|(_, sidecar)| sidecar.start_before_app && sidecar.health_check.is_some());
    Container {
        name: if sidecars.is_empty() { String::new() } else { MAIN_CONTAINER.into() },
        image: workload.image.clone(),
        command: workload.command.clone(),
        args: workload.args.clone(),
        ports: vec![ContainerPort { container_port: Some(workload.port), ..ContainerPort::default() }],
        resources: Some(resources(&workload.cpu, &workload.memory, workload)),
        env: variables(&env, &workload.secrets, versions),
        volume_mounts,
        startup_probe: http_probe(|health| &health.startup, STARTUP),
        liveness_probe: http_probe(|health| &health.liveness, LIVENESS),
        depends_on: awaited.map(|(name, _)| name.clone()).collect(),
        ..Container::default()
    }
}

fn sidecar_container(name: &str, sidecar: &Sidecar, workload: &Workload, versions: &Versions) -> Container {
    let startup = |check: &SidecarCheck| {
        let (mut probe, port) = (probe_timing(&None, SIDECAR_STARTUP)?, Some(check.port));
        match &check.path {
            Some(path) => probe.http_get = Some(HttpGet { path: path.clone(), port, ..HttpGet::default() }),
            None => probe.tcp_socket = Some(TcpSocket { port }),
        }
        Some(probe)
    };
    Container {
        name: name.to_owned(),
        image: sidecar.image.clone(),
        command: sidecar.command.clone(),
        args: sidecar.args.clone(),
        resources: Some(resources(&sidecar.cpu, &sidecar.memory, workload)),
        env: variables(&sidecar.env, &sidecar.secrets, versions),
        volume_mounts: mounts(sidecar.volumes.iter(), &sidecar.secrets),
        startup_probe: sidecar.health_check.as_ref().and_then(startup),
        ..Container::default()
    }
}

fn resources(cpu: &Scalar, memory: &str, workload: &Workload) -> Resources {
    let has_sidecar = !workload.sidecars.is_empty() || collector(workload).is_some();
    Resources {
        limits: [("cpu".into(), Text(cpu.to_string())), ("memory".into(), memory.into())].into(),
        // Supplying `resources` without this would silently allocate CPU all the time.
        cpu_idle: workload.declared_cpu_idle().unwrap_or(!has_sidecar),
        startup_cpu_boost: workload.startup_cpu_boost == Some(true),
    }
}

fn volumes(workload: &Workload, place: &Place) -> Vec<Volume> {
    let buckets = workload.volumes.iter().map(|(name, volume)| {
        let (bucket, mount_options) = (volume.bucket.clone(), volume.mount_options.clone());
        let gcs = Some(GcsVolume { bucket, read_only: volume.read_only, mount_options });
        Volume { name: name.clone(), gcs, ..Volume::default() }
    });
    let files: BTreeMap<_, _> = secrets(workload)
        .filter_map(mounted_file)
        .map(|file| (file.volume.name.clone(), file.volume))
        .collect();
    buckets.chain(files.into_values()).chain(connections::cloud_sql_volume(workload, place)).collect()
}

fn execution_environment(workload: &Workload) -> ExecutionEnvironment {
    match workload.execution_environment {
        Some(Generation::Gen1) => ExecutionEnvironment::Gen1,
        Some(Generation::Gen2) => ExecutionEnvironment::Gen2,
        // Only the second generation can mount a bucket.
        None if !workload.volumes.is_empty() => ExecutionEnvironment::Gen2,
        None => ExecutionEnvironment::Unspecified,
    }
}

pub fn variables(
    env: &BTreeMap<String, String>,
    secrets: &BTreeMap<String, SecretRef>,
    versions: &Versions,
) -> Vec<EnvVar> {
    let plain = env.iter().map(|(name, value)| EnvVar {
        name: name.clone(),
        value: value.clone(),
        value_source: None,
    });
    let references = secrets.iter().filter(|(_, used)| used.path.is_none()).map(|(name, used)| {
        let version = version(used, versions.get(&used.secret));
        let value_source =
            Some(EnvVarSource { secret_key_ref: SecretKeyRef { secret: used.secret.clone(), version } });
        EnvVar { name: name.clone(), value: String::new(), value_source }
    });
    plain.chain(references).collect()
}

fn version(used: &SecretRef, newest: Option<&String>) -> Text {
    Text(used.version.as_ref().map(Scalar::to_string).or(newest.cloned()).unwrap_or("latest".into()))
}

/// A secret that is mounted as a file.
struct MountedFile<'a> {
    folder: &'a str,
    volume: Volume,
}

fn mounted_file(used: &SecretRef) -> Option<MountedFile<'_>> {
    let (folder, file) = used.path.as_ref()?.rsplit_once('/')?;
    let item = SecretFile { path: file.to_owned(), version: version(used, None), mode: None };
    let source = SecretVolume { secret: used.secret.clone(), items: vec![item], default_mode: None };
    let name = format!("secret-{}", short_hash(&spelling::secret_volume(&source)));
    Some(MountedFile { folder, volume: Volume { name, secret: Some(source), ..Volume::default() } })
}

fn mounts<'a>(
    buckets: impl Iterator<Item = (&'a String, &'a String)>,
    secrets: &BTreeMap<String, SecretRef>,
) -> Vec<VolumeMount> {
    let mount = |name: &str, path: &str| VolumeMount {
        name: name.into(),
        mount_path: path.into(),
        ..VolumeMount::default()
    };
    let files = secrets.values().filter_map(mounted_file).map(|file| mount(&file.volume.name, file.folder));
    buckets.map(|(name, path)| mount(name, path)).chain(files).collect()
}

/// A probe with no action yet, unless it is turned off.
fn probe_timing(given: &Option<DeclaredProbe>, defaults: ProbeDefaults) -> Option<Probe> {
    let given = given.clone().unwrap_or_default();
    (given.enabled != Some(false)).then(|| Probe {
        initial_delay_seconds: given.initial_delay_seconds,
        period_seconds: given.period_seconds.or(Some(defaults.period)),
        timeout_seconds: given.timeout_seconds.or(Some(defaults.timeout)),
        failure_threshold: given.failure_threshold.or(Some(defaults.failures)),
        ..Probe::default()
    })
}

impl ServiceIntent {
    /// Only a plan that makes a revision is refused by this, so that a rollback is not.
    pub(crate) fn require_valid_size(&self) -> Result<(), Problem> {
        match size::broken_rule(&build(self, &Versions::new())) {
            Some(rule) => {
                Err(CloudRunWouldRefuse
                    .at(format!("service.cpu and service.memory, with any sidecars': {rule}")))
            }
            None => Ok(()),
        }
    }
}

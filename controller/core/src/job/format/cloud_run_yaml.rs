//! The v1 Job files that `gcloud run jobs replace` takes, for pipelines without OpenTofu.

use std::collections::BTreeMap;

use runwitness_crds::template::*;
use serde_json::{Value, json};

use crate::{
    Diagnostic::NotInGcloudFormat,
    Problem,
    base::{
        json::{self, each, if_set, put, rename, take, without_nulls},
        yaml,
    },
    bundle::Files,
    google::{
        compare::{
            CLOUD_SQL_VOLUME, Subject, cloud_sql_mount, egress_of, has_route, job_differences, text_or,
        },
        evidence::{ACCELERATOR, DeployedJob, GCS_DRIVER, LOCATION_LABEL, Malformed},
    },
    job::job_set::JobSet,
    source::wanted_job::WantedJob,
};

/// One `<logical id>.job.yaml` for each job.
pub fn cloud_run_yaml(release: &JobSet) -> Result<Files, Problem> {
    let mut files = Files::new();
    for wanted in release.jobs() {
        let document = without_nulls(v1_job(&wanted));
        // Reading it back shows whatever the v1 API has no place for.
        let read = DeployedJob::read(&document).map_err(|Malformed(path)| NotInGcloudFormat.at(path))?;
        let lost = job_differences(&wanted.job, &read.configuration.job, Subject::Job, &wanted.place);
        if !lost.is_empty() {
            return Err(NotInGcloudFormat.at_all(lost.iter().map(|difference| difference.path.to_string())));
        }
        files.insert(format!("{}.job.yaml", wanted.id), yaml::write(&document));
    }
    Ok(files)
}

/// It has no `namespace`, which would make gcloud ask Resource Manager about the project.
fn v1_job(wanted: &WantedJob) -> Value {
    let (job, execution) = (&wanted.job, &wanted.job.template);
    let mut labels = job.labels.clone();
    labels.insert(LOCATION_LABEL.into(), wanted.place.region.to_string());
    labels.extend(wanted.provenance.clone());

    let mut aliases = SecretAliases::default();
    let task = task_spec(&execution.template, &mut aliases);
    let mut task_annotations = task_annotations(&execution.template);
    task_annotations["secrets"] = aliases.annotation().into();
    let authorization = job.binary_authorization.clone().unwrap_or_default();
    let job_annotations = json!({
        "launch-stage": (job.launch_stage != LaunchStage::Unspecified).then_some(job.launch_stage),
        "binary-authorization": if authorization.use_default { "default" } else { &authorization.policy },
        "binary-authorization-breakglass": authorization.breakglass_justification,
    });
    json!({
        "apiVersion": "run.googleapis.com/v1",
        "kind": "Job",
        "metadata": {"name": wanted.name, "labels": labels, "annotations": annotations(&job.annotations, &job_annotations)},
        "spec": {"template": {
            "metadata": {
                "labels": if_set(&execution.labels),
                "annotations": annotations(&execution.annotations, &task_annotations),
            },
            "spec": {
                "taskCount": execution.task_count,
                "parallelism": execution.parallelism,
                "delayExecution": if_set(execution.delay_execution),
                "template": {"spec": task},
            },
        }},
    })
}

/// The user's annotations, and those of Google's that are set.
fn annotations(own: &BTreeMap<String, String>, googles: &Value) -> Value {
    let mut all = json!(own);
    for (name, value) in json::members(googles) {
        put(&mut all, &format!("run.googleapis.com/{name}"), if_set(value));
    }
    if_set(all)
}

fn task_annotations(task: &TaskTemplate) -> Value {
    let as_text = |value: Value| (!json::is_unset(&value)).then(|| value.to_string());
    let cloud_sql = task.volumes.iter().flat_map(|volume| &volume.cloud_sql_instance);
    let instances: Vec<_> = cloud_sql.flat_map(|volume| volume.instances.clone()).collect();
    let dependants = task.containers.iter().filter(|container| !container.depends_on.is_empty());
    let dependencies: BTreeMap<_, _> =
        dependants.map(|container| (&container.name, &container.depends_on)).collect();
    let access = task.vpc_access.clone().unwrap_or_default();
    let egress =
        if egress_of(&access) == VpcEgress::AllTraffic { "all-traffic" } else { "private-ranges-only" };
    json!({
        "execution-environment": if task.execution_environment == ExecutionEnvironment::Gen1 { "gen1" } else { "gen2" },
        "cloudsql-instances": instances.join(","),
        "network-interfaces": as_text(json!(access.network_interfaces)),
        "vpc-access-connector": access.connector,
        "vpc-access-egress": has_route(&access).then_some(egress),
        "encryption-key": task.encryption_key,
        "container-dependencies": as_text(json!(dependencies)),
        "gpu-zonal-redundancy-disabled": task.gpu_zonal_redundancy_disabled.then_some("true"),
    })
}

/// Whatever v1 names as v2 does is passed on as it is.
fn task_spec(task: &TaskTemplate, aliases: &mut SecretAliases) -> Value {
    let mut task = task.clone();
    if task
        .volumes
        .iter()
        .any(|volume| volume.name == CLOUD_SQL_VOLUME && volume.cloud_sql_instance.is_some())
    {
        for container in &mut task.containers {
            container.volume_mounts.retain(|mount| *mount != cloud_sql_mount());
        }
    }
    // v1 mounts Cloud SQL in one place. The volume is left out, so a mount elsewhere is too, and is found lost.
    let cloud_sql: Vec<_> =
        task.volumes.extract_if(.., |volume| volume.cloud_sql_instance.is_some()).collect();
    for container in &mut task.containers {
        container.volume_mounts.retain(|mount| cloud_sql.iter().all(|volume| volume.name != mount.name));
    }

    let mut spec = json!(task);
    for annotated in
        ["executionEnvironment", "encryptionKey", "vpcAccess", "gpuZonalRedundancyDisabled", "timeout"]
    {
        take(&mut spec, annotated);
    }
    spec["timeoutSeconds"] = task.timeout.trim_end_matches('s').into();
    rename(&mut spec, "serviceAccount", "serviceAccountName");
    if let Some(selector) = spec.get_mut("nodeSelector") {
        rename(selector, "accelerator", ACCELERATOR);
    }
    for list in ["/containers", "/sandboxes/templates"] {
        each(&mut spec, list).for_each(|container| respell_container(container, aliases));
    }
    each(&mut spec, "/volumes").for_each(|volume| respell_volume(volume, aliases));
    spec
}

fn respell_container(container: &mut Value, aliases: &mut SecretAliases) {
    take(container, "dependsOn");
    for variable in each(container, "/env") {
        let source = take(variable, "valueSource");
        if let Some(reference) = source.get("secretKeyRef") {
            let name = aliases.name_of(&reference["secret"]);
            variable["valueFrom"] = json!({"secretKeyRef": {"name": name, "key": version_of(reference)}});
        }
    }
}

fn respell_volume(volume: &mut Value, aliases: &mut SecretAliases) {
    if let Some(secret) = volume.get_mut("secret") {
        secret["secretName"] = aliases.name_of(&take(secret, "secret")).into();
        for file in each(secret, "/items") {
            file["key"] = version_of(file).into();
            take(file, "version");
        }
    }
    if let Some(scratch) = volume.get_mut("emptyDir") {
        scratch["medium"] = if scratch["medium"] == "DISK" { "Disk" } else { "Memory" }.into();
    }
    let bucket = take(volume, "gcs");
    if bucket.is_object() {
        let options: Vec<_> = json::items(&bucket["mountOptions"]).iter().map(json::text_of).collect();
        volume["csi"] = json!({
            "driver": GCS_DRIVER,
            "readOnly": bucket["readOnly"],
            "volumeAttributes": {"bucketName": bucket["bucket"], "mountOptions": if_set(options.join(","))},
        });
    }
}

fn version_of(reference: &Value) -> String {
    text_or(json::text_of(&reference["version"]), "latest").to_owned()
}

/// v1 gives a secret with a full name an alias, in an annotation.
#[derive(Default)]
struct SecretAliases(BTreeMap<String, String>);

impl SecretAliases {
    fn name_of(&mut self, secret: &Value) -> String {
        let secret = json::text_of(secret);
        if !secret.starts_with("projects/") {
            return secret.to_owned();
        }
        let next = format!("secret-alias-{}", self.0.len() + 1);
        self.0.entry(secret.to_owned()).or_insert(next).clone()
    }

    fn annotation(&self) -> String {
        self.0.iter().map(|(secret, alias)| format!("{alias}:{secret}")).collect::<Vec<_>>().join(",")
    }
}

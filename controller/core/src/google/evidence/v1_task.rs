//! Respells the v1 API's execution spec as v2's, for the model to read.
//!
//! Only what v1 writes differently is handled here. Every other key passes through, so a field that both
//! APIs name alike needs no line, and one that the model lacks is found as unknown.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::template::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Configuration, Malformed, survey::Survey, v1_metadata::Metadata};
use crate::{
    base::{
        diagnostic::child_path,
        json::{self, each, put, rename, take},
        yaml,
    },
    google::compare::{CLOUD_SQL_VOLUME, has_route, text_or},
};

pub const ACCELERATOR: &str = "run.googleapis.com/accelerator";
pub const GCS_DRIVER: &str = "gcsfuse.run.googleapis.com";
const PROBES: [&str; 3] = ["startupProbe", "livenessProbe", "readinessProbe"];

/// `spec` stands at `path`, and `metadata` has the annotations that go with it.
pub(super) fn read(
    spec: &Value,
    path: &str,
    metadata: &Metadata,
    survey: &mut Survey,
) -> Result<Configuration, Malformed> {
    let task_path = format!("{path}.template.spec");
    let mut execution = spec.clone();
    let mut wrapper = take(&mut execution, "template");
    let mut task = take(&mut wrapper, "spec");
    for (key, _) in json::members(&wrapper) {
        survey.note(&child_path(&format!("{path}.template"), key), "");
    }
    let mut respeller = Respeller { aliases: secret_aliases(metadata)?, unsupported: BTreeSet::new() };
    respeller.task(&mut task);

    let execution = json::typed_leniently::<ExecutionTemplate>(&execution, path)?;
    let mut task = json::typed_leniently::<TaskTemplate>(&task, &task_path)?;
    for unknown in execution.unknown_keys.iter().chain(&task.unknown_keys) {
        survey.note(&unknown.path.replace(".valueSource.", ".valueFrom."), &format!("{task_path}."));
    }
    add_annotated(&mut task.value, metadata, survey)?;
    let template = ExecutionTemplate { template: task.value, ..execution.value };
    Ok(Configuration { job: Job { template, ..Job::default() }, unsupported: respeller.unsupported })
}

fn malformed(annotation: &str) -> Malformed {
    Malformed(format!("run.googleapis.com/{annotation}"))
}

fn comma_separated(text: &str) -> impl Iterator<Item = &str> {
    text.split_terminator(',').map(str::trim)
}

/// v1 names another project's secret by an alias, which can look like any short name.
fn secret_aliases(metadata: &Metadata) -> Result<BTreeMap<&str, &str>, Malformed> {
    let mut aliases = BTreeMap::new();
    for entry in comma_separated(metadata.annotation("secrets")) {
        let (alias, secret) = entry.split_once(':').ok_or_else(|| malformed("secrets"))?;
        if aliases.insert(alias, secret).is_some_and(|earlier| earlier != secret) {
            return Err(malformed("secrets"));
        }
    }
    Ok(aliases)
}

/// Adds the fields of the task that v1 keeps in annotations.
fn add_annotated(task: &mut TaskTemplate, metadata: &Metadata, survey: &mut Survey) -> Result<(), Malformed> {
    task.execution_environment = match metadata.annotation("execution-environment") {
        "" => task.execution_environment,
        "gen1" => ExecutionEnvironment::Gen1,
        "gen2" => ExecutionEnvironment::Gen2,
        _ => return Err(malformed("execution-environment")),
    };
    task.encryption_key += metadata.annotation("encryption-key");
    task.gpu_zonal_redundancy_disabled |= match metadata.annotation("gpu-zonal-redundancy-disabled") {
        "" | "false" | "False" => false,
        "true" | "True" => true,
        _ => return Err(malformed("gpu-zonal-redundancy-disabled")),
    };

    let instances: Vec<_> =
        comma_separated(metadata.annotation("cloudsql-instances")).map(str::to_owned).collect();
    if !instances.is_empty() {
        let cloud_sql_instance = Some(CloudSqlVolume { instances });
        task.volumes.push(Volume { name: CLOUD_SQL_VOLUME.into(), cloud_sql_instance, ..Volume::default() });
    }

    let access = VpcAccess {
        connector: metadata.annotation("vpc-access-connector").to_owned(),
        network_interfaces: json_annotation(metadata, "network-interfaces", survey)?,
        egress: match metadata.annotation("vpc-access-egress") {
            "" => VpcEgress::Unspecified,
            "private-ranges-only" => VpcEgress::PrivateRangesOnly,
            "all-traffic" | "all" => VpcEgress::AllTraffic,
            _ => return Err(malformed("vpc-access-egress")),
        },
    };
    if has_route(&access) {
        task.vpc_access = Some(access);
    }

    let dependencies: BTreeMap<String, Vec<String>> =
        json_annotation(metadata, "container-dependencies", survey)?;
    for (name, awaited) in dependencies {
        let container = task.containers.iter_mut().find(|container| container.name == name);
        container.ok_or_else(|| malformed("container-dependencies"))?.depends_on.extend(awaited);
    }
    Ok(())
}

fn json_annotation<T: DeserializeOwned + Default>(
    metadata: &Metadata,
    name: &str,
    survey: &mut Survey,
) -> Result<T, Malformed> {
    let text = metadata.annotation(name);
    if text.is_empty() {
        return Ok(T::default());
    }
    // Google's own samples write it without quotes, which only YAML allows. JSON is YAML too.
    let documents =
        yaml::gcloud_documents(text.as_bytes(), json::MAX_REPLY_BYTES).map_err(|_| malformed(name))?;
    let [document] = <[Value; 1]>::try_from(documents).map_err(|_| malformed(name))?;
    let read = json::typed_leniently(&document, &format!("run.googleapis.com/{name}"))?;
    for unknown in &read.unknown_keys {
        survey.note(&unknown.path, "");
    }
    Ok(read.value)
}

struct Respeller<'a> {
    aliases: BTreeMap<&'a str, &'a str>,
    unsupported: BTreeSet<String>,
}

impl Respeller<'_> {
    fn task(&mut self, task: &mut Value) {
        rename(task, "serviceAccountName", "serviceAccount");
        match take(task, "timeoutSeconds") {
            Value::String(seconds) => put(task, "timeout", format!("{seconds}s").into()),
            Value::Number(seconds) => put(task, "timeout", format!("{seconds}s").into()),
            other => put(task, "timeout", other),
        }
        if let Some(selector) = task.get_mut("nodeSelector") {
            rename(selector, ACCELERATOR, "accelerator");
        }
        each(task, "/containers").for_each(|container| self.container(container));
        each(task, "/sandboxes/templates").for_each(|sandbox| self.container(sandbox));
        each(task, "/volumes").for_each(|volume| self.volume(volume));
    }

    fn container(&mut self, container: &mut Value) {
        self.refuse(
            container,
            &[
                "imagePullPolicy",
                "terminationMessagePath",
                "terminationMessagePolicy",
                "envFrom",
                "securityContext",
            ],
        );
        if let Some(resources) = container.get_mut("resources") {
            self.refuse(resources, &["requests"]);
        }
        each(container, "/env").for_each(|variable| self.variable(variable));
        each(container, "/ports").for_each(|port| self.allow_only(port, "protocol", json!("TCP")));
        // Whether a volume can be written is said on the volume. Google accepts this, and only as true.
        each(container, "/volumeMounts").for_each(|mount| self.allow_only(mount, "readOnly", json!(true)));
        for name in PROBES {
            if let Some(probe) = container.get_mut(name) {
                self.probe(probe);
            }
        }
    }

    fn variable(&mut self, variable: &mut Value) {
        rename(variable, "valueFrom", "valueSource");
        let Some(source) = variable.get_mut("valueSource") else { return };
        self.refuse(source, &["configMapKeyRef"]);
        if let Some(reference) = source.get_mut("secretKeyRef") {
            self.refuse(reference, &["optional", "localObjectReference"]);
            self.name_secret(reference, "name");
            rename(reference, "key", "version");
        }
    }

    fn probe(&mut self, probe: &mut Value) {
        self.refuse(probe, &["exec"]);
        self.allow_only(probe, "successThreshold", json!(1));
        for name in ["httpGet", "tcpSocket"] {
            if let Some(action) = probe.get_mut(name) {
                self.refuse(action, &["host", "scheme"]);
            }
        }
    }

    fn volume(&mut self, volume: &mut Value) {
        self.refuse(volume, &["configMap"]);
        if let Some(secret) = volume.get_mut("secret") {
            self.refuse(secret, &["optional"]);
            self.name_secret(secret, "secretName");
            each(secret, "/items").for_each(|file| rename(file, "key", "version"));
        }
        if let Some(Value::String(medium)) = volume.pointer_mut("/emptyDir/medium") {
            *medium = text_or(medium, "Memory").to_ascii_uppercase();
        }
        if volume["csi"]["driver"] != GCS_DRIVER {
            return self.refuse(volume, &["csi"]);
        }
        let mut bucket = take(volume, "csi");
        take(&mut bucket, "driver");
        let mut attributes = take(&mut bucket, "volumeAttributes");
        put(&mut bucket, "bucket", take(&mut attributes, "bucketName"));
        match take(&mut attributes, "mountOptions") {
            Value::String(options) => put(&mut bucket, "mountOptions", comma_separated(&options).collect()),
            other => put(&mut bucket, "mountOptions", other),
        }
        if !json::is_unset(&attributes) {
            self.unsupported.insert("volumeAttributes".into());
        }
        put(volume, "gcs", bucket);
    }

    /// Moves a secret's name from `key` to `secret`, with any alias resolved.
    fn name_secret(&self, object: &mut Value, key: &str) {
        let name = take(object, key);
        match self.aliases.get(json::text_of(&name)) {
            Some(full_name) => put(object, "secret", json!(full_name)),
            None => put(object, "secret", name),
        }
    }

    /// Takes out keys that only v1 has, and notes each that is set.
    fn refuse(&mut self, object: &mut Value, keys: &[&str]) {
        for key in keys {
            if !json::is_unset(&take(object, key)) {
                self.unsupported.insert((*key).to_owned());
            }
        }
    }

    /// Takes out a key that only v1 has, and that has one value which changes nothing.
    fn allow_only(&mut self, object: &mut Value, key: &str, allowed: Value) {
        if object[key] == allowed {
            take(object, key);
        }
        self.refuse(object, &[key]);
    }
}

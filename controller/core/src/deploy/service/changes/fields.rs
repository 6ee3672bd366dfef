//! Names each setting of a template as the field of a ServiceIntent that it is part of.

use std::collections::BTreeSet;

use runwitness_crds::template::*;
use serde_json::{Value, json};

use super::CPU_IDLE;
use crate::{
    base::{
        diagnostic::{child_path, shown},
        json::without_nulls,
        names::Place,
    },
    deploy::service::template::PREVIEW_ANNOTATION,
    google::compare::{
        CLOUD_SQL_VOLUME, DEFAULT_PROBE_FAILURES, DEFAULT_PROBE_PERIOD, DEFAULT_PROBE_TIMEOUT, FieldPath,
        Setting, Settings, number_or, secret_version_path, text_or, *,
    },
};

/// A field of the spec. Plans list them in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Field {
    pub parent: String,
    pub key: String,
}

const CLOUD_SQL: &str = "cloudSql";

impl Field {
    /// What the field declares when it has this value. A plan must not lose one of these unasked.
    pub fn identities(&self, value: &Visibility) -> Vec<String> {
        let Self { parent, key } = self;
        match value {
            Visibility::Shown(Value::Array(instances)) if parent.is_empty() && key == CLOUD_SQL => {
                instances.iter().map(|instance| format!("{CLOUD_SQL}={instance}")).collect()
            }
            _ if parent.is_empty() => vec![key.clone()],
            // A variable that moves to Secret Manager is still declared.
            _ => match parent.strip_suffix("secrets") {
                Some(container) => vec![format!("{container}env.{key}")],
                None => vec![format!("{parent}.{key}")],
            },
        }
    }
}

fn field(parent: &str, key: &str) -> Field {
    Field { parent: parent.into(), key: key.into() }
}

/// Whether a plan may print a field's value.
pub(super) enum Visibility {
    Shown(Value),
    Hidden,
}

/// One side of the comparison.
#[derive(Default)]
pub(super) struct Side {
    template: RevisionTemplate,
    /// The user wrote what is declared. Of a live template, only what is classed as safe is shown.
    is_declared: bool,
    pub settings: Settings,
}

impl Side {
    pub(super) fn of(template: &RevisionTemplate, is_declared: bool, place: &Place) -> Self {
        let mut template = template.clone();
        // Other annotations cannot change what runs.
        template.annotations.retain(|key, _| key.starts_with(PREVIEW_ANNOTATION));
        normalise(&mut template, place);
        Self { settings: Settings::of(&template, place), template, is_declared }
    }

    /// The fields of the spec that the setting at `path` is part of on this side, and their values here.
    pub(super) fn fields_at(&self, path: &FieldPath, place: &Place) -> Vec<(Field, Visibility)> {
        match path.names()[..] {
            ["timeout"] => self.setting_as(field("", "timeoutSeconds"), path),
            ["maxInstanceRequestConcurrency"] => self.setting_as(field("", "concurrency"), path),
            ["scaling", "minInstanceCount"] => self.setting_as(field("", "minInstances"), path),
            ["scaling", "maxInstanceCount"] => self.setting_as(field("", "maxInstances"), path),
            ["serviceAccount"] => self.setting_as(field("", "serviceAccount"), path),
            [parent @ ("annotations" | "labels" | "scaling"), key] => {
                self.setting_as(field(parent, key), path)
            }
            [key @ ("sessionAffinity" | "executionEnvironment")] => self.setting_as(field("", key), path),
            ["vpcAccess", key @ ("connector" | "egress")] => self.setting_as(field("vpc", key), path),
            ["vpcAccess", "networkInterfaces", "0"] => Vec::new(),
            ["vpcAccess", "networkInterfaces", "0", "network"] => {
                self.setting_as(field("vpc", "network"), path)
            }
            ["vpcAccess", "networkInterfaces", "0", "subnetwork"] => {
                self.setting_as(field("vpc", "subnet"), path)
            }
            ["vpcAccess", "networkInterfaces", "0", "tags"] => {
                self.setting_as(field("vpc", "networkTags"), path)
            }
            ["volumes", CLOUD_SQL_VOLUME, "cloudSqlInstance", "instances"] => {
                self.setting_as(field("", CLOUD_SQL), path)
            }
            ["volumes", CLOUD_SQL_VOLUME] | ["volumes", CLOUD_SQL_VOLUME, "cloudSqlInstance"] => Vec::new(),
            ["volumes", name, ..] => {
                let mounted =
                    self.template.containers.iter().flat_map(|container| self.mounts(container, name, place));
                let mounted: Vec<_> = mounted.collect();
                if mounted.is_empty() { self.path_as(field("volumes", name), path) } else { mounted }
            }
            ["containers", name, ref rest @ ..] => {
                let named = self.template.containers.iter().filter(|container| container.name == name);
                named.flat_map(|container| self.container_fields(container, rest, path, place)).collect()
            }
            // No intent can declare it.
            [other, ..] => self.path_as(field("", other), path),
            [] => Vec::new(),
        }
    }

    fn container_fields(
        &self,
        container: &Container,
        within: &[&str],
        path: &FieldPath,
        place: &Place,
    ) -> Vec<(Field, Visibility)> {
        let (parent, is_main) = (parent_of(container), container.name == MAIN);
        let own = |key: &str| field(&parent, key);
        let probe = |key: &str, probe: &Option<Probe>| {
            let described =
                probe.iter().map(|probe| Visibility::Shown(describe_probe(probe, is_main, self.is_declared)));
            described.map(|value| (field(&child_path(&parent, "healthCheck"), key), value)).collect()
        };
        match within {
            // `false` is no setting, so a new main container would otherwise not list it.
            [] | ["resources", CPU_IDLE] if is_main => {
                let cpu_idle = container.resources.as_ref().is_some_and(|resources| resources.cpu_idle);
                vec![(own(CPU_IDLE), Visibility::Shown(cpu_idle.into()))]
            }
            // An item that is new is listed by its own fields.
            [] => Vec::new(),
            ["ports", "0"] if is_main => Vec::new(),
            ["ports", "0", "containerPort"] if is_main => self.setting_as(own("port"), path),
            ["image"] => self.setting_as(own("image"), path),
            ["dependsOn"] => match container.depends_on.as_slice() {
                [] => Vec::new(),
                names => {
                    let names: BTreeSet<_> = names.iter().map(|name| shown(name)).collect();
                    vec![(own("dependsOn"), Visibility::Shown(json!(names)))]
                }
            },
            ["resources", "limits", limit @ ("cpu" | "memory")] => self.setting_as(own(limit), path),
            ["resources", key @ "startupCpuBoost"] => self.setting_as(own(key), path),
            ["env", name] => {
                let is_secret = matches!(self.settings.get(path), Some(Setting::Shown(_)));
                self.setting_as(
                    field(&child_path(&parent, if is_secret { "secrets" } else { "env" }), name),
                    path,
                )
            }
            ["startupProbe", ..] => probe("startup", &container.startup_probe),
            ["livenessProbe", ..] => probe("liveness", &container.liveness_probe),
            ["volumeMounts", name, ..] => self.mounts(container, name, place),
            [other, ..] => self.path_as(own(other), path),
        }
    }

    /// How a container sees the volume of this name.
    fn mounts(&self, container: &Container, name: &str, place: &Place) -> Vec<(Field, Visibility)> {
        let parent = parent_of(container);
        let volume = self.template.volumes.iter().find(|volume| volume.name == name);
        let mut fields = Vec::new();
        for mount in container.volume_mounts.iter().filter(|mount| mount.name == name) {
            let as_volume = field(&child_path(&parent, "volumes"), name);
            match volume {
                Some(Volume { secret: Some(source), .. }) if !source.items.is_empty() => {
                    for file in &source.items {
                        let path = format!("{}/{}", mount.mount_path, file.path);
                        let version = secret_version_path(&source.secret, &file.version, place);
                        fields.push((
                            field(&child_path(&parent, "secretFiles"), &path),
                            Visibility::Shown(version.into()),
                        ));
                    }
                }
                Some(Volume { gcs: Some(bucket), .. }) if mount.sub_path.is_empty() => {
                    let described = json!({
                        "bucket": bucket.bucket,
                        "mountPath": mount.mount_path,
                        "readOnly": bucket.read_only,
                        "mountOptions": self.is_declared.then_some(&bucket.mount_options),
                    });
                    fields.push((as_volume, Visibility::Shown(without_nulls(described))));
                }
                _ => fields.push((as_volume, Visibility::Hidden)),
            }
        }
        fields
    }

    /// The setting at `path` under the spec's name for it, if this side has it.
    fn setting_as(&self, field: Field, path: &FieldPath) -> Vec<(Field, Visibility)> {
        match self.settings.get(path) {
            None => Vec::new(),
            Some(Setting::Shown(value) | Setting::Implied(value)) => {
                vec![(field, Visibility::Shown(value.clone()))]
            }
            Some(Setting::Hidden(_) | Setting::Present) => vec![(field, Visibility::Hidden)],
        }
    }

    /// The same, but never with its value.
    fn path_as(&self, field: Field, path: &FieldPath) -> Vec<(Field, Visibility)> {
        if self.settings.get(path).is_some() { vec![(field, Visibility::Hidden)] } else { Vec::new() }
    }
}

fn parent_of(container: &Container) -> String {
    if container.name == MAIN { String::new() } else { child_path("sidecars", &container.name) }
}

fn describe_probe(probe: &Probe, is_main: bool, is_declared: bool) -> Value {
    let http_port = probe.http_get.as_ref().and_then(|action| action.port);
    let port = http_port.or(probe.tcp_socket.as_ref().and_then(|action| action.port));
    let path = probe.http_get.as_ref().map(|action| text_or(&action.path, "/"));
    without_nulls(json!({
        "path": if is_declared { path } else { None },
        "port": if is_main { None } else { port },
        "initialDelaySeconds": number_or(probe.initial_delay_seconds, 0),
        "periodSeconds": number_or(probe.period_seconds, DEFAULT_PROBE_PERIOD),
        "timeoutSeconds": number_or(probe.timeout_seconds, DEFAULT_PROBE_TIMEOUT),
        "failureThreshold": number_or(probe.failure_threshold, DEFAULT_PROBE_FAILURES),
    }))
}

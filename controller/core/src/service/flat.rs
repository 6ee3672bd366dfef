//! Flattens a template or a revision into fields that compare by meaning, and lists how two differ.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::live::Revision;
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::{child_path, shown},
        json::{items, text_of},
        names::{Image, Place},
        units,
    },
    google::{
        evidence::{image_index, survey::is_default},
        read::Request,
        recording::Recording,
    },
};

/// Settings that change what runs, and that no intent can declare. A rollout removes them.
const OTHER_TEMPLATE_FIELDS: [&str; 8] = [
    "vpcAccess",
    "encryptionKey",
    "nodeSelector",
    "sessionAffinity",
    "serviceMesh",
    "sandboxes",
    "workloadIdentityConfig",
    "ambientNetworking",
];
const OTHER_CONTAINER_FIELDS: [&str; 7] =
    ["command", "args", "workingDir", "readinessProbe", "baseImageUri", "sourceCode", "sandboxLauncher"];

/// One field that a plan would change. A variable, an argument and the like show only their path.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub field: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub before: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub after: Value,
}

impl Change {
    pub(super) fn of(field: &str, before: Value, after: Value) -> Option<Self> {
        (before != after).then(|| Self { field: field.into(), before, after })
    }

    /// The declared image, if only its digest differs.
    fn declared_image(&self) -> Option<Image> {
        let declared = Image::parse(text_of(&self.after)).filter(|_| self.field.ends_with("image"))?;
        image_index::could_be_child(&declared, text_of(&self.before)).then_some(declared)
    }
}

/// A parent's path and a key, to a value and whether it may be shown.
#[derive(Default)]
pub(super) struct Flat(BTreeMap<(String, String), (Value, bool)>);

/// The index of the container that takes requests.
pub(super) fn main_container(template: &Value) -> usize {
    items(&template["containers"])
        .iter()
        .position(|container| !items(&container["ports"]).is_empty())
        .unwrap_or(0)
}

fn or(value: &Value, default: impl Into<Value>) -> Value {
    if is_default(value) || *value == 0 { default.into() } else { value.clone() }
}

impl Flat {
    pub fn of(template: &Value, place: &Place) -> Self {
        let mut flat = Self::default();
        let timeout =
            units::duration(text_of(&or(&template["timeout"], "300s"))).map(|span| span.as_secs_f64());
        flat.put("", "timeoutSeconds", json!(timeout));
        flat.put("", "concurrency", or(&template["maxInstanceRequestConcurrency"], 80));
        flat.put("", "minInstances", or(&template["scaling"]["minInstanceCount"], 0));
        flat.put("", "maxInstances", or(&template["scaling"]["maxInstanceCount"], 100));
        flat.put("", "serviceAccount", template["serviceAccount"].clone());
        flat.hide_all("", template, &OTHER_TEMPLATE_FIELDS);
        for (key, value) in template["annotations"].as_object().into_iter().flatten() {
            if key.starts_with("runway.dev/preview") {
                flat.hide("annotations", key, value.clone());
            }
        }
        for (index, container) in items(&template["containers"]).iter().enumerate() {
            let is_main = index == main_container(template);
            let parent =
                if is_main { String::new() } else { child_path("sidecars", text_of(&container["name"])) };
            flat.container(&parent, container, place);
            flat.mounts(&parent, container, template, place);
        }
        flat
    }

    /// The image and the variables of one container.
    pub fn of_variables(container: &Value, place: &Place) -> Self {
        let mut flat = Self::default();
        flat.variables("", container, place);
        flat
    }

    /// Keeps only the fields that `other` has.
    pub fn within(mut self, other: &Self) -> Self {
        self.0.retain(|key, _| other.0.contains_key(key));
        self
    }

    fn put(&mut self, parent: &str, key: &str, value: Value) {
        self.0.insert((parent.into(), key.into()), (value, true));
    }

    fn hide(&mut self, parent: &str, key: &str, value: Value) {
        self.0.insert((parent.into(), key.into()), (value, false));
    }

    fn hide_all(&mut self, parent: &str, object: &Value, keys: &[&str]) {
        keys.iter()
            .filter(|key| !is_default(&object[key]))
            .for_each(|key| self.hide(parent, key, object[key].clone()));
    }

    fn variables(&mut self, parent: &str, container: &Value, place: &Place) {
        self.put(parent, "image", container["image"].clone());
        for variable in items(&container["env"]) {
            let name = text_of(&variable["name"]);
            match variable.pointer("/valueSource/secretKeyRef") {
                Some(secret) => {
                    self.put(&child_path(parent, "secrets"), name, version_path(secret, secret, place))
                }
                None => self.hide(&child_path(parent, "env"), name, or(&variable["value"], "")),
            }
        }
    }

    fn container(&mut self, parent: &str, container: &Value, place: &Place) {
        self.variables(parent, container, place);
        self.hide_all(parent, container, &OTHER_CONTAINER_FIELDS);
        let (resources, is_main) = (&container["resources"], parent.is_empty());
        let (cpu, memory) =
            (or(&resources["limits"]["cpu"], "1"), or(&resources["limits"]["memory"], "512Mi"));
        self.put(parent, "cpu", json!(units::cpu_millis(text_of(&cpu)).map(|millis| format!("{millis}m"))));
        let mebibytes = units::memory_bytes(text_of(&memory)).map(|bytes| bytes as f64 / f64::from(1 << 20));
        self.put(parent, "memory", json!(mebibytes.map(|amount| format!("{amount}Mi"))));
        let waits_for: BTreeSet<_> =
            items(&container["dependsOn"]).iter().map(|name| shown(text_of(name))).collect();
        self.put(parent, "dependsOn", json!((!waits_for.is_empty()).then_some(waits_for)));
        if is_main {
            self.put("", "port", or(&container["ports"][0]["containerPort"], 8080));
            // Absent, it is true only where `resources` is absent too.
            self.put("", CPU_IDLE, or(&resources["cpuIdle"], resources.is_null()));
        }
        for (name, probe) in
            [("startup", &container["startupProbe"]), ("liveness", &container["livenessProbe"])]
        {
            let (http, socket) = (&probe["httpGet"], &probe["tcpSocket"]);
            // Cloud Run gives the main container a TCP probe by itself.
            if http.is_object() || socket.is_object() && !is_main {
                let described = json!({
                    "path": http.is_object().then(|| or(&http["path"], "/")),
                    "port": (!is_main).then(|| or(&http["port"], socket["port"].clone())),
                    "initialDelaySeconds": or(&probe["initialDelaySeconds"], 0),
                    "periodSeconds": or(&probe["periodSeconds"], 10),
                    "timeoutSeconds": or(&probe["timeoutSeconds"], 1),
                    "failureThreshold": or(&probe["failureThreshold"], 3),
                });
                self.put(
                    &child_path(parent, "healthCheck"),
                    name,
                    crate::base::json::without_nulls(described),
                );
            }
        }
    }

    fn mounts(&mut self, parent: &str, container: &Value, template: &Value, place: &Place) {
        for mount in items(&container["volumeMounts"]) {
            let volume = items(&template["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
            let (volume, volumes) = (volume.unwrap_or(&Value::Null), child_path(parent, "volumes"));
            let (secret, bucket) = (&volume["secret"], &volume["gcs"]);
            if let [_, ..] = items(&secret["items"]) {
                for file in items(&secret["items"]) {
                    let path = format!("{}/{}", text_of(&mount["mountPath"]), text_of(&file["path"]));
                    self.put(&child_path(parent, "secretFiles"), &path, version_path(secret, file, place));
                }
            } else if bucket.is_object() && is_default(&mount["subPath"]) {
                let described = json!({
                    "bucket": bucket["bucket"],
                    "mountPath": mount["mountPath"],
                    "readOnly": or(&bucket["readOnly"], false),
                    "mountOptions": items(&bucket["mountOptions"]),
                });
                self.put(&volumes, text_of(&mount["name"]), described);
            } else {
                self.hide(&volumes, text_of(&mount["name"]), mount.clone());
            }
        }
    }

    /// What would change from `live` to this. A revision may show an image as its linux/amd64 child.
    pub fn changes_from(
        &self,
        live: &Self,
        place: &Place,
        recording: &Recording,
    ) -> Result<Vec<Change>, Problem> {
        let mut changes = Vec::new();
        for key in self.0.keys().chain(live.0.keys()).collect::<BTreeSet<_>>() {
            let [before, after] =
                [live, self].map(|flat| flat.0.get(key).cloned().unwrap_or((Value::Null, true)));
            let Some(change) = Change::of(&child_path(&key.0, &key.1), before.0, after.0) else { continue };
            if !(before.1 && after.1) {
                changes.push(Change { before: Value::Null, after: Value::Null, ..change });
            } else if !is_child(&change, place, recording)? {
                changes.push(change);
            }
        }
        Ok(changes)
    }
}

pub(super) const CPU_IDLE: &str = "cpuIdle";

fn version_path(secret: &Value, versioned: &Value, place: &Place) -> Value {
    let version = or(&versioned["version"], "latest");
    format!("{}/versions/{}", place.expand(text_of(&secret["secret"]), "secrets"), text_of(&version)).into()
}

fn is_child(change: &Change, place: &Place, recording: &Recording) -> Result<bool, Problem> {
    let Some(declared) = change.declared_image() else { return Ok(false) };
    match Request::manifest(place, &declared).map(|request| recording.bytes(request)) {
        Some(Ok(index)) => Ok(image_index::proves_child(&declared, text_of(&change.before), index)),
        Some(Err(error)) if error.may_pass() => Err(error.diagnostic().at(&change.field)),
        _ => Ok(false),
    }
}

/// A revision is named for its contents. Checks that the one with this name has them, and is ready.
pub(super) fn require_as_named(revision: &Revision, changes: &[Change]) -> Result<(), Problem> {
    let fields = changes.iter().map(|change| change.field.clone());
    if changes.is_empty() {
        revision.require_ready()
    } else if changes.iter().all(|change| change.declared_image().is_some()) {
        revision.require_ready().and(Err(RevisionImageUnproven.at_all(fields)))
    } else {
        Err(RevisionNameTaken.at_all(fields))
    }
}

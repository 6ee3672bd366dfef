//! Compares a revision with a template, and names the differences as a ServiceIntent's own fields.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::template::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::template::PREVIEW_ANNOTATION;
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::{child_path, shown},
        image::ImageRef,
        json::{text_of, without_nulls},
        names::{Digest, Place},
    },
    google::{
        compare::{
            DEFAULT_PROBE_FAILURES, DEFAULT_PROBE_PERIOD, DEFAULT_PROBE_TIMEOUT, Difference, FieldPath,
            Setting, Settings, number_or, port_of, secret_version_path, text_or,
        },
        image_index,
        recording::{Halt, Recording},
    },
    service::live::Revision,
};

pub(super) const CPU_IDLE: &str = "cpuIdle";
/// What the container that takes requests is compared under. Cloud Run names it if nobody else does.
const MAIN: &str = "";
/// No real port has this number.
const FOLLOWS_THE_CONTAINER: i64 = -1;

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
    pub(super) fn of(field: &str, before: impl Serialize, after: impl Serialize) -> Option<Self> {
        let (before, after) = (json!(before), json!(after));
        (before != after).then(|| Self { field: field.into(), before, after })
    }

    /// The declared image and the digest that is shown, if only the digest differs.
    fn other_digest(&self) -> Option<(ImageRef, Digest)> {
        let (declared, shown) =
            (ImageRef::parse(text_of(&self.after))?, ImageRef::parse(text_of(&self.before))?);
        let is_other_digest = self.field.ends_with("image") && image_index::could_be_child(&declared, &shown);
        is_other_digest.then_some((declared, shown.digest()?.clone()))
    }

    /// Whether this is only Cloud Run showing the declared image as its linux/amd64 child.
    fn is_child_image(&self, place: &Place, recording: &Recording) -> Result<bool, Halt> {
        let Some((declared, shown)) = self.other_digest() else { return Ok(false) };
        match image_index::manifest(&declared, place, recording)? {
            Ok(index) => Ok(image_index::lists_child(index, &shown)),
            Err(error) if error.may_pass() => Err(error.diagnostic().at(&self.field).into()),
            Err(_) => Ok(false),
        }
    }
}

/// A revision is named for its contents. Checks that the one with this name has them, and is ready.
pub(super) fn require_as_named(revision: &Revision, changes: &[Change]) -> Result<(), Problem> {
    let fields = changes.iter().map(|change| change.field.clone());
    if changes.iter().any(|change| change.other_digest().is_none()) {
        return Err(RevisionNameTaken.at_all(fields));
    }
    revision.require_ready()?;
    if changes.is_empty() { Ok(()) } else { Err(RevisionImageUnproven.at_all(fields)) }
}

/// The index of the container that takes requests.
pub(super) fn main_container(containers: &[Container]) -> usize {
    containers.iter().position(|container| !container.ports.is_empty()).unwrap_or(0)
}

/// What would change from `live` to `wanted`. With no revision yet, that is every field.
pub(super) fn changes(
    live: Option<&RevisionTemplate>,
    wanted: &RevisionTemplate,
    place: &Place,
    recording: &Recording,
) -> Result<Vec<Change>, Halt> {
    let live = live.map_or_else(Side::default, |live| Side::of(live, place));
    let wanted = Side::of(wanted, place);
    let mut fields: BTreeMap<Field, BeforeAndAfter> = BTreeMap::new();
    for Difference { path, .. } in wanted.settings.differences(&live.settings) {
        for (field, value) in live.fields_at(&path, place) {
            fields.entry(field).or_default().before = Some(value);
        }
        for (field, value) in wanted.fields_at(&path, place) {
            fields.entry(field).or_default().after = Some(value);
        }
    }
    let mut changes = Vec::new();
    for (field, values) in fields {
        let change = values.into_change(&field);
        if !change.is_child_image(place, recording)? {
            changes.push(change);
        }
    }
    Ok(changes)
}

/// A field of the spec. Plans list them in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Field {
    parent: String,
    key: String,
}

fn field(parent: &str, key: &str) -> Field {
    Field { parent: parent.into(), key: key.into() }
}

/// Whether a plan may print a field's value.
enum Visibility {
    Shown(Value),
    Hidden,
}

#[derive(Default)]
struct BeforeAndAfter {
    before: Option<Visibility>,
    after: Option<Visibility>,
}

impl BeforeAndAfter {
    fn into_change(self, Field { parent, key }: &Field) -> Change {
        use Visibility::{Hidden, Shown};

        let (before, after) = match (self.before, self.after) {
            (Some(Shown(before)), Some(Shown(after))) if before != after => (before, after),
            (Some(Shown(before)), None) => (before, Value::Null),
            (None, Some(Shown(after))) => (Value::Null, after),
            // What differs is hidden, or is a detail that the field's value leaves out.
            (Some(Hidden | Shown(_)), _) | (None, Some(Hidden) | None) => (Value::Null, Value::Null),
        };
        Change { field: child_path(parent, key), before, after }
    }
}

/// One side of the comparison.
#[derive(Default)]
struct Side {
    template: RevisionTemplate,
    settings: Settings,
}

impl Side {
    fn of(template: &RevisionTemplate, place: &Place) -> Self {
        let mut template = template.clone();
        forget_what_is_not_compared(&mut template);
        prepare_main_container(&mut template.containers);
        name_secret_volumes_by_content(&mut template, place);
        Self { settings: Settings::of(&template, place), template }
    }

    /// The fields of the spec that the setting at `path` is part of on this side, and their values here.
    fn fields_at(&self, path: &FieldPath, place: &Place) -> Vec<(Field, Visibility)> {
        match path.names()[..] {
            ["timeout"] => self.setting_as(field("", "timeoutSeconds"), path),
            ["maxInstanceRequestConcurrency"] => self.setting_as(field("", "concurrency"), path),
            ["scaling", "minInstanceCount"] => self.setting_as(field("", "minInstances"), path),
            ["scaling", "maxInstanceCount"] => self.setting_as(field("", "maxInstances"), path),
            ["serviceAccount"] => self.setting_as(field("", "serviceAccount"), path),
            ["annotations", key] => self.setting_as(field("annotations", key), path),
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
            // No intent can declare it, so a rollout removes it.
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
            let described = probe.iter().map(|probe| Visibility::Shown(describe_probe(probe, is_main)));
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
                        "mountOptions": bucket.mount_options,
                    });
                    fields.push((as_volume, Visibility::Shown(described)));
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

fn describe_probe(probe: &Probe, is_main: bool) -> Value {
    let http_port = probe.http_get.as_ref().and_then(|action| action.port);
    let port = http_port.or(probe.tcp_socket.as_ref().and_then(|action| action.port));
    without_nulls(json!({
        "path": probe.http_get.as_ref().map(|action| text_or(&action.path, "/")),
        "port": if is_main { None } else { port },
        "initialDelaySeconds": number_or(probe.initial_delay_seconds, 0),
        "periodSeconds": number_or(probe.period_seconds, DEFAULT_PROBE_PERIOD),
        "timeoutSeconds": number_or(probe.timeout_seconds, DEFAULT_PROBE_TIMEOUT),
        "failureThreshold": number_or(probe.failure_threshold, DEFAULT_PROBE_FAILURES),
    }))
}

/// Google or gcloud may choose these by themselves, and an intent cannot declare them. Comparing them would
/// make a new revision only to remove them.
fn forget_what_is_not_compared(template: &mut RevisionTemplate) {
    template.labels.clear();
    template.annotations.retain(|key, _| key.starts_with(PREVIEW_ANNOTATION));
    template.execution_environment = ExecutionEnvironment::Unspecified;
    template.scaling.cpu_utilization = None;
    template.scaling.concurrency_utilization = None;
    for resources in template.containers.iter_mut().flat_map(|container| &mut container.resources) {
        resources.startup_cpu_boost = false;
    }
}

/// Writes in what Cloud Run gives the container that takes requests.
fn prepare_main_container(containers: &mut [Container]) {
    let main = main_container(containers);
    for (index, container) in containers.iter_mut().enumerate() {
        if index != main {
            if container.name.is_empty() {
                container.name = index.to_string();
            }
            // CPU is allocated to the instance as a whole, as the main container says.
            container.resources.get_or_insert_default().cpu_idle = false;
            continue;
        }
        container.name = MAIN.into();
        if container.ports.is_empty() {
            container.ports.push(ContainerPort::default());
        }
        // `cpuIdle` is true by default only where `resources` is absent altogether.
        container.resources.get_or_insert_with(|| Resources { cpu_idle: true, ..Resources::default() });
        // Cloud Run adds a probe of the port by itself.
        container.startup_probe.take_if(|probe| probe.tcp_socket.is_some());
        let own_port = port_of(container);
        let probes = container.startup_probe.iter_mut().chain(&mut container.liveness_probe);
        for action in probes.flat_map(|probe| &mut probe.http_get) {
            // A probe that follows the container's port does not change when the port does.
            if number_or(action.port, own_port) == own_port {
                action.port = Some(FOLLOWS_THE_CONTAINER);
            }
        }
    }
}

/// Each tool makes up its own names for these volumes, and a container never sees them.
fn name_secret_volumes_by_content(template: &mut RevisionTemplate, place: &Place) {
    let mut new_names = BTreeMap::new();
    for volume in &mut template.volumes {
        let Some(source) = volume.secret.as_ref().filter(|source| !source.items.is_empty()) else { continue };
        let describe = |file: &SecretFile| {
            format!("{}={}", file.path, secret_version_path(&source.secret, &file.version, place))
        };
        let new_name = source.items.iter().map(describe).collect::<Vec<_>>().join(",");
        new_names.insert(std::mem::replace(&mut volume.name, new_name.clone()), new_name);
    }
    template.volumes.sort_by(|a, b| a.name.cmp(&b.name));
    template.volumes.dedup();
    for mount in template.containers.iter_mut().flat_map(|container| &mut container.volume_mounts) {
        if let Some(new_name) = new_names.get(&mount.name) {
            mount.name.clone_from(new_name);
        }
    }
}

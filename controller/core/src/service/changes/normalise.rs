//! Brings a template and a revision into one form, where Cloud Run or another tool spells the same thing otherwise.

use std::collections::BTreeMap;

use runwitness_crds::template::*;

use crate::{
    base::names::Place,
    google::compare::{number_or, port_of, secret_version_path},
    service::template::PREVIEW_ANNOTATION,
};

/// What the container that takes requests is compared under. Cloud Run names it if nobody else does.
pub(super) const MAIN: &str = "";

/// No real port has this number.
const FOLLOWS_THE_CONTAINER: i64 = -1;

/// The index of the container that takes requests.
pub(in crate::service) fn main_container(containers: &[Container]) -> usize {
    containers.iter().position(|container| !container.ports.is_empty()).unwrap_or(0)
}

/// Google or gcloud may choose these by themselves, and an intent cannot declare them. Comparing them would
/// make a new revision only to remove them.
pub(super) fn forget_what_is_not_compared(template: &mut RevisionTemplate) {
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
pub(super) fn prepare_main_container(containers: &mut [Container]) {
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
pub(super) fn name_secret_volumes_by_content(template: &mut RevisionTemplate, place: &Place) {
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

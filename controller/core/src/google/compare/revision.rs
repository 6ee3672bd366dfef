//! Brings a template and a revision into one form, where Cloud Run or another tool spells the same thing otherwise.

use std::collections::BTreeMap;

use runwitness_crds::template::*;

use super::{forget_cloud_sql_mount, number_or, port_of, secret_version_path};
use crate::base::names::Place;

/// What the container that takes requests is compared under. Cloud Run names it if nobody else does.
pub const MAIN: &str = "";

/// No real port has this number.
const FOLLOWS_THE_CONTAINER: i64 = -1;

/// The index of the container that takes requests.
pub fn main_container(containers: &[Container]) -> usize {
    containers.iter().position(|container| !container.ports.is_empty()).unwrap_or(0)
}

pub fn normalise(template: &mut RevisionTemplate, place: &Place) {
    if template.volumes.iter().any(|volume| volume.gcs.is_some())
        && template.execution_environment == ExecutionEnvironment::Unspecified
    {
        template.execution_environment = ExecutionEnvironment::Gen2;
    }
    forget_cloud_sql_mount(&mut template.containers, &template.volumes);
    prepare_main_container(&mut template.containers);
    name_secret_volumes_by_content(template, place);
}

/// The probe of the port that Cloud Run adds by itself.
fn is_default_probe(probe: &Probe, own_port: i64) -> bool {
    probe.tcp_socket.as_ref().is_some_and(|action| number_or(action.port, own_port) == own_port)
        && number_or(probe.initial_delay_seconds, 0) == 0
        && [probe.period_seconds, probe.timeout_seconds, probe.failure_threshold]
            == [Some(240), Some(240), Some(1)]
        && probe.http_get.is_none()
        && probe.grpc.is_none()
}

/// Writes in what Cloud Run gives the container that takes requests.
fn prepare_main_container(containers: &mut [Container]) {
    let main = main_container(containers);
    let is_boosted =
        containers.iter().flat_map(|container| &container.resources).any(|it| it.startup_cpu_boost);
    for (index, container) in containers.iter_mut().enumerate() {
        if index != main {
            if container.name.is_empty() {
                container.name = index.to_string();
            }
            // CPU is allocated to the instance as a whole, so both settings count as the main container's.
            let resources = container.resources.get_or_insert_default();
            (resources.cpu_idle, resources.startup_cpu_boost) = (false, false);
            continue;
        }
        container.name = MAIN.into();
        if container.ports.is_empty() {
            container.ports.push(ContainerPort::default());
        }
        // `cpuIdle` is true by default only where `resources` is absent altogether.
        let resources =
            container.resources.get_or_insert_with(|| Resources { cpu_idle: true, ..Resources::default() });
        resources.startup_cpu_boost = is_boosted;
        let own_port = port_of(container);
        container.startup_probe.take_if(|probe| is_default_probe(probe, own_port));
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

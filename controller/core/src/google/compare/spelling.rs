//! Google's defaults, and one spelling for each value that has several.
//!
//! A value that cannot be read is kept as it was written, so it equals nothing but the same text.

use runwitness_crds::template::{Container, NetworkInterface, Text, VolumeMount, VpcAccess, VpcEgress};
use serde_json::Value;

use crate::base::{
    diagnostic::child_path,
    names::{Number, Place},
    units,
};

pub const DEFAULT_CPU: &str = "1";
pub const DEFAULT_MEMORY: &str = "512Mi";
pub const DEFAULT_PORT: i64 = 8080;
pub const DEFAULT_MAX_INSTANCES: i64 = 100;
pub const DEFAULT_PROBE_PERIOD: i64 = 10;
pub const DEFAULT_PROBE_TIMEOUT: i64 = 1;
pub const DEFAULT_PROBE_FAILURES: i64 = 3;
/// The name that Google reserves for the volume of Cloud SQL's sockets.
pub const CLOUD_SQL_VOLUME: &str = "cloudsql";

/// Google adds this mount if it is left out.
pub fn cloud_sql_mount() -> VolumeMount {
    VolumeMount { name: CLOUD_SQL_VOLUME.into(), mount_path: "/cloudsql".into(), ..VolumeMount::default() }
}

/// The account of a Job that names none. Without the project's number, the text equals no real account.
pub fn default_account(project_number: Option<&Number>) -> String {
    format!(
        "{}-compute@developer.gserviceaccount.com",
        project_number.map_or("PROJECT_NUMBER", Number::as_str)
    )
}

/// To Google, zero means "not set" for all numbers but a task's retries.
pub fn number_or(number: Option<i64>, default: i64) -> i64 {
    match number {
        None | Some(0) => default,
        Some(number) => number,
    }
}

pub fn text_or<'a>(text: &'a str, default: &'a str) -> &'a str {
    if text.is_empty() { default } else { text }
}

pub fn port_of(container: &Container) -> i64 {
    number_or(container.ports.first().and_then(|port| port.container_port), DEFAULT_PORT)
}

pub fn limit_of<'a>(container: &'a Container, resource: &str) -> Option<&'a str> {
    Some(&container.resources.as_ref()?.limits.get(resource)?.0)
}

pub fn in_millicores(cpu: &str) -> String {
    match units::cpu_millis(cpu) {
        Some(millis) => format!("{millis}m"),
        None => cpu.to_owned(),
    }
}

pub fn in_mebibytes(size: &str) -> String {
    match units::memory_bytes(size) {
        Some(bytes) => format!("{}Mi", bytes as f64 / f64::from(1 << 20)),
        None => size.to_owned(),
    }
}

pub fn in_seconds(duration: &str) -> Value {
    match units::duration(duration) {
        Some(span) => span.as_secs_f64().into(),
        None => duration.into(),
    }
}

pub fn secret_path(secret: &str, place: &Place) -> String {
    place.expand(secret, "secrets")
}

pub fn version_or_latest(version: &Text) -> &str {
    text_or(&version.0, "latest")
}

pub fn secret_version_path(secret: &str, version: &Text, place: &Place) -> String {
    format!("{}/versions/{}", secret_path(secret, place), version_or_latest(version))
}

pub fn connector_path(access: &VpcAccess, place: &Place) -> Option<String> {
    if access.connector.is_empty() {
        return None;
    }
    Some(place.expand(&access.connector, &format!("locations/{}/connectors", place.region)))
}

pub fn network_path(interface: &NetworkInterface, place: &Place) -> Option<String> {
    if interface.network.is_empty() {
        return None;
    }
    Some(place.expand(&interface.network, "global/networks"))
}

/// Left out, the subnetwork is the one with the network's name.
pub fn subnetwork_path(interface: &NetworkInterface, place: &Place) -> String {
    let subnetworks = format!("regions/{}/subnetworks", place.region);
    match network_path(interface, place) {
        Some(network) if interface.subnetwork.is_empty() => {
            network.replace("/global/networks/", &format!("/{subnetworks}/"))
        }
        _ => place.expand(&interface.subnetwork, &subnetworks),
    }
}

/// Whether there is a way into a VPC. Without one, the egress setting means nothing.
pub fn has_route(access: &VpcAccess) -> bool {
    !access.connector.is_empty() || !access.network_interfaces.is_empty()
}

pub fn egress_of(access: &VpcAccess) -> VpcEgress {
    match access.egress {
        VpcEgress::Unspecified => VpcEgress::PrivateRangesOnly,
        stated => stated,
    }
}

/// A container's path as a difference gives it: by its name, or else by its position.
pub fn container_path(position: usize, container: &Container) -> String {
    if container.name.is_empty() {
        format!("containers.{position}")
    } else {
        child_path("containers", &container.name)
    }
}

/// The fields whose keys are the user's own, and not names of Google's.
pub const MAPS: [&str; 4] = ["labels", "annotations", "limits", "environmentVariables"];

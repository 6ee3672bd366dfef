//! What Cloud Run refuses in a service, from Google's pages on CPU and memory and from users' reports.

use std::collections::BTreeSet;

use serde_json::Value;

use super::short;
use crate::{items, text};

/// Google answers a service that breaks any of these rules with 400.
pub(super) fn is_accepted(name: &str, service: &Value) -> bool {
    let template = &service["template"];
    has_valid_traffic(short(name), items(&service["traffic"]))
        && awaits_only_probed_containers(items(&template["containers"]))
        && has_valid_size(template)
}

fn has_valid_traffic(service: &str, traffic: &[Value]) -> bool {
    let tags: Vec<_> = traffic.iter().filter_map(|target| target["tag"].as_str()).collect();
    traffic.iter().filter_map(|target| target["percent"].as_u64()).sum::<u64>() == 100
        && BTreeSet::from_iter(&tags).len() == tags.len()
        && tags.iter().all(|tag| service.len() + tag.len() <= 46)
}

fn awaits_only_probed_containers(containers: &[Value]) -> bool {
    let is_probed = |name: &Value| {
        containers.iter().any(|other| other["name"] == *name && other["startupProbe"].is_object())
    };
    containers.iter().flat_map(|container| items(&container["dependsOn"])).all(is_probed)
}

fn has_valid_size(template: &Value) -> bool {
    let containers = items(&template["containers"]);
    let total = |limit: &str, units: &[(&str, f64)]| -> f64 {
        let amount = |container: &Value| {
            let written = text(&container["resources"]["limits"][limit]);
            units
                .iter()
                .find_map(|(unit, scale)| Some(written.strip_suffix(unit)?.parse::<f64>().ok()? * scale))
        };
        containers.iter().filter_map(amount).sum()
    };
    let (cpus, mebibytes) =
        (total("cpu", &[("m", 0.001), ("", 1.0)]), total("memory", &[("Mi", 1.0), ("Gi", 1024.0)]));
    let is_always_on = containers.iter().any(|container| container["resources"]["cpuIdle"] != true);
    let needs_whole_cpu = is_always_on || template["executionEnvironment"] == "EXECUTION_ENVIRONMENT_GEN2";
    let is_refused = cpus > 8.0
        || (cpus < 0.5 && mebibytes > 512.0)
        || (cpus < 1.0 && mebibytes > 1024.0)
        || (cpus >= 4.0 && mebibytes < 2048.0)
        || (cpus >= 6.0 && mebibytes < 4096.0)
        || (needs_whole_cpu && (cpus < 1.0 || mebibytes < 512.0));
    !is_refused
}

//! Lines a declared service up with a deployed one and one of its revisions, and compares the two.

use std::collections::BTreeMap;

use runwitness_crds::template::RevisionTemplate;

use super::{
    Difference, Settings,
    job::name_alike,
    revision::{MAIN, main_container, normalise},
    spelling::*,
};
use crate::base::names::Place;

/// `wanted` names its service account, or leaves it to Google.
pub fn revision_differences(
    wanted: &RevisionTemplate,
    live: &RevisionTemplate,
    place: &Place,
) -> Vec<Difference> {
    let (mut wanted, mut live) = (wanted.clone(), live.clone());
    if wanted.service_account.is_empty() {
        wanted.service_account = default_account(place.number.as_ref());
    }
    if number_or(wanted.max_instance_request_concurrency, 0) == 0 {
        // Google's default was 80, and is now 80 for each CPU. With a part of a CPU it is 1.
        let cpus = i64::try_from(cpu_millis_of(&wanted) / 1000).unwrap_or(0);
        let for_each_cpu = cpus.saturating_mul(80).clamp(1, 1000);
        if cpus == 0 || live.max_instance_request_concurrency == Some(for_each_cpu) {
            wanted.max_instance_request_concurrency = Some(for_each_cpu);
        }
    }
    keep_declared(&mut live.labels, &wanted.labels);
    keep_declared(&mut live.annotations, &wanted.annotations);

    name_alike(&mut wanted.containers, &mut live.containers);
    let main = wanted.containers.get(main_container(&wanted.containers));
    let main_name = main.map(|main| main.name.clone()).unwrap_or_default();
    for template in [&mut wanted, &mut live] {
        normalise(template, place);
        for container in template.containers.iter_mut().filter(|container| container.name == MAIN) {
            container.name.clone_from(&main_name);
        }
    }
    Settings::of(&wanted, place).differences(&Settings::of(&live, place))
}

/// Other tools add labels and annotations of their own, which cannot change what runs.
pub fn keep_declared(live: &mut BTreeMap<String, String>, wanted: &BTreeMap<String, String>) {
    live.retain(|key, _| wanted.contains_key(key));
}

/// Such an instance takes one request at a time.
fn cpu_millis_of(template: &RevisionTemplate) -> u64 {
    let limits =
        template.containers.iter().map(|container| limit_of(container, "cpu").unwrap_or(DEFAULT_CPU));
    limits.filter_map(crate::base::units::cpu_millis).fold(0, u64::saturating_add)
}

//! Google's rules for CPU and memory. They apply to the total of an instance's containers.

use runwitness_crds::template::{Container, ExecutionEnvironment, RevisionTemplate};

use super::compare::{DEFAULT_CPU, DEFAULT_MEMORY, limit_of};
use crate::base::units;

/// An amount that cannot be read counts as none.
#[derive(Default)]
pub struct Size {
    millicores: u64,
    mebibytes: u64,
}

impl Size {
    pub fn of(cpu: &str, memory: &str) -> Self {
        Self {
            millicores: units::cpu_millis(cpu).unwrap_or(0),
            mebibytes: units::memory_bytes(memory).unwrap_or(0) >> 20,
        }
    }

    pub fn total(containers: &[Container]) -> Self {
        let mut total = Self::default();
        for container in containers {
            let own = Self::of(
                limit_of(container, "cpu").unwrap_or(DEFAULT_CPU),
                limit_of(container, "memory").unwrap_or(DEFAULT_MEMORY),
            );
            total.millicores = total.millicores.saturating_add(own.millicores);
            total.mebibytes = total.mebibytes.saturating_add(own.mebibytes);
        }
        total
    }

    /// Every Job is second generation.
    pub fn fits_a_job(&self) -> bool {
        !self.is_small() && self.lack_of_memory().is_none()
    }

    fn is_small(&self) -> bool {
        self.millicores < 1000 || self.mebibytes < 512
    }

    fn lack_of_memory(&self) -> Option<&'static str> {
        match (self.millicores, self.mebibytes) {
            (6000.., ..4096) => Some("6 CPUs or more need 4Gi"),
            (4000.., ..2048) => Some("4 CPUs need 2Gi"),
            _ => None,
        }
    }
}

/// The rule, in words, that Cloud Run would refuse this revision by.
pub fn broken_rule(template: &RevisionTemplate) -> Option<&'static str> {
    let size = Size::total(&template.containers);
    let mut resources = template.containers.iter().flat_map(|container| &container.resources);
    let is_always_on = resources.any(|resources| !resources.cpu_idle);
    match (size.millicores, size.mebibytes) {
        (8001.., _) => Some("an instance has at most 8 CPUs"),
        (..500, 513..) => Some("below 0.5 CPU the memory is at most 512Mi"),
        (..1000, 1025..) => Some("below 1 CPU the memory is at most 1Gi"),
        _ if size.is_small() && template.execution_environment == ExecutionEnvironment::Gen2 => {
            Some("the second generation, which a bucket forces, needs 1 CPU and 512Mi")
        }
        _ if size.is_small() && is_always_on => Some("always-on CPU needs 1 CPU and 512Mi"),
        _ => size.lack_of_memory(),
    }
}

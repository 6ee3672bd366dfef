//! A Job as it should be, wherever it was declared.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    sync::Arc,
    time::Duration,
};

use runwitness_crds::template::{Container, Job};
use serde_json::Value;

use crate::{
    Problem,
    base::{
        names::{LogicalId, Place, ResourceName},
        units,
    },
    google::{
        compare::{Difference, Setting, number_or, outermost, with_job_defaults},
        evidence::Configuration,
    },
};

pub const ENVIRONMENT_LABEL: &str = "appsurface-environment";
pub const REVISION_LABEL: &str = "appsurface-source-revision";

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WantedJob {
    pub id: LogicalId,
    pub place: Place,
    pub name: ResourceName,
    /// With Google's defaults written in, but for the service account, which needs the project's number.
    pub job: Job,
    /// If so, Google picks it for each execution, up to the task count.
    pub leaves_parallelism: bool,
    /// The labels that Owned parity adds.
    pub provenance: BTreeMap<String, String>,
    pub shorthand: Option<Arc<dyn Shorthand>>,
}

/// A way to declare a Job that has fields of its own, by which differences are named. The profile form is one.
pub trait Shorthand: Debug + Send + Sync {
    fn name_differences(&self, differences: &[Difference], live: &Configuration) -> Drift;
    fn values_at(&self, path: &str, live: &Configuration) -> Values;
}

/// How a Job or an execution differs from what is wanted. No path holds a value.
#[derive(Default)]
pub struct Drift {
    pub paths: BTreeSet<String>,
    /// The paths, among those, of settings that the profile form cannot declare, such as a sidecar or a probe.
    pub additions: BTreeSet<String>,
    /// Why a difference that is not among the paths may or may not be one.
    pub doubt: Option<Problem>,
    /// Whether all that differs is the digest of an image.
    pub is_only_digests: bool,
    pub(crate) differences: Vec<Difference>,
}

/// The two values at a path, for a person who asked to see them.
#[derive(serde::Serialize)]
pub struct Values {
    pub expected: Value,
    pub found: Value,
}

impl WantedJob {
    /// A Job that no intent declares.
    pub fn new(place: Place, name: ResourceName, job: Job) -> Self {
        let id = LogicalId::from(&name);
        let leaves_parallelism = number_or(job.template.parallelism, 0) == 0;
        Self {
            id,
            place,
            name,
            leaves_parallelism,
            job: with_job_defaults(job),
            provenance: BTreeMap::new(),
            shorthand: None,
        }
    }

    pub fn full_name(&self) -> String {
        self.place.resource(&format!("jobs/{}", self.name))
    }

    pub fn containers(&self) -> &[Container] {
        &self.job.template.template.containers
    }

    pub fn images(&self) -> Vec<String> {
        self.containers().iter().map(|container| container.image.clone()).collect()
    }

    /// A job file has none.
    pub fn source_revision(&self) -> Option<&str> {
        self.provenance.get(REVISION_LABEL).map(String::as_str)
    }

    pub(crate) fn name(&self, differences: &[Difference], live: &Configuration) -> Drift {
        if let Some(shorthand) = &self.shorthand {
            return shorthand.name_differences(differences, live);
        }
        let mut drift = Drift { paths: live.unsupported.clone(), ..Drift::default() };
        for difference in outermost(differences) {
            drift.paths.insert(difference.path.to_string());
            drift.differences.push(difference.clone());
        }
        drift
    }

    /// `path` is one of the drift's.
    pub fn values_at(&self, path: &str, drift: &Drift, live: &Configuration) -> Values {
        if let Some(shorthand) = &self.shorthand {
            return shorthand.values_at(path, live);
        }
        let value = |setting: &Option<Setting>| match setting {
            Some(Setting::Shown(value) | Setting::Hidden(value) | Setting::Implied(value)) => value.clone(),
            Some(Setting::Present) => "set".into(),
            None => Value::Null,
        };
        match drift.differences.iter().find(|difference| difference.path.to_string() == path) {
            Some(difference) => {
                Values { expected: value(&difference.wanted), found: value(&difference.live) }
            }
            None => Values { expected: Value::Null, found: "set".into() },
        }
    }
}

/// The longest that an execution's tasks may take.
pub fn longest_run(job: &Job) -> Duration {
    let (execution, task) = (&job.template, &job.template.template);
    let count = |number: Option<i64>| u32::try_from(number.unwrap_or(0)).unwrap_or(u32::MAX);
    let rounds = count(execution.task_count).div_ceil(count(execution.parallelism).max(1));
    let attempts = count(task.max_retries).saturating_add(1);
    units::duration(&task.timeout).unwrap_or_default().saturating_mul(attempts).saturating_mul(rounds)
}

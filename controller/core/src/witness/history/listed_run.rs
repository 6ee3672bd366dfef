//! An item of a list of executions. It is large, so it is compared and then dropped.

use jiff::Timestamp;
use runwitness_crds::{ExecutionState, template::Container};
use serde_json::Value;

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        image::ImageRef,
        json::{items, text_of},
        names::{ExecutionName, Place},
        units,
    },
    google::{
        evidence::{
            Execution, Malformed,
            survey::{IgnoredFields, Reach},
        },
        recording::{NotRead, Recording},
    },
    source::wanted_job::WantedJob,
    witness::{comparison::Against, execution::state_so_far},
};

pub struct ListedRun {
    pub name: ExecutionName,
    pub state: ExecutionState,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub execution: Execution,
}

/// Whether a run has every setting of a Job.
#[derive(Clone, Debug, PartialEq)]
pub enum Fit {
    Same,
    /// With the paths that differ, and the reason that a gate gives for them.
    Different(Problem),
    /// With why they could not be compared.
    Unknown(Problem),
}

impl ListedRun {
    pub fn of(place: &Place, item: &Value) -> Result<Self, Problem> {
        let execution = Execution::read(item).map_err(|Malformed(path)| EvidenceMalformed.at(path))?;
        let name = execution.name.as_ref().and_then(|name| {
            ExecutionName::parse(&place.resource(&format!("jobs/{}/executions/{}", name.job, name.execution)))
        });
        let state = state_so_far(&execution);
        // One that was cancelled before it started has no completion time.
        let completed = items(&item["conditions"]).iter().find(|condition| condition["type"] == "Completed");
        let of_condition = completed.map(|condition| text_of(&condition["lastTransitionTime"]));
        let ended_at = match state {
            ExecutionState::Running => None,
            _ => execution.run.completion_time.as_deref().or(of_condition).and_then(units::timestamp),
        };
        Ok(Self {
            name: name.ok_or_else(|| EvidenceMalformed.at("name"))?,
            state,
            created_at: units::timestamp(&execution.created_at)
                .ok_or_else(|| EvidenceMalformed.at("createTime"))?,
            ended_at,
            execution,
        })
    }

    pub fn containers(&self) -> &[Container] {
        &self.execution.configuration.task().containers
    }

    /// A new run shows the Job's tag, and its digest only later.
    pub fn shows_a_tag(&self) -> bool {
        let is_tag = |image: &str| !image.contains('@') && ImageRef::parse(image).is_some();
        self.containers().iter().any(|container| is_tag(&container.image))
    }

    /// The Job, with this run's own images. A Job names a tag where a run shows a digest, and no override can
    /// change an image.
    pub fn with_own_images(&self, job: &WantedJob) -> WantedJob {
        let mut wanted = job.clone();
        for (container, own) in wanted.job.template.template.containers.iter_mut().zip(self.containers()) {
            container.image.clone_from(&own.image);
        }
        wanted
    }

    pub fn fit_to(
        &self,
        job: &WantedJob,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Fit, NotRead> {
        let drift = job.drift(&self.execution.configuration, Against::Execution, recording)?;
        if !drift.paths.is_empty() {
            let reason = if drift.is_only_digests { OtherImage } else { ConfigurationMismatch };
            return Ok(Fit::Different(reason.at_all(drift.paths)));
        }
        let unclassified = self.execution.survey.require_classified(ignored, Reach::Workload).err();
        Ok(drift.doubt.or(unclassified).map_or(Fit::Same, Fit::Unknown))
    }
}

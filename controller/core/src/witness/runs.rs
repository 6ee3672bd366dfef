//! A Job as it stands, and the runs in its list.
//!
//! Google keeps no earlier version of a Job, and marks no override. So a run that differs from its Job was
//! overridden only if the Job has not changed since.

use jiff::Timestamp;
use runwitness_crds::{ExecutionState, template::Container};
use serde_json::Value;

use super::execution::{Reading, Reuse, Standard, state_so_far};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        json::{items, text_of},
        names::{ExecutionName, Place, ResourceName},
        units,
    },
    google::{
        evidence::{
            DeployedJob, Execution, Malformed,
            survey::{IgnoredFields, Survey},
        },
        recording::{Halt, NotRead, Recording},
        request::Request,
    },
    source::{rules::Rules, wanted_job::WantedJob},
};

pub struct LiveJob {
    /// What a run has if nothing overrides it.
    pub wanted: WantedJob,
    pub survey: Survey,
    /// How many executions Google has created, whether or not it still lists them.
    pub execution_count: usize,
    /// The short name of the last one.
    pub newest_execution: Option<String>,
    updated_at: Option<Timestamp>,
}

/// An item of a list of executions.
pub struct ListedRun {
    pub name: ExecutionName,
    pub state: ExecutionState,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub execution: Execution,
}

impl LiveJob {
    pub fn read(place: &Place, name: &ResourceName, recording: &Recording) -> Result<Self, Halt> {
        let absent = || NoSuchJob.at(place.resource(&format!("jobs/{name}")));
        let job = Self::of(place, &recording.resource(Request::job(place, name))?.ok_or_else(absent)?)?;
        if job.wanted.name == *name { Ok(job) } else { Err(JobReplyMalformed.at("name").into()) }
    }

    pub fn of(place: &Place, document: &Value) -> Result<Self, Problem> {
        let DeployedJob { name, configuration, leaves_parallelism, survey, .. } =
            DeployedJob::read(document).map_err(|Malformed(path)| JobReplyMalformed.at(path))?;
        let is_here = place.is_project(&name.project) && name.region == *place.region;
        let name =
            ResourceName::parse(&name.job).filter(|_| is_here).ok_or_else(|| JobReplyMalformed.at("name"))?;
        let mut wanted = WantedJob::new(place.clone(), name, configuration.job);
        wanted.leaves_parallelism = leaves_parallelism;
        let newest = text_of(&document["latestCreatedExecution"]["name"]).rsplit('/').next();
        Ok(Self {
            wanted,
            survey,
            execution_count: document["executionCount"]
                .as_u64()
                .and_then(|count| count.try_into().ok())
                .unwrap_or(0),
            newest_execution: newest.filter(|name| !name.is_empty()).map(str::to_owned),
            updated_at: units::timestamp(text_of(&document["updateTime"])),
        })
    }

    /// Whether the run was started from the Job as it was read. That holds only if a later read finds the same.
    pub fn is_origin_of(&self, run: &ListedRun) -> bool {
        self.updated_at.is_some_and(|updated| updated <= run.created_at)
    }

    pub fn is_same_as(&self, later: &Self) -> bool {
        self.updated_at == later.updated_at
    }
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
        let of_condition = completed
            .filter(|_| state != ExecutionState::Running)
            .map(|it| text_of(&it["lastTransitionTime"]));
        Ok(Self {
            name: name.ok_or_else(|| EvidenceMalformed.at("name"))?,
            state,
            created_at: units::timestamp(&execution.created_at)
                .ok_or_else(|| EvidenceMalformed.at("createTime"))?,
            ended_at: execution.run.completion_time.as_deref().or(of_condition).and_then(units::timestamp),
            execution,
        })
    }

    pub fn containers(&self) -> &[Container] {
        &self.execution.configuration.task().containers
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.state, ExecutionState::Failed | ExecutionState::Cancelled)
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

    pub fn judge(
        &self,
        job: &WantedJob,
        rules: &Rules,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Reading, NotRead> {
        // Whoever goes through the list sees any later failure.
        let standard = Standard { job, rules, reuse: Reuse::Harmless };
        Reading::of_execution(standard, &self.name, &self.execution, ignored, recording)
    }
}

//! A Job as it stands, and the runs in its list.
//!
//! Google keeps no earlier version of a Job, and marks no override. So a run that differs from its Job was
//! overridden only if the Job has not changed since.

use jiff::Timestamp;
use runwitness_crds::{ExecutionState, template::Container};
use serde::Serialize;
use serde_json::Value;

use super::{
    comparison::Against,
    execution::{Reading, Reuse, Standard, state_so_far},
};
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
            survey::{IgnoredFields, Reach, Survey},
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

/// How a run's configuration stands to what it is held against.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Fit {
    AsDeclared,
    Different,
    /// It has what the Job says now, which is not to say that anyone reviewed that.
    AsTheJob,
    Overridden,
    Unknown,
}

/// When a run may have been at work.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// For each span, whether it shares any time with another.
pub fn overlaps(spans: &[Span]) -> Vec<bool> {
    let mut order: Vec<_> = (0..spans.len()).collect();
    order.sort_by_key(|position| spans[*position].from);
    let mut overlapped = vec![false; spans.len()];
    // Of the spans that began earlier, the one that ends last.
    let mut longest: Option<usize> = None;
    for position in order {
        if let Some(earlier) = longest.filter(|earlier| spans[position].from < spans[*earlier].to) {
            (overlapped[earlier], overlapped[position]) = (true, true);
        }
        if longest.is_none_or(|earlier| spans[earlier].to < spans[position].to) {
            longest = Some(position);
        }
    }
    overlapped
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
        if !place.is_project(&name.project) || name.region != *place.region {
            return Err(JobReplyMalformed.at("name"));
        }
        let name = ResourceName::parse(&name.job).ok_or_else(|| JobReplyMalformed.at("name"))?;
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

    /// The run's fit to the Job, and the paths that differ.
    pub fn fit_of(
        &self,
        run: &ListedRun,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<(Fit, Vec<String>), NotRead> {
        Ok(match run.fit_to(&run.with_own_images(&self.wanted), ignored, recording)? {
            (Fit::AsDeclared, paths) => (Fit::AsTheJob, paths),
            (Fit::Different, paths) if self.is_origin_of(run) => (Fit::Overridden, paths),
            (_, paths) => (Fit::Unknown, paths),
        })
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
        let of_condition = match state {
            ExecutionState::Running => None,
            _ => completed.map(|it| text_of(&it["lastTransitionTime"])),
        };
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

    /// From its creation, since no later time is sure to be before its code ran. One that runs has no end.
    pub fn span(&self) -> Span {
        let open_end = if self.state == ExecutionState::Running { Timestamp::MAX } else { self.created_at };
        Span { from: self.created_at, to: self.ended_at.unwrap_or(open_end) }
    }

    /// The run's fit to a Job that was reviewed, and the paths that differ.
    pub fn fit_to(
        &self,
        job: &WantedJob,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<(Fit, Vec<String>), NotRead> {
        let drift = job.drift(&self.execution.configuration, Against::Execution, recording)?;
        let is_understood = self.execution.survey.require_classified(ignored, Reach::Workload).is_ok();
        let fit = match (drift.paths.is_empty(), drift.doubt) {
            (false, _) => Fit::Different,
            (true, None) if is_understood => Fit::AsDeclared,
            (true, _) => Fit::Unknown,
        };
        Ok((fit, drift.paths.into_iter().collect()))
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

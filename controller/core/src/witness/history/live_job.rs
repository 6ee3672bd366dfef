//! A Job as it is now. Google keeps no earlier version of it.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        json::text_of,
        names::{ExecutionName, Place, ResourceName},
        units,
    },
    google::{
        evidence::{DeployedJob, Malformed, survey::Survey},
        recording::{Halt, Recording},
        request::Request,
        service::Progress,
    },
    source::wanted_job::WantedJob,
};

pub struct LiveJob {
    /// What a run has if nothing overrides it.
    pub wanted: WantedJob,
    pub survey: Survey,
    pub tally: Tally,
}

/// What a Job's own reply says of its life and its runs. While this stays the same, no run was started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub progress: Progress,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    /// How many executions Google has created, whether or not it still lists them.
    pub execution_count: usize,
    /// The short name of the last one, and when it was created.
    pub newest_run: Option<String>,
    pub newest_run_created_at: Option<Timestamp>,
}

impl Tally {
    pub fn of(job: &Value) -> Self {
        let (time, newest) =
            (|field: &Value| units::timestamp(text_of(field)), &job["latestCreatedExecution"]);
        let name = text_of(&newest["name"]).rsplit('/').next().filter(|name| !name.is_empty());
        Self {
            progress: Progress::of(job),
            created_at: time(&job["createTime"]),
            updated_at: time(&job["updateTime"]),
            execution_count: job["executionCount"].as_u64().and_then(|it| it.try_into().ok()).unwrap_or(0),
            newest_run: name.map(str::to_owned),
            newest_run_created_at: time(&newest["createTime"]),
        }
    }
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
        Ok(Self { wanted, survey, tally: Tally::of(document) })
    }

    pub fn request(&self) -> Request {
        Request::job(&self.wanted.place, &self.wanted.name)
    }

    /// The full name of one of its executions.
    pub fn execution(&self, short_name: &str) -> Option<ExecutionName> {
        ExecutionName::parse(&format!("{}/executions/{short_name}", self.wanted.full_name()))
    }

    /// Whether a run that was created then came from the Job as it was read. Google marks no override, so only
    /// then does a difference prove one.
    pub fn is_unchanged_since(&self, time: Timestamp) -> bool {
        self.tally.updated_at.is_some_and(|updated| updated <= time)
    }

    /// The Job is read before its runs, so one of them may have come from a later version. This reads it again,
    /// provided that the first reply was forgotten.
    pub fn was_edited_meanwhile(&self, recording: &Recording) -> Result<bool, Halt> {
        let again = Self::read(&self.wanted.place, &self.wanted.name, recording)?;
        Ok(again.tally.updated_at != self.tally.updated_at)
    }
}

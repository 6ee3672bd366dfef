//! The execution to judge, and what it must have run.

use runwitness_crds::EvidencePolicy;

use super::Rules;
use crate::{
    Diagnostic::*, Problem, base::names::*, google::request::Request, source::wanted_job::WantedJob,
};

/// An execution as a command line names it.
pub enum ExecutionRef {
    Full(ExecutionName),
    /// The last segment alone, which is what gcloud prints.
    Short(String),
}

impl ExecutionRef {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        match ExecutionName::parse(text) {
            Some(full) => Ok(Self::Full(full)),
            None if is_match!("^[a-z]([a-z0-9-]{0,126}[a-z0-9])?$", text) => Ok(Self::Short(text.to_owned())),
            None => Err(InvalidRequest
                .at("--execution: expected NAME, or projects/P/locations/R/jobs/J/executions/NAME")),
        }
    }

    pub fn of_job(&self, job: &WantedJob) -> Result<ExecutionName, Problem> {
        match self {
            Self::Full(full) => Ok(full.clone()),
            Self::Short(short) => {
                ExecutionName::parse(&job.place.resource(&format!("jobs/{}/executions/{short}", job.name)))
                    .ok_or_else(|| {
                        InvalidRequest.at("--execution").expecting("the name of an execution of this Job")
                    })
            }
        }
    }

    pub fn names(&self, full_name: &str) -> bool {
        match self {
            Self::Full(full) => **full == *full_name,
            Self::Short(short) => full_name.rsplit('/').next() == Some(short),
        }
    }
}

/// An execution, and the job that it must have run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    pub job: WantedJob,
    pub execution: ExecutionName,
    pub policy: EvidencePolicy,
    pub rules: Rules,
}

impl Target {
    pub fn new(job: WantedJob, execution: ExecutionName, policy: EvidencePolicy) -> Result<Self, Problem> {
        let place = &job.place;
        if !place.is_project(execution.project()) {
            return Err(IdentityMismatch.at("project"));
        }
        if execution.region() != &*place.region {
            return Err(IdentityMismatch.at("region"));
        }
        if execution.job() != &*job.name {
            return Err(IdentityMismatch.at("job"));
        }
        if policy == EvidencePolicy::Strict && place.number.is_none() {
            return Err(ProjectNumberRequired.into());
        }
        Ok(Self { job, execution, policy, rules: Rules::default() })
    }

    /// The URL names the bundle's project id, whatever number the execution's name gave.
    pub fn request(&self) -> Request {
        match self.policy {
            EvidencePolicy::Standard => Request::execution(&self.job.place, &self.execution),
            EvidencePolicy::Strict => Request::execution_v1(&self.job.place, &self.execution),
        }
    }

    pub fn tasks_request(&self) -> Request {
        Request::tasks(&self.job.place, &self.execution)
    }

    /// Every part is a validated name, so none needs escaping.
    pub fn log_url(&self) -> String {
        let Place { project, region, .. } = &self.job.place;
        let execution = self.execution.short();
        format!(
            "https://console.cloud.google.com/run/jobs/executions/details/{region}/{execution}/logs?project={project}"
        )
    }
}

//! The execution to judge, and what it must have run.

use runwitness_crds::EvidencePolicy;

use super::Reuse;
use crate::{
    Diagnostic::*,
    Problem,
    base::names::*,
    google::request::Request,
    source::{expectation::Expectation, rules::Rules, wanted_job::WantedJob},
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
            None if is_short_execution_name(text) => Ok(Self::Short(text.to_owned())),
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

    /// The same, if it is no other Job's.
    pub fn within(&self, job: &WantedJob) -> Result<ExecutionName, Problem> {
        let execution = self.of_job(job)?;
        require_of_job(&execution, job).map(|()| execution)
    }

    /// The same, for a caller that cannot ask Google whose execution it is. Google names an execution after
    /// its Job, with an ending of five characters.
    pub fn surely_of_job(&self, job: &WantedJob) -> Result<ExecutionName, Problem> {
        if let Self::Short(short) = self {
            let ending = short.strip_prefix(&*job.name).and_then(|rest| rest.strip_prefix('-'));
            // With a longer ending, it is an execution of a Job whose name starts with this one's.
            if ending.is_none_or(|ending| is_match!("-[a-z0-9]{5}$", ending)) {
                return Err(IdentityMismatch
                    .at(format!("the Job is {}. If this is its execution, give the full name", job.name)));
            }
        }
        self.within(job)
    }

    pub fn names(&self, full_name: &str) -> bool {
        match self {
            Self::Full(full) => **full == *full_name,
            Self::Short(short) => full_name.rsplit('/').next() == Some(short),
        }
    }
}

fn require_of_job(execution: &ExecutionName, job: &WantedJob) -> Result<(), Problem> {
    for (part, is_same) in [
        ("project", job.place.is_project(execution.project())),
        ("region", execution.region() == &*job.place.region),
        ("job", execution.job() == &*job.name),
    ] {
        if !is_same {
            return Err(IdentityMismatch.at(part));
        }
    }
    Ok(())
}

/// What an execution is held against.
#[derive(Clone, Copy)]
pub struct Standard<'a> {
    pub job: &'a WantedJob,
    pub rules: &'a Rules,
    pub reuse: Reuse,
}

/// Every part is a validated name, so none needs escaping.
pub fn log_url(Place { project, region, .. }: &Place, execution: &ExecutionName) -> String {
    let execution = execution.short();
    format!(
        "https://console.cloud.google.com/run/jobs/executions/details/{region}/{execution}/logs?project={project}"
    )
}

/// An execution, and what is expected of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    pub expected: Expectation,
    pub execution: ExecutionName,
    pub reuse: Reuse,
    /// The expected Job, with the declared overrides.
    as_started: WantedJob,
}

impl Target {
    pub fn new(expected: Expectation, execution: ExecutionName) -> Result<Self, Problem> {
        require_of_job(&execution, &expected.job)?;
        if expected.rules.evidence == EvidencePolicy::Strict && expected.job.place.number.is_none() {
            return Err(ProjectNumberRequired.into());
        }
        let mut as_started = expected.job.clone();
        expected.overrides.apply(&mut as_started.job);
        Ok(Self { expected, execution, reuse: Reuse::Harmless, as_started })
    }

    /// The URL names the bundle's project id, whatever number the execution's name gave.
    pub fn request(&self) -> Request {
        match self.expected.rules.evidence {
            EvidencePolicy::Standard => Request::execution(&self.expected.job.place, &self.execution),
            EvidencePolicy::Strict => Request::execution_v1(&self.expected.job.place, &self.execution),
        }
    }

    pub fn tasks_request(&self) -> Request {
        Request::tasks(&self.expected.job.place, &self.execution)
    }

    pub fn log_url(&self) -> String {
        log_url(&self.expected.job.place, &self.execution)
    }

    pub(super) fn standard(&self) -> Standard<'_> {
        Standard { job: &self.as_started, rules: &self.expected.rules, reuse: self.reuse }
    }
}

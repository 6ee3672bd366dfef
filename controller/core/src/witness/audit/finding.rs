//! One thing that stands out, or that could not be read.

use jiff::Timestamp;
use runwitness_crds::ExecutionState;
use serde::Serialize;

use super::{
    job::JobReport,
    location::Location,
    run::{Configuration, RunReport},
};
use crate::{
    Diagnostic::{self, *},
    Problem,
    base::units,
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditFinding {
    pub diagnostic_code: &'static str,
    pub reason: &'static str,
    #[serde(flatten)]
    pub at: Location,
    /// Such as `jobs/NAME`, or the full name of a list.
    pub resource: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub executions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    pub message: String,
}

impl AuditFinding {
    pub(super) fn new(at: &Location, resource: String, problem: &Problem) -> Self {
        Self {
            diagnostic_code: problem.diagnostic.code(),
            reason: problem.diagnostic.reason(),
            at: at.clone(),
            resource,
            executions: Vec::new(),
            fields: Vec::new(),
            message: problem.to_string(),
        }
    }

    fn of_run(job: &JobReport, diagnostic: Diagnostic, run: &RunReport, fields: &[String]) -> Self {
        let starter = run.started_by.iter().map(|starter| format!("started by {starter}"));
        let details = [run.name.clone()].into_iter().chain(starter).chain(fields.iter().cloned());
        Self {
            executions: vec![run.name.clone()],
            fields: fields.to_vec(),
            ..Self::new(&job.at, job.resource(), &diagnostic.at_each(details))
        }
    }

    pub(super) fn all_of_job(job: &JobReport, now: Timestamp) -> Vec<Self> {
        let of_job = |problem: &Problem| Self::new(&job.at, job.resource(), problem);
        let mut findings = Vec::new();
        if job.role.is_some() {
            for run in &job.executions {
                let of_configuration = match run.configuration {
                    Configuration::Overridden | Configuration::Different if run.is_expected => None,
                    Configuration::Overridden => Some(RunOverridden),
                    Configuration::Different => Some(ConfigurationMismatch),
                    Configuration::AsDeclared | Configuration::AsTheJob | Configuration::Unknown => None,
                };
                findings.extend(of_configuration.map(|it| Self::of_run(job, it, run, &run.fields)));
                findings
                    .extend((!run.is_starter_allowed).then(|| Self::of_run(job, StartedByAnother, run, &[])));
            }
            let overlapped: Vec<_> =
                job.executions.iter().filter(|run| run.overlapped).map(|run| run.name.clone()).collect();
            if !overlapped.is_empty() {
                let problem = RunsOverlapped.at(format!("{} of {}", overlapped.len(), job.executions.len()));
                findings.push(Self { executions: overlapped, ..of_job(&problem) });
            }
            findings.extend(job.is_run_missing.then(|| of_job(&RunsMissing.at(job.missing.to_string()))));
        }
        // Someone meant to cancel a run, so that is no finding.
        let failure = job.last_ended.as_ref().filter(|run| run.state == ExecutionState::Failed);
        findings.extend(failure.map(|run| Self::of_run(job, LastRunFailed, run, &[])));
        findings.extend(job.left_behind.as_ref().map(of_job));
        let missed = job.success_due_at.filter(|due| *due <= now);
        findings.extend(
            missed.map(|due| of_job(&JobOverdue.at(format!("one was due at {}", units::status_time(due))))),
        );
        findings
    }
}

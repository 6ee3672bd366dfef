//! Admits a request to observe, and matches it with the bundle before anything is read.

use std::time::Duration;

use runwitness_crds::{EvidencePolicy, ExecutionObservationSpec, ObservationRules};
use serde_json::json;

use super::Rules;
use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{diagnostic::Findings, names::*, units, validate},
    google::request::Request,
    source::wanted_job::WantedJob,
};

/// A validated `ExecutionObservation`.
#[non_exhaustive]
pub struct Observation {
    pub intent: ObjectName,
    pub source_revision: SourceRevision,
    pub bundle_digest: Option<Digest>,
    /// Absent until the pipeline has bound one for this revision.
    pub execution: Option<ExecutionName>,
    pub timing: Timing,
    pub evidence: EvidencePolicy,
    pub started_by: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Timing {
    pub timeout: Option<Duration>,
    pub poll_interval: Duration,
}

impl Observation {
    pub fn validate(spec: &ExecutionObservationSpec) -> Result<Self, Problems> {
        let mut found = Findings::default();
        let intent = found.take(ObjectName::parse(&spec.intent_ref.name), InvalidLogicalId, "intentRef.name");
        let source_revision = validate::source_revision(&spec.source_revision, &mut found);
        let bound_for = spec.execution_source_revision.as_deref();
        let bound_for_valid = bound_for.is_none_or(|revision| SourceRevision::parse(revision).is_some());
        found.require(bound_for_valid, InvalidSourceRevision, "executionSourceRevision");
        let bundle_digest = spec.bundle_digest.as_deref().and_then(Digest::parse);
        let is_digest_valid = bundle_digest.is_some() || spec.bundle_digest.is_none();
        found.expect(is_digest_valid, InvalidRequest, "bundleDigest", "sha256: and 64 lowercase hex digits");
        let is_name_valid =
            spec.execution_resource_name.as_ref().is_none_or(|name| ExecutionName::parse(name).is_some());
        found.expect(
            is_name_valid,
            InvalidRequest,
            "executionResourceName",
            "projects/P/locations/R/jobs/J/executions/NAME",
        );
        let execution = Self::effective_execution(spec).and_then(ExecutionName::parse);
        found.expect_within(spec.receipts_kept, 0..=1000, InvalidRequest, "receiptsKept");
        let timing = found.absorb(Timing::parse(spec.timeout.as_deref(), &spec.poll_interval));
        found.finish(|| {
            Some(Self {
                intent: intent?,
                source_revision: source_revision?,
                bundle_digest,
                execution,
                timing: timing?,
                evidence: spec.evidence,
                started_by: spec.rules.iter().flat_map(|rules| rules.started_by.clone()).collect(),
            })
        })
    }

    /// The execution's name, unless it was bound for another release.
    pub fn effective_execution(spec: &ExecutionObservationSpec) -> Option<&str> {
        match &spec.execution_source_revision {
            Some(bound_for) if *bound_for != spec.source_revision => None,
            Some(_) | None => spec.execution_resource_name.as_deref(),
        }
    }

    /// Names what a verdict is about. Stored verdicts are keyed on it, so its form must never change.
    pub fn subject_digest(spec: &ExecutionObservationSpec) -> Digest {
        let execution = Self::effective_execution(spec);
        let mut subject = vec![
            json!(spec.intent_ref.name),
            json!(spec.source_revision),
            json!(spec.bundle_digest),
            json!(execution),
            json!(spec.evidence),
        ];
        // A verdict must not outlive a new rule. Without rules, the digest is what it has always been.
        let rules = spec.rules.clone().unwrap_or_default();
        if rules != ObservationRules::default() {
            subject.push(json!([rules.reuse, rules.started_by]));
        }
        Digest::of(json!(subject).to_string().as_bytes())
    }
}

impl Timing {
    pub fn parse(timeout: Option<&str>, poll_interval: &str) -> Result<Self, Problems> {
        const LONGEST: Duration = Duration::from_millis(4_294_967_294);
        let mut found = Findings::default();
        let mut span = |text: &str, field: &str| {
            let span = units::duration(text).filter(|span| !span.is_zero() && *span <= LONGEST);
            found.expect(
                span.is_some(),
                InvalidRequest,
                field,
                "a duration such as 30s or 10m, above 0 and at most 1193h",
            );
            span
        };
        let timeout = timeout.and_then(|text| span(text, "timeout"));
        let poll_interval = span(poll_interval, "pollInterval");
        let polls_in_time = timeout.is_none() || poll_interval <= timeout;
        found.expect(polls_in_time, InvalidRequest, "pollInterval", "no more than the timeout");
        found.finish(|| Some(Self { timeout, poll_interval: poll_interval? }))
    }
}

/// The longest that the tasks may take, and a margin for start-up.
pub fn default_timeout(job: &WantedJob) -> Duration {
    job.longest_run().saturating_add(Duration::from_secs(15 * 60))
}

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

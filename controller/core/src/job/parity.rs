//! Whether the deployed Job is the one that a bundle describes.

use runwitness_crds::IntentState;

use crate::{
    Consequence,
    Diagnostic::*,
    Problem,
    base::names::Place,
    google::{
        compare::{Subject, job_differences},
        evidence::{
            DeployedJob, Malformed,
            survey::{IgnoredFields, Reach},
        },
        iam::Policy,
        reply::{self, ReadError, Reply},
    },
    job::bound::{BoundJob, ENVIRONMENT_LABEL, REVISION_LABEL},
    status::schedule::Checked,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The configuration alone, while another tool still writes the Job.
    Shadow,
    /// The provenance labels too.
    Owned,
}

/// The result of one check: a match, or what stands in its way.
pub type Parity = Result<(), Problem>;

pub fn state(parity: &Parity) -> IntentState {
    match parity.as_ref().map_err(|problem| problem.diagnostic) {
        Ok(()) => IntentState::Matched,
        Err(JobNotFound) => IntentState::Missing,
        Err(Drifted | PublicPrincipal) => IntentState::Drifted,
        Err(_) => IntentState::Unknown,
    }
}

/// Reads the Job's reply. An error ends the check, with no need to read the policy.
pub fn deployed_job(place: &Place, name: &str, reply: Reply) -> Result<DeployedJob, Problem> {
    let body = reply.map_err(|error| match error {
        ReadError::NotFound => JobNotFound,
        ReadError::TooLarge => JobReplyMalformed,
        other => other.diagnostic(),
    })?;
    let document = reply::admit(&body).map_err(|why| JobReplyMalformed.at(why.to_string()))?;
    let live = DeployedJob::read(&document).map_err(|Malformed(path)| JobReplyMalformed.at(path))?;
    if !place.is_project(&live.name.project) || live.name.region != *place.region || live.name.job != name {
        return Err(JobReplyMalformed.at("name"));
    }
    if live.deleted { Err(JobNotFound.into()) } else { Ok(live) }
}

/// A certain failure is reported before an uncertainty, and a public Job before anything else.
pub fn judge(
    job: &BoundJob,
    mode: Mode,
    live: &DeployedJob,
    policy: &Reply,
    ignored: &IgnoredFields,
) -> Parity {
    let mut wanted = job.as_job();
    if mode == Mode::Owned {
        wanted.labels.insert(ENVIRONMENT_LABEL.into(), job.environment_label());
        wanted.labels.insert(REVISION_LABEL.into(), job.intent.source_revision.to_string());
    }
    let differences = job_differences(&wanted, &live.configuration.job, Subject::Job, &job.place);
    let drifted = job.name_differences(&differences, &live.configuration).paths;
    let policy = Policy::read(policy);
    if policy.as_ref().is_ok_and(|policy| policy.public_member().is_some()) {
        return Err(PublicPrincipal.at_all(drifted));
    }
    if !drifted.is_empty() {
        return Err(Drifted.at_all(drifted));
    }
    policy?;
    live.survey.require_classified(ignored, Reach::Workload)
}

impl Checked for Parity {
    fn consequence(&self) -> Consequence {
        self.as_ref().err().map_or(Consequence::Pass, Problem::consequence)
    }
}

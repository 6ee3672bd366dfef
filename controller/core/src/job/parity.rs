//! Whether the deployed Job is the one that a bundle describes.

use runwitness_crds::IntentState;
use serde::Deserialize;

use crate::{
    Consequence,
    Diagnostic::*,
    Problem,
    base::{json, names::Place},
    google::{
        evidence::{Job, Malformed, survey::IgnoredFields},
        read::{self, ReadError, Reply},
    },
    job::{
        compare,
        release::{BoundJob, ENVIRONMENT_LABEL, REVISION_LABEL},
    },
    status::schedule::Checked,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The configuration alone, while another tool still writes the Job.
    Shadow,
    /// The provenance labels too.
    Owned,
}

/// Inherited IAM cannot be seen from a resource's own policy.
pub const AUTHORIZATION: &str = "not-independently-verified";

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
pub fn deployed_job(place: &Place, name: &str, reply: Reply) -> Result<Job, Problem> {
    let body = reply.map_err(|error| match error {
        ReadError::NotFound => JobNotFound,
        ReadError::TooLarge => JobReplyMalformed,
        other => other.diagnostic(),
    })?;
    let reply = read::admit(&body).map_err(|why| JobReplyMalformed.at(why.to_string()))?;
    let live = Job::read(&reply).map_err(|Malformed(path)| JobReplyMalformed.at(path))?;
    if !place.is_project(&live.name.project) || live.name.region != *place.region || live.name.job != name {
        return Err(JobReplyMalformed.at("name"));
    }
    if live.deleted { Err(JobNotFound.into()) } else { Ok(live) }
}

/// A certain failure is reported before an uncertainty, and a public Job before anything else.
pub fn judge(job: &BoundJob, mode: Mode, live: &Job, policy: Reply, ignored: &IgnoredFields) -> Parity {
    let mut drifted = compare::differences(job, &live.config);
    if mode == Mode::Owned {
        let labels = [
            ("environment", ENVIRONMENT_LABEL, job.environment_label()),
            ("sourceRevision", REVISION_LABEL, job.intent.source_revision.to_string()),
        ];
        let wrong = labels.into_iter().filter(|(_, label, value)| live.labels.get(*label) != Some(value));
        drifted.extend(wrong.map(|(path, ..)| path.to_owned()));
    }
    let policy = Policy::read(policy);
    if policy.as_ref().is_ok_and(Policy::is_public) {
        return Err(PublicPrincipal.at_all(drifted));
    }
    if !drifted.is_empty() {
        return Err(Drifted.at_all(drifted));
    }
    policy?;
    let unclassified = live.survey.unclassified(ignored, false);
    if unclassified.is_empty() { Ok(()) } else { Err(UnclassifiedField.at_all(unclassified)) }
}

/// An IAM policy. Google always sends an etag, so a reply without one is something else.
#[derive(Deserialize)]
pub struct Policy {
    #[serde(rename = "etag")]
    _etag: String,
    #[serde(default)]
    bindings: Vec<Binding>,
}

#[derive(Deserialize)]
struct Binding {
    #[serde(default)]
    members: Vec<String>,
}

impl Policy {
    pub fn read(reply: Reply) -> Result<Self, Problem> {
        let body = reply.map_err(|error| {
            if error == ReadError::TooLarge { PolicyReplyMalformed } else { error.diagnostic() }
        })?;
        let reply = read::admit(&body).ok().filter(|reply| reply.is_object()).ok_or(PolicyReplyMalformed)?;
        json::typed(&reply, "").map_err(|_| PolicyReplyMalformed.into())
    }

    fn is_public(&self) -> bool {
        self.bindings
            .iter()
            .flat_map(|binding| &binding.members)
            .any(|member| member == "allUsers" || member == "allAuthenticatedUsers")
    }
}

impl Checked for Parity {
    fn is_settled(&self) -> bool {
        self.is_ok()
    }

    fn is_missed(&self) -> bool {
        self.as_ref().is_err_and(|problem| problem.consequence() == Consequence::Retry)
    }

    fn overdue() -> Self {
        Err(CheckOverdue.into())
    }
}

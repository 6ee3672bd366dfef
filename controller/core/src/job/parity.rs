//! Whether the deployed Job is the one that a bundle describes.

use runwitness_crds::IntentState;

use crate::{
    Consequence,
    Diagnostic::*,
    Problem,
    base::names::Place,
    google::{
        evidence::{
            Configuration, DeployedJob, Malformed,
            survey::{IgnoredFields, Reach},
        },
        iam::Policy,
        recording::{NotRead, Recording},
        reply::{self, ReadError, Reply},
        request::Request,
    },
    job::job_set::JobSet,
    source::wanted_job::{Drift, WantedJob},
    status::schedule::Checked,
    witness::comparison::Against,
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
pub fn deployed_job(place: &Place, name: &str, reply: &Reply) -> Result<DeployedJob, Problem> {
    let body = reply.as_ref().map_err(|error| match error {
        ReadError::NotFound => JobNotFound.into(),
        ReadError::TooLarge => JobReplyMalformed.into(),
        other => other.problem(),
    })?;
    let document = reply::admit(body).map_err(|why| JobReplyMalformed.at(why.to_string()))?;
    let live = DeployedJob::read(&document).map_err(|Malformed(path)| JobReplyMalformed.at(path))?;
    if !place.is_project(&live.name.project) || live.name.region != *place.region || live.name.job != name {
        return Err(JobReplyMalformed.at("name"));
    }
    if live.deleted { Err(JobNotFound.into()) } else { Ok(live) }
}

/// The result of a check, and what it rests on.
pub struct Compared {
    pub parity: Parity,
    pub drift: Drift,
    /// Empty if the Job could not be read.
    pub live: Configuration,
}

pub fn check(
    job: &WantedJob,
    mode: Mode,
    ignored: &IgnoredFields,
    recording: &Recording,
) -> Result<Compared, NotRead> {
    let live =
        match deployed_job(&job.place, &job.name, recording.reply(Request::job(&job.place, &job.name))?) {
            Ok(live) => live,
            Err(problem) => {
                return Ok(Compared {
                    parity: Err(problem),
                    drift: Drift::default(),
                    live: Configuration::default(),
                });
            }
        };
    let policy = recording.reply(Request::job_policy(&job.place, &job.name))?;
    let against = match mode {
        Mode::Shadow => Against::Job,
        Mode::Owned => Against::OwnedJob,
    };
    let drift = job.drift(&live.configuration, against, recording)?;
    let parity =
        judge(&drift, policy).and_then(|()| live.survey.require_classified(ignored, Reach::Workload));
    Ok(Compared { parity, drift, live: live.configuration })
}

/// The same for an intent's own release. It is run again after every read, so nothing is built or parsed until both
/// replies are there.
pub fn check_release(
    release: &JobSet,
    mode: Mode,
    ignored: &IgnoredFields,
    recording: &Recording,
) -> Result<Parity, NotRead> {
    let (place, name) = release.first_job_name();
    if recording.reply(Request::job(place, name))?.is_ok() {
        recording.reply(Request::job_policy(place, name))?;
    }
    match release.only_job() {
        Some(job) => Ok(check(&job, mode, ignored, recording)?.parity),
        None => Ok(Err(Internal.into())),
    }
}

/// A certain failure is reported before an uncertainty, and a public Job before anything else.
fn judge(drift: &Drift, policy: &Reply) -> Parity {
    let policy = Policy::read(policy);
    if policy.as_ref().is_ok_and(|policy| policy.public_member().is_some()) {
        return Err(PublicPrincipal.at_all(drift.paths.clone()));
    }
    if !drift.paths.is_empty() {
        return Err(Drifted.at_all(drift.paths.clone()));
    }
    policy?;
    drift.doubt.clone().map_or(Ok(()), Err)
}

impl Checked for Parity {
    fn consequence(&self) -> Consequence {
        self.as_ref().err().map_or(Consequence::Pass, Problem::consequence)
    }
}

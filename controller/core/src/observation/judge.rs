//! What one read of an execution proves.

use jiff::Timestamp;
use runwitness_crds::{EvidencePolicy, ExecutionState};
use serde_json::Value;

use super::{
    Target,
    classify::{RunOutcome, classify},
};
use crate::{
    Consequence,
    Diagnostic::{self, *},
    Problem,
    base::{json::Refusal, names::is_match},
    google::{
        compare::{Subject, job_differences},
        evidence::{
            Execution, Malformed,
            survey::{IgnoredFields, Reach},
        },
        image_index,
        reply::{self, ReadError, Reply},
        request::Request,
    },
    job::profile_drift::Drift,
};

/// A conclusion about an execution. The state follows from the diagnostic, so the two cannot disagree.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    pub problem: Problem,
    pub configuration_matched: bool,
    /// What the run did, whatever it ran.
    pub provider_outcome: Option<ExecutionState>,
    pub completed_at: Option<Timestamp>,
}

impl Verdict {
    /// A verdict that rests on no evidence of the run.
    pub fn unknown(problem: impl Into<Problem>) -> Self {
        Self {
            problem: problem.into(),
            configuration_matched: false,
            provider_outcome: None,
            completed_at: None,
        }
    }

    /// What a run comes to if it had the declared configuration.
    fn of_run(problem: Problem, completed_at: Option<Timestamp>) -> Self {
        let provider_outcome = Some(state_of(problem.diagnostic));
        Self { problem, configuration_matched: true, provider_outcome, completed_at }
    }

    pub fn state(&self) -> ExecutionState {
        state_of(self.problem.diagnostic)
    }

    /// Whether a later read could still say more.
    pub fn is_open(&self) -> bool {
        matches!(self.problem.consequence(), Consequence::Underway | Consequence::Retry)
    }

    pub fn is_failed_read(&self) -> bool {
        self.problem.consequence() == Consequence::Retry
    }
}

fn state_of(diagnostic: Diagnostic) -> ExecutionState {
    match diagnostic {
        Running | RunningAtDeadline => ExecutionState::Running,
        Succeeded => ExecutionState::Succeeded,
        Failed => ExecutionState::Failed,
        Cancelled => ExecutionState::Cancelled,
        _ => ExecutionState::Unknown,
    }
}

/// One read, judged as far as it can be without the observation's history.
#[derive(Clone, Debug)]
pub struct Reading {
    pub(super) verdict: Verdict,
    /// Set once the reply is known to be about the right execution.
    pub(super) uid: Option<String>,
    possible_child: Option<PossibleChild>,
}

/// Another digest of the declared image, which may be that image's linux/amd64 child.
#[derive(Clone, Debug)]
struct PossibleChild {
    image: String,
    if_proven: Verdict,
}

impl Reading {
    pub fn of_reply(target: &Target, reply: Reply, ignored: &IgnoredFields) -> Self {
        match reply {
            Ok(body) => Self::of_document(target, reply::admit(&body), ignored),
            Err(error) => Self::unknown(failed_read(error).into()),
        }
    }

    pub fn of_document(target: &Target, document: Result<Value, Refusal>, ignored: &IgnoredFields) -> Self {
        let execution = match identify(target, document, ignored) {
            Ok(execution) => execution,
            Err(problem) => return Self::unknown(problem),
        };
        let uid = Some(execution.uid.clone());
        if let Err(problem) = check_current(&execution) {
            return Self { uid, ..Self::unknown(problem) };
        }

        let strict = target.policy == EvidencePolicy::Strict;
        let live = &execution.configuration;
        let if_matched = match classify(&execution.run, live.job.template.task_count, strict) {
            Ok(RunOutcome { diagnostic, ended_at }) => Verdict::of_run(diagnostic.into(), ended_at),
            Err(problem) => Verdict::of_run(problem, None),
        };
        let mismatched = |problem| Verdict { problem, configuration_matched: false, ..if_matched.clone() };

        let differences =
            job_differences(&target.job.as_job(), &live.job, Subject::Execution, &target.job.place);
        let Drift { paths, additions } = target.job.name_differences(&differences, live);
        let shown_image = live.task().containers.first().map_or("", |container| &container.image);
        let only_the_digest_differs =
            paths.len() == 1 && image_index::could_be_child(&target.job.intent.image, shown_image);
        let mut reading = Self { verdict: if_matched.clone(), uid, possible_child: None };
        if strict && !additions.is_empty() {
            reading.verdict = mismatched(EvidenceUnsupported.at_all(additions));
        } else if only_the_digest_differs {
            reading.verdict = mismatched(ImageUnproven.at("image"));
            if !strict {
                reading.possible_child =
                    Some(PossibleChild { image: shown_image.to_owned(), if_proven: if_matched });
            }
        } else if !paths.is_empty() {
            reading.verdict = mismatched(ConfigurationMismatch.at_all(paths));
        }
        reading
    }

    fn unknown(problem: Problem) -> Self {
        Self { verdict: Verdict::unknown(problem), uid: None, possible_child: None }
    }

    /// The verdict of this reading alone.
    pub fn into_verdict(self) -> Verdict {
        self.verdict
    }

    /// The manifest to read, if it could change the verdict.
    pub fn wanted_manifest(&self, target: &Target) -> Option<Request> {
        self.possible_child.as_ref()?;
        Request::manifest(&target.job.place, &target.job.intent.image)
    }

    pub fn with_manifest(mut self, target: &Target, manifest: &Reply) -> Self {
        let Some(child) = self.possible_child.take() else { return self };
        match manifest {
            Ok(index) if image_index::proves_child(&target.job.intent.image, &child.image, index) => {
                self.verdict = child.if_proven
            }
            Err(error) if error.may_pass() => {
                self.verdict = Verdict::unknown(failed_read(*error).at("image"))
            }
            Ok(_) | Err(_) => {}
        }
        self
    }
}

fn failed_read(error: ReadError) -> Diagnostic {
    match error {
        ReadError::NotFound => ExecutionNotFound,
        ReadError::Denied => ExecutionDenied,
        ReadError::ApiDisabled => ExecutionApiDisabled,
        ReadError::NotAllowed => ProjectNotAllowed,
        ReadError::Throttled => ExecutionReadThrottled,
        ReadError::Unavailable | ReadError::TimedOut => ExecutionReadFailed,
        ReadError::Refused => ExecutionReadRefused,
        ReadError::TooLarge => ReplyNotAdmitted,
        ReadError::NoToken => TokenUnavailable,
        ReadError::GcloudMissing => ObserverGcloudMissing,
        ReadError::CleanupUnconfirmed => CleanupUnconfirmed,
    }
}

/// Admits the reply, and checks that it is about the target.
fn identify(
    target: &Target,
    document: Result<Value, Refusal>,
    ignored: &IgnoredFields,
) -> Result<Execution, Problem> {
    let document = document.map_err(|why| match why {
        Refusal::TooLarge | Refusal::NotUtf8 => ReplyNotAdmitted.at(why.to_string()),
        _ => EvidenceMalformed.at(why.to_string()),
    })?;
    let execution = Execution::read(&document).map_err(|Malformed(path)| EvidenceMalformed.at(path))?;
    let strict = target.policy == EvidencePolicy::Strict;
    execution.survey.require_classified(ignored, if strict { Reach::Everywhere } else { Reach::Workload })?;
    if strict && !execution.inferred.is_empty() {
        return Err(EvidenceUnsupported.at_all(execution.inferred.iter().map(ToString::to_string)));
    }
    let is_target = execution.name.as_ref().is_some_and(|name| {
        target.job.place.is_project(&name.project)
            && name.region == target.execution.region()
            && name.job == target.execution.job()
            && name.execution == target.execution.short()
    });
    if !is_target {
        return Err(IdentityMismatch.into());
    }
    // The UID is written to status, so it must be nothing but an id.
    if is_match!("^[A-Za-z0-9-]{1,128}$", &execution.uid) {
        Ok(execution)
    } else {
        Err(EvidenceMalformed.at("uid"))
    }
}

fn check_current(execution: &Execution) -> Result<(), Problem> {
    let generation = execution
        .generation
        .filter(|generation| *generation > 0)
        .ok_or_else(|| EvidenceMalformed.at("generation"))?;
    let observed = execution.observed_generation.unwrap_or(0);
    if execution.deleted {
        Err(ExecutionDeleted.into())
    } else if observed > generation {
        Err(EvidenceMalformed.at("observedGeneration"))
    } else if observed < generation
        || (execution.run.completed.is_none() && execution.run.completion_time.is_none())
    {
        Err(EvidenceStale.into())
    } else {
        Ok(())
    }
}

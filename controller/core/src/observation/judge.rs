//! What one read of an execution proves.

use jiff::Timestamp;
use runwitness_crds::{EvidencePolicy, ExecutionState};
use serde_json::Value;

use super::{Target, classify::classify};
use crate::{
    Consequence,
    Diagnostic::{self, *},
    Problem,
    base::{json::Refusal, names::is_match},
    google::{
        evidence::{Execution, Malformed, image_index, survey::IgnoredFields},
        read::{self, ReadError, Reply, Request},
    },
    job::compare,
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
    /// The verdict that would hold if the image that the reply shows were proven to be the declared one's child.
    if_child: Option<(String, Verdict)>,
}

impl Reading {
    pub fn of_reply(target: &Target, reply: Reply, ignored: &IgnoredFields) -> Self {
        match reply {
            Ok(body) => Self::of_document(target, read::admit(&body), ignored),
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
        let live = &execution.config;
        let run = classify(&execution.run, live.tasks, strict);
        let provider_outcome =
            Some(run.as_ref().map_or(ExecutionState::Unknown, |(outcome, _)| state_of(*outcome)));
        let completed_at = run.as_ref().ok().and_then(|(_, ended_at)| *ended_at);
        let verdict = |problem, configuration_matched| Verdict {
            problem,
            configuration_matched,
            provider_outcome,
            completed_at,
        };
        let matched = verdict(run.map_or_else(|problem| problem, |(outcome, _)| outcome.into()), true);

        let differing = compare::differences(&target.job, live);
        let only_digest =
            differing.len() == 1 && image_index::could_be_child(&target.job.intent.image, &live.image);
        let (verdict, if_child) = if differing.is_empty() {
            (matched, None)
        } else if strict && !live.additions.is_empty() {
            (verdict(EvidenceUnsupported.at_all(live.additions.clone()), false), None)
        } else if only_digest {
            (verdict(ImageUnproven.at("image"), false), (!strict).then(|| (live.image.clone(), matched)))
        } else {
            (verdict(ConfigurationMismatch.at_all(differing), false), None)
        };
        Self { verdict, uid, if_child }
    }

    fn unknown(problem: Problem) -> Self {
        Self { verdict: Verdict::unknown(problem), uid: None, if_child: None }
    }

    /// The verdict of this reading alone.
    pub fn into_verdict(self) -> Verdict {
        self.verdict
    }

    /// The manifest to read, if it could change the verdict.
    pub fn wanted_manifest(&self, target: &Target) -> Option<Request> {
        self.if_child.as_ref().and_then(|_| Request::manifest(&target.job.place, &target.job.intent.image))
    }

    pub fn with_manifest(self, target: &Target, manifest: &Reply) -> Self {
        let verdict = match (self.if_child, manifest) {
            (Some((shown, proven)), Ok(index))
                if image_index::proves_child(&target.job.intent.image, &shown, index) =>
            {
                proven
            }
            (Some(_), Err(error)) if error.may_pass() => Verdict::unknown(failed_read(*error).at("image")),
            _ => self.verdict,
        };
        Self { verdict, uid: self.uid, if_child: None }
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
    let unclassified = execution.survey.unclassified(ignored, strict);
    if !unclassified.is_empty() {
        return Err(UnclassifiedField.at_all(unclassified));
    }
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

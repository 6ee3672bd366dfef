//! What one read of an execution proves.

use jiff::Timestamp;
use runwitness_crds::{EvidencePolicy, ExecutionState, Failure, RunFacts};
use serde_json::Value;

use super::{
    Standard, Target,
    classify::{RunOutcome, classify, has_ended_for_unknown_reason},
    rules::check_rules,
    run_facts,
};
use crate::{
    Consequence,
    Diagnostic::{self, *},
    Problem,
    base::{
        json::Refusal,
        names::{Digest, ExecutionName, Number, Place, is_match},
        units,
    },
    google::{
        evidence::{
            Execution, Malformed,
            survey::{IgnoredFields, Reach},
        },
        recording::{NotRead, Recording},
        reply::{self, ReadError, Reply},
    },
    source::wanted_job::Drift,
    witness::comparison::Against,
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
    /// Known once a reply is about the right execution.
    pub run: Option<Box<RunFacts>>,
    /// The image of each container, as the reply shows it. A receipt takes only those that matched.
    pub shown_images: Vec<String>,
    pub created_at: Option<Timestamp>,
    /// The hash of the reply that it rests on.
    pub evidence_digest: Option<Digest>,
    /// The reply may be half-updated, cut short or garbled, so the next one may say something else.
    pub(super) is_unsettled: bool,
}

impl Verdict {
    /// A verdict that rests on no evidence of the run.
    pub fn unknown(problem: impl Into<Problem>) -> Self {
        Self {
            problem: problem.into(),
            configuration_matched: false,
            provider_outcome: None,
            completed_at: None,
            run: None,
            shown_images: Vec::new(),
            created_at: None,
            evidence_digest: None,
            is_unsettled: false,
        }
    }

    /// What a run comes to if it had the declared configuration.
    fn of_run(problem: Problem, completed_at: Option<Timestamp>) -> Self {
        let provider_outcome = Some(state_of(problem.diagnostic));
        Self {
            problem,
            configuration_matched: true,
            provider_outcome,
            completed_at,
            run: None,
            shown_images: Vec::new(),
            created_at: None,
            evidence_digest: None,
            is_unsettled: false,
        }
    }

    pub fn state(&self) -> ExecutionState {
        state_of(self.problem.diagnostic)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.run.as_ref()?.failure.as_ref()
    }

    fn name_the_cause(&mut self) {
        if self.problem.diagnostic == Failed {
            self.problem.fields = self.failure().map(run_facts::describe).unwrap_or_default();
        }
    }

    /// The same run, which proves nothing for this reason.
    pub fn overruled(self, problem: Problem) -> Self {
        Self { problem, configuration_matched: false, ..self }
    }

    /// Whether a later read could still say more.
    pub fn is_open(&self) -> bool {
        self.is_unsettled || matches!(self.problem.consequence(), Consequence::Underway | Consequence::Retry)
    }

    /// What to tell someone who is still waiting.
    pub fn while_waiting(&self) -> Problem {
        // Google gives a half-updated status for a moment at the end of most runs, so it is no cause for alarm.
        if self.is_unsettled {
            EvidenceSettling.at_each(self.problem.fields.clone())
        } else {
            self.problem.clone()
        }
    }

    pub fn is_mismatch(&self) -> bool {
        matches!(
            self.problem.diagnostic,
            ConfigurationMismatch | ImageUnproven | OtherImage | ImageNotResolved
        )
    }

    pub fn mismatched_fields(&self) -> &[String] {
        if self.is_mismatch() { &self.problem.fields } else { &[] }
    }

    pub fn is_failed_read(&self) -> bool {
        self.is_unsettled || self.problem.consequence() == Consequence::Retry
    }
}

fn state_of(diagnostic: Diagnostic) -> ExecutionState {
    match diagnostic {
        Running | StillRunning | RunningAtDeadline => ExecutionState::Running,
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
}

impl Reading {
    pub fn failed(error: ReadError) -> Self {
        Self { verdict: Verdict::unknown(failed_read(&error).at_all(error.lacking())), uid: None }
    }

    pub fn of_reply(
        target: &Target,
        reply: &Reply,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Self, NotRead> {
        match reply {
            Ok(body) => {
                Ok(Self::of_document(target, &reply::admit(body), ignored, recording)?.resting_on(body))
            }
            Err(error) => Ok(Self::failed(error.clone())),
        }
    }

    /// `recording` is for what else the comparison may need: an image's index, or the project's number.
    pub fn of_document(
        target: &Target,
        document: &Result<Value, Refusal>,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Self, NotRead> {
        match read(document) {
            Ok(execution) => {
                Self::of_execution(target.standard(), &target.execution, &execution, ignored, recording)
            }
            Err(problem) => {
                let mut verdict = unusable(problem, target.standard());
                verdict.is_unsettled &= !matches!(document, Err(Refusal::TooLarge));
                Ok(Self { verdict, uid: None })
            }
        }
    }

    /// The same, for an execution that has been read, and that should be the one called `name`.
    pub fn of_execution(
        standard: Standard<'_>,
        name: &ExecutionName,
        execution: &Execution,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Self, NotRead> {
        if let Err(problem) = identify(&standard.job.place, standard.rules.evidence, name, execution, ignored)
        {
            return Ok(Self { verdict: unusable(problem, standard), uid: None });
        }
        let mut verdict = match check_current(execution) {
            Ok(()) => judge(standard, execution, recording)?,
            Err(problem) => unusable(problem, standard),
        };
        let has_failed = verdict.provider_outcome == Some(ExecutionState::Failed);
        verdict.run = Some(Box::new(run_facts::of(execution, has_failed)));
        verdict.shown_images = execution.images();
        verdict.created_at = units::timestamp(&execution.created_at);
        verdict.name_the_cause();
        Ok(Self { verdict, uid: Some(execution.uid.clone()) })
    }

    /// The run proves nothing, for a reason that its own reply does not show.
    pub fn overrule(&mut self, problem: Problem) {
        self.verdict = Verdict { is_unsettled: false, ..self.verdict.clone().overruled(problem) };
    }

    /// Notes the bytes that the document was read from.
    pub fn resting_on(mut self, evidence: &[u8]) -> Self {
        self.verdict.evidence_digest = Some(Digest::of(evidence));
        self
    }

    pub fn uid(&self) -> Option<&str> {
        self.uid.as_deref()
    }

    /// Whether the run has failed, so that its tasks are worth a read.
    pub fn lacks_tasks(&self) -> bool {
        self.verdict.failure().is_some()
    }

    /// `page` is the first page of the execution's tasks.
    pub fn add_tasks(&mut self, page: &[u8]) {
        if let Some(failure) = self.verdict.run.as_mut().and_then(|run| run.failure.as_mut()) {
            run_facts::add_task(failure, page);
        }
        self.verdict.name_the_cause();
    }

    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// The verdict of this reading alone.
    pub fn into_verdict(self) -> Verdict {
        self.verdict
    }
}

fn unusable(problem: Problem, standard: Standard<'_>) -> Verdict {
    let is_garbled = matches!(problem.diagnostic, EvidenceMalformed | ReplyNotAdmitted);
    Verdict {
        is_unsettled: is_garbled && standard.rules.evidence == EvidencePolicy::Standard,
        ..Verdict::unknown(problem)
    }
}

fn judge(standard: Standard<'_>, execution: &Execution, recording: &Recording) -> Result<Verdict, NotRead> {
    let (strict, live) = (standard.rules.evidence == EvidencePolicy::Strict, &execution.configuration);
    let if_matched = match classify(&execution.run, live.job.template.task_count, strict) {
        Ok(RunOutcome { diagnostic, ended_at }) => Verdict::of_run(diagnostic.into(), ended_at),
        Err(problem) => Verdict {
            is_unsettled: !strict && !has_ended_for_unknown_reason(&execution.run),
            ..Verdict::of_run(problem, None)
        },
    };
    if let Err(problem) = check_rules(standard.rules, standard.reuse, execution) {
        return Ok(Verdict { problem, configuration_matched: false, ..if_matched });
    }
    let against = if strict { Against::StrictExecution } else { Against::Execution };
    let Drift { mut paths, additions, doubt, is_only_digests, .. } =
        standard.job.drift(live, against, recording)?;
    let problem = match doubt {
        _ if strict && !additions.is_empty() => EvidenceUnsupported.at_all(additions),
        None if paths.is_empty() => return Ok(if_matched),
        // A new execution shows the Job's tag, and the digest later.
        Some(doubt) if paths.is_empty() && doubt.diagnostic == ImageNotResolved && if_matched.is_open() => {
            return Ok(Verdict::unknown(EvidenceStale));
        }
        Some(doubt) if paths.is_empty() && doubt.consequence() == Consequence::Retry => {
            return Ok(Verdict::unknown(ExecutionReadFailed.at_all(doubt.fields)));
        }
        Some(doubt) if paths.is_empty() => doubt,
        _ if is_only_digests => OtherImage.at_all(paths),
        doubt => {
            paths.extend(
                doubt
                    .into_iter()
                    .filter(|doubt| doubt.diagnostic == ImageUnproven)
                    .flat_map(|doubt| doubt.fields),
            );
            ConfigurationMismatch.at_all(paths)
        }
    };
    Ok(Verdict { problem, configuration_matched: false, ..if_matched })
}

fn failed_read(error: &ReadError) -> Diagnostic {
    match error {
        ReadError::NotFound => ExecutionNotFound,
        ReadError::Denied(_) => ExecutionDenied,
        ReadError::Blocked(_) => AccessBlocked,
        ReadError::ApiDisabled(_) => ExecutionApiDisabled,
        ReadError::NotAllowed(_) => ProjectNotAllowed,
        ReadError::Throttled => ExecutionReadThrottled,
        ReadError::Unavailable | ReadError::TimedOut => ExecutionReadFailed,
        ReadError::Untrusted => CertificateNotTrusted,
        ReadError::Refused => ExecutionReadRefused,
        ReadError::TooLarge => ReplyNotAdmitted,
        ReadError::NoToken => TokenUnavailable,
        ReadError::GcloudMissing => ObserverGcloudMissing,
        ReadError::CleanupUnconfirmed => CleanupUnconfirmed,
    }
}

fn read(document: &Result<Value, Refusal>) -> Result<Execution, Problem> {
    let document = document.as_ref().map_err(|why| match why {
        Refusal::TooLarge | Refusal::NotUtf8 => ReplyNotAdmitted.at(why.to_string()),
        _ => EvidenceMalformed.at(why.to_string()),
    })?;
    Execution::read(document).map_err(|Malformed(path)| EvidenceMalformed.at(path))
}

/// Whether an item of a list can serve as evidence, whatever it ran.
pub fn require_usable(
    place: &Place,
    name: &ExecutionName,
    execution: &Execution,
    ignored: &IgnoredFields,
) -> Result<(), Problem> {
    identify(place, EvidencePolicy::Standard, name, execution, ignored)?;
    check_current(execution)
}

/// Checks that the reply is about the wanted execution, and that all of it is understood.
fn identify(
    place: &Place,
    evidence: EvidencePolicy,
    wanted: &ExecutionName,
    execution: &Execution,
    ignored: &IgnoredFields,
) -> Result<(), Problem> {
    let strict = evidence == EvidencePolicy::Strict;
    execution.survey.require_classified(ignored, if strict { Reach::Everywhere } else { Reach::Workload })?;
    if strict && !execution.inferred.is_empty() {
        return Err(EvidenceUnsupported.at_all(execution.inferred.iter().map(ToString::to_string)));
    }
    let is_target = execution.name.as_ref().is_some_and(|name| {
        place.is_project(&name.project)
            && name.region == wanted.region()
            && name.job == wanted.job()
            && name.execution == wanted.short()
    });
    let is_by_number = execution.name.as_ref().is_some_and(|name| Number::parse(&name.project).is_some());
    if is_by_number && place.number.is_none() {
        return Err(IdentityMismatch
            .at("the reply names the project by number, so give projectNumber or --project-number"));
    }
    if !is_target {
        return Err(IdentityMismatch.into());
    }
    // The UID is written to status, so it must be nothing but an id.
    let is_id = execution.uid.len() <= 128 && is_match!("^[A-Za-z0-9-]+$", &execution.uid);
    if is_id { Ok(()) } else { Err(EvidenceMalformed.at("uid")) }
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

//! The status of an observation, which is also all the progress that it has.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_crds::{
    BundleRef, BundleStatus, ExecutionObservationSpec, ExecutionObservationStatus as Status, ExecutionState,
    PreviousVerdict,
};

use crate::{
    Diagnostic::*,
    Problem,
    base::units,
    bundle::retention,
    observation::{Next, Observation, Progress, Target, Verdict, default_timeout},
    status::{Gate, Note, READY, Report},
};

const PREVIOUS_VERDICTS_KEPT: usize = 10;
const FASTEST_POLL: Duration = Duration::from_secs(1);

/// Brings a stored status up to the spec. `retry` says that the spec was edited or a check requested.
///
/// A new subject inherits nothing. The same subject keeps a final verdict, and its UID in any case.
pub fn resume(stored: &Status, spec: &ExecutionObservationSpec, retry: bool) -> Status {
    let subject_digest = Some(Observation::subject_digest(spec).to_string());
    let same_subject = stored.subject_digest == subject_digest;
    let reopens =
        retry && stored.finished_at.is_some() && !stored.state.is_some_and(ExecutionState::is_final);
    if same_subject && !reopens {
        return stored.clone();
    }
    let valid = Observation::validate(spec).ok();
    Status {
        subject_digest,
        source_revision: valid.as_ref().map(|valid| valid.source_revision.to_string()),
        execution_resource_name: valid.and_then(|valid| valid.execution).map(|name| name.to_string()),
        execution_uid: stored.execution_uid.clone().filter(|_| same_subject),
        previous: finished_verdict(stored)
            .into_iter()
            .chain(stored.previous.clone())
            .take(PREVIOUS_VERDICTS_KEPT)
            .collect(),
        ..Status::default()
    }
}

fn finished_verdict(status: &Status) -> Option<PreviousVerdict> {
    Some(PreviousVerdict {
        source_revision: status.source_revision.clone()?,
        execution_resource_name: status.execution_resource_name.clone()?,
        bundle_digest: status.bundle_digest.clone(),
        state: status.state?,
        diagnostic_code: status.common.diagnostic_code.clone()?,
        finished_at: status.finished_at.clone()?,
    })
}

/// The report that a resumed status already holds, or that of a first read still to come.
pub fn standing(status: &Status) -> Report {
    let note = match status.state {
        Some(ExecutionState::Succeeded) => Succeeded.into(),
        Some(ExecutionState::Failed) => Failed.into(),
        Some(ExecutionState::Cancelled) => Cancelled.into(),
        _ => Note::stored(&status.common, READY).unwrap_or_else(|| CheckPending.into()),
    };
    Report { answers_request: status.finished_at.is_some(), ..Report::new(gate(status), note) }
}

fn gate(status: &Status) -> Gate {
    match (&status.finished_at, status.state, status.configuration_matched) {
        (None, ..) => Gate::Waiting,
        (Some(_), Some(ExecutionState::Succeeded), Some(true)) => Gate::Ready,
        (Some(_), ..) => Gate::Stalled,
    }
}

/// An observation that cannot go on. `gate` says whether it waits or has stalled.
pub fn blocked(status: &mut Status, gate: Gate, problem: &Problem) -> Report {
    status.state = Some(ExecutionState::Unknown);
    status.configuration_matched = Some(false);
    Report::new(gate, problem)
}

/// The intent's newest retained bundle for the observation's revision, or exactly the one that it names.
pub fn choose_bundle<'a>(observation: &Observation, intent: &'a BundleStatus) -> Option<&'a BundleRef> {
    retention::retained(intent).find(|bundle| {
        bundle.source_revision == *observation.source_revision
            && observation.bundle_digest.as_ref().is_none_or(|digest| bundle.digest == **digest)
    })
}

/// Starts the budget. This status must be stored before the first read, so that no restart can move it.
pub fn pin(
    status: &mut Status,
    observation: &Observation,
    target: &Target,
    digest: &str,
    now: Timestamp,
) -> Report {
    let timeout = observation.timing.timeout.unwrap_or_else(|| default_timeout(target.job.intent.bounds));
    status.bundle_digest = Some(digest.to_owned());
    status.logical_job_id = Some(target.job.intent.id.to_string());
    status.log_url = Some(target.log_url());
    // Rounded up to a whole second, so that the budget is never short.
    status.deadline =
        Some(units::status_time(units::after(now, timeout + Duration::from_nanos(999_999_999))));
    Report { answers_request: false, ..blocked(status, Gate::Waiting, &CheckPending.into()) }
}

/// The saved progress, if the budget has started.
pub fn progress(
    status: &Status,
    observation: &Observation,
    await_creation: bool,
    overdue_since: Option<Timestamp>,
) -> Option<Progress> {
    Some(Progress {
        uid: status.execution_uid.clone(),
        deadline: units::timestamp(status.deadline.as_ref()?)?,
        overdue_since,
        poll_interval: observation.timing.poll_interval.max(FASTEST_POLL),
        await_creation,
    })
}

/// Writes a verdict into the status.
pub fn record(status: &mut Status, verdict: &Verdict, next: Next, now: Timestamp) -> Report {
    let before = status.clone();
    let note = Note::from(&verdict.problem);
    let mismatch = matches!(verdict.problem.diagnostic, ConfigurationMismatch | ImageUnproven);
    status.state = Some(verdict.state());
    status.configuration_matched = Some(verdict.configuration_matched);
    status.mismatched_fields = if mismatch { verdict.problem.fields.clone() } else { Vec::new() };
    status.provider_outcome = verdict.provider_outcome;
    status.finished_at = (next == Next::Finished).then(|| units::status_time(now));
    if *status != before || Note::stored(&before.common, READY).as_ref() != Some(&note) {
        status.observed_at = Some(units::status_time(now));
    }
    Report::new(gate(status), note)
}

//! The status of an observation, which is also all the progress that it has.

use jiff::Timestamp;
use runwitness_crds::{
    ExecutionObservationSpec, ExecutionObservationStatus as Status, ExecutionState, PreviousVerdict,
};

use super::{Next, Observation, Target, Verdict};
use crate::{
    Diagnostic::*,
    Problem,
    base::{names::Digest, units},
    status::{Gate, Note, READY, Report},
};

const PREVIOUS_VERDICTS_KEPT: usize = 10;

/// How far a stored observation has got.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// It waits for an execution's name or for a bundle.
    Unpinned,
    Pinned(Pin),
    Finished,
}

/// What is stored before the first read, so that neither a restart nor an edit can move it.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    pub bundle: Digest,
    pub deadline: Timestamp,
}

impl Stage {
    pub fn of(status: &Status) -> Self {
        if status.finished_at.is_some() {
            return Self::Finished;
        }
        let bundle = status.bundle_digest.as_deref().and_then(Digest::parse);
        let deadline = status.deadline.as_deref().and_then(units::timestamp);
        match (bundle, deadline) {
            (Some(bundle), Some(deadline)) => Self::Pinned(Pin { bundle, deadline }),
            _ => Self::Unpinned,
        }
    }
}

/// Brings a stored status up to the spec. `retry` says that the spec was edited or a check requested.
///
/// A new subject inherits nothing. The same subject keeps a final verdict, and its UID in any case.
pub(super) fn resume(stored: &Status, spec: &ExecutionObservationSpec, retry: bool) -> Status {
    let subject_digest = Some(Observation::subject_digest(spec).to_string());
    let is_same_subject = stored.subject_digest == subject_digest;
    let ended_without_verdict =
        stored.finished_at.is_some() && !stored.state.is_some_and(ExecutionState::is_final);
    let reopens = retry && ended_without_verdict;
    if is_same_subject && !reopens {
        return stored.clone();
    }

    let mut status = Status { subject_digest, ..Status::default() };
    if let Ok(observation) = Observation::validate(spec) {
        status.source_revision = Some(observation.source_revision.to_string());
        status.execution_resource_name = observation.execution.map(|name| name.to_string());
    }
    if is_same_subject {
        status.execution_uid.clone_from(&stored.execution_uid);
    }
    status.previous.extend(finished_verdict(stored));
    status.previous.extend(stored.previous.iter().cloned());
    status.previous.truncate(PREVIOUS_VERDICTS_KEPT);
    status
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
pub(super) fn standing(status: &Status) -> Report {
    let note = match status.state {
        Some(ExecutionState::Succeeded) => Succeeded.into(),
        Some(ExecutionState::Failed) => Failed.into(),
        Some(ExecutionState::Cancelled) => Cancelled.into(),
        Some(ExecutionState::Running | ExecutionState::Unknown) | None => {
            Note::read(&status.common, READY).unwrap_or_else(|| CheckPending.into())
        }
    };
    let report = Report::new(gate(status), note);
    if status.finished_at.is_some() { report } else { report.provisional() }
}

fn gate(status: &Status) -> Gate {
    let is_proven =
        status.state == Some(ExecutionState::Succeeded) && status.configuration_matched == Some(true);
    match status.finished_at {
        None => Gate::Waiting,
        Some(_) if is_proven => Gate::Ready,
        Some(_) => Gate::Stalled,
    }
}

/// An observation that cannot go on. `gate` says whether it waits or has stalled.
pub(super) fn blocked(status: &mut Status, gate: Gate, problem: &Problem) -> Report {
    status.state = Some(ExecutionState::Unknown);
    status.configuration_matched = Some(false);
    Report::new(gate, problem)
}

/// An observation whose spec cannot be used. A verdict that it has reached is kept.
pub fn invalid(status: &mut Status, problem: &Problem) -> Report {
    match Stage::of(status) {
        Stage::Finished => Report::new(Gate::Stalled, problem),
        Stage::Unpinned | Stage::Pinned(_) => blocked(status, Gate::Stalled, problem),
    }
}

pub(super) fn pin(status: &mut Status, pin: &Pin, target: &Target) -> Report {
    status.bundle_digest = Some(pin.bundle.to_string());
    status.deadline = Some(units::status_time(pin.deadline));
    status.logical_job_id = Some(target.job.id.to_string());
    status.log_url = Some(target.log_url());
    blocked(status, Gate::Waiting, &CheckPending.into()).provisional()
}

/// Writes a verdict into the status.
pub(super) fn record(status: &mut Status, verdict: &Verdict, next: Next, now: Timestamp) -> Report {
    let before = status.clone();
    let note = Note::from(&verdict.problem);
    let is_mismatch = matches!(
        verdict.problem.diagnostic,
        ConfigurationMismatch | ImageUnproven | OtherImage | ImageNotResolved
    );
    status.state = Some(verdict.state());
    status.configuration_matched = Some(verdict.configuration_matched);
    status.mismatched_fields = if is_mismatch { verdict.problem.fields.clone() } else { Vec::new() };
    status.provider_outcome = verdict.provider_outcome;
    status.finished_at = (next == Next::Finished).then(|| units::status_time(now));
    if *status != before || Note::read(&before.common, READY).as_ref() != Some(&note) {
        status.observed_at = Some(units::status_time(now));
    }
    Report::new(gate(status), note)
}

/// Whether storing `status` in place of `previous` ended an observation.
pub fn has_just_finished(previous: &Status, status: &Status) -> bool {
    let is_same_finish =
        previous.finished_at == status.finished_at && previous.subject_digest == status.subject_digest;
    status.finished_at.is_some() && !is_same_finish
}

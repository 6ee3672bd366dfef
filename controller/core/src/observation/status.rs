//! The status of an observation, which is also all the progress that it has.

use jiff::Timestamp;
use runwitness_crds::{
    ExecutionObservationSpec, ExecutionObservationStatus as Status, ExecutionState, PreviousVerdict,
};

use super::Observation;
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        names::{Digest, ExecutionName},
        units,
    },
    proof::{About, Demand, Policy, Testimony},
    status::{Gate, Note, READY, Report},
    witness::execution::{Next, Target, Verdict, run_facts},
};

pub(super) const PREVIOUS_VERDICTS_KEPT: usize = 10;

/// How far a stored observation has got.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// It waits for an execution's name or for a bundle.
    Unpinned,
    Pinned(Pin),
    Finished,
    /// The execution is known not to prove the bundle in the status, so it waits for another.
    Superseded,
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
            (Some(_), None) => Self::Superseded,
            (None, _) => Self::Unpinned,
        }
    }
}

/// Why an observation that has no final verdict might look at its execution again.
#[derive(Clone, Copy)]
pub(super) struct Prompts {
    pub is_edited: bool,
    pub is_requested: bool,
}

/// Brings a stored status up to the spec.
///
/// A new subject inherits nothing. The same subject keeps a final verdict, and its UID in any case.
pub(super) fn resume(
    stored: &Status,
    spec: &ExecutionObservationSpec,
    prompts: Prompts,
    now: Timestamp,
) -> Status {
    let subject_digest = Some(Observation::subject_digest(spec).to_string());
    if stored.subject_digest == subject_digest {
        let reopens = match Stage::of(stored) {
            Stage::Finished if stored.reuse_allowed && !Observation::allows_reuse(spec) => true,
            Stage::Finished => {
                !stored.state.is_some_and(ExecutionState::is_final)
                    && (prompts.is_edited || prompts.is_requested)
            }
            Stage::Superseded => prompts.is_requested,
            Stage::Unpinned | Stage::Pinned(_) => false,
        };
        return if reopens { reopened(stored) } else { stored.clone() };
    }

    let mut status = Status { subject_digest, ..Status::default() };
    if let Ok(observation) = Observation::validate(spec) {
        status.source_revision = Some(observation.source_revision.to_string());
        status.execution_resource_name = observation.execution.map(|name| name.to_string());
    }
    if status.source_revision == stored.source_revision {
        status.revision_set_at.clone_from(&stored.revision_set_at);
    }
    let is_displaced = status.execution_resource_name != stored.execution_resource_name
        || (status.source_revision != stored.source_revision && stored.deadline.is_some());
    let ended = match Stage::of(stored) {
        Stage::Finished => finished_verdict(stored),
        Stage::Unpinned | Stage::Pinned(_) if is_displaced => replaced(stored, now),
        Stage::Unpinned | Stage::Pinned(_) | Stage::Superseded => None,
    };
    Status { previous: history(ended, stored), ..status }
}

/// The same subject, to be pinned and read anew. Any verdict moves to `previous`.
pub(super) fn reopened(status: &Status) -> Status {
    Status {
        subject_digest: status.subject_digest.clone(),
        source_revision: status.source_revision.clone(),
        revision_set_at: status.revision_set_at.clone(),
        execution_resource_name: status.execution_resource_name.clone(),
        execution_uid: status.execution_uid.clone(),
        previous: history(finished_verdict(status), status),
        ..Status::default()
    }
}

/// The same subject, with an execution that was found for it.
pub(super) fn about_another(status: &Status, execution: &ExecutionName) -> Status {
    Status { execution_resource_name: Some(execution.to_string()), execution_uid: None, ..reopened(status) }
}

/// Sets a verdict aside, because the execution does not prove `newest`.
pub(super) fn superseded(status: &Status, newest: &str) -> Status {
    Status { bundle_digest: Some(newest.to_owned()), ..reopened(status) }
}

/// Whether the execution has had a verdict on an earlier bundle of this revision.
pub(super) fn has_earlier_verdict(status: &Status) -> bool {
    status.previous.iter().any(|verdict| {
        Some(&verdict.execution_resource_name) == status.execution_resource_name.as_ref()
            && Some(&verdict.source_revision) == status.source_revision.as_ref()
            && verdict.bundle_digest.is_some()
            && verdict.bundle_digest != status.bundle_digest
    })
}

fn history(latest: Option<PreviousVerdict>, status: &Status) -> Vec<PreviousVerdict> {
    latest.into_iter().chain(status.previous.iter().cloned()).take(PREVIOUS_VERDICTS_KEPT).collect()
}

fn replaced(status: &Status, now: Timestamp) -> Option<PreviousVerdict> {
    Some(PreviousVerdict {
        source_revision: status.source_revision.clone()?,
        execution_resource_name: status.execution_resource_name.clone()?,
        bundle_digest: status.bundle_digest.clone(),
        state: status.state.unwrap_or(ExecutionState::Unknown),
        diagnostic_code: Replaced.code().into(),
        finished_at: units::status_time(now),
    })
}

fn finished_verdict(status: &Status) -> Option<PreviousVerdict> {
    Some(PreviousVerdict {
        source_revision: status.source_revision.clone()?,
        execution_resource_name: status.execution_resource_name.clone()?,
        bundle_digest: status.bundle_digest.clone(),
        state: status.state?,
        // While a success is held, the status has the code of what holds it.
        diagnostic_code: match status.state? {
            ExecutionState::Succeeded => Succeeded.code().into(),
            _ => status.common.diagnostic_code.clone()?,
        },
        finished_at: status.finished_at.clone()?,
    })
}

/// The report that a resumed status already holds, or that of a first read still to come.
pub(super) fn standing(status: &Status) -> Report {
    let note = match status.state {
        Some(ExecutionState::Succeeded) => Succeeded.into(),
        Some(ExecutionState::Failed) => {
            Note::from(&Failed.at_each(status.run.failure.iter().flat_map(run_facts::describe)))
        }
        Some(ExecutionState::Cancelled) => Cancelled.into(),
        Some(ExecutionState::Running | ExecutionState::Unknown) | None => {
            Note::read(&status.common, READY).unwrap_or_else(|| CheckPending.into())
        }
    };
    let report = Report::new(gate(status), note);
    if status.finished_at.is_some() { report } else { report.provisional() }
}

/// Whether a status proves its own execution. Ready is true only then.
pub fn is_proven(status: &Status) -> bool {
    let policy = Policy::new(Demand::reviewed_run(About::ObservedJob));
    policy.decide(&[Testimony::of_status(status, &[])]).is_proven()
}

fn gate(status: &Status) -> Gate {
    match status.finished_at {
        None => Gate::Waiting,
        Some(_) if is_proven(status) => Gate::Ready,
        Some(_) => Gate::Stalled,
    }
}

/// An observation that cannot go on. `gate` says whether it waits or has stalled.
pub(super) fn blocked(status: &mut Status, gate: Gate, problem: &Problem) -> Report {
    status.state = Some(ExecutionState::Unknown);
    status.configuration_matched = Some(false);
    Report::new(gate, problem)
}

/// `most` is the spec's `receiptsKept`.
pub fn list_receipt(status: &mut Status, digest: &Digest, most: i64) {
    status.receipts.retain(|earlier| **earlier != **digest);
    status.receipts.insert(0, digest.to_string());
    status.receipts.truncate(usize::try_from(most).unwrap_or(usize::MAX));
}

/// What a stored status shows in place of a verdict, while receipts cannot be listed or written.
pub fn without_receipts(
    status: &mut Status,
    spec: &ExecutionObservationSpec,
    why: &Problem,
    now: Timestamp,
) -> Report {
    let receipts = std::mem::take(&mut status.receipts);
    *status =
        Status { receipts, ..resume(status, spec, Prompts { is_edited: true, is_requested: true }, now) };
    blocked(status, Gate::Waiting, why).provisional()
}

/// An observation whose spec cannot be used. A verdict that it has reached is kept.
pub fn invalid(status: &mut Status, problem: &Problem) -> Report {
    match Stage::of(status) {
        Stage::Finished => Report::new(Gate::Stalled, problem),
        Stage::Unpinned | Stage::Pinned(_) | Stage::Superseded => blocked(status, Gate::Stalled, problem),
    }
}

pub(super) fn pin(status: &mut Status, pin: &Pin, target: &Target) -> Report {
    status.bundle_digest = Some(pin.bundle.to_string());
    status.deadline = Some(units::status_time(pin.deadline));
    status.logical_job_id = Some(target.expected.job.id.to_string());
    status.log_url = Some(target.log_url());
    blocked(status, Gate::Waiting, &CheckPending.into()).provisional()
}

/// Writes a verdict into the status.
pub(super) fn record(status: &mut Status, verdict: &Verdict, next: Next, now: Timestamp) -> Report {
    let before = status.clone();
    let note =
        Note::from(&if next == Next::Finished { verdict.problem.clone() } else { verdict.while_waiting() });
    status.state = Some(verdict.state());
    status.configuration_matched = Some(verdict.configuration_matched);
    status.mismatched_fields = verdict.mismatched_fields().to_vec();
    status.provider_outcome = verdict.provider_outcome;
    if let Some(run) = &verdict.run {
        status.run.clone_from(run);
    }
    status.finished_at = (next == Next::Finished).then(|| units::status_time(now));
    if next == Next::Finished {
        // `previous` takes the code from here, and may do so before the conditions are derived.
        status.common.diagnostic_code = Some(verdict.problem.diagnostic.code().into());
    }
    if *status != before || Note::read(&before.common, READY).as_ref() != Some(&note) {
        status.observed_at = Some(units::status_time(now));
    }
    Report::new(gate(status), note)
}

/// What came to an end when `status` was stored in place of `before`.
pub enum Ended<'a> {
    /// The status holds the verdict.
    Finished,
    /// A verdict that was superseded as soon as it was reached.
    FinishedTooLate(&'a PreviousVerdict),
    Replaced(&'a PreviousVerdict),
}

pub fn just_ended<'a>(before: &Status, status: &'a Status) -> Vec<Ended<'a>> {
    let mut ended = Vec::new();
    if let Some(latest) = status.previous.first().filter(|latest| before.previous.first() != Some(latest)) {
        if latest.diagnostic_code == Replaced.code() {
            ended.push(Ended::Replaced(latest));
        } else if before.finished_at.is_none() {
            ended.push(Ended::FinishedTooLate(latest));
        }
    }
    let is_same_finish =
        before.finished_at == status.finished_at && before.subject_digest == status.subject_digest;
    if status.finished_at.is_some() && !is_same_finish {
        ended.push(Ended::Finished);
    }
    ended
}

//! What the `Completed` condition and the counters say that a run did.

use jiff::Timestamp;
use runwitness_crds::ExecutionState;

use crate::{
    Diagnostic::{self, *},
    Problem,
    base::units,
    google::evidence::{Completed, CompletedReason as Reason, CompletedStatus as Status, Execution, Run},
};

pub struct RunOutcome {
    /// Running, Succeeded, Failed or Cancelled.
    pub diagnostic: Diagnostic,
    pub ended_at: Option<Timestamp>,
}

pub fn classify(run: &Run, tasks: Option<i64>, strict: bool) -> Result<RunOutcome, Problem> {
    let Some(Completed { status, reason }) = run.completed else {
        return Err(if run.completion_time.is_some() {
            EvidenceMalformed.at("conditions")
        } else {
            EvidenceStale.into()
        });
    };
    let outcome = match (status, reason) {
        (Status::InProgress, Reason::None | Reason::Waiting) => Running,
        (Status::True, Reason::None) => Succeeded,
        (Status::False, Reason::NonZeroExit) => Failed,
        (Status::False, Reason::Cancelled) => Cancelled,
        // Out of memory, a timeout and Google's internal errors come with no reason.
        (Status::False, Reason::None) if !strict && run.failed > 0 => Failed,
        (Status::False, Reason::None) if !strict && run.cancelled > 0 => Cancelled,
        _ => return Err(EvidenceUnsupported.at("conditions.Completed")),
    };

    let tasks =
        tasks.filter(|tasks| *tasks > 0).ok_or_else(|| EvidenceMalformed.at("taskCount"))?.unsigned_abs();
    let counted =
        [run.running, run.succeeded, run.failed, run.cancelled].into_iter().fold(0, u64::saturating_add);
    let ended = run.running == 0 && counted == tasks;
    let counters_agree = match outcome {
        Running => counted <= tasks,
        Succeeded => ended && run.succeeded == tasks,
        Failed => ended && run.failed > 0,
        _ => ended && run.cancelled > 0,
    };
    if !counters_agree {
        return Err(EvidenceMalformed.at("counters"));
    }
    if outcome != Running && run.reconciling {
        return Err(EvidenceMalformed.at("reconciling"));
    }

    let cancelled_before_start = reason == Reason::Cancelled && run.start_time.is_none() && !strict;
    let ended_at = run.completion_time.as_deref().and_then(units::timestamp);
    let time_agrees = match &run.completion_time {
        Some(_) => outcome != Running && ended_at.is_some(),
        None => outcome == Running || cancelled_before_start,
    };
    if !time_agrees {
        return Err(EvidenceMalformed.at("completionTime"));
    }
    Ok(RunOutcome { diagnostic: outcome, ended_at })
}

/// What a run has done so far, whatever it ran. One that may only be half-updated is still running.
pub fn state_so_far(execution: &Execution) -> ExecutionState {
    let outcome = classify(&execution.run, execution.configuration.job.template.task_count, false);
    match outcome.map(|outcome| outcome.diagnostic) {
        Ok(Succeeded) => ExecutionState::Succeeded,
        Ok(Cancelled) => ExecutionState::Cancelled,
        // The condition can be ahead of the counters.
        _ if matches!(
            execution.run.completed,
            Some(Completed { status: Status::False, reason: Reason::Cancelled })
        ) =>
        {
            ExecutionState::Cancelled
        }
        _ if execution.has_failed() => ExecutionState::Failed,
        _ if has_ended_for_unknown_reason(&execution.run) => ExecutionState::Unknown,
        _ => ExecutionState::Running,
    }
}

/// No later read can make more of such a run. Any other that cannot be classified may only be half-updated.
pub fn has_ended_for_unknown_reason(run: &Run) -> bool {
    matches!(
        run.completed,
        Some(Completed { status: Status::True | Status::False, reason: Reason::Unrecognised })
    )
}

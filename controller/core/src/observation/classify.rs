//! What the `Completed` condition and the counters say that a run did.

use jiff::Timestamp;

use crate::{
    Diagnostic::{self, *},
    Problem,
    base::units,
    google::evidence::{Completed, Reason, Run, Status},
};

/// Running, Succeeded, Failed or Cancelled, and when the run ended.
pub fn classify(
    run: &Run,
    tasks: Option<u64>,
    strict: bool,
) -> Result<(Diagnostic, Option<Timestamp>), Problem> {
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

    let tasks = tasks.filter(|tasks| *tasks > 0).ok_or_else(|| EvidenceMalformed.at("taskCount"))?;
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

    let cancelled_before_start = reason == Reason::Cancelled && !run.started && !strict;
    match (outcome, run.completion_time.as_deref().map(units::timestamp)) {
        (Running, None) => Ok((Running, None)),
        (Cancelled, None) if cancelled_before_start => Ok((Cancelled, None)),
        (Succeeded | Failed | Cancelled, Some(Some(ended_at))) => Ok((outcome, Some(ended_at))),
        _ => Err(EvidenceMalformed.at("completionTime")),
    }
}

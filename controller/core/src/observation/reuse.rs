//! What the observations of an intent have on record against one execution.

use jiff::Timestamp;
use runwitness_crds::{ExecutionObservationStatus, ExecutionState};

use super::status::{PREVIOUS_VERDICTS_KEPT, Stage};
use crate::{
    Diagnostic::Replaced,
    base::{names::ExecutionName, units},
    proof::receipt::Statement,
    witness::execution::Reuse,
};

/// One execution that an observation has, or had, for one revision.
struct Taken<'a> {
    execution: &'a str,
    revision: &'a str,
    state: Option<ExecutionState>,
    /// It is still being read, or was replaced while it was.
    has_no_verdict: bool,
}

fn taken_by(status: &ExecutionObservationStatus) -> impl Iterator<Item = Taken<'_>> {
    let named = status.execution_resource_name.as_deref().zip(status.source_revision.as_deref());
    let present = named.map(|(execution, revision)| Taken {
        execution,
        revision,
        state: status.state,
        has_no_verdict: matches!(Stage::of(status), Stage::Pinned(_)),
    });
    let earlier = status.previous.iter().map(|verdict| Taken {
        execution: &verdict.execution_resource_name,
        revision: &verdict.source_revision,
        state: Some(verdict.state),
        has_no_verdict: verdict.diagnostic_code == Replaced.code(),
    });
    present.into_iter().chain(earlier)
}

fn taken_in(receipt: &Statement) -> Taken<'_> {
    let predicate = &receipt.predicate;
    Taken {
        execution: receipt.execution(),
        revision: predicate.source_revision.as_deref().unwrap_or_default(),
        state: Some(predicate.state),
        has_no_verdict: false,
    }
}

/// `receipts` are those of the execution and of the revision. The statuses add what has no verdict yet: `own` is
/// the observation's, and `others` are those of the intent's other observations.
///
/// Each observation stores its pin before it reads, and asks here again before it finishes. So of two that race
/// for one execution, at least one sees the other.
pub fn on_record(
    execution: &ExecutionName,
    revision: &str,
    own: &ExecutionObservationStatus,
    others: &[ExecutionObservationStatus],
    receipts: &[Statement],
) -> Reuse {
    // A name may give the project by its id or by its number.
    let is_it = |taken: &&Taken<'_>| taken.execution.split('/').skip(2).eq(execution.split('/').skip(2));
    let has_succeeded = |taken: &Taken<'_>| taken.state == Some(ExecutionState::Succeeded);
    let is_of_job = |taken: &Taken<'_>| {
        taken.execution.split('/').skip(2).take(4).eq(execution.split('/').skip(2).take(4))
    };
    let recorded = receipts.iter().map(taken_in).filter(is_of_job);
    let all: Vec<_> = others.iter().chain([own]).flat_map(taken_by).chain(recorded).collect();
    let mut its_own = all.iter().filter(is_it);
    if its_own
        .clone()
        .any(|taken| taken.revision != revision && (has_succeeded(taken) || taken.has_no_verdict))
    {
        return Reuse::Certain;
    }
    // Another execution of this release may have failed, and only Google's list says which came later. Another
    // release's failure does not count, or a revert could not be proven.
    let may_failure_follow =
        all.iter().any(|taken| taken.revision == revision && !is_it(&taken) && !has_succeeded(taken));
    // Verdicts from before there were receipts are on record only in the status, which keeps ten.
    match own.previous.get(PREVIOUS_VERDICTS_KEPT - 1) {
        Some(oldest) if own.receipts.len() < PREVIOUS_VERDICTS_KEPT && !its_own.any(has_succeeded) => {
            let time = units::timestamp(&oldest.finished_at).unwrap_or(Timestamp::MAX);
            Reuse::UnknownBefore { time, may_failure_follow }
        }
        _ if may_failure_follow => Reuse::FailureMayFollow,
        _ => Reuse::Harmless,
    }
}

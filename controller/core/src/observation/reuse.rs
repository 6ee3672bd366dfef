//! One run proves one commit of a Job, whichever intent or observation asks. The first to take it keeps it.

use jiff::Timestamp;
use runwitness_crds::{ExecutionObservationStatus, ExecutionState};

use super::status::{PREVIOUS_VERDICTS_KEPT, Stage};
use crate::{
    Diagnostic::Replaced,
    base::{names::ExecutionName, units},
    proof::receipt::Statement,
    witness::execution::Reuse,
};

/// What a namespace has on record about some executions.
#[derive(Clone, Default)]
pub struct OnRecord {
    pub receipts: Vec<Statement>,
    /// The statuses of the other observations. They add what has no verdict yet.
    pub others: Vec<ExecutionObservationStatus>,
}

/// One execution that an observation has, or had, for one revision.
pub(super) struct Taken<'a> {
    pub execution: &'a str,
    pub revision: &'a str,
    pub state: Option<ExecutionState>,
    /// It is still being read, or was replaced while it was.
    pub has_no_verdict: bool,
}

impl Taken<'_> {
    pub fn has_succeeded(&self) -> bool {
        self.state == Some(ExecutionState::Succeeded)
    }
}

/// A name may give the project by its id or by its number.
pub(super) fn without_project(execution: &str) -> &str {
    execution.splitn(3, '/').last().unwrap_or_default()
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

impl OnRecord {
    /// `own` is the status of the observation that asks.
    ///
    /// Once that has pinned its execution, another that is still reading has come second, and does not count. If
    /// two pin it at the same moment, the first to store a receipt keeps it.
    pub(super) fn taken<'a>(
        &'a self,
        own: &'a ExecutionObservationStatus,
    ) -> impl Iterator<Item = Taken<'a>> {
        let is_pinned = matches!(Stage::of(own), Stage::Pinned(_));
        let of_others =
            self.others.iter().flat_map(taken_by).filter(move |taken| !(is_pinned && taken.has_no_verdict));
        of_others.chain(taken_by(own)).chain(self.receipts.iter().map(taken_in))
    }

    pub fn reuse(
        &self,
        execution: &ExecutionName,
        revision: &str,
        own: &ExecutionObservationStatus,
    ) -> Reuse {
        let is_it = |taken: &Taken<'_>| without_project(taken.execution) == without_project(execution);
        let takings: Vec<_> = self.taken(own).filter(is_it).collect();
        if takings
            .iter()
            .any(|taken| taken.revision != revision && (taken.has_succeeded() || taken.has_no_verdict))
        {
            return Reuse::Certain;
        }
        // Verdicts from before there were receipts are on record only in the status, which keeps ten.
        match own.previous.get(PREVIOUS_VERDICTS_KEPT - 1) {
            Some(oldest)
                if own.receipts.len() < PREVIOUS_VERDICTS_KEPT
                    && !takings.iter().any(Taken::has_succeeded) =>
            {
                Reuse::UnknownBefore(units::timestamp(&oldest.finished_at).unwrap_or(Timestamp::MAX))
            }
            _ => Reuse::Harmless,
        }
    }
}

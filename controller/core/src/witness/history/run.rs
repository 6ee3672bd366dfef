//! The facts of one run. They are small, so a whole history fits in memory.

use std::sync::Arc;

use jiff::Timestamp;
use runwitness_crds::{ExecutionState, Failure, FailureCause, RunFacts};

use super::listed_run::ListedRun;
use crate::{base::units, witness::execution::run_facts};

#[derive(Clone, Debug)]
pub struct Run<Comparison> {
    /// As gcloud prints it.
    pub name: Box<str>,
    pub uid: Box<str>,
    pub state: ExecutionState,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    /// `None` while it runs, and for one that has ended without saying when.
    pub ended_at: Option<Timestamp>,
    /// As Google names it. It is shown only through `started_by`.
    pub creator: Arc<str>,
    pub failure_cause: Option<FailureCause>,
    pub shows_a_tag: bool,
    /// How it compares with what the reader of the history expects.
    pub comparison: Comparison,
}

impl<Comparison> Run<Comparison> {
    /// Most runs have the same creator as their `neighbour` in the list, and then share its text.
    pub(super) fn of(listed: &ListedRun, comparison: Comparison, neighbour: Option<&Self>) -> Self {
        let execution = &listed.execution;
        let creator = match neighbour {
            Some(neighbour) if *neighbour.creator == *execution.creator => neighbour.creator.clone(),
            _ => Arc::from(execution.creator.as_str()),
        };
        Self {
            name: listed.name.short().into(),
            uid: execution.uid.as_str().into(),
            state: listed.state,
            created_at: listed.created_at,
            started_at: execution.run.start_time.as_deref().and_then(units::timestamp),
            ended_at: listed.ended_at,
            creator,
            failure_cause: (listed.state == ExecutionState::Failed).then(|| run_facts::cause_of(execution)),
            shows_a_tag: listed.shows_a_tag(),
            comparison,
        }
    }

    pub fn is_running(&self) -> bool {
        self.state == ExecutionState::Running
    }

    pub fn has_succeeded(&self) -> bool {
        self.state == ExecutionState::Succeeded
    }

    /// A run that was cancelled has failed too.
    pub fn has_failed(&self) -> bool {
        matches!(self.state, ExecutionState::Failed | ExecutionState::Cancelled)
    }

    pub fn started_by(&self) -> Option<&str> {
        run_facts::as_email(&self.creator)
    }

    /// What a status and a receipt say of it.
    pub fn facts(&self) -> RunFacts {
        RunFacts {
            created_at: Some(units::status_time(self.created_at)),
            started_at: self.started_at.map(units::status_time),
            completed_at: self.ended_at.map(units::status_time),
            started_by: self.started_by().map(str::to_owned),
            failure: self.failure_cause.map(|cause| Failure {
                cause,
                task: None,
                exit_code: None,
                signal: None,
            }),
        }
    }

    /// The last time at which it is known to have been at work.
    fn busy_until(&self) -> Timestamp {
        self.ended_at.unwrap_or(if self.is_running() { Timestamp::MAX } else { self.created_at })
    }
}

/// For each run, whether it shares any time with another. A run counts from its creation, since no later time is
/// sure to be before its code ran.
pub fn overlaps<Comparison>(runs: &[&Run<Comparison>]) -> Vec<bool> {
    let mut order: Vec<_> = (0..runs.len()).collect();
    order.sort_by_key(|position| runs[*position].created_at);
    let mut overlapped = vec![false; runs.len()];
    // Of the runs that began earlier, the one that ends last.
    let mut longest: Option<usize> = None;
    for position in order {
        if let Some(earlier) =
            longest.filter(|earlier| runs[position].created_at < runs[*earlier].busy_until())
        {
            (overlapped[earlier], overlapped[position]) = (true, true);
        }
        if longest.is_none_or(|earlier| runs[earlier].busy_until() < runs[position].busy_until()) {
            longest = Some(position);
        }
    }
    overlapped
}

//! Holds an execution against the rules. What a reply does not say counts against it.

use jiff::Timestamp;

use crate::{Diagnostic::*, Problem, base::units, google::evidence::Execution, source::rules::Rules};

/// What a record of earlier verdicts says against an execution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reuse {
    /// Nothing, or it is allowed.
    Harmless,
    /// A success counts only if the Job's list shows no later failure of its image.
    FailureMayFollow,
    /// Verdicts from before this time are no longer on record, so an execution that is as old may be another
    /// revision's.
    UnknownBefore { time: Timestamp, may_failure_follow: bool },
    /// It is another revision's.
    Certain,
}

impl Reuse {
    pub fn may_failure_follow(self) -> bool {
        matches!(self, Self::FailureMayFollow | Self::UnknownBefore { may_failure_follow: true, .. })
    }
}

pub fn check_rules(rules: &Rules, reuse: Reuse, execution: &Execution) -> Result<(), Problem> {
    let created_at = units::timestamp(&execution.created_at);
    let is_older_than = |time: Timestamp| created_at.is_none_or(|created_at| created_at < time);
    match reuse {
        Reuse::Certain => return Err(ExecutionReused.into()),
        Reuse::UnknownBefore { time, .. } if is_older_than(time) => {
            return Err(ExecutionReused.at("it is older than the verdicts that are kept"));
        }
        Reuse::UnknownBefore { .. } | Reuse::FailureMayFollow | Reuse::Harmless => {}
    }
    if !rules.allows_starter(&execution.creator) {
        return Err(StartedByAnother.into());
    }
    if rules.not_before.is_some_and(is_older_than) { Err(StartedTooEarly.into()) } else { Ok(()) }
}

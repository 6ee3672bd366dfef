//! Holds an execution against the rules. What a reply does not say counts against it.

use jiff::Timestamp;

use crate::{Diagnostic::*, Problem, base::units, google::evidence::Execution, source::rules::Rules};

/// What a record of earlier verdicts says against an execution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reuse {
    /// Nothing, or it is allowed.
    Harmless,
    /// Verdicts from before this time are no longer on record, so an execution that is as old may be another
    /// revision's.
    UnknownBefore(Timestamp),
    /// It is another revision's.
    Certain,
}

pub fn check_rules(rules: &Rules, reuse: Reuse, execution: &Execution) -> Result<(), Problem> {
    let created_at = units::timestamp(&execution.created_at).unwrap_or(Timestamp::MIN);
    match reuse {
        Reuse::Certain => Err(ExecutionReused.into()),
        Reuse::UnknownBefore(time) if created_at < time => {
            Err(ExecutionReused.at("it is older than the verdicts that are kept"))
        }
        Reuse::UnknownBefore(_) | Reuse::Harmless => Ok(rules.check(created_at, &execution.creator)?),
    }
}

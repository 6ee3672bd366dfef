//! What an execution must be, besides a run of the reviewed configuration.

use jiff::Timestamp;

use crate::{
    Diagnostic::*,
    Problem,
    base::units,
    google::{access::matches_any, evidence::Execution},
};

#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Patterns of who may have started it. With none, anyone may.
    pub started_by: Vec<String>,
    pub not_before: Option<Timestamp>,
    pub reuse: Reuse,
}

/// Whether the execution has proved another revision.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reuse {
    /// It has not, or that is allowed.
    #[default]
    Harmless,
    Certain,
    /// Verdicts from before this time are no longer on record, so an execution that is as old may have.
    UnknownBefore(Timestamp),
}

impl Rules {
    /// What a reply does not say counts against the execution.
    pub(super) fn check(&self, execution: &Execution) -> Result<(), Problem> {
        let created_at = units::timestamp(&execution.created_at);
        let is_older_than = |time: Timestamp| created_at.is_none_or(|created_at| created_at < time);
        match self.reuse {
            Reuse::Certain => return Err(ExecutionReused.into()),
            Reuse::UnknownBefore(time) if is_older_than(time) => {
                return Err(ExecutionReused.at("it is older than the verdicts that are kept"));
            }
            Reuse::UnknownBefore(_) | Reuse::Harmless => {}
        }
        let patterns: Vec<_> = self.started_by.iter().map(|pattern| pattern.to_ascii_lowercase()).collect();
        let is_allowed =
            !execution.creator.is_empty() && matches_any(&patterns, &execution.creator.to_ascii_lowercase());
        if !patterns.is_empty() && !is_allowed {
            return Err(StartedByAnother.into());
        }
        if self.not_before.is_some_and(is_older_than) { Err(StartedTooEarly.into()) } else { Ok(()) }
    }
}

//! What the statuses of all kinds have in common, for the commands, the Events and the metrics.

use runwitness_crds::{BundleStatus, CommonStatus, Condition, ConditionStatus, Failure, RunsStatus};
use serde::Deserialize;

use super::{Cause, Note, PARITY_MATCHED, READY, STALLED};

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub state: Option<String>,
    pub url: Option<String>,
    pub log_url: Option<String>,
    pub failure: Option<Failure>,
    pub runs: Option<RunsStatus>,
    #[serde(flatten)]
    pub common: CommonStatus,
    #[serde(flatten)]
    pub bundles: BundleStatus,
}

/// A change of state that deserves an Event.
pub struct Announcement<'a> {
    pub condition: &'a Condition,
    pub is_warning: bool,
}

impl Summary {
    /// The condition that explains the state. With `readyWhen: Rendered`, Ready says nothing of drift.
    pub fn headline(&self) -> Option<&Condition> {
        self.common.condition(PARITY_MATCHED).or_else(|| self.common.condition(READY))
    }

    pub fn cause(&self) -> Option<Cause> {
        Some(Note::read(&self.common, &self.headline()?.type_)?.cause)
    }

    /// What to announce when this status replaces `before`, if anything.
    pub fn announcement(&self, before: &Self) -> Option<Announcement<'_>> {
        let (condition, cause) = (self.headline()?, self.cause()?);
        let keeps_reason = before.cause().is_some_and(|earlier| earlier.reason() == cause.reason());
        if keeps_reason && before.state == self.state {
            return None;
        }
        let is_failing = condition.status == ConditionStatus::False
            && !matches!(cause, Cause::AwaitingApply(_) | Cause::Superseded(_));
        Some(Announcement { condition, is_warning: is_failing || self.common.is_true(STALLED) })
    }
}

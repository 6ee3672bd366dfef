//! What the observations of an intent have on record about one execution.

use jiff::Timestamp;
use runwitness_crds::{ExecutionObservationStatus, ExecutionState};

use super::status::PREVIOUS_VERDICTS_KEPT;
use crate::{
    base::{names::ExecutionName, units},
    witness::execution::Reuse,
};

impl Reuse {
    /// `own` is the observation's status, and `others` are those of the intent's other observations.
    pub fn of(
        execution: &ExecutionName,
        revision: &str,
        own: &ExecutionObservationStatus,
        others: &[ExecutionObservationStatus],
    ) -> Self {
        // A name may give the project by its id or by its number.
        let is_it = |name: &str| name.split('/').skip(2).eq(execution.split('/').skip(2));
        let mut proved = Vec::new();
        for status in others.iter().chain([own]) {
            if status.state == Some(ExecutionState::Succeeded)
                && status.execution_resource_name.as_deref().is_some_and(is_it)
            {
                proved.extend(status.source_revision.as_deref());
            }
            let earlier = status.previous.iter().filter(|verdict| verdict.state == ExecutionState::Succeeded);
            proved.extend(
                earlier
                    .filter(|verdict| is_it(&verdict.execution_resource_name))
                    .map(|verdict| verdict.source_revision.as_str()),
            );
        }
        if proved.iter().any(|proved| *proved != revision) {
            return Self::Certain;
        }
        match own.previous.get(PREVIOUS_VERDICTS_KEPT - 1) {
            Some(oldest) if proved.is_empty() => {
                Self::UnknownBefore(units::timestamp(&oldest.finished_at).unwrap_or(Timestamp::MAX))
            }
            _ => Self::Harmless,
        }
    }
}

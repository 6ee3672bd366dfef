//! Turns decisions into statuses. The condition rules that every gate relies on are here, once.

pub mod look;
mod note;
mod overview;
pub mod schedule;
mod summary;

use jiff::Timestamp;
use runwitness_crds::{CommonStatus, Condition, ConditionStatus, Input};

use crate::{Consequence, Diagnostic, Problem, base::units};

pub use note::{Cause, Note};

pub use overview::Overview;
pub use summary::{Announcement, Summary};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const RENDERED: &str = "Rendered";
pub const RUNS_REVIEWED: &str = "RunsReviewed";
pub const JOBS_ON_TIME: &str = "JobsOnTime";
pub const PARITY_MATCHED: &str = "ParityMatched";

/// What a release gate should do with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Ready,
    /// Not known yet.
    Waiting,
    /// Known not to be ready, but an apply or a retry can change that.
    NotReady,
    /// Fail the release now.
    Stalled,
    Suspended,
}

impl Gate {
    /// The gate of an object whose check repeats, after a check with this result.
    pub fn after_check(cause: Cause) -> Self {
        match cause.diagnostic().map_or(Consequence::Pass, Diagnostic::consequence) {
            Consequence::Pass => Self::Ready,
            Consequence::Apply => Self::NotReady,
            Consequence::Stall => Self::Stalled,
            Consequence::Underway
            | Consequence::Retry
            | Consequence::Wait
            | Consequence::Unproven
            | Consequence::Warn => Self::Waiting,
        }
    }
}

/// The outcome of one reconcile, from which the shared part of the status is derived.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub gate: Gate,
    pub note: Note,
    /// Conditions other than Ready, Reconciling and Stalled.
    aspects: Vec<Aspect>,
    /// False while the check that `requestedAt` asked for has no result yet.
    answers_request: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Aspect {
    condition_type: &'static str,
    status: ConditionStatus,
    note: Note,
}

impl Report {
    pub fn new(gate: Gate, note: impl Into<Note>) -> Self {
        Self { gate, note: note.into(), aspects: Vec::new(), answers_request: true }
    }

    pub fn with(mut self, condition_type: &'static str, status: ConditionStatus, note: Note) -> Self {
        self.aspects.push(Aspect { condition_type, status, note });
        self
    }

    pub fn with_rendered_bundle(self) -> Self {
        self.with(RENDERED, ConditionStatus::True, Note::rendered())
    }

    /// The same report, unless it is Ready. Then it waits for this.
    pub fn held_by(self, awaited: &Problem) -> Self {
        if self.gate == Gate::Ready {
            Self { gate: Gate::Waiting, note: awaited.into(), ..self }
        } else {
            self
        }
    }

    pub fn answers_request(&self) -> bool {
        self.answers_request
    }

    /// A report that rests on no new read, and so answers no request for a check.
    pub fn provisional(self) -> Self {
        Self { answers_request: false, ..self }
    }

    pub fn into_status(
        self,
        previous: &CommonStatus,
        generation: i64,
        request: Option<&str>,
        now: Timestamp,
    ) -> CommonStatus {
        use ConditionStatus::{False, True, Unknown};

        let (ready, extra) = match self.gate {
            Gate::Ready => (True, None),
            Gate::Waiting => (Unknown, Some(RECONCILING)),
            Gate::NotReady => (False, Some(RECONCILING)),
            Gate::Stalled => (False, Some(STALLED)),
            Gate::Suspended => (Unknown, None),
        };
        let mut aspects = vec![Aspect { condition_type: READY, status: ready, note: self.note.clone() }];
        aspects.extend(extra.map(|condition_type| Aspect { condition_type, status: True, note: self.note }));
        aspects.extend(self.aspects);
        // Gates and alerts read the code, and neither a run by hand nor a late Job is to change it.
        let mut coded =
            aspects.iter().filter(|aspect| ![RUNS_REVIEWED, JOBS_ON_TIME].contains(&aspect.condition_type));
        let diagnostic = coded.find_map(|aspect| aspect.note.cause.diagnostic());

        let condition = |Aspect { condition_type, status, note }| {
            let last_transition_time = match previous.condition(condition_type) {
                Some(earlier) if earlier.status == status => earlier.last_transition_time.clone(),
                _ => units::status_time(now),
            };
            Condition {
                type_: condition_type.to_owned(),
                status,
                reason: note.cause.reason().to_owned(),
                message: note.message,
                last_transition_time,
                observed_generation: generation,
            }
        };
        let last_handled_reconcile_at = match request {
            Some(request) if self.answers_request => Some(request.to_owned()),
            _ => previous.last_handled_reconcile_at.clone(),
        };
        CommonStatus {
            observed_generation: Some(generation),
            conditions: aspects.into_iter().map(condition).collect(),
            diagnostic_code: diagnostic.map(|diagnostic| diagnostic.code().to_owned()),
            last_handled_reconcile_at,
        }
    }
}

/// Whether a status describes the `live` objects. Editing a profile does not raise an intent's generation.
pub fn is_current(status: &CommonStatus, generation: i64, inputs: &[Input], live: &[Input]) -> bool {
    status.observed_generation == Some(generation) && inputs.iter().all(|input| live.contains(input))
}

/// Whether `requestedAt` holds a value that the status has not echoed.
pub fn is_requested(status: &CommonStatus, request: Option<&str>) -> bool {
    request.is_some() && request != status.last_handled_reconcile_at.as_deref()
}

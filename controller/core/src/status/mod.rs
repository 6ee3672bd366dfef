//! Turns decisions into statuses. The condition rules that every gate relies on are here, once.

pub mod schedule;

use jiff::Timestamp;
use runwitness_crds::{BundleStatus, CommonStatus, Condition, ConditionStatus, Input};
use serde::Deserialize;

use crate::{Diagnostic, Problem, base::units};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const RENDERED: &str = "Rendered";
pub const PARITY_MATCHED: &str = "ParityMatched";
/// The reason for a difference from a spec that has never been matched. No alert pages on it.
pub const AWAITING_APPLY: &str = "AwaitingApply";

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

/// A condition's reason and message.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub reason: String,
    pub message: String,
    pub code: Option<String>,
}

impl Note {
    /// A healthy state, which needs no diagnostic.
    pub fn fine(reason: &str, message: &str) -> Self {
        Self { reason: reason.into(), message: message.into(), code: None }
    }

    /// The note that a stored status gives for one of its conditions.
    pub fn stored(status: &CommonStatus, condition: &str) -> Option<Self> {
        let Condition { reason, message, .. } = status.condition(condition)?;
        Some(Self { reason: reason.clone(), message: message.clone(), code: status.diagnostic_code.clone() })
    }

    pub fn rendered() -> Self {
        Self::fine(RENDERED, "The bundle is rendered from the current spec.")
    }
}

impl From<&Problem> for Note {
    fn from(problem: &Problem) -> Self {
        let diagnostic = problem.diagnostic;
        Self {
            reason: diagnostic.reason().into(),
            message: problem.to_string(),
            code: Some(diagnostic.code().into()),
        }
    }
}

impl From<Diagnostic> for Note {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::from(&Problem::from(diagnostic))
    }
}

/// The outcome of one reconcile, from which the shared part of the status is derived.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub gate: Gate,
    pub note: Note,
    /// Conditions other than Ready, Reconciling and Stalled.
    pub aspects: Vec<(&'static str, ConditionStatus, Note)>,
    /// False while the check that `requestedAt` asked for has no result yet.
    pub answers_request: bool,
}

impl Report {
    pub fn new(gate: Gate, note: impl Into<Note>) -> Self {
        Self { gate, note: note.into(), aspects: Vec::new(), answers_request: true }
    }

    /// The report behind the stored status of a rendered object. It answers no new request.
    pub fn stored(status: &CommonStatus) -> Option<Self> {
        let gate = match status.condition(READY)?.status {
            ConditionStatus::True => Gate::Ready,
            ConditionStatus::False if status.is_true(STALLED) => Gate::Stalled,
            ConditionStatus::False => Gate::NotReady,
            ConditionStatus::Unknown => Gate::Waiting,
        };
        let report = Self { answers_request: false, ..Self::new(gate, Note::stored(status, READY)?) };
        Some(report.with(RENDERED, ConditionStatus::True, Note::rendered()))
    }

    pub fn with(mut self, aspect: &'static str, status: ConditionStatus, note: Note) -> Self {
        self.aspects.push((aspect, status, note));
        self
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
        let diagnostic_code =
            self.note.code.clone().or_else(|| self.aspects.iter().find_map(|(.., note)| note.code.clone()));
        let extra = extra.map(|type_| (type_, True, self.note.clone()));
        let conditions = [(READY, ready, self.note)].into_iter().chain(extra).chain(self.aspects);
        let condition = |(type_, status, note): (&str, ConditionStatus, Note)| {
            let unchanged = previous.condition(type_).filter(|earlier| earlier.status == status);
            Condition {
                type_: type_.to_owned(),
                status,
                reason: note.reason,
                message: note.message,
                last_transition_time: unchanged
                    .map_or_else(|| units::status_time(now), |c| c.last_transition_time.clone()),
                observed_generation: generation,
            }
        };
        let answered = request.filter(|_| self.answers_request).map(str::to_owned);
        CommonStatus {
            observed_generation: Some(generation),
            conditions: conditions.map(condition).collect(),
            diagnostic_code,
            last_handled_reconcile_at: answered.or_else(|| previous.last_handled_reconcile_at.clone()),
        }
    }
}

/// Whether a status describes the `live` objects. Editing a profile does not raise an intent's generation.
pub fn is_current(status: &CommonStatus, generation: i64, inputs: &[Input], live: &[Input]) -> bool {
    status.observed_generation == Some(generation) && inputs.iter().all(|input| live.contains(input))
}

/// What the statuses of all kinds have in common.
#[derive(Default, Deserialize)]
pub struct Summary {
    pub state: Option<String>,
    pub url: Option<String>,
    #[serde(flatten)]
    pub common: CommonStatus,
    #[serde(flatten)]
    pub bundles: BundleStatus,
}

impl Summary {
    /// The condition that explains the state. With `readyWhen: Rendered`, Ready says nothing of drift.
    pub fn headline(&self) -> Option<&Condition> {
        self.common.condition(PARITY_MATCHED).or_else(|| self.common.condition(READY))
    }
}

/// Whether `requestedAt` holds a value that the status has not echoed.
pub fn is_requested(status: &CommonStatus, request: Option<&str>) -> bool {
    request.is_some() && request != status.last_handled_reconcile_at.as_deref()
}

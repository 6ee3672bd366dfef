//! The status of a MigrationJobIntent and of a DeploymentIntent.

use jiff::Timestamp;
use runwitness_crds::{
    ConditionStatus, IntentState, MigrationJobIntentStatus as Status, ParityMode, ReadyWhen,
};

use super::parity::{self, Parity};
use crate::{
    Consequence,
    Diagnostic::*,
    Problems,
    base::units,
    google::iam::AUTHORIZATION,
    status::{Cause, Gate, Note, PARITY_MATCHED, RENDERED, Report, schedule::Latest},
};

/// The outcome for either kind, when its bundle could not be rendered.
pub struct Unrendered {
    pub state: IntentState,
    pub report: Report,
}

pub fn unrendered(problems: &Problems) -> Unrendered {
    // What waits on another object is no failure: that may be later in the same sync.
    let (state, gate, problem) =
        match problems.iter().find(|problem| problem.consequence() != Consequence::Wait) {
            Some(problem) => (IntentState::Invalid, Gate::Stalled, problem),
            None => (IntentState::Pending, Gate::Waiting, problems.first()),
        };
    Unrendered {
        state,
        report: Report::new(gate, problem).with(RENDERED, ConditionStatus::False, problem.into()),
    }
}

/// Forgets the last comparison.
pub fn clear_parity(status: &mut Status, state: IntentState) {
    status.state = Some(state);
    status.parity = None;
    status.drifted_fields.clear();
}

/// The result of the last comparison, if the stored status has one for this bundle and mode.
pub fn stored_result(stored: &Status, digest: &str, mode: ParityMode) -> Option<Note> {
    let is_this_bundle =
        stored.bundles.bundle.as_ref().is_some_and(|bundle| bundle.reference.digest == digest);
    if is_this_bundle && stored.parity == Some(mode) {
        Note::read(&stored.common, PARITY_MATCHED)
    } else {
        None
    }
}

/// Completes the status of an intent whose Job is not read: it is suspended, or its parity is None.
pub fn not_compared(status: &mut Status, is_suspended: bool) -> Report {
    status.authorization = Some(AUTHORIZATION.into());
    clear_parity(status, IntentState::Rendered);
    let report = if is_suspended {
        Report::new(Gate::Suspended, Suspended)
    } else {
        Report::new(Gate::Ready, Note::rendered())
    };
    report.with_rendered_bundle()
}

/// What is known of the deployed Job.
pub struct Comparison<'a> {
    pub digest: &'a str,
    pub mode: ParityMode,
    pub latest: &'a Latest<Parity>,
    /// The stored result, which applies until there is a newer one.
    pub stored: Option<Note>,
}

/// Completes the status of an intent whose Job is compared.
pub fn compared(status: &mut Status, comparison: &Comparison<'_>, ready_when: ReadyWhen) -> Report {
    status.authorization = Some(AUTHORIZATION.into());
    let note = match (comparison.latest, &comparison.stored) {
        (Latest::Answer { answer, read_at }, _) => record(status, comparison, answer, *read_at),
        (Latest::Overdue { since }, _) => record(status, comparison, &Err(CheckOverdue.into()), *since),
        (Latest::Nothing, Some(stored)) => stored.clone(),
        (Latest::Nothing, None) => {
            clear_parity(status, IntentState::Rendered);
            CheckPending.into()
        }
    };
    let gate = Gate::after_check(note.cause);
    let matched = match gate {
        Gate::Ready => ConditionStatus::True,
        Gate::NotReady => ConditionStatus::False,
        Gate::Waiting | Gate::Stalled | Gate::Suspended => ConditionStatus::Unknown,
    };
    let report = match ready_when {
        ReadyWhen::Matched => Report::new(gate, note.clone()),
        ReadyWhen::Rendered => Report::new(Gate::Ready, Note::rendered()),
    };
    let report = report.with_rendered_bundle().with(PARITY_MATCHED, matched, note);
    if matches!(comparison.latest, Latest::Nothing) { report.provisional() } else { report }
}

fn record(status: &mut Status, comparison: &Comparison<'_>, parity: &Parity, read_at: Timestamp) -> Note {
    let before = status.clone();
    let state = parity::state(parity);
    clear_parity(status, state);
    status.parity = Some(comparison.mode);
    let note = match parity {
        Ok(()) => {
            status.last_matched_digest = Some(comparison.digest.to_owned());
            Note::new(Cause::Matched, "The deployed Job matches the bundle.")
        }
        Err(problem) => {
            if state == IntentState::Drifted {
                status.drifted_fields.clone_from(&problem.fields);
            }
            let has_matched = status.last_matched_digest.as_deref() == Some(comparison.digest);
            // A public Job is an alarm, whether or not the bundle has been applied.
            let an_apply_mends_it = matches!(problem.diagnostic, JobNotFound | Drifted);
            if an_apply_mends_it && !has_matched { Note::awaiting_apply(problem) } else { problem.into() }
        }
    };
    // An unchanged check keeps the earlier time, so that it writes nothing.
    if *status != before || Note::read(&before.common, PARITY_MATCHED).as_ref() != Some(&note) {
        status.observed_at = Some(units::status_time(read_at));
    }
    note
}

/// The report of a rendered `DeploymentIntent`, given the members that are not Ready.
pub fn joined(unready: Vec<String>) -> Report {
    let report = if unready.is_empty() {
        Report::new(Gate::Ready, Note::rendered())
    } else {
        Report::new(Gate::Waiting, &MemberNotReady.at_all(unready))
    };
    report.with_rendered_bundle()
}

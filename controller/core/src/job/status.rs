//! The status of an intent.

use jiff::Timestamp;
use runwitness_crds::{
    ConditionStatus, IntentState, MigrationJobIntentSpec, MigrationJobIntentStatus, ParityMode, ReadyWhen,
};

use crate::{
    Consequence,
    Diagnostic::*,
    Problems,
    base::units,
    google::iam::AUTHORIZATION,
    job::parity::{self, Parity},
    status::{AWAITING_APPLY, Gate, Note, PARITY_MATCHED, RENDERED, Report},
};

/// The report of any kind whose bundle could not be rendered.
pub fn unrendered(problems: &Problems) -> (IntentState, Report) {
    // What waits on another object is no failure: that may be later in the same sync.
    let (state, gate, problem) =
        match problems.iter().find(|problem| problem.consequence() != Consequence::Wait) {
            Some(problem) => (IntentState::Invalid, Gate::Stalled, problem),
            None => (IntentState::Pending, Gate::Waiting, problems.first()),
        };
    (state, Report::new(gate, problem).with(RENDERED, ConditionStatus::False, problem.into()))
}

/// What is known of the deployed Job.
pub enum Check {
    /// A read that has just finished.
    Fresh(Parity, Timestamp),
    /// The stored result, which still applies.
    Standing,
    Pending,
}

/// Whether the stored result is about this bundle and mode.
pub fn stands(previous: &MigrationJobIntentStatus, digest: &str, mode: ParityMode) -> bool {
    previous.parity == Some(mode)
        && previous.bundles.bundle.as_ref().is_some_and(|bundle| bundle.reference.digest == digest)
}

/// Forgets the last comparison.
pub fn clear_parity(status: &mut MigrationJobIntentStatus, state: IntentState) {
    status.state = Some(state);
    status.parity = None;
    status.drifted_fields.clear();
}

/// Completes the status of an intent whose bundle is stored.
pub fn rendered(
    status: &mut MigrationJobIntentStatus,
    spec: &MigrationJobIntentSpec,
    digest: &str,
    check: Check,
) -> Report {
    status.authorization = Some(AUTHORIZATION.into());
    let with_rendered = |report: Report| report.with(RENDERED, ConditionStatus::True, Note::rendered());
    if spec.suspend {
        clear_parity(status, IntentState::Rendered);
        return with_rendered(Report::new(Gate::Suspended, Suspended));
    }
    if spec.parity == ParityMode::None {
        clear_parity(status, IntentState::Rendered);
        return with_rendered(Report::new(Gate::Ready, Note::rendered()));
    }

    let stored = Note::stored(&status.common, PARITY_MATCHED);
    let answers_request = matches!(check, Check::Fresh(..));
    let note = match (check, stored) {
        (Check::Fresh(parity, read_at), stored) => {
            record(status, spec.parity, digest, &parity, read_at, stored)
        }
        (Check::Standing, Some(stored)) => stored,
        _ => {
            clear_parity(status, IntentState::Rendered);
            CheckPending.into()
        }
    };
    let (matched, gate) = match status.state {
        Some(IntentState::Matched) => (ConditionStatus::True, Gate::Ready),
        Some(IntentState::Missing | IntentState::Drifted) => (ConditionStatus::False, Gate::NotReady),
        _ if note.reason == ProjectNotAllowed.reason() => (ConditionStatus::Unknown, Gate::Stalled),
        _ => (ConditionStatus::Unknown, Gate::Waiting),
    };
    let report = match spec.ready_when {
        ReadyWhen::Matched => Report::new(gate, note.clone()),
        ReadyWhen::Rendered => Report::new(Gate::Ready, Note::rendered()),
    };
    Report { answers_request, ..with_rendered(report).with(PARITY_MATCHED, matched, note) }
}

fn record(
    status: &mut MigrationJobIntentStatus,
    mode: ParityMode,
    digest: &str,
    parity: &Parity,
    read_at: Timestamp,
    stored: Option<Note>,
) -> Note {
    let before = status.clone();
    let state = parity::state(parity);
    clear_parity(status, state);
    status.parity = Some(mode);
    let note = match parity {
        Ok(()) => {
            status.last_matched_digest = Some(digest.to_owned());
            Note::fine("Matched", "The deployed Job matches the bundle.")
        }
        Err(problem) => {
            if state == IntentState::Drifted {
                status.drifted_fields.clone_from(&problem.fields);
            }
            let mut note = Note::from(problem);
            if matches!(problem.diagnostic, JobNotFound | Drifted)
                && status.last_matched_digest.as_deref() != Some(digest)
            {
                note.reason = AWAITING_APPLY.into();
            }
            note
        }
    };
    if *status != before || stored.as_ref() != Some(&note) {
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
    report.with(RENDERED, ConditionStatus::True, Note::rendered())
}

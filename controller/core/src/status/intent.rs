//! The status of an intent, and when its Job is checked next.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_crds::{
    ConditionStatus, IntentState, MigrationJobIntentSpec, MigrationJobIntentStatus, ParityMode, ReadyWhen,
};

use super::{Gate, Note, PARITY_MATCHED, RENDERED, Report};
use crate::{
    Diagnostic::{self, *},
    Problem, Problems,
    parity::{self, Parity},
    units,
};

/// The report of any kind whose bundle could not be rendered.
pub fn unrendered(problems: &Problems) -> (IntentState, Report) {
    // These wait on another object, which may be later in the same sync.
    let may_yet_arrive = |problem: &&Problem| {
        matches!(
            problem.diagnostic,
            WaitingForProfile
                | WaitingForMember
                | BindingMissing
                | CapabilityNotBound
                | ConfigMapNotOurs
                | ConfigMapNotWritable
        )
    };
    let (state, gate, problem) = match problems.iter().find(|problem| !may_yet_arrive(problem)) {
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
    status.authorization = Some("not-independently-verified".into());
    let with_rendered = |report: Report| report.with(RENDERED, ConditionStatus::True, Note::rendered());
    if spec.suspend {
        clear_parity(status, IntentState::Rendered);
        return with_rendered(Report::new(Gate::Suspended, &Suspended.into()));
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
            Note::from(&CheckPending.into())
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
                note.reason = "AwaitingApply".into();
            }
            note
        }
    };
    if *status != before || stored.as_ref() != Some(&note) {
        status.observed_at = Some(units::status_time(read_at));
    }
    note
}

/// A match outlives failed or deferred reads for this many intervals, so that one 503 flips no gate.
const MISSED_INTERVALS: u32 = 3;

pub fn match_expiry(last_answer: Timestamp, interval: Duration) -> Timestamp {
    units::after(last_answer, interval.saturating_mul(MISSED_INTERVALS))
}

/// Whether a check ended with no answer from Google, as against an unwelcome answer.
pub fn is_missed(diagnostic: Diagnostic) -> bool {
    matches!(diagnostic, ReadFailed | ReadThrottled | ReadTimedOut | NoCredentials)
}

/// The wait before the next check, after `misses` checks in a row that did not match. `jitter` is in 0..1.
pub fn recheck_after(interval: Duration, misses: u32, jitter: f64) -> Duration {
    let wait = match misses.checked_sub(1) {
        None => interval,
        Some(doublings) => Duration::from_secs(10 << doublings.min(24)).min(interval),
    };
    wait.mul_f64(0.95 + jitter.clamp(0.0, 1.0) / 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rechecks_back_off_from_ten_seconds_to_the_interval() {
        let seconds = |misses| recheck_after(Duration::from_secs(600), misses, 0.5).as_secs_f64().round();
        assert_eq!([0, 1, 2, 3, 7, u32::MAX].map(seconds), [600.0, 10.0, 20.0, 40.0, 600.0, 600.0]);
    }
}

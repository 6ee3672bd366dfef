//! From a check's result to conditions.

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{self, *},
    job::{
        parity::Parity,
        status::{Comparison, compared, unrendered},
    },
    status::{Gate, Report, schedule::Latest},
};
use runwitness_crds::{CommonStatus, MigrationJobIntentStatus, ParityMode, ReadyWhen};

use crate::prelude::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// The status after a check at this second.
fn checked(
    stored: &MigrationJobIntentStatus,
    latest: Latest<Parity>,
    second: i64,
) -> MigrationJobIntentStatus {
    let mut status = stored.clone();
    let comparison = Comparison { digest: "digest", mode: ParityMode::Owned, latest: &latest, stored: None };
    let report = compared(&mut status, &comparison, ReadyWhen::Matched);
    status.common = report.into_status(&stored.common, 1, None, at(second));
    status
}

fn answered(stored: &MigrationJobIntentStatus, answer: Parity, second: i64) -> MigrationJobIntentStatus {
    checked(stored, Latest::Answer { answer, read_at: at(second) }, second)
}

/// Ready's status and reason.
fn ready(status: &MigrationJobIntentStatus) -> String {
    let status = json!(status);
    let ready = condition(&status, "Ready");
    format!("{} {}", text(&ready["status"]), text(&ready["reason"]))
}

#[test]
fn a_difference_awaits_an_apply_until_the_bundle_has_matched_once() {
    let awaiting = answered(&Default::default(), Err(Drifted.at("image")), 1);
    assert_eq!(ready(&awaiting), "False AwaitingApply");
    let matched = answered(&awaiting, Ok(()), 2);
    assert_eq!((ready(&matched).as_str(), matched.drifted_fields.len()), ("True Matched", 0));
    assert_eq!(ready(&answered(&matched, Err(Drifted.at("image")), 3)), "False Drifted");
}

#[test]
fn an_unchanged_check_changes_no_status() {
    let matched = answered(&Default::default(), Ok(()), 1);
    assert_eq!(answered(&matched, Ok(()), 500), matched);
}

#[test]
fn no_problem_and_no_missing_answer_is_green() {
    let matched = answered(&Default::default(), Ok(()), 1);
    for diagnostic in Diagnostic::ALL.iter().filter(|diagnostic| **diagnostic != Succeeded) {
        assert!(
            !ready(&answered(&matched, Err((*diagnostic).into()), 2)).starts_with("True"),
            "{diagnostic:?}"
        );
    }
    assert_eq!(ready(&checked(&matched, Latest::Nothing, 2)), "Unknown CheckPending");
    assert_eq!(ready(&checked(&matched, Latest::Overdue { since: at(2) }, 2)), "Unknown CheckOverdue");
}

#[test]
fn a_missing_neighbour_waits_and_an_invalid_spec_stalls() {
    assert_eq!(unrendered(&WaitingForMember.into()).report.gate, Gate::Waiting);
    assert_eq!(unrendered(&InvalidImage.into()).report.gate, Gate::Stalled);
}

#[test]
fn only_a_report_that_rests_on_a_read_answers_a_request() {
    let handled = |report: Report| {
        report.into_status(&CommonStatus::default(), 1, Some("now"), at(1)).last_handled_reconcile_at
    };
    let report = Report::new(Gate::Waiting, CheckPending);
    assert_eq!([handled(report.clone().provisional()), handled(report)], [None, Some("now".into())]);
}

//! Accounts for every run of an intent's Job, whoever started it.
//!
//! The status holds how far the list has been gone through. So a run that comes while nothing looks is still
//! seen, none is raised twice, and a Job that has not run costs no read.

mod accounting;

use jiff::Timestamp;
use runwitness_crds::{
    ConditionStatus, MigrationJobIntentStatus as Status, Review, RunLedger, RunsStatus, UnreviewedRun,
};

pub use accounting::{Account, Accounted, Accounting, Bundles};

use crate::{
    Diagnostic::*,
    Problem,
    bundle::retention,
    status::{Cause, Note, RUNS_REVIEWED, Report},
};

/// Begins the ledger, unless there is one for this Job. Runs up to `since` are not judged.
pub fn open_ledger<'a>(runs: &'a mut Option<RunsStatus>, job: &str, since: Timestamp) -> &'a RunsStatus {
    let runs = runs.get_or_insert_default();
    if runs.ledger.job != job {
        runs.ledger =
            RunLedger { job: job.to_owned(), settled_through: since.to_string(), ..RunLedger::default() };
    }
    runs
}

/// The earlier bundles that a new run may match, as digests and ConfigMaps, newest first. A bundle's time lasts
/// until the Job has matched a later one, and every run up to then has been judged.
pub fn earlier_bundles(status: &Status) -> Vec<(String, String)> {
    let retained: Vec<_> = retention::retained(&status.bundles).collect();
    let of_ledger = status.runs.as_ref().and_then(|runs| runs.ledger.oldest_bundle.as_ref());
    let oldest = of_ledger.or(status.last_matched_digest.as_ref());
    let position = retained.iter().position(|bundle| Some(&bundle.digest) == oldest);
    let of_its_time = retained.iter().take(position.map_or(usize::MAX, |position| position + 1)).skip(1);
    of_its_time.map(|bundle| (bundle.digest.clone(), bundle.config_map_name.clone())).collect()
}

/// `annotation` names executions, with commas or spaces between them.
pub fn acknowledge(runs: &mut RunsStatus, annotation: Option<&str>) {
    let is_named = |execution: &str| {
        annotation
            .unwrap_or_default()
            .split([',', ' '])
            .any(|name| name.rsplit('/').next() == Some(execution))
    };
    runs.unreviewed.retain(|run| !is_named(&run.execution));
    for open in
        runs.ledger.open.iter_mut().filter(|open| open.review == Review::Pending && is_named(&open.execution))
    {
        open.review = Review::Raised;
    }
}

/// Whether the controller is reading the Job.
#[derive(Clone, Copy, PartialEq)]
pub enum Looking {
    No,
    Yes,
    /// No check has ended for too long.
    Overdue,
}

/// Adds the condition `RunsReviewed`. Ready does not change.
pub fn with_condition(report: Report, runs: Option<&RunsStatus>, looking: Looking) -> Report {
    let Some(runs) = runs else { return report };
    let (status, note) = match &runs.ledger.obstacle {
        _ if !runs.unreviewed.is_empty() => (
            ConditionStatus::False,
            Note::from(&UnreviewedRuns.at_each(runs.unreviewed.iter().map(|run| run.execution.clone()))),
        ),
        _ if runs.more_unreviewed > 0 => {
            let detail = format!("{} more, which the next check names", runs.more_unreviewed);
            (ConditionStatus::False, Note::from(&UnreviewedRuns.at(detail)))
        }
        _ if looking == Looking::No => return report,
        Some(obstacle) => (ConditionStatus::Unknown, Note::from(&RunsUnread.at(obstacle))),
        None if runs.ledger.count.is_none() => return report,
        None if looking == Looking::Overdue => {
            (ConditionStatus::Unknown, Note::from(&RunsUnread.at("the check is overdue")))
        }
        None => (ConditionStatus::True, Note::new(Cause::Matched, "No run is unreviewed.")),
    };
    report.with(RUNS_REVIEWED, status, note)
}

/// A message for each execution that was raised, and one if the runs went out of sight, when `status` was stored in place of `before`.
pub fn newly_raised(before: &Status, status: &Status) -> Vec<Problem> {
    let was_listed = |run: &&UnreviewedRun| {
        before.runs.iter().flat_map(|runs| &runs.unreviewed).any(|it| it.execution == run.execution)
    };
    let describe = |run: &UnreviewedRun| {
        let starter = run.started_by.iter().map(|starter| format!("started by {starter}"));
        UnreviewedRuns.at_each(
            [run.execution.clone(), format!("{:?}", run.cause)]
                .into_iter()
                .chain(starter)
                .chain(run.fields.clone()),
        )
    };
    let raised =
        status.runs.iter().flat_map(|runs| &runs.unreviewed).filter(|run| !was_listed(run)).map(describe);
    let obstacle = |status: &Status| status.runs.as_ref().and_then(|runs| runs.ledger.obstacle.clone());
    let new_obstacle = if obstacle(before).is_none() { obstacle(status) } else { None };
    raised.chain(new_obstacle.map(|obstacle| RunsUnread.at(obstacle))).collect()
}

//! Accounts for every run of an intent's Job, whoever started it.
//!
//! The status holds how far the list has been gone through. So a run that comes while nothing looks is still
//! seen, none is raised twice, and a Job that has not run costs no read.

use jiff::Timestamp;
use runwitness_crds::{
    ConditionStatus, ExecutionState, MigrationJobIntentStatus as Status, OpenRun, Review, RunLedger,
    RunsStatus, UnreviewedCause, UnreviewedRun,
};
use serde::Deserialize;

use crate::{
    Consequence,
    Diagnostic::*,
    Problem,
    base::{diagnostic::shown, units},
    bundle::retention,
    google::{
        evidence::survey::IgnoredFields,
        pages::{Cursor, Listing},
        recording::{Halt, NotRead, Recording, concluded},
    },
    source::wanted_job::WantedJob,
    status::{Cause, Note, RUNS_REVIEWED, Report},
    witness::{
        execution::run_facts,
        history::{Fit, ListedRun, Span, overlaps},
    },
};

/// These keep a status small.
const MOST_UNREVIEWED: usize = 50;
const MOST_FIELDS: usize = 10;

/// What a Job's own reply says of its runs.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tally {
    execution_count: i64,
    latest_created_execution: Latest,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Latest {
    name: String,
    create_time: String,
}

/// One step of a ledger. It counts only while the status still has the ledger that it began with.
#[derive(Debug)]
pub struct Accounted {
    before: RunLedger,
    after: RunLedger,
    raised: Vec<UnreviewedRun>,
}

/// Begins the ledger, unless there is one for this Job. Runs up to `since` are not judged.
pub fn open_ledger<'a>(runs: &'a mut Option<RunsStatus>, job: &str, since: Timestamp) -> &'a RunLedger {
    let runs = runs.get_or_insert_default();
    if runs.ledger.job != job {
        runs.ledger =
            RunLedger { job: job.to_owned(), settled_through: since.to_string(), ..RunLedger::default() };
    }
    &runs.ledger
}

/// The earlier bundles that a new run may match, as digests and ConfigMaps. A bundle's time lasts until the Job
/// has matched a later one.
pub fn earlier_bundles(status: &Status) -> Vec<(String, String)> {
    let retained: Vec<_> = retention::retained(&status.bundles).collect();
    let last_matched =
        retained.iter().position(|bundle| Some(&bundle.digest) == status.last_matched_digest.as_ref());
    let of_its_time = retained.iter().take(last_matched.map_or(usize::MAX, |position| position + 1)).skip(1);
    of_its_time.map(|bundle| (bundle.digest.clone(), bundle.config_map_name.clone())).collect()
}

impl Tally {
    pub fn of_job(reply: &[u8]) -> Option<Self> {
        serde_json::from_slice(reply).ok()
    }

    fn newest(&self) -> Option<String> {
        self.latest_created_execution
            .name
            .rsplit('/')
            .next()
            .filter(|name| !name.is_empty())
            .map(|name| shown(name).to_owned())
    }

    /// The step that takes no read, or `None` if the list must be gone through.
    pub fn without_list(&self, ledger: &RunLedger) -> Option<Accounted> {
        let is_unchanged = (ledger.count, &ledger.newest) == (Some(self.execution_count), &self.newest());
        let created = units::timestamp(&self.latest_created_execution.create_time);
        let is_before_ledger = self.newest().is_none()
            || created.is_some_and(|created| Some(created) <= units::timestamp(&ledger.settled_through));
        let is_idle = ledger.open.is_empty() && (is_unchanged || is_before_ledger);
        let after = RunLedger {
            count: Some(self.execution_count),
            newest: self.newest(),
            obstacle: None,
            ..ledger.clone()
        };
        is_idle.then(|| Accounted { before: ledger.clone(), after, raised: Vec::new() })
    }
}

/// A run since the ledger's time.
struct Seen {
    name: String,
    span: Span,
    has_ended: bool,
    review: Review,
    /// How it differs from the current bundle, if it is new and matches none.
    differences: Option<Vec<String>>,
    started_by: Option<String>,
}

/// Goes through the runs since the ledger's time. It keeps its place, so `advance` can be called again.
pub struct Accounting<'a> {
    ledger: &'a RunLedger,
    tally: Tally,
    current: &'a WantedJob,
    earlier: &'a [WantedJob],
    ignored: &'a IgnoredFields,
    list: Listing,
    /// Newest first.
    seen: Vec<Seen>,
}

impl<'a> Accounting<'a> {
    pub fn new(
        ledger: &'a RunLedger,
        tally: Tally,
        current: &'a WantedJob,
        earlier: &'a [WantedJob],
        ignored: &'a IgnoredFields,
    ) -> Self {
        let list = Listing::new(Cursor::executions(&current.place, &current.name));
        Self { ledger, tally, current, earlier, ignored, list, seen: Vec::new() }
    }

    /// `None` after a read that may succeed at the next check.
    pub fn advance(&mut self, recording: &mut Recording) -> Result<Option<Accounted>, NotRead> {
        let before = self.ledger.clone();
        Ok(match concluded(self.read(recording))? {
            Ok(()) => Some(self.conclude()),
            Err(problem) if problem.consequence() == Consequence::Retry => None,
            Err(problem) => {
                let details = [problem.diagnostic.reason().to_owned()].into_iter().chain(problem.fields);
                let obstacle = Some(details.collect::<Vec<_>>().join(", "));
                Some(Accounted {
                    after: RunLedger { obstacle, ..before.clone() },
                    before,
                    raised: Vec::new(),
                })
            }
        })
    }

    fn read(&mut self, recording: &mut Recording) -> Result<(), Halt> {
        let settled_through = units::timestamp(&self.ledger.settled_through).unwrap_or(Timestamp::MIN);
        while let Some(item) = self.list.current(recording)? {
            let run = ListedRun::of(&self.current.place, item)?;
            if run.created_at <= settled_through {
                break;
            }
            let name = run.name.short().to_owned();
            let (review, differences) = match self.review_so_far(&name) {
                Some(review @ (Review::Matched | Review::Raised)) => (review, None),
                Some(Review::Pending) | None => self.judge(&run, recording)?,
            };
            let (has_ended, started_by) =
                (run.state != ExecutionState::Running, run_facts::of(&run.execution, false).started_by);
            self.seen.push(Seen { name, span: run.span(), has_ended, review, differences, started_by });
            self.list.pass();
        }
        Ok(())
    }

    fn review_so_far(&self, execution: &str) -> Option<Review> {
        self.ledger.open.iter().find(|open| open.execution == execution).map(|open| open.review)
    }

    fn judge(
        &self,
        run: &ListedRun,
        recording: &Recording,
    ) -> Result<(Review, Option<Vec<String>>), NotRead> {
        let (fit, differences) = run.fit_to(self.current, self.ignored, recording)?;
        let mut fits = vec![fit];
        for earlier in self
            .earlier
            .iter()
            .filter(|earlier| fit != Fit::AsDeclared && earlier.full_name() == self.ledger.job)
        {
            fits.push(run.fit_to(earlier, self.ignored, recording)?.0);
        }
        Ok(match (fits.contains(&Fit::AsDeclared), fits.contains(&Fit::Unknown)) {
            (true, _) => (Review::Matched, None),
            (false, true) => (Review::Pending, None),
            (false, false) => (Review::Raised, Some(differences)),
        })
    }

    fn conclude(&mut self) -> Accounted {
        let newly_listed = self.seen.iter().filter(|run| self.review_so_far(&run.name).is_none()).count();
        let mut raised = Vec::new();
        let spans: Vec<_> = self.seen.iter().map(|run| run.span).collect();
        for (run, has_overlapped) in self.seen.iter_mut().zip(overlaps(&spans)) {
            let (cause, mut fields) = match run.differences.take() {
                Some(fields) => (UnreviewedCause::MatchesNoBundle, fields),
                None if has_overlapped && run.review != Review::Raised => {
                    (UnreviewedCause::Overlapped, Vec::new())
                }
                None => continue,
            };
            fields.truncate(MOST_FIELDS);
            run.review = Review::Raised;
            raised.push(UnreviewedRun {
                execution: run.name.clone(),
                cause,
                fields,
                started_by: run.started_by.clone(),
            });
        }

        // A Job that was made again counts from zero.
        let (counted, newest) = (self.tally.execution_count, self.tally.newest());
        let known = self.ledger.count.map(|count| if counted < count { 0 } else { count });
        let known = known.map(|count| count.saturating_add(newly_listed.try_into().unwrap_or(i64::MAX)));
        let unlisted_newest = newest
            .clone()
            .filter(|name| newest != self.ledger.newest && self.seen.iter().all(|run| run.name != *name));
        if known.is_some_and(|known| known < counted) {
            let execution = unlisted_newest.unwrap_or_else(|| format!("unlisted-{counted}"));
            raised.push(UnreviewedRun {
                execution,
                cause: UnreviewedCause::Deleted,
                fields: Vec::new(),
                started_by: None,
            });
        }

        let mut after = RunLedger {
            count: Some(known.unwrap_or(0).max(counted)),
            newest,
            obstacle: None,
            ..self.ledger.clone()
        };
        // One that has ended stays open while an older one runs, or while it cannot be judged.
        while let Some(oldest) =
            self.seen.pop_if(|oldest| oldest.has_ended && oldest.review != Review::Pending)
        {
            after.settled_through = oldest.span.from.to_string();
        }
        let unjudged = self.seen.iter().find(|run| run.has_ended && run.review == Review::Pending);
        after.obstacle = unjudged
            .map(|run| format!("{} could not be compared. runwitness audit --job says why", run.name));
        after.open =
            self.seen.iter().map(|run| OpenRun { execution: run.name.clone(), review: run.review }).collect();
        Accounted { before: self.ledger.clone(), after, raised }
    }
}

impl Accounted {
    /// The same, unless it leaves the ledger as it was.
    pub fn changes(self) -> Option<Self> {
        (self.before != self.after).then_some(self)
    }

    pub fn record_in(&self, runs: &mut RunsStatus) {
        // Until a ledger's first step is stored, it may be begun again with a later time.
        let is_first = |ledger: &RunLedger| {
            ledger.job == self.before.job && ledger.count.is_none() && ledger.obstacle.is_none()
        };
        if runs.ledger != self.before && !(is_first(&runs.ledger) && is_first(&self.before)) {
            return;
        }
        runs.ledger.clone_from(&self.after);
        runs.unreviewed.splice(..0, self.raised.iter().cloned());
        let surplus = runs.unreviewed.len().saturating_sub(MOST_UNREVIEWED);
        runs.unreviewed.truncate(MOST_UNREVIEWED);
        runs.more_unreviewed = runs.more_unreviewed.saturating_add(surplus.try_into().unwrap_or(i64::MAX));
    }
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
    if runs.unreviewed.is_empty() {
        runs.more_unreviewed = 0;
    }
    for open in
        runs.ledger.open.iter_mut().filter(|open| open.review == Review::Pending && is_named(&open.execution))
    {
        open.review = Review::Raised;
    }
}

/// Adds the condition `RunsReviewed`. Ready does not change. `is_looking` is false while the Job is not read.
pub fn with_condition(report: Report, runs: Option<&RunsStatus>, is_looking: bool) -> Report {
    let Some(runs) = runs else { return report };
    let (status, note) = match &runs.ledger.obstacle {
        _ if !runs.unreviewed.is_empty() => (
            ConditionStatus::False,
            Note::from(&UnreviewedRuns.at_each(runs.unreviewed.iter().map(|run| run.execution.clone()))),
        ),
        _ if !is_looking => return report,
        Some(obstacle) => (ConditionStatus::Unknown, Note::from(&RunsUnread.at(obstacle))),
        None if runs.ledger.count.is_none() => return report,
        None => (ConditionStatus::True, Note::new(Cause::Matched, "No run is unreviewed.")),
    };
    report.with(RUNS_REVIEWED, status, note)
}

/// A message for each execution that was raised when `status` was stored in place of `before`.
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
    status
        .runs
        .iter()
        .flat_map(|runs| &runs.unreviewed)
        .filter(|run| !was_listed(run))
        .map(describe)
        .collect()
}

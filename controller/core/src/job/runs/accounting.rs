//! One step of an intent's ledger: what the Job's history adds to it, and what it takes back.

use std::collections::HashMap;

use jiff::Timestamp;
use runwitness_crds::{OpenRun, Review, RunLedger, RunsStatus, UnreviewedCause, UnreviewedRun};

use crate::{
    Consequence,
    Diagnostic::*,
    Problem,
    base::{diagnostic::shown, units},
    google::{
        evidence::survey::IgnoredFields,
        recording::{NotRead, Recording, concluded},
    },
    source::wanted_job::WantedJob,
    witness::history::{
        Comparer, Fit, JobHistory, JobReader, Lack, ListedRun, LiveJob, NewestRun, Run, Tally, overlaps,
    },
};

/// These keep a status small.
const MOST_UNREVIEWED: usize = 50;
const MOST_FIELDS: usize = 10;
const MOST_KEPT_OPEN: usize = 100;

/// What a check starts from: the status as it is stored, and the digests of the bundles that a run may match.
#[derive(Clone, Debug)]
pub struct Account {
    pub stored: RunsStatus,
    pub current_bundle: String,
    pub oldest_bundle: String,
}

/// One step of a ledger. It counts only while the status still has the ledger that it began with.
#[derive(Debug)]
pub struct Accounted {
    before: RunLedger,
    after: RunLedger,
    /// Newest first.
    raised: Vec<UnreviewedRun>,
    /// The runs that were raised, and whose bundle or listing has arrived since.
    cleared: Vec<String>,
    /// How many more are to be raised once there is room. `None` if the list was not read.
    waiting: Option<usize>,
    pub is_hindered_for_now: bool,
}

impl Account {
    fn step_to(&self, after: RunLedger) -> Accounted {
        let before = self.stored.ledger.clone();
        Accounted {
            before,
            after,
            raised: Vec::new(),
            cleared: Vec::new(),
            waiting: None,
            is_hindered_for_now: false,
        }
    }

    /// The step of a check that could not see every run. The Job may move on to a later bundle meanwhile, so the
    /// ledger notes which bundles the unseen runs may match.
    pub fn hindered(&self, problem: &Problem) -> Accounted {
        let details = [problem.diagnostic.reason().to_owned()].into_iter().chain(problem.fields.clone());
        let step = self.step_to(RunLedger {
            obstacle: Some(details.collect::<Vec<_>>().join(", ")),
            oldest_bundle: Some(self.oldest_bundle.clone()),
            ..self.stored.ledger.clone()
        });
        let is_hindered_for_now = problem.diagnostic == ClusterUnavailable
            || matches!(problem.consequence(), Consequence::Retry | Consequence::Underway);
        Accounted { is_hindered_for_now, ..step }
    }

    /// The step that takes no read, or `None` if the list must be gone through.
    pub fn without_list(&self, tally: &Tally) -> Option<Accounted> {
        let RunsStatus { ledger, unreviewed, more_unreviewed } = &self.stored;
        let (count, newest) = (count_of(tally), newest_of(tally));
        let is_idle = match ledger.count {
            Some(known) => known == count && ledger.newest == newest,
            None => {
                count == 0
                    || tally.newest_run_created_at.is_some_and(|created| created <= settled_through(ledger))
            }
        };
        let can_raise_more = *more_unreviewed > 0 && unreviewed.len() < MOST_UNREVIEWED;
        let has_work = !ledger.open.is_empty() || can_raise_more || self.to_judge_again().next().is_some();
        let after =
            RunLedger { count: Some(count), newest, obstacle: None, oldest_bundle: None, ..ledger.clone() };
        (is_idle && !has_work).then(|| self.step_to(after))
    }

    /// A pipeline often runs the Job before its commit is synced. So a new bundle may explain a raised run.
    fn to_judge_again(&self) -> impl Iterator<Item = &UnreviewedRun> {
        let is_bundle_new = self.stored.ledger.judged_against.as_ref() != Some(&self.current_bundle);
        let unreviewed = self.stored.unreviewed.iter();
        unreviewed.filter(move |run| is_bundle_new && run.cause == UnreviewedCause::MatchesNoBundle)
    }
}

fn count_of(tally: &Tally) -> i64 {
    tally.execution_count.try_into().unwrap_or(i64::MAX)
}

fn newest_of(tally: &Tally) -> Option<String> {
    tally.newest_run.as_deref().map(|name| shown(name).to_owned())
}

fn settled_through(ledger: &RunLedger) -> Timestamp {
    units::timestamp(&ledger.settled_through).unwrap_or(Timestamp::MIN)
}

/// The Jobs of the bundles that a run may match.
pub struct Bundles<'a> {
    pub current: &'a WantedJob,
    pub earlier: &'a [WantedJob],
    pub ignored: &'a IgnoredFields,
}

impl Comparer for Bundles<'_> {
    type Comparison = Fit;

    /// If it matches none, the differences are those from the current bundle.
    fn compare(&self, job: &LiveJob, run: &ListedRun, recording: &Recording) -> Result<Fit, NotRead> {
        let mut best = run.fit_to(self.current, self.ignored, recording)?;
        for earlier in self.earlier.iter().filter(|earlier| earlier.full_name() == job.wanted.full_name()) {
            if best == Fit::Same {
                break;
            }
            if let fit @ (Fit::Same | Fit::Unknown(_)) = run.fit_to(earlier, self.ignored, recording)? {
                best = fit;
            }
        }
        Ok(best)
    }
}

/// Goes through the runs since the ledger's time. It keeps its place, so `advance` can be called again.
pub struct Accounting<'a> {
    account: &'a Account,
    reader: JobReader<Bundles<'a>>,
}

impl<'a> Accounting<'a> {
    pub fn new(account: &'a Account, job: LiveJob, bundles: Bundles<'a>) -> Self {
        Self { account, reader: JobReader::new(job, bundles) }
    }

    pub fn advance(&mut self, recording: &mut Recording) -> Result<Accounted, NotRead> {
        let account = self.account;
        let accounted = concluded(self.reader.answer(recording, |history| account_for(account, history)))?;
        Ok(accounted.unwrap_or_else(|problem| account.hindered(&problem)))
    }
}

fn account_for(account: &Account, history: &JobHistory<Fit>) -> Result<Accounted, Lack> {
    let tally = &history.job.tally;
    match &history.newest_run {
        NewestRun::Listed | NewestRun::Deleted => {}
        NewestRun::NotListedYet => return Err(Lack::Fact(ListIsBehind.at_all(newest_of(tally)))),
        NewestRun::Unread(problem) => return Err(Lack::Fact(problem.clone())),
    }
    let ledger = for_this_job(&account.stored.ledger, tally);
    let since = settled_through(&ledger);
    history.require_back_to(since)?;
    let is_listed = |raised: &UnreviewedRun| history.runs.iter().any(|run| *run.name == raised.execution);
    if !account.to_judge_again().all(is_listed) {
        history.require_whole()?;
    }

    // A run that was started after the Job was read is not in its count, so it is left to the next check.
    let counted_until = tally.newest_run_created_at.unwrap_or(Timestamp::MAX);
    let is_counted =
        |run: &&Run<Fit>| run.created_at <= counted_until || tally.newest_run.as_deref() == Some(&run.name);
    let mut runs: Vec<_> =
        history.runs.iter().filter(|run| run.created_at > since).filter(is_counted).collect();
    runs.reverse();

    let mut step = Step { account, accounted: account.step_to(ledger), history };
    step.judge_again();
    step.count(&runs);
    step.review(&runs);
    Ok(step.accounted)
}

/// The ledger, begun anew if the Job was deleted and made again. That one counts its runs from zero.
fn for_this_job(ledger: &RunLedger, tally: &Tally) -> RunLedger {
    let mut ledger = ledger.clone();
    if let Some(created_at) = tally.created_at.filter(|created_at| *created_at > settled_through(&ledger)) {
        ledger.settled_through = created_at.to_string();
        (ledger.count, ledger.open) = (Some(0), Vec::new());
    } else if ledger.count.is_some_and(|count| count > count_of(tally)) {
        ledger.count = None;
    }
    ledger
}

/// A step in the making.
struct Step<'a> {
    account: &'a Account,
    history: &'a JobHistory<Fit>,
    accounted: Accounted,
}

impl Step<'_> {
    fn room(&self) -> usize {
        let Accounted { raised, cleared, .. } = &self.accounted;
        (MOST_UNREVIEWED + cleared.len()).saturating_sub(self.account.stored.unreviewed.len() + raised.len())
    }

    fn judge_again(&mut self) {
        let runs: Vec<_> = self.history.runs.iter().collect();
        let mut is_in_doubt = false;
        for (run, has_overlapped) in runs.iter().zip(overlaps(&runs)) {
            if self.account.to_judge_again().all(|raised| raised.execution != *run.name) {
                continue;
            }
            match run.comparison {
                Fit::Same => {
                    self.accounted.cleared.push(run.name.to_string());
                    self.accounted
                        .raised
                        .extend(has_overlapped.then(|| raise(run, UnreviewedCause::Overlapped)));
                }
                Fit::Unknown(_) => is_in_doubt = true,
                Fit::Different(_) => {}
            }
        }
        self.accounted.after.judged_against = (!is_in_doubt).then(|| self.account.current_bundle.clone());
    }

    /// Raises each run that the Job has counted and the list lacks, and clears those that it has after all.
    fn count(&mut self, runs: &[&Run<Fit>]) {
        let (tally, ledger) = (&self.history.job.tally, &self.accounted.after);
        let (counted, newest) = (count_of(tally), newest_of(tally));
        let is_new = |run: &&&Run<Fit>| ledger.open.iter().all(|open| open.execution != *run.name);
        let newly_listed = runs.iter().filter(is_new).count().try_into().unwrap_or(i64::MAX);
        let is_newest_deleted = self.history.newest_run == NewestRun::Deleted && newest != ledger.newest;
        // At the first check, the count has runs from before the intent too. So only the newest can be missed.
        let known = match ledger.count {
            Some(count) => count.saturating_add(newly_listed),
            None => counted - i64::from(is_newest_deleted),
        };

        let raised_as_deleted = || {
            self.account.stored.unreviewed.iter().filter(|raised| raised.cause == UnreviewedCause::Deleted)
        };
        let by_name =
            raised_as_deleted().filter(|raised| runs.iter().any(|run| *run.name == raised.execution));
        let by_number = raised_as_deleted().filter(|raised| raised.execution.starts_with(UNLISTED));
        let late = usize::try_from(known - counted).unwrap_or(0);
        self.accounted
            .cleared
            .extend(by_name.chain(by_number).take(late).map(|raised| raised.execution.clone()));

        let mut accounted_for = known.min(counted);
        while accounted_for < counted && self.room() > 0 {
            accounted_for += 1;
            let name = if is_newest_deleted && accounted_for == counted { newest.clone() } else { None };
            let execution = name.unwrap_or_else(|| format!("{UNLISTED}{accounted_for}"));
            let cause = UnreviewedCause::Deleted;
            self.accounted
                .raised
                .insert(0, UnreviewedRun { execution, cause, fields: Vec::new(), started_by: None });
        }
        self.accounted.waiting = usize::try_from(counted - accounted_for).ok();
        (self.accounted.after.count, self.accounted.after.newest) = (Some(accounted_for), newest);
    }

    /// `runs` are those since the ledger's time, oldest first. Once the status has no room to raise one, it and
    /// every later one are left for another check.
    fn review(&mut self, runs: &[&Run<Fit>]) {
        let open = std::mem::take(&mut self.accounted.after.open);
        let so_far: HashMap<_, _> = open.iter().map(|open| (open.execution.as_str(), open.review)).collect();
        let (mut reviewed, mut first_left) = (Vec::new(), None);
        for (run, has_overlapped) in runs.iter().zip(overlaps(runs)) {
            let earlier = so_far.get(&*run.name).copied();
            let (review, cause) = review_of(run, earlier, has_overlapped);
            if cause.is_some() && self.room() == 0 {
                first_left.get_or_insert(run.created_at);
            }
            if first_left.is_none() {
                self.accounted.raised.splice(..0, cause.map(|cause| raise(run, cause)));
                reviewed.push((*run, review));
                continue;
            }
            *self.accounted.waiting.get_or_insert(0) += usize::from(cause.is_some());
            match earlier {
                Some(review) => reviewed.push((*run, review)),
                None => self.accounted.after.count = self.accounted.after.count.map(|count| count - 1),
            }
        }
        self.settle(&reviewed, first_left);
    }

    /// Moves the ledger's time past the oldest runs of which nothing more can be learnt.
    fn settle(&mut self, reviewed: &[(&Run<Fit>, Review)], first_left: Option<Timestamp>) {
        let Accounted { after, raised, cleared, .. } = &mut self.accounted;
        let still_raised =
            self.account.stored.unreviewed.iter().filter(|run| !cleared.contains(&run.execution));
        let causes: Vec<_> = still_raised.chain(raised.iter()).map(|run| run.cause).collect();
        // A run that seems deleted may yet be listed, and would then be behind the ledger's time.
        let awaits_listing = causes.contains(&UnreviewedCause::Deleted) && reviewed.len() <= MOST_KEPT_OPEN;
        let is_settled = |(run, review): &&(&Run<Fit>, Review)| {
            let ended_at = run.ended_at.unwrap_or(run.created_at);
            let may_overlap_one_left = first_left.is_some_and(|left| ended_at >= left);
            !run.is_running() && *review != Review::Pending && !awaits_listing && !may_overlap_one_left
        };
        let (settled, open) = reviewed.split_at(reviewed.iter().take_while(is_settled).count());
        if let Some((last, _)) = settled.last() {
            after.settled_through = last.created_at.to_string();
        }
        let as_open = |(run, review): &(&Run<Fit>, Review)| OpenRun {
            execution: run.name.to_string(),
            review: *review,
        };
        after.open = open.iter().rev().map(as_open).collect();

        let mut pending = open.iter().filter(|(_, review)| *review == Review::Pending).peekable();
        let has_unjudged = pending.peek().is_some() || first_left.is_some();
        after.oldest_bundle = has_unjudged.then(|| self.account.oldest_bundle.clone());
        let ended = pending.find(|(run, _)| !run.is_running());
        after.obstacle = ended
            .map(|(run, _)| format!("{} could not be compared. runwitness audit --job says why", run.name));
        if !causes.contains(&UnreviewedCause::MatchesNoBundle) {
            after.judged_against = None;
        }
    }
}

/// Stands before the number of a run that was counted, and whose name was never seen.
const UNLISTED: &str = "unlisted-";

/// What is now made of a run, and why it is to be raised if it is.
fn review_of(
    run: &Run<Fit>,
    earlier: Option<Review>,
    has_overlapped: bool,
) -> (Review, Option<UnreviewedCause>) {
    match (earlier, &run.comparison) {
        (Some(Review::Raised), _) => (Review::Raised, None),
        (None | Some(Review::Pending), Fit::Different(_)) => {
            (Review::Raised, Some(UnreviewedCause::MatchesNoBundle))
        }
        _ if has_overlapped => (Review::Raised, Some(UnreviewedCause::Overlapped)),
        (None | Some(Review::Pending), Fit::Unknown(_)) => (Review::Pending, None),
        (Some(Review::Matched), _) | (_, Fit::Same) => (Review::Matched, None),
    }
}

fn raise(run: &Run<Fit>, cause: UnreviewedCause) -> UnreviewedRun {
    let fields = match (&run.comparison, cause) {
        (Fit::Different(problem), UnreviewedCause::MatchesNoBundle) => &problem.fields[..],
        _ => &[],
    };
    UnreviewedRun {
        execution: run.name.to_string(),
        cause,
        fields: fields.iter().take(MOST_FIELDS).cloned().collect(),
        started_by: run.started_by().map(str::to_owned),
    }
}

impl Accounted {
    /// The same, unless it leaves the status as it was.
    pub fn changes(self) -> Option<Self> {
        (self.before != self.after || self.waiting.is_some()).then_some(self)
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
        let is_replaced = |run: &UnreviewedRun| {
            self.cleared.contains(&run.execution)
                || self.raised.iter().any(|it| it.execution == run.execution)
        };
        runs.unreviewed.retain(|run| !is_replaced(run));
        runs.unreviewed.splice(..0, self.raised.iter().cloned());
        if let Some(waiting) = self.waiting {
            runs.more_unreviewed = waiting.try_into().unwrap_or(i64::MAX);
        }
    }
}

//! A Job's history, and the one loop that goes through its list of executions.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_crds::template::Job;
use serde_json::Value;

use super::{listed_run::ListedRun, live_job::LiveJob, run::Run};
use crate::{
    Diagnostic::*,
    Problem,
    base::{json::text_of, units},
    google::{
        pages::{Cursor, Listing},
        recording::{Halt, NotRead, Recording},
        request::Request,
    },
    source::wanted_job::longest_run,
};

/// Google may take minutes to start a run, and its task's limit counts only from then.
const TIME_TO_START: Duration = Duration::from_secs(15 * 60);

/// The longest time from the creation of a run to its end.
pub fn run_limit_of(job: &Job) -> Duration {
    longest_run(job).saturating_add(TIME_TO_START)
}

pub struct JobHistory<Comparison> {
    pub job: LiveJob,
    /// Newest first, by creation. That says nothing of which ended last, since runs overlap.
    pub runs: Vec<Run<Comparison>>,
    pub newest_run: NewestRun,
    /// The longest time from a run's creation to its end, by the limits of the Job and of the runs that were seen.
    pub run_limit: Duration,
    /// Every run that Google lists, and that was created after this time, has been seen.
    seen_back_to: Timestamp,
    listed: usize,
    /// The newest item of the list that could not be read as a run.
    unreadable: Option<(Timestamp, Problem)>,
}

/// What became of the run that the Job calls its newest.
#[derive(Clone, Debug, PartialEq)]
pub enum NewestRun {
    /// It is listed, or the Job has never run.
    Listed,
    /// It exists, and the list does not have it yet. The list may then lack others too.
    NotListedYet,
    Deleted,
    /// It is not listed, and this is why it could not be read by its name.
    Unread(Problem),
}

/// Why a history cannot answer a question.
#[derive(Clone, Debug)]
pub enum Lack {
    /// It does not reach back far enough yet.
    OlderHistory,
    /// A fact that the answer needs could not be read.
    Fact(Problem),
}

impl<Comparison> JobHistory<Comparison> {
    /// Passes once the history has every listed run that was created at `time` or later.
    pub fn require_back_to(&self, time: Timestamp) -> Result<(), Lack> {
        if let Some((_, problem)) = self.unreadable.as_ref().filter(|(created, _)| *created >= time) {
            return Err(Lack::Fact(problem.clone()));
        }
        if self.is_whole() || self.seen_back_to < time { Ok(()) } else { Err(Lack::OlderHistory) }
    }

    /// Passes once the history has every listed run that can have been at work at `time` or later.
    pub fn require_all_at_work_since(&self, time: Timestamp) -> Result<(), Lack> {
        self.require_back_to(time.saturating_sub(self.run_limit).unwrap_or(Timestamp::MIN))
    }

    pub fn require_whole(&self) -> Result<(), Lack> {
        self.require_back_to(Timestamp::MIN)
    }

    pub fn is_whole(&self) -> bool {
        self.seen_back_to == Timestamp::MIN
    }

    /// Why an item of the list could not be read as a run.
    pub fn unreadable_run(&self) -> Option<&Problem> {
        self.unreadable.as_ref().map(|(_, problem)| problem)
    }

    /// How many executions Google has counted and does not list. It is known once the history is whole.
    pub fn missing(&self) -> usize {
        if self.is_whole() { self.job.tally.execution_count.saturating_sub(self.listed) } else { 0 }
    }

    /// When the newest successful run ended, whatever its image.
    pub fn last_success(&self) -> Result<Option<Timestamp>, Lack> {
        let last = self.runs.iter().filter(|run| run.has_succeeded()).filter_map(|run| run.ended_at).max();
        if last.is_some() { Ok(last) } else { self.require_whole().map(|()| None) }
    }

    /// The latest time at which a run can have ended.
    pub fn latest_end(&self, run: &Run<Comparison>) -> Timestamp {
        match run.ended_at {
            Some(ended) => ended,
            None if run.is_running() => Timestamp::MAX,
            None => units::after(run.created_at, self.run_limit),
        }
    }
}

/// What a reader of a history wants to know of each run, while the whole execution is at hand.
pub trait Comparer {
    type Comparison;

    fn compare(
        &self,
        job: &LiveJob,
        run: &ListedRun,
        recording: &Recording,
    ) -> Result<Self::Comparison, NotRead>;

    /// Called after each page, since one run can settle a doubt about another.
    fn settle_doubts(&self, _runs: &mut [Run<Self::Comparison>]) {}
}

/// For a reader that asks only when runs ended, and how.
pub struct NoComparison;

impl Comparer for NoComparison {
    type Comparison = ();

    fn compare(&self, _: &LiveJob, _: &ListedRun, _: &Recording) -> Result<(), NotRead> {
        Ok(())
    }
}

/// It keeps its place in the list, so `answer` can be called again once the reads that it asked for are made.
pub struct JobReader<C: Comparer> {
    pub history: JobHistory<C::Comparison>,
    comparer: C,
    list: Listing,
    has_looked_for_newest: bool,
    /// Why the list could not be read any further.
    obstacle: Option<Problem>,
}

impl<C: Comparer> JobReader<C> {
    pub fn new(job: LiveJob, comparer: C) -> Self {
        let cursor = Cursor::executions(&job.wanted.place, &job.wanted.name);
        Self::of_listing(job, comparer, Listing::new(cursor))
    }

    /// For a caller that wants only the last run, or that has some of the list at hand.
    pub fn of_listing(job: LiveJob, comparer: C, list: Listing) -> Self {
        let history = JobHistory {
            runs: Vec::new(),
            newest_run: NewestRun::Listed,
            run_limit: run_limit_of(&job.wanted.job),
            seen_back_to: Timestamp::MAX,
            listed: 0,
            unreadable: None,
            job,
        };
        Self { history, comparer, list, has_looked_for_newest: false, obstacle: None }
    }

    pub fn comparer(&self) -> &C {
        &self.comparer
    }

    /// Reads as much of the list as `question` needs.
    pub fn answer<T>(
        &mut self,
        recording: &mut Recording,
        question: impl Fn(&JobHistory<C::Comparison>) -> Result<T, Lack>,
    ) -> Result<T, Halt> {
        self.look_for_newest(recording)?;
        loop {
            match question(&self.history) {
                Ok(answer) => return Ok(answer),
                Err(Lack::Fact(problem)) => return Err(problem.into()),
                Err(Lack::OlderHistory) if self.history.is_whole() => return Err(Internal.into()),
                Err(Lack::OlderHistory) => self.read_page(recording)?,
            }
        }
    }

    /// Reads up to the run that the Job calls its newest. If the list lacks it, a GET tells whether it was deleted.
    fn look_for_newest(&mut self, recording: &mut Recording) -> Result<(), Halt> {
        if self.has_looked_for_newest {
            return Ok(());
        }
        let tally = self.history.job.tally.clone();
        let Some(newest) = tally.newest_run else { return Ok(()) };
        let created_at = tally.newest_run_created_at.unwrap_or(Timestamp::MAX);
        while self.history.runs.iter().all(|run| *run.name != newest) {
            if self.history.is_whole() || self.history.seen_back_to < created_at {
                self.history.newest_run = self.read_unlisted(&newest, recording)?;
                break;
            }
            self.read_page(recording)?;
        }
        self.has_looked_for_newest = true;
        Ok(())
    }

    fn read_unlisted(&self, name: &str, recording: &Recording) -> Result<NewestRun, NotRead> {
        let job = &self.history.job;
        if let Some(problem) = self.history.unreadable_run() {
            return Ok(NewestRun::Unread(problem.clone()));
        }
        let Some(name) = job.execution(name) else {
            return Ok(NewestRun::Unread(JobReplyMalformed.at("latestCreatedExecution")));
        };
        Ok(match recording.resource(Request::execution(&job.wanted.place, &name)) {
            Ok(Some(execution)) if execution["deleteTime"].is_null() => NewestRun::NotListedYet,
            Ok(_) => NewestRun::Deleted,
            Err(halt) => NewestRun::Unread(halt.into_problem()?),
        })
    }

    fn read_page(&mut self, recording: &mut Recording) -> Result<(), Halt> {
        if let Some(problem) = &self.obstacle {
            return Err(problem.clone().into());
        }
        if let Err(halt) = self.list.current(recording) {
            return Err(self.obstacle.insert(halt.into_problem()?).clone().into());
        }
        let read = self.add_items_at_hand(recording);
        self.comparer.settle_doubts(&mut self.history.runs);
        read?;
        self.history.seen_back_to = self.history.seen_back_to.min(self.list.complete_back_to());
        Ok(())
    }

    fn add_items_at_hand(&mut self, recording: &Recording) -> Result<(), NotRead> {
        while let Some(item) = self.list.at_hand() {
            let history = &mut self.history;
            match read_run(&history.job, item) {
                Ok(run) => {
                    let comparison = self.comparer.compare(&history.job, &run, recording)?;
                    history.run_limit = history.run_limit.max(run_limit_of(&run.execution.configuration.job));
                    history.seen_back_to = history.seen_back_to.min(run.created_at);
                    history.runs.push(Run::of(&run, comparison, history.runs.last()));
                }
                Err(problem) => {
                    let created_at = units::timestamp(text_of(&item["createTime"])).unwrap_or(Timestamp::MAX);
                    if history.unreadable.as_ref().is_none_or(|(newest, _)| *newest < created_at) {
                        history.unreadable = Some((created_at, problem));
                    }
                }
            }
            history.listed += 1;
            self.list.pass();
        }
        Ok(())
    }
}

fn read_run(job: &LiveJob, item: &Value) -> Result<ListedRun, Problem> {
    let run = ListedRun::of(&job.wanted.place, item)?;
    if run.name.job() == &*job.wanted.name { Ok(run) } else { Err(IdentityMismatch.at("job")) }
}

//! An observation in a cluster: it pins a bundle and a deadline, and then reads until there is a verdict.
//!
//! `advance` looks at what is known, and says what the controller is to do next.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use runwitness_crds::{
    ExecutionObservationSpec, ExecutionObservationStatus as Status, ExecutionState, Kind,
    MigrationJobIntentStatus,
};

use super::{
    Observation,
    discovery::Found,
    proof::{offered_bundle, superseding_bundle, unrendered_intent},
    reuse::OnRecord,
    status::{self, Pin, Prompts, Stage},
};
use crate::{
    Diagnostic::{self, *},
    Problem,
    base::{
        names::{Digest, ExecutionName},
        units,
    },
    bundle::{Files, retention},
    google::evidence::survey::IgnoredFields,
    job::format,
    proof::{EvidenceSource, receipt::Statement},
    source::{
        expectation::{Expectation, Reviewed, ReviewedKind},
        wanted_job::WantedJob,
    },
    status::{Gate, RENDERED, Report, is_requested},
    witness::{
        execution::{Next, Progress, Reading, Reuse, Step, Target, Verdict},
        history::run_limit_of,
    },
};

pub const FASTEST_POLL: Duration = Duration::from_secs(1);

/// What one reconcile knows.
pub struct Facts<'a> {
    pub spec: &'a ExecutionObservationSpec,
    pub generation: i64,
    pub requested_at: Option<&'a str>,
    pub stored: &'a Status,
    pub now: Timestamp,
    /// The spec has been as it is since this time, or for longer.
    pub unchanged_since: Timestamp,
    /// The intent's status as the cache has it, which may be stale.
    pub cached_intent: Option<MigrationJobIntentStatus>,
    /// The revision in that intent's spec.
    pub intent_revision: Option<String>,
    pub live_intent: Fetched<LiveIntent>,
    /// Whether the cache has the pinned bundle's ConfigMap. It misses one that only lost its labels too.
    pub is_pinned_bundle_cached: bool,
    pub bundle: Fetched<Files>,
    /// What is on record about the execution, once that was asked for.
    pub record: Option<OnRecord>,
    /// What a search for the execution has found.
    pub found: Option<&'a Found>,
    /// For the receipt to record.
    pub ignored: &'a IgnoredFields,
}

/// The intent's status, from the API server.
pub struct LiveIntent {
    pub status: MigrationJobIntentStatus,
    /// Whether it describes the intent and its profile as they are now, once that was asked.
    pub is_current: Option<bool>,
}

/// Something that costs a request, and so is fetched only when an action asks for it.
pub enum Fetched<T> {
    NotAsked,
    Absent,
    Found(T),
}

impl<T> From<Option<T>> for Fetched<T> {
    fn from(found: Option<T>) -> Self {
        found.map_or(Self::Absent, Self::Found)
    }
}

pub enum Action {
    /// Fill in `live_intent`, and ask again.
    FetchIntent,
    /// The same, with its `is_current`. That costs a request more, and only a choice of bundle needs it.
    FetchIntentAndProfile,
    /// Fill in `bundle` from the ConfigMap of this name, and ask again.
    FetchBundle(String),
    /// Fill in `record` for this execution, and ask again. Nobody else may take it until the write is made.
    FetchRecord(ExecutionName),
    Write {
        status: Box<Status>,
        report: Report,
        then: Then,
        /// The statement of a finish that this write makes, even if its verdict is set aside at once.
        finish: Option<Box<Statement>>,
    },
}

impl Action {
    fn finishing(mut self, statement: Statement) -> Self {
        if let Self::Write { finish, .. } = &mut self {
            *finish = Some(Box::new(statement));
        }
        self
    }
}

/// What follows the write.
#[derive(Debug, PartialEq)]
pub enum Then {
    /// Only a change to an object can move it on.
    Rest,
    /// It waits for something that no watch would report.
    TryAgainLater,
    WakeAt(Timestamp),
    /// A read of the polling's target should be under way.
    Read,
}

/// The reads of one budget. It is kept between reconciles, and losing it costs a read and changes no result.
pub struct Polling {
    pub basis: Basis,
    pub target: Arc<Target>,
    progress: Progress,
    /// As the spec has it.
    poll_interval: Duration,
    /// Kept, so that a failed status write loses nothing.
    last: Option<Step>,
    /// When that step was first to be stored. A write that is tried again then has the same receipt.
    finished_at: Option<Timestamp>,
}

/// What a polling was set up for. A read that was started on another basis does not count.
#[derive(Clone, Debug, PartialEq)]
pub struct Basis {
    generation: i64,
    requested_at: Option<String>,
    pin: Pin,
}

impl Polling {
    /// A list that serves many costs little, but brings their verdicts all at once. So it is read twice as often.
    pub fn set_shared(&mut self, is_shared: bool) {
        let interval = if is_shared { self.poll_interval / 2 } else { self.poll_interval };
        self.progress.poll_interval = interval.max(FASTEST_POLL);
    }

    /// `sent_at` is when the read was sent.
    pub fn record(&mut self, reading: Reading, sent_at: Timestamp) -> &Verdict {
        &self.last.insert(self.progress.step(reading, sent_at)).verdict
    }

    /// When the execution ended, as the last read gave it.
    pub fn completed_at(&self) -> Option<Timestamp> {
        self.last.as_ref()?.verdict.completed_at
    }
}

pub fn advance(facts: &Facts<'_>, polling: &mut Option<Polling>) -> Action {
    let mut action = observe(facts, polling);
    let intent = match &facts.live_intent {
        Fetched::Found(live) => Some(&live.status),
        Fetched::NotAsked | Fetched::Absent => facts.cached_intent.as_ref(),
    };
    if let (Action::Write { report, .. }, Some(intent)) = (&mut action, intent)
        && report.gate == Gate::Ready
        && let Some(held) = unrendered_intent(facts.spec, facts.intent_revision.as_deref(), &intent.common)
    {
        *report = held;
    }
    action
}

fn observe(facts: &Facts<'_>, polling: &mut Option<Polling>) -> Action {
    let common = &facts.stored.common;
    let prompts = Prompts {
        is_edited: common.observed_generation != Some(facts.generation),
        is_requested: is_requested(common, facts.requested_at),
    };
    let mut status = status::resume(facts.stored, facts.spec, prompts, facts.now);
    let is_proven = Stage::of(&status) == Stage::Finished && status.state == Some(ExecutionState::Succeeded);
    if Observation::discovers(facts.spec) && !is_proven {
        status.revision_set_at.get_or_insert_with(|| facts.unchanged_since.to_string());
    }
    // Only a hint comes from the cache, which may be behind the bundle that was pinned.
    let may_be_outdated = facts
        .cached_intent
        .as_ref()
        .is_some_and(|intent| superseding_bundle(facts.spec, &status, &intent.bundles).is_some());
    if may_be_outdated && matches!(Stage::of(&status), Stage::Finished | Stage::Superseded) {
        let Some(checked) = against_newest_bundle(facts, status) else { return Action::FetchIntent };
        status = checked;
    }
    if let Some(found) =
        facts.found.filter(|found| found.is_for(facts.spec, &status, facts.cached_intent.as_ref()))
    {
        let Some(record) = &facts.record else { return Action::FetchRecord(found.execution.clone()) };
        let reuse = record.reuse(&found.execution, &facts.spec.source_revision, &status);
        if reuse != Reuse::Certain || Observation::allows_reuse(facts.spec) {
            status = status::about_another(&status, &found.execution);
        }
    }

    let stage = Stage::of(&status);
    polling.take_if(|polling| !matches!(&stage, Stage::Pinned(pin) if polling.basis == facts.basis(pin)));

    let pin = match stage {
        Stage::Finished => return write(status::standing(&status), status, Then::Rest),
        Stage::Superseded => return wait(status, Superseded, Then::Rest),
        Stage::Pinned(pin) => Some(pin),
        Stage::Unpinned => None,
    };
    let observation = match Observation::validate(facts.spec) {
        Ok(observation) => observation,
        Err(problems) => return write(status::invalid(&mut status, problems.first()), status, Then::Rest),
    };
    let Some(execution) = &Observation::execution_of(facts.spec, &status).and_then(ExecutionName::parse)
    else {
        return wait(status, if facts.spec.discover { Discovering } else { WaitingForExecution }, Then::Rest);
    };
    let reconcile = Bound { facts, observation: &observation, execution };
    match pin {
        None => reconcile.pin(status, polling),
        Some(pin) => reconcile.poll(status, &pin, polling),
    }
}

/// Sets a verdict aside if the intent has a newer bundle. `None` means that the intent must be fetched first.
fn against_newest_bundle(facts: &Facts<'_>, status: Status) -> Option<Status> {
    let newest = match &facts.live_intent {
        Fetched::NotAsked if facts.spec.bundle_digest.is_none() => return None,
        Fetched::NotAsked | Fetched::Absent => None,
        Fetched::Found(intent) => superseding_bundle(facts.spec, &status, &intent.status.bundles),
    };
    Some(match newest {
        None => status,
        Some(newest) if status.configuration_matched == Some(true) => status::superseded(&status, newest),
        // It was not seen to run the earlier bundle, so it may have run this one.
        Some(_) => status::reopened(&status),
    })
}

fn write(report: Report, status: Status, then: Then) -> Action {
    Action::Write { status: Box::new(status), report, then, finish: None }
}

fn wait(mut status: Status, awaited: Diagnostic, then: Then) -> Action {
    write(status::blocked(&mut status, Gate::Waiting, &awaited.into()), status, then)
}

impl Facts<'_> {
    fn basis(&self, pin: &Pin) -> Basis {
        Basis {
            generation: self.generation,
            requested_at: self.requested_at.map(str::to_owned),
            pin: pin.clone(),
        }
    }
}

/// A valid observation that names an execution.
struct Bound<'a> {
    facts: &'a Facts<'a>,
    observation: &'a Observation,
    execution: &'a ExecutionName,
}

impl Bound<'_> {
    /// Chooses the bundle and starts the budget. That is stored before anything is read.
    fn pin(&self, mut status: Status, polling: &mut Option<Polling>) -> Action {
        // The cache only saves asking the API server when there is plainly no bundle yet.
        let may_be_offered =
            self.facts.cached_intent.as_ref().is_some_and(|intent| self.offer(intent).is_some());
        let offered = match &self.facts.live_intent {
            Fetched::NotAsked if may_be_offered => return Action::FetchIntentAndProfile,
            Fetched::Found(LiveIntent { is_current: None, .. }) => return Action::FetchIntentAndProfile,
            Fetched::Found(LiveIntent { status, is_current: Some(true) }) => self.offer(status),
            Fetched::Found(_) | Fetched::NotAsked | Fetched::Absent => None,
        };
        let Some(bundle) = offered else { return wait(status, WaitingForBundle, Then::Rest) };
        let target = match self.target(&bundle, &status) {
            Ok(target) => target,
            Err(action) => return action,
        };

        let timeout =
            self.observation.timing.timeout.unwrap_or_else(|| run_limit_of(&target.expected.job.job));
        // A status holds whole seconds. Rounding up keeps the budget from being short.
        let pin = Pin { bundle, deadline: units::next_whole_second(units::after(self.facts.now, timeout)) };
        let report = status::pin(&mut status, &pin, &target);
        *polling = Some(self.start_polling(&pin, target, &status));
        write(report, status, Then::WakeAt(self.facts.now))
    }

    fn poll(&self, mut status: Status, pin: &Pin, kept: &mut Option<Polling>) -> Action {
        let polling = match kept {
            Some(polling) if self.facts.is_pinned_bundle_cached => polling,
            _ => match self.target(&pin.bundle, &status) {
                Ok(target) => kept.get_or_insert_with(|| self.start_polling(pin, target, &status)),
                Err(action) => return action,
            },
        };
        let Some(Step { verdict, next }) = &polling.last else {
            return write(status::standing(&status), status, Then::Read);
        };
        let then = match *next {
            Next::Finished => Then::Rest,
            Next::PollAt(due) if due > self.facts.now => Then::WakeAt(due),
            Next::PollAt(_) => Then::Read,
        };
        status.execution_uid.clone_from(&polling.progress.uid);
        status.reuse_allowed = Observation::allows_reuse(self.facts.spec);
        // Another observation may have taken the execution since this one was pinned.
        let is_taken = match (verdict.state(), self.reuse(&status)) {
            (ExecutionState::Succeeded, Err(fetch)) => return fetch,
            (ExecutionState::Succeeded, Ok(reuse)) => reuse == Reuse::Certain,
            _ => false,
        };
        let verdict =
            &if is_taken { verdict.clone().overruled(ExecutionReused.into()) } else { verdict.clone() };
        let follows_newest = self.facts.spec.bundle_digest.is_none();
        if *next == Next::Finished
            && follows_newest
            && verdict.is_mismatch()
            && status::has_earlier_verdict(&status)
        {
            // It is left over from before the change, and the pipeline has yet to bind the new run.
            status = status::superseded(&status, &pin.bundle);
            return wait(status, Superseded, Then::WakeAt(self.facts.now));
        }
        let now = if *next == Next::Finished {
            *polling.finished_at.get_or_insert(self.facts.now)
        } else {
            self.facts.now
        };
        let report = status::record(&mut status, verdict, *next, now);
        if *next != Next::Finished {
            return write(report, status, then);
        }
        let Some(status) = against_newest_bundle(self.facts, status) else { return Action::FetchIntent };
        let uid = polling.progress.uid.as_deref();
        let statement = Statement::of_verdict(&polling.target, uid, verdict, EvidenceSource::Live, now);
        let action = match Stage::of(&status) {
            Stage::Finished => write(report, status, then),
            Stage::Superseded => wait(status, Superseded, Then::Rest),
            Stage::Unpinned | Stage::Pinned(_) => {
                wait(status, WaitingForBundle, Then::WakeAt(self.facts.now))
            }
        };
        action.finishing(statement)
    }

    fn offer(&self, intent: &MigrationJobIntentStatus) -> Option<Digest> {
        Digest::parse(&offered_bundle(self.facts.spec, intent)?.digest)
    }

    /// What the execution must have run, or what to do since that is not known.
    fn target(&self, digest: &Digest, status: &Status) -> Result<Target, Action> {
        let job = match &self.facts.bundle {
            Fetched::NotAsked => {
                let name =
                    retention::config_map_name(Kind::MigrationJobIntent, &self.observation.intent, digest);
                return Err(Action::FetchBundle(name));
            }
            Fetched::Absent => None,
            Fetched::Found(files) => format::open(files, digest).and_then(|release| release.only_job()),
        };
        let reuse = self.reuse(status)?;
        let reviewed = Reviewed::new(ReviewedKind::Bundle, digest);
        let target = match job {
            Some(job) => self.target_for(job, reviewed.clone(), reuse),
            None if self.will_be_restored(digest) => {
                return Err(wait(status.clone(), WaitingForBundle, Then::TryAgainLater));
            }
            None => Err(BundleUnusable.into()),
        };
        target.map_err(|problem| {
            let (mut status, verdict, now) = (status.clone(), Verdict::unknown(problem), self.facts.now);
            let report = status::record(&mut status, &verdict, Next::Finished, now);
            let mut statement = Statement::without_claims(
                &reviewed,
                self.execution,
                status.execution_uid.as_deref(),
                &verdict,
                now,
            );
            statement.predicate.source_revision = Some(self.observation.source_revision.to_string());
            write(report, status, Then::Rest).finishing(statement)
        })
    }

    fn target_for(&self, job: WantedJob, reviewed: Reviewed, reuse: Reuse) -> Result<Target, Problem> {
        let mut expected = Expectation::of_bundle(job, reviewed, self.observation.rules());
        expected.rules.ignored_fields = self.facts.ignored.paths();
        let mut target = Target::new(expected, self.execution.clone())?;
        target.reuse = reuse;
        Ok(target)
    }

    fn reuse(&self, status: &Status) -> Result<Reuse, Action> {
        if Observation::allows_reuse(self.facts.spec) {
            return Ok(Reuse::Harmless);
        }
        let record = self.facts.record.as_ref().ok_or_else(|| Action::FetchRecord(self.execution.clone()))?;
        Ok(record.reuse(self.execution, &self.observation.source_revision, status))
    }

    /// An intent's current bundle is restored when it is lost, so it is worth waiting for.
    fn will_be_restored(&self, digest: &str) -> bool {
        let Some(intent) = &self.facts.cached_intent else { return false };
        let current = intent.bundles.bundle.as_ref();
        intent.common.is_true(RENDERED) && current.is_some_and(|current| current.reference.digest == digest)
    }

    fn start_polling(&self, pin: &Pin, target: Target, status: &Status) -> Polling {
        let progress = Progress {
            uid: status.execution_uid.clone(),
            deadline: pin.deadline,
            overdue_since: None,
            poll_interval: self.observation.timing.poll_interval.max(FASTEST_POLL),
            await_creation: self.facts.spec.await_creation,
        };
        Polling {
            basis: self.facts.basis(pin),
            target: Arc::new(target),
            poll_interval: progress.poll_interval,
            progress,
            last: None,
            finished_at: None,
        }
    }
}

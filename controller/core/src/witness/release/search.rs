//! Finds a release's migration in its Job's list, newest first.

use jiff::Timestamp;
use runwitness_crds::ExecutionState;

use crate::{
    Diagnostic::*,
    Problem,
    google::{
        evidence::survey::IgnoredFields,
        pages::{Cursor, Listing},
        recording::{Halt, NotRead, Recording},
    },
    source::{
        release::{ExpectedMigration, ExpectedRelease},
        rules::Rules,
        wanted_job::WantedJob,
    },
    witness::{
        comparison::Against,
        execution::{Reading, Verdict},
        history::{ListedRun, LiveJob},
        image::{Holds, ShownImage},
    },
};

/// How many later runs are named.
const NAMED_RUNS: usize = 5;
/// How far back the run before is looked for. It only informs, so it is not worth another page.
const RUNS_BEFORE: usize = 40;

/// A run that has the image, or that was asked for by name.
pub(super) struct Sighting {
    pub run: ListedRun,
    pub images: Vec<ShownImage>,
    pub reading: Reading,
}

pub(super) struct Search<'a> {
    pub release: &'a ExpectedRelease,
    pub expected: &'a ExpectedMigration,
    ignored: &'a IgnoredFields,
    pub job: LiveJob,
    list: Listing,
    /// The newest run with the image and the expected configuration.
    pub migration: Option<Sighting>,
    pub later: LaterRuns,
    pub earlier: EarlierRuns,
}

/// The runs since the migration. If there is none, they are all of the Job's.
#[derive(Default)]
pub(super) struct LaterRuns {
    pub names: Vec<String>,
    pub count: usize,
    /// The newest with the image that failed, and the newest that succeeded.
    pub failure: Option<Sighting>,
    pub success: Option<Sighting>,
    /// One that is running, and that has the image or does not show yet whether it has.
    pub running: Option<ListedRun>,
    /// Why one that has ended may have been a failure of the image.
    pub unclear: Option<Problem>,
    /// Why another may have had the image.
    pub doubt: Option<Problem>,
    /// Whether the one that the Job calls its newest was listed.
    pub has_newest: bool,
}

#[derive(Default)]
pub(super) struct EarlierRuns {
    /// When the first run ended that proves the migration.
    pub first_proven_end: Option<Timestamp>,
    /// The same of any success that may have been it.
    pub first_possible_end: Option<Timestamp>,
    /// The fields that differ from the last success with another image.
    pub changed_fields: Option<Vec<String>>,
    pub have_ended: bool,
}

impl<'a> Search<'a> {
    pub fn new(
        release: &'a ExpectedRelease,
        expected: &'a ExpectedMigration,
        job: LiveJob,
        ignored: &'a IgnoredFields,
    ) -> Self {
        let list = Listing::new(Cursor::executions(&release.place, &expected.job));
        Self {
            release,
            expected,
            ignored,
            job,
            list,
            migration: None,
            later: LaterRuns::default(),
            earlier: EarlierRuns::default(),
        }
    }

    /// How many executions Google has counted and not listed. It is known once the list has ended.
    pub fn missing(&self) -> usize {
        self.job.execution_count.saturating_sub(self.list.passed)
    }

    /// What a run must have: the reviewed Job, or else the Job as it stands.
    pub fn wanted(&self, run: &ListedRun) -> WantedJob {
        if let Some(reviewed) = &self.expected.reviewed {
            return reviewed.job.clone();
        }
        let mut wanted = run.with_own_images(&self.job.wanted);
        self.release.overrides.apply(&mut wanted.job, &self.expected.images);
        wanted
    }

    fn current(&mut self, recording: &mut Recording) -> Result<Option<(ListedRun, Holds)>, Halt> {
        let Some(item) = self.list.current(recording)? else {
            self.earlier.have_ended = true;
            return Ok(None);
        };
        let run = ListedRun::of(&self.release.place, item)?;
        if run.name.job() != &*self.expected.job {
            return Err(IdentityMismatch.at("job").into());
        }
        let holds = Holds::of(run.containers(), &self.expected.images, &self.release.place, recording)?;
        Ok(Some((run, holds)))
    }

    fn judge(&self, run: &ListedRun, rules: &Rules, recording: &Recording) -> Result<Reading, NotRead> {
        run.judge(&self.wanted(run), rules, self.ignored, recording)
    }

    /// Goes through the list until it has the migration, or to the end.
    pub fn find(&mut self, recording: &mut Recording) -> Result<(), Halt> {
        while self.migration.is_none()
            && let Some((run, holds)) = self.current(recording)?
        {
            let is_named = self.expected.execution.as_ref().map(|named| named.short() == run.name.short());
            let is_of_interest = holds.is_yes() || is_named == Some(true);
            let reading =
                is_of_interest.then(|| self.judge(&run, &self.release.rules, recording)).transpose()?;
            self.list.pass();
            self.later.has_newest |= self.job.newest_execution.as_deref() == Some(run.name.short());
            self.earlier.note_possible(&run, &holds);

            let Some(reading) = reading else {
                self.later.add_other(run, holds);
                continue;
            };
            let is_migration = is_named.unwrap_or_else(|| !is_another_kind_of_run(reading.verdict()));
            let sighting = Sighting::new(run, holds, reading);
            if is_migration {
                self.earlier.note_proven(&sighting.run, sighting.reading.verdict());
                self.migration = Some(sighting);
            } else {
                // An override is no proof against a run from before the Job was last changed.
                if self.expected.reviewed.is_none() && sighting.run.state == ExecutionState::Succeeded {
                    self.later.success.take_if(|newer| {
                        self.job.is_origin_of(&newer.run) && !self.job.is_origin_of(&sighting.run)
                    });
                }
                self.later.add(sighting);
            }
        }
        Ok(())
    }

    /// Goes on to the last success with another image, which shows what was changed in between.
    pub fn find_run_before(&mut self, recording: &mut Recording) -> Result<(), Halt> {
        let limit = self.later.count + RUNS_BEFORE;
        self.look_back(recording, |search| {
            search.earlier.changed_fields.is_some() || search.list.passed >= limit
        })
    }

    /// Goes on to a run that proves the migration, and that ended by `time`.
    pub fn find_proof_by(&mut self, time: Timestamp, recording: &mut Recording) -> Result<(), Halt> {
        self.look_back(recording, |search| search.earlier.first_proven_end.is_some_and(|end| end <= time))
    }

    fn look_back(&mut self, recording: &mut Recording, is_done: impl Fn(&Self) -> bool) -> Result<(), Halt> {
        // A pipeline that is run again gives a new time, and the migration of its first run still came first.
        let mut rules = self.release.rules.clone();
        rules.not_before = None;
        while !is_done(self)
            && let Some((run, holds)) = self.current(recording)?
        {
            if run.state == ExecutionState::Succeeded && holds.is_yes() {
                let reading = self.judge(&run, &rules, recording)?;
                self.earlier.note_proven(&run, reading.verdict());
            } else if run.state == ExecutionState::Succeeded && self.earlier.changed_fields.is_none() {
                self.earlier.changed_fields = self.changes_since(&run, recording)?;
            }
            self.earlier.note_possible(&run, &holds);
            self.list.pass();
        }
        Ok(())
    }

    fn changes_since(
        &self,
        before: &ListedRun,
        recording: &Recording,
    ) -> Result<Option<Vec<String>>, NotRead> {
        let Some(Sighting { run, .. }) = &self.migration else { return Ok(None) };
        let then = WantedJob::new(
            self.release.place.clone(),
            self.expected.job.clone(),
            before.execution.configuration.job.clone(),
        );
        let drift =
            run.with_own_images(&then).drift(&run.execution.configuration, Against::Execution, recording)?;
        Ok(Some(drift.paths.into_iter().collect()))
    }
}

/// Whether it is sure that a run of the image is not the one that is looked for. Any other doubt ends the search.
fn is_another_kind_of_run(verdict: &Verdict) -> bool {
    matches!(
        verdict.problem.diagnostic,
        ConfigurationMismatch | OtherImage | StartedByAnother | StartedTooEarly
    )
}

impl Sighting {
    fn new(run: ListedRun, holds: Holds, mut reading: Reading) -> Self {
        let (images, problem) = match holds {
            Holds::Yes(images) => (images, None),
            Holds::No => (Vec::new(), Some(OtherImage.into())),
            Holds::Tag if run.state == ExecutionState::Running => (Vec::new(), Some(EvidenceStale.into())),
            Holds::Tag => (Vec::new(), Some(ImageNotResolved.into())),
            Holds::MaybeChild(problem) => (Vec::new(), Some(problem)),
        };
        if let Some(problem) = problem {
            reading.overrule(problem);
        }
        Self { run, images, reading }
    }
}

impl LaterRuns {
    fn name(&mut self, run: &ListedRun) {
        self.count += 1;
        if self.names.len() < NAMED_RUNS {
            self.names.push(run.name.short().to_owned());
        }
    }

    fn add(&mut self, sighting: Sighting) {
        self.name(&sighting.run);
        match sighting.run.state {
            ExecutionState::Succeeded => _ = self.success.get_or_insert(sighting),
            ExecutionState::Failed | ExecutionState::Cancelled => _ = self.failure.get_or_insert(sighting),
            ExecutionState::Running => _ = self.running.get_or_insert(sighting.run),
            ExecutionState::Unknown => {
                _ = self.unclear.get_or_insert(EvidenceUnsupported.at(sighting.run.name.short()))
            }
        }
    }

    fn add_other(&mut self, run: ListedRun, holds: Holds) {
        self.name(&run);
        let unresolved = ImageNotResolved.at(run.name.short());
        match (holds, run.state) {
            (Holds::Tag, ExecutionState::Running) => _ = self.running.get_or_insert(run),
            (Holds::Tag, ExecutionState::Succeeded) => _ = self.doubt.get_or_insert(unresolved),
            (Holds::Tag, _) => _ = self.unclear.get_or_insert(unresolved),
            (Holds::MaybeChild(problem), _) => _ = self.doubt.get_or_insert(problem),
            (Holds::No | Holds::Yes(_), _) => {}
        }
    }
}

impl EarlierRuns {
    fn note_proven(&mut self, run: &ListedRun, verdict: &Verdict) {
        if verdict.state() == ExecutionState::Succeeded {
            self.first_proven_end = self.first_proven_end.into_iter().chain(run.ended_at).min();
        }
    }

    /// A run with another configuration counts too, since that may have been the reviewed one at the time.
    fn note_possible(&mut self, run: &ListedRun, holds: &Holds) {
        if !run.has_failed() && matches!(holds, Holds::Yes(_) | Holds::Tag) {
            self.first_possible_end = self.first_possible_end.into_iter().chain(run.ended_at).min();
        }
    }
}

//! `spec.discover`: finds a release's execution in the Job's history, so that no pipeline has to bind it.
//!
//! A success stays pinned. After any other verdict the search goes on, since a pipeline that cannot reach the
//! cluster has no other way to try again.

use std::collections::HashMap;

use jiff::Timestamp;
use runwitness_crds::{
    BundleRef, EvidencePolicy, ExecutionObservationSpec, ExecutionObservationStatus as Status,
    ExecutionState, MigrationJobIntentStatus, ReusePolicy,
};

use super::{
    Observation,
    proof::offered_bundle,
    reuse::{OnRecord, Taken, without_project},
    status::Stage,
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        names::{Digest, ExecutionName},
        units,
    },
    bundle::{Files, retention},
    google::{
        compare::{Subject, job_differences},
        evidence::survey::IgnoredFields,
        recording::{Halt, Recording},
    },
    job::format,
    source::{
        expectation::{Expectation, Reviewed, ReviewedKind},
        release::Migration,
        wanted_job::WantedJob,
    },
    witness::{
        claims::ran,
        history::{
            Fit, JobReader, Lack, LiveJob, MigrationComparer, MigrationHistory, MigrationRun, NewestRun,
        },
        image::Has,
        watch::Watch,
    },
};

/// What a search is for.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    subject: Digest,
    pub bundle: BundleRef,
}

pub struct Found {
    pub wanted: Wanted,
    pub execution: ExecutionName,
}

/// What tells this commit's run from any other.
pub struct Search {
    pub migration: Migration,
    revision: String,
    /// When the observation was set to this commit.
    set_at: Timestamp,
    /// Whether another commit's bundle has the same image and configuration.
    repeats_a_bundle: bool,
}

/// What one look at the Job's history came to.
#[derive(Clone, Debug, Default)]
pub struct Discovered {
    pub execution: Option<ExecutionName>,
    /// If no run was found, why it would be wrong to say that none has run.
    pub obstacle: Option<Problem>,
    /// What shows that another look is due. `None` if one is due in any case.
    pub watch: Option<Watch>,
    /// Whether a run could not be judged. A later look may settle that, though the Job shows no change.
    pub has_doubts: bool,
}

impl Wanted {
    /// `None` unless an execution is to be looked for now.
    pub fn of(
        spec: &ExecutionObservationSpec,
        status: &Status,
        intent: Option<&MigrationJobIntentStatus>,
    ) -> Option<Self> {
        let lacks_one = match Stage::of(status) {
            Stage::Unpinned => status.execution_resource_name.is_none(),
            Stage::Pinned(_) => false,
            Stage::Superseded => true,
            Stage::Finished => status.state != Some(ExecutionState::Succeeded),
        };
        if !lacks_one || !Observation::discovers(spec) {
            return None;
        }
        let bundle = offered_bundle(spec, intent?)?;
        Some(Self { subject: Observation::subject_digest(spec), bundle: bundle.clone() })
    }

    /// The intent's bundles for other commits.
    pub fn other_bundles<'a>(&self, intent: &'a MigrationJobIntentStatus) -> Vec<&'a BundleRef> {
        retention::retained(&intent.bundles)
            .filter(|it| it.source_revision != self.bundle.source_revision)
            .collect()
    }
}

impl Found {
    /// Whether it answers what is looked for now, with an execution that has not had this verdict already.
    pub fn is_for(
        &self,
        spec: &ExecutionObservationSpec,
        status: &Status,
        intent: Option<&MigrationJobIntentStatus>,
    ) -> bool {
        let is_judged = Stage::of(status) == Stage::Finished
            && status.execution_resource_name.as_deref() == Some(&self.execution);
        !is_judged && Wanted::of(spec, status, intent).as_ref() == Some(&self.wanted)
    }
}

pub fn job_of(bundle: &BundleRef, files: &Files) -> Option<WantedJob> {
    format::open(files, &bundle.digest)?.only_job()
}

/// Whether a run of one Job could not be told from a run of the other.
fn run_alike(ours: &WantedJob, theirs: &WantedJob) -> bool {
    let mut theirs = theirs.job.clone();
    // An execution records neither of these.
    (theirs.binary_authorization, theirs.template.delay_execution) = (None, false);
    job_differences(&ours.job, &theirs, Subject::Execution, &ours.place).is_empty()
}

impl Search {
    /// `job` is that of the wanted bundle, and `of_other_commits` are those of the intent's other bundles.
    pub fn new(
        wanted: &Wanted,
        observation: &Observation,
        status: &Status,
        job: WantedJob,
        of_other_commits: &[WantedJob],
    ) -> Option<Self> {
        let repeats_a_bundle =
            of_other_commits.iter().any(|other| other.name == job.name && run_alike(&job, other));
        let reviewed = Reviewed::new(ReviewedKind::Bundle, &Digest::parse(&wanted.bundle.digest)?);
        let mut expected = Expectation::of_bundle(job, reviewed, observation.rules());
        // Only the v2 API is listed. The verdict is then reached as for any other execution.
        expected.rules.evidence = EvidencePolicy::Standard;
        Some(Self {
            migration: Migration::of_reviewed(expected),
            revision: observation.source_revision.to_string(),
            set_at: units::timestamp(status.revision_set_at.as_deref()?)?,
            repeats_a_bundle,
        })
    }

    /// Reads the Job, and gives the reader of its history.
    pub fn reader<'a>(
        &'a self,
        ignored: &'a IgnoredFields,
        recording: &Recording,
    ) -> Result<JobReader<MigrationComparer<'a>>, Halt> {
        let migration = &self.migration;
        let job = LiveJob::read(&migration.place, &migration.job, recording)?;
        Ok(JobReader::new(
            job,
            MigrationComparer { migration, other_images: Vec::new(), ordinary_runs: &[], ignored },
        ))
    }

    /// `own` is the observation's status.
    pub fn choose(
        &self,
        history: &MigrationHistory,
        record: &OnRecord,
        own: &Status,
    ) -> Result<Discovered, Lack> {
        let mut takings: HashMap<&str, Vec<Taken<'_>>> = HashMap::new();
        let job = format!("{}/executions/", without_project(&self.migration.full_name()));
        for taken in record.taken(own) {
            if let Some(name) = without_project(taken.execution).strip_prefix(&job) {
                takings.entry(name).or_default().push(taken);
            }
        }
        let mut choice = Choice { search: self, history, takings, since: None };
        let is_repeat = self.repeats_a_bundle
            || history.runs.iter().any(|run| matches_bundle(run) && choice.is_anothers(run));
        choice.since = (is_repeat && self.forbids_reuse() && self.migration.rules.not_before.is_none())
            .then_some(self.set_at);

        let candidates = history.runs.iter().filter(|run| choice.is_candidate(run));
        let chosen = candidates.max_by_key(|run| (history.latest_end(run), run.created_at));
        match chosen.map(|run| run.ended_at) {
            Some(None) => {}
            Some(Some(ended_at)) => history.require_all_at_work_since(ended_at)?,
            None => history.require_back_to(self.migration.rules.not_before.unwrap_or(Timestamp::MIN))?,
        }
        let mut watch = Watch::default();
        watch.add_job(history);
        // A run that the list lacks may be the one to choose.
        let is_list_behind = history.newest_run == NewestRun::NotListedYet;
        let chosen = if is_list_behind { None } else { chosen };
        Ok(Discovered {
            execution: chosen.and_then(|run| history.job.execution(&run.name)),
            obstacle: if chosen.is_none() { choice.obstacle() } else { None },
            watch: (!is_list_behind).then_some(watch),
            has_doubts: history.newest_run != NewestRun::Listed
                || history.missing() > 0
                || history.runs.iter().any(|run| !run.is_running() && doubt_about(run).is_some()),
        })
    }

    fn forbids_reuse(&self) -> bool {
        self.migration.rules.reuse == ReusePolicy::Forbid
    }
}

struct Choice<'a> {
    search: &'a Search,
    history: &'a MigrationHistory,
    /// What is on record, by the short name of the execution.
    takings: HashMap<&'a str, Vec<Taken<'a>>>,
    /// If a commit changes neither image nor configuration, only time can tell its run from the last commit's.
    since: Option<Timestamp>,
}

impl Choice<'_> {
    fn takings_of(&self, run: &MigrationRun) -> &[Taken<'_>] {
        self.takings.get(&*run.name).map_or(&[], Vec::as_slice)
    }

    /// A failure stays with its commit too. A run that did not match another commit's bundle is not that one's.
    fn is_anothers(&self, run: &MigrationRun) -> bool {
        let holds =
            |taken: &Taken<'_>| taken.has_no_verdict || taken.state.is_some_and(ExecutionState::is_final);
        self.search.forbids_reuse()
            && self.takings_of(run).iter().any(|it| it.revision != self.search.revision && holds(it))
    }

    fn is_too_early(&self, run: &MigrationRun) -> bool {
        let has_proved_this =
            |taken: &Taken<'_>| taken.revision == self.search.revision && taken.has_succeeded();
        self.since.is_some_and(|since| run.created_at <= since)
            && !self.takings_of(run).iter().any(has_proved_this)
    }

    fn is_candidate(&self, run: &MigrationRun) -> bool {
        matches_bundle(run)
            && self.search.migration.rules.check(run.created_at, &run.creator).is_ok()
            && !self.is_anothers(run)
            && !self.is_too_early(run)
    }

    /// Why nobody should be told to start the Job. It looks only at the runs since the last that was judged, since
    /// those before it belong to earlier releases.
    fn obstacle(&self) -> Option<Problem> {
        if let Some(unlisted) = ran::unlisted_newest(self.history) {
            return unlisted.finding.problem().cloned();
        }
        let mut recent = self.history.runs.iter().take_while(|run| self.takings_of(run).is_empty());
        let run = recent.find(|run| run.comparison.has_the_jobs_image() != Has::No)?;
        let named = |problem: Problem| {
            let details = [run.name.to_string()]
                .into_iter()
                .chain(problem.fields.into_iter().filter(|it| *it != *run.name));
            problem.diagnostic.at_each(details)
        };
        if run.is_running() && run.comparison.has_the_jobs_image() == Has::Tag {
            return Some(EvidenceStale.at(&*run.name));
        }
        if let Some(doubt) = doubt_about(run) {
            return Some(named(doubt));
        }
        let rule = self.search.migration.rules.check(run.created_at, &run.creator).err();
        Some(named(match run.comparison.fit_to_file.as_deref() {
            // It is the last release's, which had other settings.
            Some(Fit::Different(_)) if rule == Some(StartedTooEarly) => return None,
            Some(Fit::Different(problem)) => problem.clone(),
            _ => rule.unwrap_or(StartedTooEarly).into(),
        }))
    }
}

fn matches_bundle(run: &MigrationRun) -> bool {
    run.comparison.fit_to_file.as_deref() == Some(&Fit::Same)
}

fn doubt_about(run: &MigrationRun) -> Option<Problem> {
    match (run.comparison.has_the_jobs_image(), run.comparison.fit_to_file.as_deref()) {
        (Has::Tag, _) => Some(ImageNotResolved.into()),
        (Has::MaybeChild(problem), _) | (_, Some(Fit::Unknown(problem))) => Some(problem.clone()),
        _ => None,
    }
}

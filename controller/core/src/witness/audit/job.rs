//! A Job and its runs, as its history shows them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{
    location::Location,
    run::{AuditedRun, Configuration, RunAuditor, RunReport},
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::shown,
        image::repository_of,
        json::text_of,
        names::{ExecutionName, Image, Place},
        units,
    },
    google::{
        evidence::survey::{IgnoredFields, Reach},
        pages::{Cursor, Listing},
        recording::{Halt, NotRead, Recording, concluded},
    },
    source::scope::{AuditScope, JobRole, NamedJob},
    witness::{
        claims::scheduled::next_success_due,
        execution::log_url,
        history::{Build, JobHistory, JobReader, Lack, LiveJob, NewestRun, Run, overlaps},
    },
};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobReport {
    #[serde(flatten)]
    pub at: Location,
    pub name: String,
    /// The Job's images as it is now, which may have tags.
    pub images: Vec<String>,
    /// The image of its main container.
    pub build: Option<String>,
    pub commit: Option<String>,
    pub updated_at: Option<Timestamp>,
    /// The run that was created last, however long ago.
    pub last_run: Option<RunReport>,
    pub last_success_at: Option<Timestamp>,
    /// Newest first. Of a Job that was not named, only the last.
    pub executions: Vec<RunReport>,
    /// How many Google has counted and no longer lists.
    pub missing: usize,
    #[serde(skip)]
    pub place: Place,
    /// `None` unless it was named.
    #[serde(skip)]
    pub role: Option<JobRole>,
    /// The run that ended last, apart from those that a Release allows beside its migration.
    #[serde(skip)]
    pub last_ended: Option<RunReport>,
    /// With a timeline, every run that was read. The newest comes first.
    #[serde(skip)]
    pub recent_runs: Vec<RunReport>,
    /// No run that was created after this time can be lacking from `recent_runs`.
    #[serde(skip)]
    complete_back_to: Timestamp,
    /// Whether there is evidence that a missing run is of the time that is audited.
    #[serde(skip)]
    pub is_run_missing: bool,
    #[serde(skip)]
    pub is_running: bool,
    #[serde(skip)]
    pub success_due_at: Option<Timestamp>,
    #[serde(skip)]
    pub left_behind: Option<Problem>,
    /// Each build of `repository` that a run may have migrated. `None` unless every run was seen.
    #[serde(skip)]
    pub migrated: Option<BTreeSet<String>>,
    /// That of its main image.
    #[serde(skip)]
    pub repository: Option<String>,
    #[serde(skip)]
    pub unclassified: BTreeSet<String>,
    #[serde(skip)]
    pub unread: Option<Problem>,
}

/// It keeps its place in the list, so `advance` can be called again once the reads that it asked for are made.
pub struct JobAudit<'a> {
    scope: &'a AuditScope,
    ignored: &'a IgnoredFields,
    name: String,
    named: Option<&'a NamedJob>,
    /// `None` until the Job has been read.
    reader: Option<Result<JobReader<RunAuditor<'a>>, Problem>>,
}

impl<'a> JobAudit<'a> {
    pub(super) fn of_named(
        named: &'a NamedJob,
        job: Option<LiveJob>,
        scope: &'a AuditScope,
        ignored: &'a IgnoredFields,
    ) -> Self {
        let mut audit =
            Self { scope, ignored, name: named.name.to_string(), named: Some(named), reader: None };
        audit.reader = job.map(|job| Ok(audit.reader_of(job)));
        audit
    }

    /// `item` is one of the region's list.
    pub fn of_listed(item: &Value, scope: &'a AuditScope, ignored: &'a IgnoredFields) -> Self {
        let name = shown(text_of(&item["name"]).rsplit('/').next().unwrap_or_default()).to_owned();
        let mut audit = Self { scope, ignored, name, named: None, reader: None };
        audit.reader = Some(LiveJob::of(&scope.place, item).map(|job| audit.reader_of(job)));
        audit
    }

    fn is_migration(&self) -> bool {
        self.named.is_some_and(|named| named.role == JobRole::Migration)
    }

    fn reader_of(&self, job: LiveJob) -> JobReader<RunAuditor<'a>> {
        let cursor = Cursor::executions(&job.wanted.place, &job.wanted.name);
        let wants_many = self.is_migration() || self.scope.since.is_some();
        let cursor = if wants_many { cursor } else { cursor.newest_first_and_alone() };
        JobReader::of_listing(job, RunAuditor::new(self.named, self.ignored), Listing::new(cursor))
    }

    /// What cannot be read is noted in the report, beside all that could be. `horizons` says, for a repository, that
    /// its runs are wanted from before the timeline's start.
    pub fn advance(
        &mut self,
        horizons: &BTreeMap<String, Timestamp>,
        recording: &mut Recording,
    ) -> Result<JobReport, NotRead> {
        if let (Some(named), None) = (self.named, &self.reader) {
            let job = concluded(LiveJob::read(&self.scope.place, &named.name, recording))?;
            job.iter().for_each(|job| recording.forget(&job.request()));
            self.reader = Some(job.map(|job| self.reader_of(job)));
        }
        let is_migration = self.is_migration();
        let mut report = JobReport::unread(&self.scope.place, &self.name, self.named.map(|named| named.role));
        let reader = match &mut self.reader {
            Some(Ok(reader)) => reader,
            unread => return Ok(JobReport { unread: unread.take().and_then(Result::err), ..report }),
        };
        report.describe(&reader.history.job);
        let horizon = report.repository.as_ref().and_then(|repository| horizons.get(repository)).copied();
        let back_to = if is_migration {
            Some(Timestamp::MIN)
        } else {
            horizon.into_iter().chain(self.scope.since).min()
        };
        let read = concluded(read_runs(reader, back_to, recording))?;
        report.add_runs(&reader.history, read == Ok(Edited::No), self.scope.since, self.named);
        report.unread = read.err().or(reader.history.unreadable_run().cloned()).or(report.unread);
        if report.unread.is_some() {
            (report.migrated, report.complete_back_to) = (None, Timestamp::MAX);
        }
        report.unclassified = reader.comparer().unclassified.take();
        report.unclassified.extend(reader.history.job.survey.unclassified(self.ignored, Reach::Everywhere));
        Ok(report)
    }
}

/// Whether the Job was edited while its runs were read. It is not asked unless a run would be accused.
#[derive(PartialEq)]
enum Edited {
    No,
    Yes,
}

/// It reads up to the last success, and further if `back_to` is earlier.
fn read_runs(
    reader: &mut JobReader<RunAuditor<'_>>,
    back_to: Option<Timestamp>,
    recording: &mut Recording,
) -> Result<Edited, Halt> {
    reader.answer(recording, |history| {
        // A run that cannot be read is reported, and hides no older one.
        let lacks_older = |answer| matches!(answer, Err(Lack::OlderHistory));
        let is_short = match back_to {
            Some(time) if time == Timestamp::MIN => !history.is_whole(),
            Some(time) => lacks_older(history.require_back_to(time)),
            None => false,
        };
        if is_short || lacks_older(history.last_success().map(drop)) {
            Err(Lack::OlderHistory)
        } else {
            Ok(())
        }
    })?;
    let history = &reader.history;
    let is_accused = |run: &Run<AuditedRun>| {
        run.comparison.configuration == Configuration::Overridden || run.comparison.is_no_migration
    };
    let was_edited = history.runs.iter().any(is_accused) && history.job.was_edited_meanwhile(recording)?;
    Ok(if was_edited { Edited::Yes } else { Edited::No })
}

impl JobReport {
    fn unread(place: &Place, name: &str, role: Option<JobRole>) -> Self {
        Self {
            at: Location::of(place),
            name: name.to_owned(),
            images: Vec::new(),
            build: None,
            commit: None,
            updated_at: None,
            last_run: None,
            last_success_at: None,
            executions: Vec::new(),
            missing: 0,
            place: place.clone(),
            role,
            last_ended: None,
            recent_runs: Vec::new(),
            complete_back_to: Timestamp::MAX,
            is_run_missing: false,
            is_running: false,
            success_due_at: None,
            left_behind: None,
            migrated: None,
            repository: None,
            unclassified: BTreeSet::new(),
            unread: None,
        }
    }

    pub fn resource(&self) -> String {
        format!("jobs/{}", self.name)
    }

    pub fn runs_since(&self, since: Timestamp) -> impl DoubleEndedIterator<Item = &RunReport> {
        self.recent_runs.iter().filter(move |run| run.created_at >= units::whole_second(since))
    }

    pub fn log_url(&self, run: &RunReport) -> Option<String> {
        let name = self.place.resource(&format!("jobs/{}/executions/{}", self.name, run.name));
        Some(log_url(&self.place, &ExecutionName::parse(&name)?))
    }

    pub(super) fn has_every_run_since(&self, time: Timestamp) -> bool {
        self.complete_back_to <= time
    }

    fn describe(&mut self, job: &LiveJob) {
        let Build { images, main_image, commit } = Build::of(job.wanted.containers(), &job.wanted.job.labels);
        self.repository = main_image.as_deref().and_then(repository_of);
        (self.images, self.build, self.commit) = (images, main_image, commit);
        self.updated_at = job.tally.updated_at.map(units::whole_second);
    }

    /// `may_accuse` is false unless the Job is known to have stayed the same while its runs were read.
    fn add_runs(
        &mut self,
        history: &JobHistory<AuditedRun>,
        may_accuse: bool,
        since: Option<Timestamp>,
        named: Option<&NamedJob>,
    ) {
        let is_migration = self.role == Some(JobRole::Migration);
        let runs: Vec<_> = history.runs.iter().collect();
        // Only a migration must not run twice at once.
        let overlapped = if is_migration { overlaps(&runs) } else { vec![false; runs.len()] };
        let report_of = |at: usize| {
            let (run, compared) = (runs[at], &runs[at].comparison);
            let is_withdrawn = compared.configuration == Configuration::Overridden && !may_accuse;
            RunReport {
                name: run.name.to_string(),
                state: run.state,
                created_at: units::whole_second(run.created_at),
                ended_at: run.ended_at.map(units::whole_second),
                started_by: run.started_by().map(|_| run.creator.clone()),
                overlapped: overlapped[at],
                configuration: if is_withdrawn { Configuration::Unknown } else { compared.configuration },
                fields: compared.fields.clone(),
                build: compared.builds.first().cloned(),
                is_starter_allowed: named.is_none_or(|named| named.rules.allows_starter(&run.creator)),
                // A schedule may start a Job with any arguments.
                is_expected: compared.is_expected || !is_migration,
            }
        };
        let start = since.unwrap_or(Timestamp::MIN);
        let shown = if is_migration { runs.len() } else { runs.len().min(1) };
        for at in (0..shown).filter(|at| runs[*at].created_at >= start) {
            self.executions.push(report_of(at));
            // An unknown field is a finding of its own, and a new run shows its digest in a moment.
            let doubt = runs[at].comparison.doubt.as_deref().filter(|it| it.diagnostic != UnclassifiedField);
            if let Some(doubt) = doubt
                && !runs[at].is_running()
                && self.unread.is_none()
            {
                let details = [runs[at].name.to_string()].into_iter().chain(doubt.fields.clone());
                self.unread = Some(doubt.diagnostic.at_each(details));
            }
        }
        let ended =
            (0..runs.len()).rev().filter(|at| !runs[*at].is_running() && !runs[*at].comparison.is_side_run);
        self.last_ended =
            ended.max_by_key(|at| runs[*at].ended_at.unwrap_or(runs[*at].created_at)).map(report_of);
        self.last_run = (!runs.is_empty()).then(|| report_of(0));
        self.last_success_at = history.last_success().ok().flatten().map(units::whole_second);
        self.is_running = runs.iter().any(|run| run.is_running());
        if since.is_some() {
            self.recent_runs = (0..runs.len()).map(report_of).collect();
        }
        if let Some(JobRole::Scheduled { success_within: Some(within) }) = self.role {
            self.success_due_at = next_success_due(within, history).ok();
        }
        // A run that was not seen may have been a success.
        if history.newest_run != NewestRun::Listed || history.unreadable_run().is_some() {
            (self.last_ended, self.success_due_at) = (None, None);
        }
        match &history.newest_run {
            NewestRun::Listed | NewestRun::Deleted => self.count_missing_runs(history, may_accuse, start),
            NewestRun::NotListedYet => {
                self.unread = Some(ListIsBehind.at_all(history.job.tally.newest_run.clone()))
            }
            NewestRun::Unread(problem) => self.unread = Some(problem.clone()),
        }
    }

    fn count_missing_runs(&mut self, history: &JobHistory<AuditedRun>, may_accuse: bool, since: Timestamp) {
        if history.newest_run == NewestRun::Listed {
            let oldest = history.runs.last().map_or(Timestamp::MAX, |run| run.created_at);
            self.complete_back_to = match (history.is_whole(), history.missing()) {
                (true, 0) => Timestamp::MIN,
                (true, _) => Timestamp::MAX,
                (false, _) => oldest,
            };
        }
        if self.role != Some(JobRole::Migration) {
            return;
        }
        self.missing = history.missing();
        self.is_run_missing = self.missing > 0 && is_one_missing_since(history, since);
        if self.missing == 0 {
            self.migrated = self.repository.as_ref().and_then(|it| migrated_builds(history, it, may_accuse));
        }
    }
}

/// Google prunes the oldest runs. So while an earlier run is listed, only the newest is known to be of this time.
fn is_one_missing_since(history: &JobHistory<AuditedRun>, since: Timestamp) -> bool {
    let newest_created_at = history.job.tally.newest_run_created_at.unwrap_or(Timestamp::MAX);
    let is_newest_missing = history.newest_run != NewestRun::Listed && newest_created_at >= since;
    let may_be_of_this_time = history.job.tally.newest_run.is_none() || newest_created_at >= since;
    is_newest_missing || (may_be_of_this_time && history.runs.iter().all(|run| run.created_at >= since))
}

/// `None` if a run shows only a tag of the repository, since that may have been any build.
fn migrated_builds(
    history: &JobHistory<AuditedRun>,
    repository: &str,
    may_accuse: bool,
) -> Option<BTreeSet<String>> {
    let is_migration =
        |run: &&Run<AuditedRun>| run.has_succeeded() && !(may_accuse && run.comparison.is_no_migration);
    let migrations = history.runs.iter().filter(is_migration);
    let builds: BTreeSet<&str> = migrations.flat_map(|run| &run.comparison.builds).map(|it| &**it).collect();
    let is_tag =
        |image: &&str| Image::parse(image).is_none() && repository_of(image).as_deref() == Some(repository);
    (!builds.iter().any(is_tag)).then(|| builds.into_iter().map(str::to_owned).collect())
}

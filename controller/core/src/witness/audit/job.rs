//! A Job's runs, as its history shows them.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use runwitness_crds::{ExecutionState, template::Container};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::shown,
        image::{ImageRef, in_one_spelling, repository_of},
        json::text_of,
        names::Image,
        units,
    },
    google::{
        evidence::survey::{IgnoredFields, Reach},
        pages::{Cursor, Listing},
        recording::{Halt, NotRead, Recording, concluded},
    },
    source::{
        images::is_sidecar,
        scope::{AuditScope, NamedJob},
        wanted_job::WantedJob,
    },
    witness::history::{
        Baseline, Comparer, Fit, JobHistory, JobReader, Lack, Likeness, ListedRun, LiveJob, NewestRun, Run,
        overlaps,
    },
};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobReport {
    pub name: String,
    /// Newest first. Of a Job that was not named, only the last.
    pub executions: Vec<RunReport>,
    /// How many Google has counted and no longer lists.
    pub missing: usize,
    /// Whether there is evidence that one of those is of the time that is audited.
    #[serde(skip)]
    pub is_run_missing: bool,
    #[serde(skip)]
    pub is_named: bool,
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

/// One is kept for every run of the region. Each text of its own splits up the heap, and slows all later work.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReport {
    pub name: String,
    pub state: ExecutionState,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub started_by: Option<Arc<str>>,
    pub overlapped: bool,
    pub configuration: Configuration,
    /// The paths that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    #[serde(skip)]
    pub is_starter_allowed: bool,
}

/// How a run compares with its file, or with the Job if there is no file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Configuration {
    AsDeclared,
    Different,
    /// It has what the Job says now, which is not to say that anyone reviewed that.
    AsTheJob,
    Overridden,
    Unknown,
}

struct AuditedRun {
    configuration: Configuration,
    fields: Vec<String>,
    /// Why it could not be compared.
    doubt: Option<Box<Problem>>,
    /// The images of its main containers, if it succeeded.
    builds: Vec<String>,
    /// It is no ordinary run, and the Job has not changed since. So it surely was no migration.
    is_no_migration: bool,
}

struct RunAuditor<'a> {
    reviewed: Option<&'a WantedJob>,
    ignored: &'a IgnoredFields,
    /// The unknown fields of all runs. They are the same in most, so no run keeps its own.
    unclassified: RefCell<BTreeSet<String>>,
}

impl Comparer for RunAuditor<'_> {
    type Comparison = AuditedRun;

    fn compare(&self, job: &LiveJob, run: &ListedRun, recording: &Recording) -> Result<AuditedRun, NotRead> {
        self.unclassified
            .borrow_mut()
            .extend(run.execution.survey.unclassified(self.ignored, Reach::Everywhere));
        let is_job_unchanged = job.is_unchanged_since(run.created_at);
        let fit = match self.reviewed {
            Some(reviewed) => run.fit_to(&with_any_build(reviewed, run), self.ignored, recording)?,
            None => run.fit_to(&run.with_own_images(&job.wanted), self.ignored, recording)?,
        };
        let mut is_no_migration = false;
        if is_job_unchanged && matches!(fit, Fit::Different(_)) {
            let baseline = Baseline {
                job: self.reviewed.unwrap_or(&job.wanted),
                is_reviewed: self.reviewed.is_some(),
                is_job_newer: false,
                overrides: &Default::default(),
                allowed: &Default::default(),
                ignored: self.ignored,
            };
            is_no_migration = baseline.compare(run, recording)?.likeness == Likeness::Different;
        }
        let (configuration, fields, doubt) = match (fit, self.reviewed) {
            (Fit::Same, Some(_)) => (Configuration::AsDeclared, Vec::new(), None),
            (Fit::Same, None) => (Configuration::AsTheJob, Vec::new(), None),
            (Fit::Different(problem), Some(_)) => (Configuration::Different, problem.fields, None),
            (Fit::Different(problem), None) if is_job_unchanged => {
                (Configuration::Overridden, problem.fields, None)
            }
            (Fit::Different(problem), None) => (Configuration::Unknown, problem.fields, None),
            (Fit::Unknown(doubt), _) => (Configuration::Unknown, Vec::new(), Some(Box::new(doubt))),
        };
        let mut builds = Vec::new();
        if run.state == ExecutionState::Succeeded {
            builds
                .extend(main_containers(run.containers()).map(|container| in_one_spelling(&container.image)));
        }
        Ok(AuditedRun { configuration, fields, doubt, builds, is_no_migration })
    }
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

    fn reader_of(&self, job: LiveJob) -> JobReader<RunAuditor<'a>> {
        let reviewed = self.named.and_then(|named| named.reviewed.as_ref());
        let auditor = RunAuditor { reviewed, ignored: self.ignored, unclassified: RefCell::default() };
        let cursor = Cursor::executions(&job.wanted.place, &job.wanted.name);
        let cursor = if self.named.is_some() { cursor } else { cursor.of_newest() };
        JobReader::of_listing(job, auditor, Listing::new(cursor))
    }

    /// What cannot be read is noted in the report, beside all that could be.
    pub fn advance(&mut self, recording: &mut Recording) -> Result<JobReport, NotRead> {
        if let (Some(named), None) = (self.named, &self.reader) {
            let job = concluded(LiveJob::read(&self.scope.place, &named.name, recording))?;
            job.iter().for_each(|job| recording.forget(&job.request()));
            self.reader = Some(job.map(|job| self.reader_of(job)));
        }
        let is_named = self.named.is_some();
        let mut report = JobReport { name: self.name.clone(), is_named, ..JobReport::default() };
        let reader = match &mut self.reader {
            Some(Ok(reader)) => reader,
            unread => return Ok(JobReport { unread: unread.take().and_then(Result::err), ..report }),
        };
        let read = concluded(read_runs(reader, is_named, recording))?;
        report.add_runs(&reader.history, read == Ok(Edited::No), self.scope);
        report.unread = read.err().or(reader.history.unreadable_run().cloned()).or(report.unread);
        if report.unread.is_some() {
            report.migrated = None;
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

fn read_runs(
    reader: &mut JobReader<RunAuditor<'_>>,
    is_named: bool,
    recording: &mut Recording,
) -> Result<Edited, Halt> {
    reader.answer(recording, |history| {
        let has_last_run = !history.runs.is_empty() || history.unreadable_run().is_some();
        if history.is_whole() || (has_last_run && !is_named) { Ok(()) } else { Err(Lack::OlderHistory) }
    })?;
    let history = &reader.history;
    let is_accused = |run: &Run<AuditedRun>| {
        run.comparison.configuration == Configuration::Overridden || run.comparison.is_no_migration
    };
    let was_edited = history.runs.iter().any(is_accused) && history.job.was_edited_meanwhile(recording)?;
    Ok(if was_edited { Edited::Yes } else { Edited::No })
}

impl JobReport {
    /// `may_accuse` is false unless the Job is known to have stayed the same while its runs were read.
    fn add_runs(&mut self, history: &JobHistory<AuditedRun>, may_accuse: bool, scope: &AuditScope) {
        let since = scope.since.unwrap_or(Timestamp::MIN);
        let runs: Vec<_> = history.runs.iter().take(if self.is_named { usize::MAX } else { 1 }).collect();
        for (run, overlapped) in runs.iter().zip(overlaps(&runs)).filter(|(run, _)| run.created_at >= since) {
            let AuditedRun { configuration, fields, doubt, .. } = &run.comparison;
            let is_withdrawn = *configuration == Configuration::Overridden && !may_accuse;
            self.executions.push(RunReport {
                name: run.name.to_string(),
                state: run.state,
                created_at: units::whole_second(run.created_at),
                ended_at: run.ended_at.map(units::whole_second),
                started_by: run.started_by().map(|_| run.creator.clone()),
                overlapped,
                configuration: if is_withdrawn { Configuration::Unknown } else { *configuration },
                fields: fields.clone(),
                is_starter_allowed: scope.rules.allows_starter(&run.creator),
            });
            // An unknown field is a finding of its own, and a new run shows its digest in a moment.
            if let Some(doubt) = doubt.as_deref().filter(|doubt| doubt.diagnostic != UnclassifiedField)
                && !run.is_running()
                && self.unread.is_none()
            {
                let details = [run.name.to_string()].into_iter().chain(doubt.fields.clone());
                self.unread = Some(doubt.diagnostic.at_each(details));
            }
        }
        let containers = history.job.wanted.containers();
        self.repository = main_containers(containers).next().and_then(|main| repository_of(&main.image));
        if !self.is_named {
            return;
        }
        let unlisted = match &history.newest_run {
            NewestRun::Listed | NewestRun::Deleted => None,
            NewestRun::NotListedYet => Some(ListIsBehind.at_all(history.job.tally.newest_run.clone())),
            NewestRun::Unread(problem) => Some(problem.clone()),
        };
        if unlisted.is_some() {
            self.unread = unlisted;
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
    let migrations = history.runs.iter().filter(|run| !(may_accuse && run.comparison.is_no_migration));
    let builds: BTreeSet<_> = migrations.flat_map(|run| &run.comparison.builds).collect();
    let is_tag = |image: &&String| {
        Image::parse(image).is_none() && repository_of(image).as_deref() == Some(repository)
    };
    (!builds.iter().any(is_tag)).then(|| builds.into_iter().cloned().collect())
}

/// A history has many builds. So an image that the file does not pin stands for any of its repository, and a
/// placeholder for any at all.
fn with_any_build(reviewed: &WantedJob, run: &ListedRun) -> WantedJob {
    let mut wanted = reviewed.clone();
    for (container, own) in wanted.job.template.template.containers.iter_mut().zip(run.containers()) {
        let is_any = |declared: ImageRef| {
            declared.digest().is_none() && repository_of(&own.image) == Some(declared.repository)
        };
        if ImageRef::parse(&container.image).is_none_or(is_any) {
            container.image.clone_from(&own.image);
        }
    }
    wanted
}

fn main_containers(containers: &[Container]) -> impl Iterator<Item = &Container> {
    containers.iter().filter(|container| !is_sidecar(container, containers))
}

//! A Job's runs, as its list shows them.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use runwitness_crds::ExecutionState;
use serde::Serialize;
use serde_json::Value;

use crate::{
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
        request::Request,
    },
    source::{
        rules::Rules,
        scope::{AuditScope, NamedJob},
        wanted_job::WantedJob,
    },
    witness::{
        execution::run_facts,
        history::{Fit, ListedRun, LiveJob, Span, overlaps},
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
    #[serde(skip)]
    pub is_named: bool,
    /// Each build of `repository` that a run has migrated. `None` unless every run was seen.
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
    pub configuration: Fit,
    /// The paths that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    #[serde(skip)]
    pub is_starter_allowed: bool,
    #[serde(skip)]
    span: Span,
}

/// It keeps its place in the list, so `advance` can be called again once the reads that it asked for are made.
pub struct JobAudit<'a> {
    scope: &'a AuditScope,
    ignored: &'a IgnoredFields,
    named: Option<&'a NamedJob>,
    job: Option<LiveJob>,
    list: Option<Listing>,
    report: JobReport,
    /// The images of the runs that succeeded.
    succeeded: BTreeSet<String>,
}

impl<'a> JobAudit<'a> {
    pub(super) fn of_named(
        named: &'a NamedJob,
        job: Option<LiveJob>,
        scope: &'a AuditScope,
        ignored: &'a IgnoredFields,
    ) -> Self {
        let report = JobReport { name: named.name.to_string(), is_named: true, ..JobReport::default() };
        Self { scope, ignored, named: Some(named), job, list: None, report, succeeded: BTreeSet::new() }
    }

    /// `item` is one of the region's list.
    pub fn of_listed(item: &Value, scope: &'a AuditScope, ignored: &'a IgnoredFields) -> Self {
        let job = LiveJob::of(&scope.place, item);
        let name = shown(text_of(&item["name"]).rsplit('/').next().unwrap_or_default()).to_owned();
        let report = JobReport { name, unread: job.as_ref().err().cloned(), ..JobReport::default() };
        Self { scope, ignored, named: None, job: job.ok(), list: None, report, succeeded: BTreeSet::new() }
    }

    /// What cannot be read is noted in the report, beside all that could be.
    pub fn advance(&mut self, recording: &mut Recording) -> Result<JobReport, NotRead> {
        if let Err(problem) = concluded(self.read_runs(recording))? {
            self.report.unread = Some(problem);
            self.withdraw_accusations();
        }
        let mut report = std::mem::take(&mut self.report);
        let spans: Vec<_> = report.executions.iter().map(|run| run.span).collect();
        for (run, overlapped) in report.executions.iter_mut().zip(overlaps(&spans)) {
            run.overlapped = overlapped;
        }
        report.executions.retain(|run| run.span.from >= self.scope.since.unwrap_or(Timestamp::MIN));

        let Some(job) = &self.job else { return Ok(report) };
        report.unclassified.extend(job.survey.unclassified(self.ignored, Reach::Everywhere));
        report.repository = main_repository(&job.wanted);
        let is_whole = report.is_named && report.unread.is_none() && report.missing == 0;
        let builds = std::mem::take(&mut self.succeeded);
        // A run that shows only a tag may have been any build.
        let are_known = |repository: &String| {
            !builds.iter().any(|image| {
                Image::parse(image).is_none() && repository_of(image).as_ref() == Some(repository)
            })
        };
        if is_whole && report.repository.as_ref().is_some_and(are_known) {
            report.migrated = Some(builds);
        }
        Ok(report)
    }

    fn read_runs(&mut self, recording: &mut Recording) -> Result<(), Halt> {
        let place = &self.scope.place;
        if let (Some(named), None) = (self.named, &self.job) {
            self.job = Some(LiveJob::read(place, &named.name, recording)?);
            recording.forget(&Request::job(place, &named.name));
        }
        let Some(job) = &self.job else { return Ok(()) };
        let (cursor, is_named) = (Cursor::executions(place, &job.wanted.name), self.named.is_some());
        let list =
            self.list.get_or_insert_with(|| Listing::new(if is_named { cursor } else { cursor.of_newest() }));
        while (is_named || list.passed == 0)
            && let Some(item) = list.current(recording)?
        {
            match ListedRun::of(place, item) {
                Ok(run) => {
                    let (configuration, fields) = match self.named.and_then(|named| named.reviewed.as_ref()) {
                        Some(reviewed) => {
                            run.fit_to(&with_any_build(reviewed, &run), self.ignored, recording)?
                        }
                        None => job.fit_of(&run, self.ignored, recording)?,
                    };
                    if run.state == ExecutionState::Succeeded {
                        self.succeeded
                            .extend(run.execution.images().iter().map(|image| in_one_spelling(image)));
                    }
                    self.report
                        .unclassified
                        .extend(run.execution.survey.unclassified(self.ignored, Reach::Everywhere));
                    self.report.add_run(&run, configuration, fields, &self.scope.rules);
                }
                Err(problem) => self.report.unread = Some(problem),
            }
            list.pass();
        }
        if is_named {
            self.report.missing = job.execution_count.saturating_sub(list.passed);
        }
        // The Job was read before its runs, and one of them may have come from a later version.
        let accuses = self.report.executions.iter().any(|run| run.configuration == Fit::Overridden);
        if accuses && !job.is_same_as(&LiveJob::read(place, &job.wanted.name, recording)?) {
            self.withdraw_accusations();
        }
        Ok(())
    }

    fn withdraw_accusations(&mut self) {
        for run in self.report.executions.iter_mut().filter(|run| run.configuration == Fit::Overridden) {
            run.configuration = Fit::Unknown;
        }
    }
}

impl JobReport {
    fn add_run(&mut self, run: &ListedRun, configuration: Fit, fields: Vec<String>, rules: &Rules) {
        let last_starter = self.executions.last().and_then(|last| last.started_by.as_ref());
        let started_by = run_facts::started_by(&run.execution).map(|starter| match last_starter {
            Some(shared) if **shared == *starter => shared.clone(),
            _ => Arc::from(starter),
        });
        self.executions.push(RunReport {
            name: run.name.short().to_owned(),
            state: run.state,
            created_at: units::whole_second(run.created_at),
            ended_at: run.ended_at.map(units::whole_second),
            started_by,
            overlapped: false,
            configuration,
            fields,
            is_starter_allowed: rules.allows_starter(&run.execution.creator),
            span: run.span(),
        });
    }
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

/// That of the first container which no other waits for, as one would for a proxy.
fn main_repository(job: &WantedJob) -> Option<String> {
    let containers = job.containers();
    let is_awaited = |name: &String| containers.iter().any(|other| other.depends_on.contains(name));
    repository_of(&containers.iter().find(|container| !is_awaited(&container.name))?.image)
}

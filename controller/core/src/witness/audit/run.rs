//! How one run compares with its Job, or with its file.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use runwitness_crds::ExecutionState;
use serde::Serialize;

use crate::{
    Problem,
    base::image::{ImageRef, in_one_spelling, repository_of},
    google::{
        evidence::{
            self,
            survey::{IgnoredFields, Reach},
        },
        recording::{NotRead, Recording},
    },
    source::{scope::NamedJob, wanted_job::WantedJob},
    witness::history::{Baseline, Comparer, Fit, Likeness, ListedRun, LiveJob, main_containers},
};

/// One is kept for every run of the region, so what many runs have in common is shared.
#[derive(Clone, Debug, Serialize)]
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
    /// The image of its main container.
    pub build: Option<Arc<str>>,
    #[serde(skip)]
    pub is_starter_allowed: bool,
    /// A Release declares or allows its overrides.
    #[serde(skip)]
    pub is_expected: bool,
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

pub(super) struct AuditedRun {
    pub configuration: Configuration,
    pub fields: Vec<String>,
    /// Why it could not be compared.
    pub doubt: Option<Box<Problem>>,
    /// The images of its main containers.
    pub builds: Vec<Arc<str>>,
    /// It is no ordinary run, and the Job has not changed since. So it surely was no migration.
    pub is_no_migration: bool,
    pub is_expected: bool,
    /// It has the overrides of a run that a Release allows beside the migration, such as a check.
    pub is_side_run: bool,
}

pub(super) struct RunAuditor<'a> {
    named: Option<&'a NamedJob>,
    ignored: &'a IgnoredFields,
    /// The unknown fields of all runs. They are the same in most, so no run keeps its own.
    pub unclassified: RefCell<BTreeSet<String>>,
    /// Most runs have their neighbour's image.
    last_image: RefCell<Spellings>,
    /// The configuration of the last run that matched. Comparing is most of an audit's work, and most runs repeat it.
    last_match: RefCell<Option<evidence::Configuration>>,
}

#[derive(Default)]
struct Spellings {
    as_google_wrote_it: String,
    ours: Arc<str>,
}

impl<'a> RunAuditor<'a> {
    pub fn new(named: Option<&'a NamedJob>, ignored: &'a IgnoredFields) -> Self {
        Self {
            named,
            ignored,
            unclassified: RefCell::default(),
            last_image: RefCell::default(),
            last_match: RefCell::default(),
        }
    }

    /// `None` unless the image is well formed, since it is shown.
    fn spelled(&self, image: &str) -> Option<Arc<str>> {
        let mut last = self.last_image.borrow_mut();
        if last.as_google_wrote_it != image || image.is_empty() {
            ImageRef::parse(image)?;
            *last = Spellings { as_google_wrote_it: image.to_owned(), ours: in_one_spelling(image).into() };
        }
        Some(last.ours.clone())
    }
}

impl Comparer for RunAuditor<'_> {
    type Comparison = AuditedRun;

    fn compare(&self, job: &LiveJob, run: &ListedRun, recording: &Recording) -> Result<AuditedRun, NotRead> {
        let unclassified = run.execution.survey.unclassified(self.ignored, Reach::Everywhere);
        let configuration = &run.execution.configuration;
        let repeats_a_match =
            unclassified.is_empty() && self.last_match.borrow().as_ref() == Some(configuration);
        self.unclassified.borrow_mut().extend(unclassified);
        let reviewed = self.named.and_then(|named| named.reviewed.as_ref());
        let is_job_unchanged = job.is_unchanged_since(run.created_at);
        let fit = match reviewed {
            _ if repeats_a_match => Fit::Same,
            Some(reviewed) => run.fit_to(&with_any_build(reviewed, run), self.ignored, recording)?,
            None => run.fit_to(&run.with_own_images(&job.wanted), self.ignored, recording)?,
        };
        if fit == Fit::Same && !repeats_a_match {
            self.last_match.replace(Some(configuration.clone()));
        }
        let (no_overrides, none_allowed) = Default::default();
        let overrides = self.named.map_or(&no_overrides, |named| &named.overrides);
        let mut likeness = None;
        if matches!(fit, Fit::Different(_)) && (is_job_unchanged || reviewed.is_some()) {
            let baseline = Baseline {
                job: reviewed.unwrap_or(&job.wanted),
                is_reviewed: reviewed.is_some(),
                is_job_newer: false,
                overrides,
                allowed: self.named.map_or(&none_allowed, |named| &named.allowed),
                ignored: self.ignored,
            };
            likeness = Some(baseline.compare(run, recording)?);
        }
        let is_side_run = likeness.as_ref().is_some_and(|it| it.likeness == Likeness::Allowed);
        let is_as_declared =
            likeness.as_ref().is_some_and(|it| it.fields.is_empty()) && !overrides.is_empty();
        let is_different = likeness.is_some_and(|it| it.likeness == Likeness::Different);
        let (configuration, fields, doubt) = match (fit, reviewed) {
            (Fit::Same, Some(_)) => (Configuration::AsDeclared, Vec::new(), None),
            (Fit::Same, None) => (Configuration::AsTheJob, Vec::new(), None),
            (Fit::Different(problem), Some(_)) => (Configuration::Different, problem.fields, None),
            (Fit::Different(problem), None) if is_job_unchanged => {
                (Configuration::Overridden, problem.fields, None)
            }
            (Fit::Different(problem), None) => (Configuration::Unknown, problem.fields, None),
            (Fit::Unknown(doubt), _) => (Configuration::Unknown, Vec::new(), Some(Box::new(doubt))),
        };
        Ok(AuditedRun {
            configuration,
            fields,
            doubt,
            builds: main_containers(run.containers()).filter_map(|it| self.spelled(&it.image)).collect(),
            is_no_migration: is_job_unchanged && (is_different || is_side_run),
            is_expected: is_side_run || is_as_declared,
            is_side_run,
        })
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

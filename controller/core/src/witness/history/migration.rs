//! What a release wants to know of each run of its Job.

use runwitness_crds::{ExecutionState, OrdinaryRun};

use super::{
    job::{Comparer, JobHistory},
    likeness::{Baseline, Compared, Likeness},
    listed_run::{Fit, ListedRun},
    live_job::LiveJob,
    run::Run,
};
use crate::{
    google::{
        evidence::survey::IgnoredFields,
        recording::{NotRead, Recording},
    },
    source::{images::GivenImage, release::Migration, wanted_job::WantedJob},
    witness::{
        execution::require_usable,
        image::{Has, HeldImages},
    },
};

pub type MigrationHistory = JobHistory<RunOfRelease>;
pub type MigrationRun = Run<RunOfRelease>;

#[derive(Clone, Debug)]
pub struct RunOfRelease {
    /// Of the images that the Job must have.
    pub images: HeldImages,
    /// Of the release's other images.
    other_images: HeldImages,
    pub likeness: Likeness,
    /// The paths at which it differs from the declared migration, apart from its images.
    pub fields: Vec<String>,
    /// The declared variables that it was started with, and that its Job does not give that value.
    pub overridden_variables: Vec<String>,
    /// How it compares with the whole reviewed file. `None` without a file, and for a run of another image.
    pub fit_to_file: Option<Box<Fit>>,
}

impl RunOfRelease {
    /// Whether it has every image that the Job must have, and one of them where the migration runs.
    pub fn has_the_jobs_image(&self) -> Has<'_> {
        match self.images.all() {
            Has::Yes if self.images.main_image().is_none() => Has::No,
            has => has,
        }
    }

    pub fn has_an_image_of_the_release(&self) -> Has<'_> {
        match (self.images.any_as_main(), self.other_images.any_as_main()) {
            (Has::No, other) | (_, other @ Has::Yes) => other,
            (own, _) => own,
        }
    }
}

pub struct MigrationComparer<'a> {
    pub migration: &'a Migration,
    /// The release's images that the Job need not have.
    pub other_images: Vec<GivenImage>,
    pub ignored: &'a IgnoredFields,
    /// The runs that an earlier look found ordinary, while the Job was still as they had it.
    pub ordinary_runs: &'a [OrdinaryRun],
}

impl Comparer for MigrationComparer<'_> {
    type Comparison = RunOfRelease;

    fn compare(
        &self,
        job: &LiveJob,
        run: &ListedRun,
        recording: &Recording,
    ) -> Result<RunOfRelease, NotRead> {
        let Migration { place, overrides, allowed, reviewed, .. } = self.migration;
        let images = HeldImages::of(run.containers(), &self.migration.images, place, recording)?;
        let other_images = HeldImages::of(run.containers(), &self.other_images, place, recording)?;
        let file = match reviewed {
            Some(expected) if images.all() == Has::Yes => Some(&expected.job),
            _ => None,
        };
        let baseline = Baseline {
            job: file.unwrap_or(&job.wanted),
            is_reviewed: file.is_some(),
            is_job_newer: !job.is_unchanged_since(run.created_at),
            overrides,
            allowed,
            ignored: self.ignored,
        };
        let Compared { mut likeness, fields, overridden_variables } = baseline.compare(run, recording)?;
        let remembered = self.ordinary_runs.iter().find(|known| known.uid == run.execution.uid);
        if let Some(known) = remembered
            && baseline.is_job_newer
            && !baseline.is_reviewed
        {
            likeness = likeness.or_remembered(known.kind);
        }
        if likeness.migrates()
            && run.state == ExecutionState::Succeeded
            && let Err(problem) = require_usable(place, &run.name, &run.execution, self.ignored)
        {
            likeness = Likeness::Unclear(Box::new(problem));
        }
        let fit_to_file = file.map(|file| self.fit_to_file(file, run, recording)).transpose()?.map(Box::new);
        Ok(RunOfRelease { images, other_images, likeness, fields, overridden_variables, fit_to_file })
    }

    fn settle_doubts(&self, runs: &mut [MigrationRun]) {
        HeldImages::rule_out_children(runs.iter_mut().map(|run| &mut run.comparison.images));
        HeldImages::rule_out_children(runs.iter_mut().map(|run| &mut run.comparison.other_images));
    }
}

impl MigrationComparer<'_> {
    fn fit_to_file(&self, file: &WantedJob, run: &ListedRun, recording: &Recording) -> Result<Fit, NotRead> {
        let mut declared = file.clone();
        let overrides =
            self.migration.overrides.without_those_of_services([file.containers(), run.containers()]);
        overrides.apply(&mut declared.job);
        run.fit_to(&declared, self.ignored, recording)
    }
}

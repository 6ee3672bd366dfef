//! Finds the Jobs that a release forgot: they still run a build that every service of their repository has left.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{job::JobReport, region::RegionReading};
use crate::{
    Diagnostic::JobLeftBehind,
    Problem,
    base::{
        image::{ImageRef, repository_of, shortened},
        names::Image,
    },
    google::{
        image_index::{self, Shown},
        recording::{NotRead, Recording, concluded},
    },
    witness::history::is_surely_before,
};

/// What the services and worker pools of one project run of one repository.
struct Served<'a> {
    builds: BTreeSet<&'a String>,
    /// When the oldest of their revisions that has a share was deployed.
    moved_on_at: Timestamp,
}

/// Adds the finding to each such Job. Only a Job with a tag may take a read, of the registry.
pub fn mark_left_behind(regions: &mut [RegionReading], recording: &Recording) -> Result<(), NotRead> {
    let mut served: BTreeMap<(&String, String), Served> = BTreeMap::new();
    // A service that could not be read may serve any build.
    let mut projects_in_doubt = BTreeSet::new();
    for region in regions.iter() {
        if !region.unlisted.is_empty() || region.services.iter().any(|service| service.unread.is_some()) {
            projects_in_doubt.insert(&region.at.project);
        }
        for revision in region.services.iter().flat_map(|service| &service.serving) {
            for image in &revision.images {
                let Some(repository) = repository_of(image) else { continue };
                let none = Served { builds: BTreeSet::new(), moved_on_at: Timestamp::MAX };
                let served = served.entry((&region.at.project, repository)).or_insert(none);
                served.builds.insert(image);
                served.moved_on_at = served.moved_on_at.min(revision.deployed_at);
            }
        }
    }
    let problems = NotRead::of_all(regions.iter().flat_map(|region| &region.jobs).map(|job| {
        let of_repository = job.repository.clone().and_then(|it| served.get(&(&job.at.project, it)));
        match of_repository {
            Some(served) if !projects_in_doubt.contains(&job.at.project) => {
                left_behind(job, served, recording)
            }
            _ => Ok(None),
        }
    }))?;
    for (job, problem) in regions.iter_mut().flat_map(|region| &mut region.jobs).zip(problems) {
        job.left_behind = problem;
    }
    Ok(())
}

fn left_behind(job: &JobReport, served: &Served, recording: &Recording) -> Result<Option<Problem>, NotRead> {
    let (Some(run), Some(updated_at), Some(own_image)) = (&job.last_run, job.updated_at, &job.build) else {
        return Ok(None);
    };
    let Some(build) = run.build.as_deref().filter(|build| Image::parse(build).is_some()) else {
        return Ok(None);
    };
    let may_be_served = served.builds.iter().any(|image| *image == build || Image::parse(image).is_none());
    // A Job that was updated after its last run may have the new build already.
    let was_updated = updated_at > run.created_at || !is_surely_before(updated_at, served.moved_on_at);
    if may_be_served || was_updated || job.unread.is_some() {
        return Ok(None);
    }
    // Each run takes the build that the Job's tag names then, so the next run may catch up by itself.
    let has_tag = Image::parse(own_image).is_none();
    if has_tag && run.created_at < served.moved_on_at && !tag_still_names(own_image, build, job, recording)? {
        return Ok(None);
    }
    let builds: Vec<_> = served.builds.iter().map(|image| shortened(image)).collect();
    Ok(Some(JobLeftBehind.at(format!("it ran {}, and they run {}", shortened(build), builds.join(" and ")))))
}

fn tag_still_names(tag: &str, build: &str, job: &JobReport, recording: &Recording) -> Result<bool, NotRead> {
    let named = concluded(image_index::pinned(tag, &job.place, recording))?.ok();
    let Some((named, build)) = named.as_deref().and_then(ImageRef::parse).zip(ImageRef::parse(build)) else {
        return Ok(false);
    };
    let shown = image_index::compare_shown(&named, &build, &job.place, recording)?;
    Ok(matches!(shown, Shown::Itself | Shown::Child))
}

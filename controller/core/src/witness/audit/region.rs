//! What was read in one region, and how its Jobs and services bear on each other.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{job::JobReport, location::Location, rollback::LaterRun, service::ServiceReport};
use crate::{
    Diagnostic::ServesUnmigrated,
    Problem,
    base::{image::repository_of, names::Image},
    source::scope::{Area, AuditScope, JobRole},
};

pub struct RegionReading {
    pub at: Location,
    pub jobs: Vec<JobReport>,
    /// Its worker pools are among these.
    pub services: Vec<ServiceReport>,
    /// The full name of each list that could not be read, and why.
    pub unlisted: Vec<(String, Problem)>,
    pub is_searched: bool,
}

/// For each repository, the time since which its Jobs' runs tell what a rollback would meet.
pub fn earliest_runs_wanted(services: &[ServiceReport]) -> BTreeMap<String, Timestamp> {
    let mut horizons = BTreeMap::new();
    for earlier in services.iter().filter_map(|service| service.earlier_build.as_ref()) {
        let Some(repository) = repository_of(&earlier.build) else { continue };
        let horizon = horizons.entry(repository).or_insert(earlier.first_deployed_at);
        *horizon = earlier.first_deployed_at.min(*horizon);
    }
    horizons
}

impl RegionReading {
    pub fn of(
        scope: &AuditScope,
        mut jobs: Vec<JobReport>,
        mut services: Vec<ServiceReport>,
        unlisted: Vec<(String, Problem)>,
    ) -> Self {
        jobs.sort_by(|a, b| a.name.cmp(&b.name));
        services.sort_by(|a, b| a.name.cmp(&b.name));
        let mut by_repository: BTreeMap<&String, Vec<&JobReport>> = BTreeMap::new();
        for job in &jobs {
            if let Some(repository) = &job.repository {
                by_repository.entry(repository).or_default().push(job);
            }
        }
        if scope.services.is_empty() && !scope.is_whole_region() {
            // Only Jobs were named, so a service is of interest if it may serve one of their images.
            services.retain(|service| {
                service.unread.is_some()
                    || images_by_repository(service).keys().any(|it| by_repository.contains_key(it))
            });
        }
        let were_jobs_read = unlisted.is_empty()
            && (scope.is_whole_region() || !scope.jobs.is_empty())
            && jobs.iter().all(|job| job.repository.is_some() || job.unread.is_none());
        // Many services may serve one build. It is held against the Jobs of its repository only once.
        let mut problems: BTreeMap<Vec<String>, Option<Problem>> = BTreeMap::new();
        for service in &mut services {
            let jobs_of = |repository: &String| by_repository.get(repository).map_or(&[][..], Vec::as_slice);
            for (repository, images) in images_by_repository(service) {
                let problem = problems
                    .entry(images)
                    .or_insert_with_key(|images| unmigrated(images, jobs_of(&repository)));
                service.faults.extend(problem.clone());
            }
            if let Some(earlier) = &mut service.earlier_build {
                let mut jobs = repository_of(&earlier.build).map_or(&[][..], |it| jobs_of(&it)).to_vec();
                jobs.retain(|job| !matches!(job.role, Some(JobRole::Scheduled { .. })));
                let since = earlier.first_deployed_at;
                earlier.migrated_since = later_runs(&jobs, &earlier.build, since);
                earlier.has_every_run =
                    were_jobs_read && jobs.iter().all(|job| job.has_every_run_since(since));
            }
        }
        Self { at: Location::of(&scope.place), jobs, services, unlisted, is_searched: scope.is_searched }
    }

    /// The list of a project's regions stands in the report as a region of its own.
    pub fn of_locations(area: &Area, unread: Option<Problem>) -> Self {
        let list = format!("projects/{}/locations", area.project);
        let unlisted = unread.map(|problem| (list, problem)).into_iter().collect();
        Self {
            at: Location::of_area(area),
            jobs: Vec::new(),
            services: Vec::new(),
            unlisted,
            is_searched: true,
        }
    }
}

/// The images that serve and that have a digest, for each repository that serves.
fn images_by_repository(service: &ServiceReport) -> BTreeMap<String, Vec<String>> {
    let mut images: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for image in service.serving.iter().flat_map(|share| &share.images) {
        if let Some(repository) = repository_of(image) {
            images.entry(repository).or_default().extend(Image::parse(image).map(|_| image.clone()));
        }
    }
    images
}

/// Which of the named Jobs is the migration is not known, so a build that any of them has run is migrated.
fn unmigrated(served: &[String], jobs: &[&JobReport]) -> Option<Problem> {
    let jobs: Vec<_> = jobs.iter().filter(|job| job.role == Some(JobRole::Migration)).collect();
    let builds = jobs.iter().map(|job| job.migrated.as_ref()).collect::<Option<Vec<_>>>()?;
    let image = served.iter().find(|image| !builds.iter().any(|builds| builds.contains(*image)))?;
    let names = jobs.iter().map(|job| format!("by the Job {}", job.name));
    (!jobs.is_empty()).then(|| ServesUnmigrated.at_each([image.clone()].into_iter().chain(names)))
}

/// A run that failed is among them, since it may have done a part of its work.
fn later_runs(jobs: &[&JobReport], earlier_build: &str, since: Timestamp) -> Vec<LaterRun> {
    let mut later = Vec::new();
    for job in jobs {
        let mut builds = BTreeSet::from([earlier_build]);
        for run in job.recent_runs.iter().filter(|run| run.created_at >= since) {
            if let Some(build) = run.build.as_deref().filter(|build| builds.insert(build)) {
                let (execution, build) = (run.name.clone(), build.to_owned());
                later.push(LaterRun { build, execution, state: run.state, created_at: run.created_at });
            }
        }
    }
    later.sort_by_key(|run| run.created_at);
    later
}

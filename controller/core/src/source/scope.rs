//! What `audit` is asked to look at. Every flag, variable and file goes into it, or is refused.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    asked::Asked,
    expectation::Expectation,
    named::Named,
    overrides::{AllowedOverrides, Overrides},
    release::Release,
    rules::Rules,
    wanted_job::WantedJob,
};
use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::names::{Place, ProjectId, Region, ResourceName},
    google::service::{ServiceId, ServiceKind},
};

/// One region of a project, or all of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Area {
    pub project: ProjectId,
    /// `None` for every region.
    pub region: Option<Region>,
}

impl Area {
    pub const EVERY_REGION: &str = "all";

    /// Reads `PROJECT/REGION` or `PROJECT/all`.
    pub fn parse(text: &str) -> Option<Self> {
        let (project, region) = text.split_once('/')?;
        let region = if region == Self::EVERY_REGION { None } else { Some(Region::parse(region)?) };
        Some(Self { project: ProjectId::parse(project)?, region })
    }

    pub fn region_name(&self) -> &str {
        self.region.as_deref().unwrap_or(Self::EVERY_REGION)
    }
}

/// What is audited in one region.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditScope {
    pub place: Place,
    /// With no Job, service or worker pool named, it is the whole region.
    pub jobs: Vec<NamedJob>,
    /// Its worker pools are among these.
    pub services: Vec<ServiceId>,
    /// With it, the audit has a timeline.
    pub since: Option<Timestamp>,
    /// The region came from `--region all`, so what is named need only be in some region.
    pub is_searched: bool,
}

#[derive(Clone, Debug)]
pub struct NamedJob {
    pub name: ResourceName,
    pub role: JobRole,
    /// An image in it that has no digest stands for any build.
    pub reviewed: Option<WantedJob>,
    /// A run that has these is no finding.
    pub overrides: Overrides,
    pub allowed: AllowedOverrides,
    /// Who may start a run.
    pub rules: Rules,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobRole {
    Migration,
    Scheduled { success_within: Option<Duration> },
}

impl NamedJob {
    fn new(name: ResourceName, role: JobRole, rules: &Rules) -> Self {
        let (overrides, allowed) = Default::default();
        Self { name, role, reviewed: None, overrides, allowed, rules: rules.clone() }
    }
}

impl AuditScope {
    pub fn of_region(place: Place) -> Self {
        Self { place, jobs: Vec::new(), services: Vec::new(), since: None, is_searched: false }
    }

    pub fn is_whole_region(&self) -> bool {
        self.jobs.is_empty() && self.services.is_empty()
    }

    /// What is named twice keeps what was said of it first.
    fn add_job(&mut self, job: NamedJob) {
        if self.jobs.iter().all(|known| known.name != job.name) {
            self.jobs.push(job);
        }
    }

    fn add_service(&mut self, kind: ServiceKind, name: ResourceName) {
        if !self.services.iter().any(|known| known.kind == kind && known.name == name) {
            self.services.push(ServiceId { place: self.place.clone(), kind, name });
        }
    }
}

/// The flags and the files of `audit`.
#[derive(Default)]
pub struct AuditRequest {
    /// Each of these is a name, or a full name.
    pub jobs: Vec<String>,
    pub scheduled_jobs: Vec<String>,
    pub services: Vec<String>,
    pub worker_pools: Vec<String>,
    /// Every Job of the files. `jobs` chooses among them, and may name others.
    pub reviewed: Vec<Expectation>,
    pub releases: Vec<Release>,
    pub since: Option<Timestamp>,
}

/// The scopes so far.
#[derive(Default)]
struct Scopes {
    regions: Vec<AuditScope>,
}

impl Scopes {
    fn at(&mut self, place: &Place) -> &mut AuditScope {
        let is_here = |it: &AuditScope| it.place.project == place.project && it.place.region == place.region;
        let position = self.regions.iter().position(is_here).unwrap_or_else(|| {
            self.regions.push(AuditScope::of_region(place.clone()));
            self.regions.len() - 1
        });
        &mut self.regions[position]
    }

    fn add_release(&mut self, release: &Release, rules: &Rules) {
        for migration in &release.migrations {
            let mut job = NamedJob::new(migration.job.clone(), JobRole::Migration, &migration.rules);
            job.rules.add_starters_of(rules);
            job.reviewed = migration.reviewed.as_ref().map(|expected| expected.job.clone());
            // A history has many builds, so the release's own image says nothing of a run.
            job.overrides = Overrides { images: Vec::new(), ..migration.overrides.clone() };
            job.allowed = migration.allowed.clone();
            self.at(&migration.place).add_job(job);
        }
        for job in &release.scheduled_jobs {
            let role = JobRole::Scheduled { success_within: job.success_within };
            self.at(&job.place).add_job(NamedJob::new(job.job.clone(), role, rules));
        }
        for service in &release.services {
            self.at(&service.id.place).add_service(service.id.kind, service.id.name.clone());
        }
    }
}

impl AuditRequest {
    /// `places` are those that `--project` and `--region` give, and each is marked if it came from `--region all`.
    /// If there is none, the files and `asked` say where.
    pub fn resolve(&self, places: &[(Place, bool)], asked: &Asked) -> Result<Vec<AuditScope>, Problem> {
        let mut scopes = Scopes::default();
        self.releases.iter().for_each(|release| scopes.add_release(release, &asked.rules));
        let is_chosen = |job: &&WantedJob| {
            self.jobs.is_empty() || self.jobs.iter().any(|it| *it == *job.name || *it == job.full_name())
        };
        let chosen: Vec<_> = self.reviewed.iter().map(|expected| &expected.job).filter(is_chosen).collect();
        if chosen.is_empty() && !self.reviewed.is_empty() {
            return Err(asked.refuse("job", "the files have none of these Jobs"));
        }
        for job in chosen {
            let named = NamedJob::new(job.name.clone(), JobRole::Migration, &asked.rules);
            scopes.at(&job.place).add_job(NamedJob { reviewed: Some(job.clone()), ..named });
        }

        // Where a name that is not a full one is looked for.
        let of_files: Vec<_> = scopes.regions.iter().map(|scope| (scope.place.clone(), false)).collect();
        let homes = || match (places, &of_files[..]) {
            ([], []) => Ok(vec![(asked.locate("", "")?, false)]),
            ([], [_]) => Ok(of_files.clone()),
            ([], _) => {
                Err(InvalidOption.at("the files are about several regions, so give each other name in full"))
            }
            _ => Ok(places.to_vec()),
        };
        let is_in_a_file = |text: &&String| self.reviewed.iter().any(|it| *it.job.name == **text);
        let migrations: Vec<_> = self.jobs.iter().filter(|text| !is_in_a_file(text)).cloned().collect();
        let scheduled = JobRole::Scheduled { success_within: None };
        for (flag, texts, role) in
            [("job", &migrations, JobRole::Migration), ("scheduled-job", &self.scheduled_jobs, scheduled)]
        {
            for text in texts {
                for (place, name) in locate(text, "jobs", flag, &homes, asked)? {
                    scopes.at(&place).add_job(NamedJob::new(name, role, &asked.rules));
                }
            }
        }
        for (kind, texts) in ServiceKind::ALL.into_iter().zip([&self.services, &self.worker_pools]) {
            for text in texts {
                for (place, name) in locate(text, kind.collection(), kind.flag(), &homes, asked)? {
                    scopes.at(&place).add_service(kind, name);
                }
            }
        }
        if scopes.regions.is_empty() {
            homes()?.iter().for_each(|(place, _)| _ = scopes.at(place));
        }
        for (place, _) in places.iter().filter(|(_, is_searched)| *is_searched) {
            scopes
                .regions
                .iter_mut()
                .filter(|scope| scope.place == *place)
                .for_each(|it| it.is_searched = true);
        }
        if scopes.regions.iter().all(|scope| scope.jobs.is_empty()) && !asked.rules.allows_starter("") {
            return Err(asked.refuse("started-by", "it goes only with --job, or with a Job's file"));
        }
        scopes.regions.iter_mut().for_each(|scope| scope.since = self.since);
        Ok(scopes.regions)
    }
}

/// A full name says where it is. Any other is looked for in each of `homes`.
fn locate(
    text: &str,
    collection: &str,
    flag: &str,
    homes: &impl Fn() -> Result<Vec<(Place, bool)>, Problem>,
    asked: &Asked,
) -> Result<Vec<(Place, ResourceName)>, Problem> {
    let Named { place, name } = Named::parse(text, collection, flag, asked)?;
    match place {
        Some(place) => Ok(vec![(place, name)]),
        None => Ok(homes()?.into_iter().map(|(place, _)| (place, name.clone())).collect()),
    }
}

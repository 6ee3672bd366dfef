//! One look at a whole release. The Job and the services are read side by side.

mod finding;
mod migration;
mod order;
mod search;
mod serving;

use std::time::Duration;

use self::{order::FirstRevision, search::Search, serving::ServiceWitness};
use crate::{
    Diagnostic::*,
    Problem,
    google::{
        evidence::survey::IgnoredFields,
        recording::{Halt, NotRead, Recording, concluded},
        request::Request,
        service::Service,
    },
    source::release::{ExpectedMigration, ExpectedRelease},
    witness::history::LiveJob,
};

pub use finding::{Finding, Standing};
pub use migration::{MigrationFindings, SeenRun};
pub use serving::Serving;

#[derive(Clone, Debug)]
pub struct Findings {
    pub migration: Option<MigrationFindings>,
    /// In the order of the release's services.
    pub services: Vec<ServiceFindings>,
}

#[derive(Clone, Debug)]
pub struct ServiceFindings {
    pub traffic: Serving,
    pub order: Finding,
}

/// It keeps its place in each list, so `advance` can be called again once the reads that it asked for are made.
pub struct Look<'a> {
    release: &'a ExpectedRelease,
    ignored: &'a IgnoredFields,
    search: Option<Search<'a>>,
    is_job_read_again: bool,
    migration: Option<MigrationFindings>,
    services: Vec<ServiceLook<'a>>,
}

struct ServiceLook<'a> {
    witness: ServiceWitness<'a>,
    service: Option<Service>,
    /// Only if `order` is asked for.
    first_revision: Option<FirstRevision>,
    /// Why the list of revisions could not be read to its end.
    unlisted: Option<Finding>,
    traffic: Option<Serving>,
    order: Option<Finding>,
}

impl<'a> Look<'a> {
    /// Every image of the release has its digest.
    pub fn new(release: &'a ExpectedRelease, ignored: &'a IgnoredFields) -> Self {
        let look = |expected| ServiceLook {
            witness: ServiceWitness { release, expected, ignored },
            service: None,
            first_revision: release.asks_order().then(|| FirstRevision::new(expected)),
            unlisted: None,
            traffic: None,
            order: None,
        };
        Self {
            release,
            ignored,
            search: None,
            is_job_read_again: false,
            migration: None,
            services: release.services.iter().map(look).collect(),
        }
    }

    pub fn advance(&mut self, recording: &mut Recording) -> Result<Findings, NotRead> {
        let mut steps = vec![self.conclude_migration(recording)];
        steps.extend(self.services.iter_mut().map(|service| service.conclude(recording)));
        NotRead::of_all(steps)?;

        let mut services = Vec::new();
        for look in &mut self.services {
            if look.order.is_none() {
                look.order =
                    Some(look.judge_order(self.migration.as_ref(), self.search.as_mut(), recording)?);
            }
            services.extend(
                look.traffic
                    .clone()
                    .zip(look.order.clone())
                    .map(|(traffic, order)| ServiceFindings { traffic, order }),
            );
        }
        Ok(Findings { migration: self.migration.clone(), services })
    }

    fn conclude_migration(&mut self, recording: &mut Recording) -> Result<(), NotRead> {
        if let (Some(expected), None) = (&self.release.migration, &self.migration) {
            let found = concluded(self.find_migration(expected, recording))?;
            self.migration =
                Some(found.unwrap_or_else(|problem| MigrationFindings::unread(expected, problem)));
        }
        Ok(())
    }

    fn find_migration(
        &mut self,
        expected: &'a ExpectedMigration,
        recording: &mut Recording,
    ) -> Result<MigrationFindings, Halt> {
        let read_job = |recording: &Recording| LiveJob::read(&self.release.place, &expected.job, recording);
        let search = match &mut self.search {
            Some(search) => search,
            none => none.insert(Search::new(self.release, expected, read_job(recording)?, self.ignored)),
        };
        search.find(recording)?;
        if search.migration.is_some() && expected.reviewed.is_none() {
            // It only informs, so a page that cannot be read is no obstacle.
            let _ = concluded(search.find_run_before(recording))?;
        }
        if search.would_accuse() {
            if !std::mem::replace(&mut self.is_job_read_again, true) {
                recording.forget(&Request::job(&self.release.place, &expected.job));
            }
            if !search.job.is_same_as(&read_job(recording)?) {
                return Err(EvidenceStale.at("the Job is being changed").into());
            }
        }
        Ok(search.findings(recording)?)
    }
}

impl ServiceLook<'_> {
    fn conclude(&mut self, recording: &mut Recording) -> Result<(), NotRead> {
        if self.traffic.is_none() {
            let judged = concluded(self.judge_traffic(recording))?;
            self.traffic =
                Some(judged.unwrap_or_else(|problem| self.witness.hindered(Finding::of_problem(problem))));
        }
        Ok(())
    }

    fn judge_traffic(&mut self, recording: &mut Recording) -> Result<Serving, Halt> {
        let expected = self.witness.expected;
        let read = |recording: &Recording| -> Result<Service, Halt> {
            Ok(Service::read(&expected.id, recording)?
                .ok_or_else(|| NoSuchService.at(expected.id.full_name()))?)
        };
        let service = match &mut self.service {
            Some(service) => service,
            none => {
                let service = none.insert(read(recording)?);
                recording.forget(&expected.id.request());
                service
            }
        };
        let mut listed = Ok(());
        if let (Some(first), None) = (&mut self.first_revision, &self.unlisted) {
            listed = concluded(first.find(expected, recording))
                .map(|found| self.unlisted = found.err().map(Finding::of_problem));
        }
        let judged = concluded(self.witness.judge(service, recording));
        NotRead::of_all([listed, judged.as_ref().map(drop).map_err(Clone::clone)])?;
        let traffic = judged??;

        // The revisions were read after the service, so the two belong together only if it has not changed.
        let again = read(recording)?;
        Ok(if (&again.etag, &again.serving) == (&service.etag, &service.serving) {
            traffic
        } else {
            self.witness.in_flux()
        })
    }

    fn judge_order(
        &self,
        migration: Option<&MigrationFindings>,
        search: Option<&mut Search<'_>>,
        recording: &mut Recording,
    ) -> Result<Finding, NotRead> {
        let (Some(first), Some(migration), Some(traffic)) = (&self.first_revision, migration, &self.traffic)
        else {
            let why = if migration.is_some() { "--order any was given" } else { "No Job was given" };
            return Ok(Finding::new(Standing::NotAsked, why));
        };
        let rests_on = [&migration.ran, &migration.configuration]
            .into_iter()
            .find_map(|it| it.hold_back("The migration is not proven"));
        let obstacle = rests_on
            .or_else(|| traffic.serving.hold_back("The image is not proven to serve"))
            .or_else(|| self.unlisted.clone());
        match (obstacle, search, &self.service) {
            (None, Some(search), Some(service)) => {
                Ok(concluded(first.order(service.routed_at, search, recording))?
                    .unwrap_or_else(Finding::of_problem))
            }
            (obstacle, ..) => Ok(obstacle.unwrap_or_else(|| Finding::of_problem(Internal.into()))),
        }
    }
}

impl Findings {
    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        let of_job = self.migration.iter().flat_map(|it| [&it.ran, &it.configuration]);
        of_job.chain(
            self.services.iter().flat_map(|it| [&it.traffic.serving, &it.traffic.configuration, &it.order]),
        )
    }

    /// What another look could settle, and how long that may take. Nothing mends a migration that is not to be.
    pub fn awaited(&self) -> Option<(&Finding, Duration)> {
        if self.migration.as_ref().is_some_and(|it| matches!(it.ran.standing, Standing::Blocked(_))) {
            return None;
        }
        let limits = self.all().filter_map(|finding| match finding.standing {
            Standing::Awaited(_, limit) => Some((finding, limit)),
            _ => None,
        });
        limits.max_by_key(|(_, limit)| *limit)
    }

    /// Why Google cannot be read at all, if someone must mend that.
    pub fn obstacle_to_reading(&self) -> Option<&Problem> {
        let is_lasting = |problem: &&Problem| {
            matches!(
                problem.diagnostic,
                AccessDenied | AccessBlocked | ApiDisabled | NoCredentials | ProjectNotAllowed
            )
        };
        self.all().filter_map(Finding::problem).find(is_lasting)
    }

    /// Nothing has been read, for this reason.
    pub fn unread(release: &ExpectedRelease, problem: &Problem) -> Self {
        let ignored = IgnoredFields::default();
        let of_service = |expected| {
            let traffic = ServiceWitness { release, expected, ignored: &ignored }
                .hindered(Finding::of_problem(problem.clone()));
            let order =
                if release.asks_order() { Standing::Undecided(problem.clone()) } else { Standing::NotAsked };
            ServiceFindings { traffic, order: Finding::new(order, "Nothing was read") }
        };
        Self {
            migration: release
                .migration
                .as_ref()
                .map(|expected| MigrationFindings::unread(expected, problem.clone())),
            services: release.services.iter().map(of_service).collect(),
        }
    }
}

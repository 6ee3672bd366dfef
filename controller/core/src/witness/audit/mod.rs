//! What is live, and what stands out. It never accuses without evidence: what may have an innocent cause is no finding.

mod finding;
mod job;
mod left_behind;
mod location;
mod named;
mod region;
mod rollback;
mod run;
mod service;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};

pub use finding::AuditFinding;
use jiff::Timestamp;
pub use job::{JobAudit, JobReport};
pub use left_behind::mark_left_behind;
pub use location::Location;
pub use named::NamedJobs;
pub use region::{RegionReading, earliest_runs_wanted};
pub use rollback::EarlierBuild;
pub use run::{Configuration, RunReport};
use serde::Serialize;
pub use service::{RevisionReport, ServiceAudit, ServiceReport};
pub use timeline::Event;

use crate::{Diagnostic::*, Problem, google::service::ServiceKind};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    pub regions: Vec<RegionSummary>,
    pub services: Vec<ServiceReport>,
    pub worker_pools: Vec<ServiceReport>,
    pub jobs: Vec<JobReport>,
    pub findings: Vec<AuditFinding>,
    /// What could not be read. The rest is reported all the same.
    pub unread: Vec<AuditFinding>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RegionSummary {
    #[serde(flatten)]
    pub at: Location,
    /// Everything in it was read.
    pub is_whole: bool,
    /// It was read whole, and has no service, worker pool or Job.
    pub is_empty: bool,
    /// It came from `--region all`.
    #[serde(skip)]
    pub is_searched: bool,
}

impl Audit {
    pub fn of(mut regions: Vec<RegionReading>, now: Timestamp) -> Self {
        regions.sort_by(|a, b| a.at.cmp(&b.at));
        drop_absences_of_a_search(&mut regions);
        let mut audit = Self::default();
        // Each path, with the first resource that has it.
        let mut unclassified = BTreeMap::new();
        for RegionReading { at, jobs, services, unlisted, is_searched } in regions {
            let (unread_before, is_empty) = (audit.unread.len(), jobs.is_empty() && services.is_empty());
            let finding = |resource: String, problem: &Problem| AuditFinding::new(&at, resource, problem);
            let mut note_paths = |paths: &BTreeSet<String>, resource: String| {
                for path in paths {
                    unclassified.entry(path.clone()).or_insert_with(|| (at.clone(), resource.clone()));
                }
            };
            audit.unread.extend(unlisted.into_iter().map(|(list, problem)| finding(list, &problem)));
            for service in services {
                audit.findings.extend(service.faults.iter().map(|fault| finding(service.resource(), fault)));
                audit
                    .unread
                    .extend(service.unread.iter().map(|problem| finding(service.resource(), problem)));
                note_paths(&service.unclassified, service.resource());
                match service.kind {
                    ServiceKind::Service => audit.services.push(service),
                    ServiceKind::WorkerPool => audit.worker_pools.push(service),
                }
            }
            for job in jobs {
                audit.findings.extend(AuditFinding::all_of_job(&job, now));
                audit.unread.extend(job.unread.iter().map(|problem| finding(job.resource(), problem)));
                note_paths(&job.unclassified, job.resource());
                audit.jobs.push(job);
            }
            let is_whole = audit.unread.len() == unread_before;
            audit.regions.push(RegionSummary { at, is_whole, is_empty: is_whole && is_empty, is_searched });
        }
        for (path, (at, resource)) in unclassified {
            let finding = AuditFinding::new(&at, resource, &UnclassifiedField.at(&path));
            audit.findings.push(AuditFinding { fields: vec![path], ..finding });
        }
        audit
    }

    pub fn services_and_pools(&self) -> impl Iterator<Item = &ServiceReport> {
        self.services.iter().chain(&self.worker_pools)
    }

    /// The oldest comes first.
    pub fn timeline(&self, since: Timestamp) -> Vec<Event> {
        timeline::of(self.services_and_pools(), &self.jobs, since)
    }
}

/// With `--region all`, a name is looked for everywhere. It is absent only if no region has it, which is said once.
fn drop_absences_of_a_search(regions: &mut [RegionReading]) {
    let is_absent = |unread: &Option<Problem>| {
        unread.as_ref().is_some_and(|problem| matches!(problem.diagnostic, NoSuchJob | NoSuchService))
    };
    let mut reported = BTreeSet::new();
    for region in regions.iter() {
        reported.extend(region.jobs.iter().filter(|it| !is_absent(&it.unread)).map(JobReport::resource));
        reported
            .extend(region.services.iter().filter(|it| !is_absent(&it.unread)).map(ServiceReport::resource));
    }
    for region in regions.iter_mut().filter(|region| region.is_searched) {
        region.jobs.retain(|job| !is_absent(&job.unread) || reported.insert(job.resource()));
        region.services.retain(|service| !is_absent(&service.unread) || reported.insert(service.resource()));
    }
}

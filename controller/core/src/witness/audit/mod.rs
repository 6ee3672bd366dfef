//! What stands out in a region. It never accuses without evidence: what may have an innocent cause is no finding.

mod job;
mod named;
mod service;

use std::collections::BTreeMap;

pub use job::{Configuration, JobAudit, JobReport, RunReport};
pub use named::NamedJobs;
use serde::Serialize;
pub use service::{ServiceAudit, ServiceReport, Share};

use crate::{
    Diagnostic::{self, *},
    Problem,
    base::{image::repository_of, names::Image},
    source::scope::AuditScope,
};

#[derive(Debug, Serialize)]
pub struct Audit {
    pub services: Vec<ServiceReport>,
    pub jobs: Vec<JobReport>,
    pub findings: Vec<AuditFinding>,
    /// What could not be read. The rest is reported all the same.
    pub unread: Vec<AuditFinding>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditFinding {
    pub diagnostic_code: &'static str,
    pub reason: &'static str,
    /// `jobs/NAME` or `services/NAME`.
    pub resource: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub executions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    pub message: String,
}

impl AuditFinding {
    pub fn new(resource: &str, problem: &Problem) -> Self {
        Self {
            diagnostic_code: problem.diagnostic.code(),
            reason: problem.diagnostic.reason(),
            resource: resource.to_owned(),
            executions: Vec::new(),
            fields: Vec::new(),
            message: problem.to_string(),
        }
    }

    fn of_run(resource: &str, diagnostic: Diagnostic, run: &RunReport, fields: &[String]) -> Self {
        let starter = run.started_by.iter().map(|starter| format!("started by {starter}"));
        let details = [run.name.clone()].into_iter().chain(starter).chain(fields.iter().cloned());
        Self {
            executions: vec![run.name.clone()],
            fields: fields.to_vec(),
            ..Self::new(resource, &diagnostic.at_each(details))
        }
    }
}

impl Audit {
    /// `unread` has the lists that could not be read.
    pub fn of(
        scope: &AuditScope,
        mut jobs: Vec<JobReport>,
        mut services: Vec<ServiceReport>,
        mut unread: Vec<AuditFinding>,
    ) -> Self {
        jobs.sort_by(|a, b| a.name.cmp(&b.name));
        services.sort_by(|a, b| a.name.cmp(&b.name));
        let mut jobs_by_repository: BTreeMap<&String, Vec<&JobReport>> = BTreeMap::new();
        for job in &jobs {
            if let Some(repository) = &job.repository {
                jobs_by_repository.entry(repository).or_default().push(job);
            }
        }
        if scope.services.is_empty() && !scope.is_whole_region() {
            // Only Jobs were named, so a service is of interest if it may serve one of their images.
            services.retain(|service| {
                service.unread.is_some()
                    || service
                        .images_by_repository()
                        .keys()
                        .any(|repository| jobs_by_repository.contains_key(repository))
            });
        }

        let mut findings = Vec::new();
        // Each path, with the first resource that has it.
        let mut unclassified = BTreeMap::new();
        // Many services may serve one build. It is held against the Jobs of its repository only once.
        let mut problems_by_images: BTreeMap<Vec<&String>, Option<Problem>> = BTreeMap::new();
        for service in &services {
            let resource = format!("services/{}", service.name);
            findings.extend(service.fault.iter().map(|fault| AuditFinding::new(&resource, fault)));
            for (repository, mut images) in service.images_by_repository() {
                images.retain(|image| Image::parse(image).is_some());
                let migrating = jobs_by_repository.get(&repository).map_or(&[][..], Vec::as_slice);
                let problem = problems_by_images
                    .entry(images)
                    .or_insert_with_key(|images| unmigrated(images, migrating));
                findings.extend(problem.iter().map(|problem| AuditFinding::new(&resource, problem)));
            }
            unread.extend(service.unread.iter().map(|problem| AuditFinding::new(&resource, problem)));
            service
                .unclassified
                .iter()
                .for_each(|path| _ = unclassified.entry(path).or_insert(resource.clone()));
        }
        for job in &jobs {
            let resource = format!("jobs/{}", job.name);
            if job.is_named {
                findings.extend(of_runs(job, &resource));
            }
            unread.extend(job.unread.iter().map(|problem| AuditFinding::new(&resource, problem)));
            job.unclassified.iter().for_each(|path| _ = unclassified.entry(path).or_insert(resource.clone()));
        }
        for (path, resource) in unclassified {
            findings.push(AuditFinding {
                fields: vec![path.clone()],
                ..AuditFinding::new(&resource, &UnclassifiedField.at(path))
            });
        }
        Self { services, jobs, findings, unread }
    }
}

impl ServiceReport {
    fn images_by_repository(&self) -> BTreeMap<String, Vec<&String>> {
        let mut images: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for image in self.serving.iter().flat_map(|share| &share.images) {
            if let Some(repository) = repository_of(image) {
                images.entry(repository).or_default().push(image);
            }
        }
        images
    }
}

/// `served` are pinned images of the Jobs' repository. Which of the Jobs is the migration is not known, so a build
/// that any of them has run is migrated.
fn unmigrated(served: &[&String], jobs: &[&JobReport]) -> Option<Problem> {
    let builds = jobs.iter().map(|job| job.migrated.as_ref()).collect::<Option<Vec<_>>>()?;
    let image = served.iter().find(|image| !builds.iter().any(|builds| builds.contains(**image)))?;
    let names = jobs.iter().map(|job| format!("by the Job {}", job.name));
    (!jobs.is_empty()).then(|| ServesUnmigrated.at_each([(*image).clone()].into_iter().chain(names)))
}

fn of_runs(job: &JobReport, resource: &str) -> Vec<AuditFinding> {
    let mut findings = Vec::new();
    for run in &job.executions {
        match run.configuration {
            Configuration::Overridden => {
                findings.push(AuditFinding::of_run(resource, RunOverridden, run, &run.fields))
            }
            Configuration::Different => {
                findings.push(AuditFinding::of_run(resource, ConfigurationMismatch, run, &run.fields))
            }
            Configuration::AsDeclared | Configuration::AsTheJob | Configuration::Unknown => {}
        }
        if !run.is_starter_allowed {
            findings.push(AuditFinding::of_run(resource, StartedByAnother, run, &[]));
        }
    }
    let overlapped: Vec<_> =
        job.executions.iter().filter(|run| run.overlapped).map(|run| run.name.clone()).collect();
    if !overlapped.is_empty() {
        let problem = RunsOverlapped.at(format!("{} of {}", overlapped.len(), job.executions.len()));
        findings.push(AuditFinding { executions: overlapped, ..AuditFinding::new(resource, &problem) });
    }
    if job.is_run_missing {
        findings.push(AuditFinding::new(resource, &RunsMissing.at(job.missing.to_string())));
    }
    findings
}

//! The jobs that one bundle holds, and the DeploymentIntent that gathers them.

use std::{collections::BTreeSet, sync::Arc};

use runwitness_crds::DeploymentIntentSpec;

use super::profile_form::{
    bound::{BoundJob, BoundJobs},
    profile::Profile,
};
use crate::{
    Diagnostic::*,
    Problems,
    base::{diagnostic::Findings, names::*, validate},
    job::{declared::DeclaredJob, intent::Intent},
    source::wanted_job::WantedJob,
};

/// One or more jobs at one revision, sorted by logical id.
#[derive(Clone, Debug, PartialEq)]
pub enum JobSet {
    /// All are of the profile form.
    Bound(Box<BoundJobs>),
    /// At least one is of the `job` form, and any other has been written out in it.
    Declared(Box<DeclaredJobs>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredJobs {
    first: DeclaredJob,
    rest: Vec<DeclaredJob>,
}

impl DeclaredJobs {
    pub fn first(&self) -> &DeclaredJob {
        &self.first
    }

    pub fn jobs(&self) -> impl Iterator<Item = &DeclaredJob> {
        std::iter::once(&self.first).chain(&self.rest)
    }
}

impl JobSet {
    /// `profile` is the one that the intents of the profile form refer to.
    pub fn of(profile: Option<&Profile>, intents: Vec<Intent>) -> Result<Self, Problems> {
        let (mut to_bind, mut jobs) = (Vec::new(), Vec::new());
        for intent in intents {
            match intent {
                Intent::Profile(intent) => to_bind.push(*intent),
                Intent::Job(declared) => jobs.push(*declared),
            }
        }
        if !to_bind.is_empty() {
            let bound = BoundJobs::bind(profile.ok_or_else(|| ProfileMissing.at("profileRef"))?, to_bind)?;
            if jobs.is_empty() {
                return Ok(Self::Bound(Box::new(bound)));
            }
            jobs.extend(bound.jobs().map(DeclaredJob::of_bound));
        }

        let mut found = Findings::default();
        found.require(!jobs.is_empty(), NoJobs, "jobs");
        jobs.sort_by(|a, b| a.id.cmp(&b.id));
        let (mut ids, mut names) = (BTreeSet::new(), BTreeSet::new());
        for job in &jobs {
            found.require(ids.insert(&job.id), DuplicateJob, &job.id);
            found.require(names.insert(&job.job.name), DuplicateJobName, &job.id);
            found.require(job.source_revision == jobs[0].source_revision, RevisionMismatch, "sourceRevision");
        }
        let mut jobs = jobs.into_iter();
        found.finish(|| {
            Some(Self::Declared(Box::new(DeclaredJobs { first: jobs.next()?, rest: jobs.collect() })))
        })
    }

    pub fn jobs(&self) -> Vec<WantedJob> {
        match self {
            Self::Bound(bound) => bound.jobs().map(wanted_of_bound).collect(),
            Self::Declared(declared) => declared.jobs().map(DeclaredJob::wanted).collect(),
        }
    }

    /// Where the first job is deployed, and under what name.
    pub fn first_job_name(&self) -> (&Place, &ResourceName) {
        match self {
            Self::Bound(bound) => (&bound.first().place, &bound.first().name),
            Self::Declared(declared) => (&declared.first().place, &declared.first().name),
        }
    }

    /// The job of an intent's own release.
    pub fn only_job(&self) -> Option<WantedJob> {
        let [job] = self.jobs().try_into().ok()?;
        Some(job)
    }
}

fn wanted_of_bound(bound: &BoundJob) -> WantedJob {
    let mut wanted = DeclaredJob::of_bound(bound).wanted();
    wanted.shorthand = Some(Arc::new(bound.clone()));
    wanted
}

/// A validated `DeploymentIntent`.
#[non_exhaustive]
pub struct Deployment {
    pub source_revision: SourceRevision,
    pub members: Vec<ObjectName>,
}

impl Deployment {
    pub fn validate(spec: &DeploymentIntentSpec) -> Result<Self, Problems> {
        let mut found = Findings::default();
        let source_revision = validate::source_revision(&spec.source_revision, &mut found);
        found.require(!spec.job_refs.is_empty(), NoJobs, "jobRefs");
        let names: BTreeSet<_> = spec.job_refs.iter().map(|member| member.name.as_str()).collect();
        found.require(names.len() == spec.job_refs.len(), DuplicateJob, "jobRefs");
        let members =
            found.take(names.into_iter().map(ObjectName::parse).collect(), InvalidLogicalId, "jobRefs");
        found.finish(|| Some(Self { source_revision: source_revision?, members: members? }))
    }

    /// All members, or the names of those that are absent, invalid, or on another revision or profile.
    pub fn gather(&self, find: impl Fn(&str) -> Option<Intent>) -> Result<Vec<Intent>, Problems> {
        let (mut members, mut unfit) = (Vec::new(), Vec::new());
        for name in &self.members {
            let fits = |intent: &Intent| {
                let shares_profile = match (members.iter().find_map(Intent::profile), intent.profile()) {
                    (Some(shared), Some(own)) => shared == own,
                    _ => true,
                };
                *intent.source_revision() == self.source_revision && shares_profile
            };
            match find(name).filter(fits) {
                Some(intent) => members.push(intent),
                None => unfit.push(name.to_string()),
            }
        }
        if unfit.is_empty() { Ok(members) } else { Err(WaitingForMember.at_all(unfit).into()) }
    }
}

//! What `audit` is asked to look at. Every flag, variable and file goes into it, or is refused.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{asked::Asked, expectation::Expectation, rules::Rules, wanted_job::WantedJob};
use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::names::{Place, ResourceName},
};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditScope {
    pub place: Place,
    /// With no Job and no service named, it is the whole region.
    pub jobs: Vec<NamedJob>,
    pub services: Vec<ResourceName>,
    pub since: Option<Timestamp>,
    pub rules: Rules,
}

#[derive(Clone, Debug)]
pub struct NamedJob {
    pub name: ResourceName,
    /// An image in it that has no digest stands for any build.
    pub reviewed: Option<WantedJob>,
}

impl AuditScope {
    /// `reviewed` has every Job of the files. `jobs` chooses among them, and may name others.
    pub fn resolve(
        jobs: &[ResourceName],
        reviewed: Vec<Expectation>,
        since: Option<Timestamp>,
        asked: &Asked,
    ) -> Result<Self, Problem> {
        let has_files = !reviewed.is_empty();
        let chosen: BTreeSet<_> = jobs.iter().collect();
        let wanted = reviewed.into_iter().map(|expected| expected.job);
        let wanted: Vec<_> = wanted.filter(|job| chosen.is_empty() || chosen.contains(&job.name)).collect();
        if has_files && wanted.is_empty() {
            return Err(asked.refuse("job", "the files have none of these Jobs"));
        }
        let place = wanted.first().map_or_else(|| asked.locate("", ""), |job| Ok(job.place.clone()))?;
        if wanted.iter().any(|job| (&job.place.project, &job.place.region) != (&place.project, &place.region))
        {
            return Err(InvalidOption
                .at("the files are about several projects or regions, so choose Jobs with --job"));
        }
        let mut named: Vec<_> =
            wanted.into_iter().map(|job| NamedJob { name: job.name.clone(), reviewed: Some(job) }).collect();
        let mut names: BTreeSet<_> = named.iter().map(|job| job.name.clone()).collect();
        for name in jobs {
            if names.insert(name.clone()) {
                named.push(NamedJob { name: name.clone(), reviewed: None });
            }
        }
        if named.is_empty() && !asked.rules.allows_starter("") {
            return Err(asked.refuse("started-by", "it goes only with --job, or with a Job's file"));
        }
        Ok(Self { place, jobs: named, services: asked.services.clone(), since, rules: asked.rules.clone() })
    }

    pub fn is_whole_region(&self) -> bool {
        self.jobs.is_empty() && self.services.is_empty()
    }
}

//! The Jobs that were named. When they are many, the region's list saves a read of each.

use std::collections::HashMap;

use serde_json::Value;

use super::JobAudit;
use crate::{
    base::{json::text_of, names::ResourceName},
    google::{evidence::survey::IgnoredFields, pages::Cursor},
    source::scope::AuditScope,
    witness::history::LiveJob,
};

/// A region holds 1,000 Jobs by default, which is this many pages. So for more Jobs, the list costs less.
const MOST_READ_ONE_BY_ONE: usize = 20;

pub struct NamedJobs<'a> {
    scope: &'a AuditScope,
    /// Each name, with its Job once the list has shown it.
    listed: HashMap<&'a ResourceName, Option<LiveJob>>,
}

impl<'a> NamedJobs<'a> {
    pub fn of(scope: &'a AuditScope) -> Self {
        Self { scope, listed: scope.jobs.iter().map(|job| (&job.name, None)).collect() }
    }

    /// The list whose items are worth offering.
    pub fn list(&self) -> Option<Cursor> {
        (self.listed.len() > MOST_READ_ONE_BY_ONE).then(|| Cursor::jobs(&self.scope.place))
    }

    pub fn offer(&mut self, item: &Value) {
        let name = text_of(&item["name"]).rsplit('/').next().and_then(ResourceName::parse);
        if let Some(slot) = name.and_then(|name| self.listed.get_mut(&name))
            && let Ok(job) = LiveJob::of(&self.scope.place, item)
        {
            *slot = Some(job);
        }
    }

    /// A Job that the list did not show, for whatever reason, is read by itself. That read then says why.
    pub fn into_audits(mut self, ignored: &'a IgnoredFields) -> impl Iterator<Item = JobAudit<'a>> {
        self.scope.jobs.iter().map(move |named| {
            JobAudit::of_named(named, self.listed.remove(&named.name).flatten(), self.scope, ignored)
        })
    }
}

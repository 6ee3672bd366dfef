//! Gives `--execution` and `--revision` to the Job or the service that each belongs to.

use super::{Resolver, needs};
use crate::{
    Problem,
    base::names::ResourceName,
    source::{
        release::{Migration, ReleasedService},
        wanted_job::WantedJob,
    },
    witness::execution::ExecutionRef,
};

impl Resolver<'_> {
    pub(super) fn name_the_execution(&self, migrations: &mut [Migration]) -> Result<(), Problem> {
        for migration in migrations.iter_mut() {
            let named = self.following.execution_of(&migration.job).map(ExecutionRef::Full);
            migration.execution = named.map(|named| named.within(&job_of(migration))).transpose()?;
        }
        let Some(execution) = &self.flags.execution else { return Ok(()) };
        if migrations.is_empty() {
            return Err(needs("--execution", "--job"));
        }
        let names: Vec<_> = migrations.iter().map(|migration| &migration.job).collect();
        let owner = match execution {
            ExecutionRef::Full(_) => {
                migrations.iter().position(|it| execution.within(&job_of(it)).is_ok()).or(Some(0))
            }
            ExecutionRef::Short(short) => owner_of(short, &names),
        };
        let migration = &mut migrations[owner.ok_or_else(|| {
            self.asked.refuse("execution", "it is not of just one of these Jobs, so give its full name")
        })?];
        let execution = execution.within(&job_of(migration))?;
        self.following.require_execution(&migration.job, &execution)?;
        migration.execution = Some(execution);
        Ok(())
    }

    pub(super) fn name_the_revisions(&self, services: &mut [ReleasedService]) -> Result<(), Problem> {
        for revision in &self.flags.revisions {
            if services.is_empty() {
                return Err(needs("--revision", "--service"));
            }
            let names: Vec<_> = services.iter().map(|service| &service.id.name).collect();
            let not_theirs = || {
                self.asked.refuse("revision", &format!("{revision} is not of just one of these services. A Release can name each one's revisions"))
            };
            let revisions = &mut services[owner_of(revision, &names).ok_or_else(not_theirs)?].revisions;
            if !revisions.contains(revision) {
                revisions.push(revision.clone());
            }
        }
        Ok(())
    }
}

/// Which of several Jobs or services an execution or a revision is of. Google names each after its parent.
fn owner_of(child: &str, parents: &[&ResourceName]) -> Option<usize> {
    let is_parent = |at: &usize| parents.len() == 1 || child.starts_with(&format!("{}-", parents[*at]));
    let owner = (0..parents.len()).filter(is_parent).max_by_key(|at| parents[*at].len())?;
    // Two regions may each have one of that name.
    Some(owner).filter(|owner| parents.iter().filter(|name| **name == parents[*owner]).count() == 1)
}

/// Only its name and its place count.
fn job_of(migration: &Migration) -> WantedJob {
    WantedJob::new(migration.place.clone(), migration.job.clone(), Default::default())
}

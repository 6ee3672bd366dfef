//! For a gate on one execution: whether any other run of the Job puts its success in doubt. The rules are those of
//! the claim `ran`.

use jiff::Timestamp;
use runwitness_crds::{ExecutionState, ReusePolicy};
use serde_json::Value;

use super::{
    claims::ran::later_doubt,
    execution::{Reading, Target},
    history::{JobReader, LiveJob, MigrationComparer, run_limit_of},
};
use crate::{
    Consequence,
    Diagnostic::*,
    Problem,
    google::{
        evidence::survey::IgnoredFields,
        pages::{Cursor, Listing},
        recording::{Halt, NotRead, Recording, concluded},
    },
    source::release::Migration,
};

/// A success that must still be held against the Job's other runs.
pub struct Success {
    migration: Migration,
    name: String,
    ended_at: Timestamp,
    /// By the reviewed limits, a run that was created before this had ended before the success did.
    pub look_back_to: Timestamp,
}

impl Success {
    /// `None` unless the reading is a success, and reuse is forbidden.
    pub fn of(reading: &Reading, target: &Target) -> Option<Self> {
        let (verdict, expected) = (reading.verdict(), &target.expected);
        if verdict.state() != ExecutionState::Succeeded || expected.rules.reuse == ReusePolicy::Allow {
            return None;
        }
        let ended_at = verdict.completed_at.unwrap_or(Timestamp::MIN);
        Some(Self {
            migration: Migration {
                execution: Some(target.execution.clone()),
                ..Migration::of_reviewed(expected.clone())
            },
            name: target.execution.short().to_owned(),
            ended_at,
            look_back_to: ended_at.saturating_sub(run_limit_of(&expected.job.job)).unwrap_or(Timestamp::MIN),
        })
    }
}

/// It keeps its place in the list, so `advance` can be called again once the reads that it asked for are made.
pub struct LaterRuns<'a> {
    success: &'a Success,
    ignored: &'a IgnoredFields,
    list: Option<Listing>,
    reader: Option<JobReader<MigrationComparer<'a>>>,
}

impl<'a> LaterRuns<'a> {
    /// `listed` are the Job's runs from a list of the whole region, and the time back to which they are complete.
    pub fn new(
        success: &'a Success,
        listed: Option<(Vec<Value>, Timestamp)>,
        ignored: &'a IgnoredFields,
    ) -> Self {
        let cursor = Cursor::executions(&success.migration.place, &success.migration.job);
        let list = match listed {
            Some((runs, back_to)) => Listing::beginning_with(cursor, runs, back_to),
            None => Listing::new(cursor),
        };
        Self { success, ignored, list: Some(list), reader: None }
    }

    /// What keeps the success from counting, for now or for good.
    pub fn advance(&mut self, recording: &mut Recording) -> Result<Option<Problem>, NotRead> {
        let doubt = concluded(self.find_doubt(recording))?.unwrap_or_else(Some);
        Ok(doubt.map(|problem| match problem.diagnostic {
            AccessDenied => ExecutionDenied.at_each(problem.fields),
            _ if problem.consequence() == Consequence::Retry => ExecutionReadFailed.into(),
            _ => problem,
        }))
    }

    fn find_doubt(&mut self, recording: &mut Recording) -> Result<Option<Problem>, Halt> {
        let Success { migration, name, ended_at, .. } = self.success;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            unread => {
                let job = LiveJob::read(&migration.place, &migration.job, recording)?;
                let comparer = MigrationComparer {
                    migration,
                    other_images: Vec::new(),
                    ordinary_runs: &[],
                    ignored: self.ignored,
                };
                unread.insert(JobReader::of_listing(job, comparer, self.list.take().ok_or(Internal)?))
            }
        };
        reader.answer(recording, |history| {
            history.require_all_at_work_since(*ended_at)?;
            Ok(later_doubt(migration, history, name, *ended_at)
                .and_then(|ran| ran.finding.problem().cloned()))
        })
    }
}

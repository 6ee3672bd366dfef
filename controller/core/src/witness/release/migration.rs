//! What the search of a Job's list comes to, for the claims `ran` and `configuration`.

use std::time::Duration;

use runwitness_crds::{ExecutionState, RunFacts};

use super::{
    finding::{Finding, Standing},
    search::{Search, Sighting},
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{names::ExecutionName, units},
    google::{
        recording::{NotRead, Recording},
        request::Request,
    },
    source::{release::ExpectedMigration, wanted_job::WantedJob},
    witness::{execution::run_facts, history::ListedRun},
};

/// Google may take minutes to start a run, and its task's limit counts only from then.
const TIME_TO_START: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug)]
pub struct MigrationFindings {
    pub ran: Finding,
    pub configuration: Finding,
    /// The run that `ran` speaks of.
    pub execution: Option<SeenRun>,
    /// The migration, whatever came of it, unless a later run may yet change that.
    pub chosen: Option<ExecutionName>,
    /// The fields that differ from the last success with another image.
    pub changed_fields: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct SeenRun {
    pub name: ExecutionName,
    pub uid: Option<String>,
    pub facts: RunFacts,
}

impl MigrationFindings {
    pub(super) fn unread(expected: &ExpectedMigration, problem: Problem) -> Self {
        Self::without_run(expected, Finding::of_problem(problem))
    }

    fn without_run(expected: &ExpectedMigration, ran: Finding) -> Self {
        let configuration = match &expected.reviewed {
            Some(_) => ran.hold_back("There is no run to compare"),
            None => None,
        };
        let configuration =
            configuration.unwrap_or_else(|| Finding::new(Standing::NotAsked, "No file was given"));
        Self { ran, configuration, execution: None, chosen: None, changed_fields: Vec::new() }
    }
}

impl Search<'_> {
    /// The run that decides: a failure of the image, or the migration, or else the nearest to one.
    fn deciding(&self) -> Option<&Sighting> {
        let later = &self.later;
        match &self.migration {
            Some(migration) if migration.run.has_failed() => Some(migration),
            Some(migration) => later.failure.as_ref().or(Some(migration)),
            None if self.expected.execution.is_some() || later.running.is_some() => None,
            None => [&later.failure, &later.success].into_iter().flatten().max_by_key(|it| it.run.created_at),
        }
    }

    /// Whether the findings would call a run overridden, which rests on the Job being unchanged.
    pub fn would_accuse(&self) -> bool {
        let differs = |it: &Sighting| it.reading.verdict().problem.diagnostic == ConfigurationMismatch;
        self.expected.reviewed.is_none()
            && self.deciding().is_some_and(|it| differs(it) && self.job.is_origin_of(&it.run))
    }

    pub fn findings(&self, recording: &Recording) -> Result<MigrationFindings, NotRead> {
        let Some(deciding) = self.deciding() else {
            return Ok(MigrationFindings::without_run(self.expected, self.no_run()));
        };
        let (run, mut reading) = (&deciding.run, deciding.reading.clone());
        if reading.lacks_tasks()
            && let Ok(page) = recording.reply(Request::tasks(&self.release.place, &run.name))?
        {
            reading.add_tasks(page);
        }
        let has_failed = run.state == ExecutionState::Failed;
        let facts = reading
            .verdict()
            .run
            .as_deref()
            .cloned()
            .unwrap_or_else(|| run_facts::of(&run.execution, has_failed));
        let is_last_word =
            self.later.running.is_none() && (self.later.has_newest || self.job.newest_execution.is_none());
        let chosen = self.migration.as_ref().map(|migration| migration.run.name.clone());
        Ok(MigrationFindings {
            chosen: if is_last_word { chosen } else { None },
            ran: self.ran(deciding, &facts),
            configuration: self.configuration(self.migration.as_ref().unwrap_or(deciding)),
            execution: Some(SeenRun { name: run.name.clone(), uid: reading.uid().map(str::to_owned), facts }),
            changed_fields: self.earlier.changed_fields.clone().unwrap_or_default(),
        })
    }

    fn no_run(&self) -> Finding {
        let (later, listed) = (&self.later, self.later.count);
        if let Some(named) = &self.expected.execution {
            return Finding::hindered(
                NoSuchExecution.at(named.to_string()),
                format!("{} is not among the Job's {listed} runs", named.short()),
            );
        }
        if let Some(running) = &later.running {
            return self.awaiting(running);
        }
        if let Some(problem) = later.unclear.as_ref().or(later.doubt.as_ref()) {
            return Finding::hindered(problem.clone(), "A run may have had the image, and none surely had");
        }
        let seen = match later.names.first() {
            None => "The Job lists no run".to_owned(),
            Some(newest) => format!("None of the Job's {listed} runs had the image. The newest is {newest}"),
        };
        match self.missing() {
            0 => Finding::hindered(NeverRan, seen),
            missing => {
                Finding::hindered(RunsMissing.at(format!("{missing} of {}", self.job.execution_count)), seen)
            }
        }
    }

    fn awaiting(&self, running: &ListedRun) -> Finding {
        let own = WantedJob::new(
            self.release.place.clone(),
            self.expected.job.clone(),
            running.execution.configuration.job.clone(),
        );
        let limit = own.longest_run().saturating_add(TIME_TO_START);
        Finding::new(
            Standing::Awaited(StillRunning.into(), limit),
            format!("{} is running", running.name.short()),
        )
    }

    fn ran(&self, deciding: &Sighting, facts: &RunFacts) -> Finding {
        let (run, verdict) = (&deciding.run, deciding.reading.verdict());
        let (name, problem) = (run.name.short(), verdict.problem.clone());
        let cause = facts.failure.as_ref().map(run_facts::describe).unwrap_or_default();
        if run.has_failed() && !deciding.images.is_empty() {
            return match &self.migration {
                Some(migration) if migration.run.state == ExecutionState::Succeeded => {
                    let seen = format!("{} succeeded, and then {name} did not", migration.run.name.short());
                    Finding::hindered(FailureFollows.at_each([vec![name.to_owned()], cause].concat()), seen)
                }
                _ if run.state == ExecutionState::Cancelled => {
                    Finding::hindered(Cancelled, format!("{name} was cancelled"))
                }
                _ => Finding::hindered(
                    Failed.at_each(cause.clone()),
                    format!("{name} failed: {}", cause.join(", ")),
                ),
            };
        }
        let differs =
            matches!(problem.diagnostic, ConfigurationMismatch | OtherImage) && !deciding.images.is_empty();
        match problem.diagnostic {
            _ if run.state == ExecutionState::Running && (verdict.is_open() || differs) => self.awaiting(run),
            Succeeded => self.success(deciding, facts),
            // With a file, the claim `configuration` says how it differs.
            _ if differs && self.expected.reviewed.is_some() && run.state == ExecutionState::Succeeded => {
                self.success(deciding, facts)
            }
            ConfigurationMismatch => {
                let (seen, fields) =
                    (format!("{name} differs from the Job in {}", problem.fields.join(", ")), problem.fields);
                Finding::hindered(
                    if self.job.is_origin_of(run) { RunOverridden } else { JobChangedSince }.at_all(fields),
                    seen,
                )
            }
            _ => {
                Finding::hindered(problem.clone(), format!("{name}: {}", problem.diagnostic.entry().problem))
            }
        }
    }

    /// A success stands unless something since casts doubt on it.
    fn success(&self, Sighting { run, images, .. }: &Sighting, facts: &RunFacts) -> Finding {
        let ended = run.ended_at.map(units::status_time).unwrap_or_default();
        let mut seen = format!("{} succeeded at {ended}", run.name.short());
        if let Some(starter) = &facts.started_by {
            seen += &format!(", started by {starter}");
        }
        if let Some(running) = &self.later.running {
            return self.awaiting(running);
        }
        if let Some(problem) = &self.later.unclear {
            return Finding::hindered(
                problem.clone(),
                format!("{seen}, and a later run may have failed with the image"),
            );
        }
        if self.job.newest_execution.is_some() && !self.later.has_newest {
            return Finding::hindered(
                RunsMissing.at("the newest"),
                format!("{seen}, and the Job's newest run is not listed"),
            );
        }
        if self.migration.is_some() && self.later.count > 0 {
            let more = if self.later.count > self.later.names.len() { ", and more" } else { "" };
            seen += &format!(". Other runs since: {}{more}", self.later.names.join(", "));
        }
        Finding { images: images.clone(), ..Finding::new(Standing::Holds, seen) }
    }

    fn configuration(&self, Sighting { run, reading, .. }: &Sighting) -> Finding {
        let (verdict, name) = (reading.verdict(), run.name.short());
        let overridden = self.release.rules.overridden_fields.join(", ");
        let with_override = if overridden.is_empty() {
            String::new()
        } else {
            format!(", with the declared override of {overridden}")
        };
        if self.expected.reviewed.is_some() {
            let problem = verdict.problem.clone();
            return match problem.diagnostic {
                _ if verdict.configuration_matched => {
                    Finding::new(Standing::Holds, format!("{name} had what was reviewed{with_override}"))
                }
                ConfigurationMismatch | OtherImage if !problem.fields.is_empty() => Finding::hindered(
                    problem.clone(),
                    format!("{name} differs from what was reviewed in {}", problem.fields.join(", ")),
                ),
                _ => Finding::new(Standing::Undecided(problem), format!("{name} was not compared")),
            };
        }
        let mut seen = "No file was given".to_owned();
        if verdict.configuration_matched {
            seen += &match (self.job.is_origin_of(run), overridden.is_empty()) {
                (true, true) => ". It ran as the Job stands, with no override".to_owned(),
                (true, false) => format!(". It ran as the Job stands{with_override}"),
                (false, _) => format!(". It ran what the Job says now{with_override}"),
            };
        }
        if let Some(changed) = self.earlier.changed_fields.as_ref().filter(|changed| !changed.is_empty()) {
            seen += &format!(". Changed since the release before: {}", changed.join(", "));
        }
        Finding::new(Standing::NotAsked, seen)
    }
}

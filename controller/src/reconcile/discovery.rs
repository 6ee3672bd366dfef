//! Keeps the search for an observation's execution under way.

use std::sync::Arc;

use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_core::{
    Diagnostic::NoSuchJob,
    Problem,
    base::units,
    google::recording::{Recording, concluded},
    observation::{
        Observation,
        discovery::{Discovered, Found, Search, Wanted, job_of},
        lifecycle::FASTEST_POLL,
        record,
    },
};
use runwitness_crds::{ExecutionObservationStatus as Status, MigrationJobIntentStatus};

use super::{
    Pass,
    on_record::{Namespace, unlisted},
};
use crate::{cluster::ApiError, google::Reader, runtime::background::Background};

/// A run that cannot be judged is looked at again, less and less often, down to once in this many polls.
const MOST_POLLS_BETWEEN_LOOKS: u32 = 16;

#[derive(Default)]
pub struct Discovery(Option<Box<Underway>>);

struct Underway {
    wanted: Wanted,
    search: Arc<Search>,
    running: Option<Background<Polled>>,
    last: Polled,
    due_at: Timestamp,
}

#[derive(Clone, Default)]
struct Polled {
    discovered: Discovered,
    /// How many polls in a row have found the Job unchanged.
    quiet_polls: u32,
}

impl Discovery {
    /// What a look that has ended found. It is offered until the search is over.
    pub fn found(&mut self) -> Option<Found> {
        let underway = self.0.as_mut()?;
        if let Some(ended) = Background::finished(&mut underway.running) {
            underway.last = ended.unwrap_or_default();
        }
        Some(Found {
            wanted: underway.wanted.clone(),
            execution: underway.last.discovered.execution.clone()?,
        })
    }

    pub fn obstacle(&self) -> Option<&Problem> {
        self.0.as_ref()?.last.discovered.obstacle.as_ref()
    }

    /// Starts a look if one is due, or ends the search if nothing is looked for.
    pub async fn pursue(
        &mut self,
        pass: &mut Pass<'_>,
        asked: Option<(Wanted, Observation, &MigrationJobIntentStatus)>,
        status: &Status,
    ) -> Result<(), ApiError> {
        self.0.take_if(|underway| Some(&underway.wanted) != asked.as_ref().map(|(wanted, ..)| wanted));
        let Some((wanted, observation, intent)) = asked else { return Ok(()) };
        let next = units::after(pass.now, observation.timing.poll_interval.max(FASTEST_POLL));
        if self.0.is_none() {
            let search = begin(pass, &wanted, &observation, intent, status).await?.map(Arc::new);
            self.0 = search.map(|search| {
                Box::new(Underway {
                    wanted,
                    search,
                    running: None,
                    last: Polled::default(),
                    due_at: pass.now,
                })
            });
        }
        let Some(underway) = &mut self.0 else {
            // The intent restores its bundle, and no watch tells an observation of that.
            pass.wake_at(next);
            return Ok(());
        };
        if underway.running.is_none() && underway.due_at <= pass.now {
            let (search, last) = (underway.search.clone(), underway.last.clone());
            let (namespace, status) = (pass.namespace(), status.clone());
            underway.running =
                Some(pass.read(Purpose::Observation, |reader| poll(search, last, namespace, status, reader)));
            underway.due_at = next;
        } else if underway.running.is_none() {
            pass.wake_at(underway.due_at);
        }
        Ok(())
    }
}

async fn begin(
    pass: &Pass<'_>,
    wanted: &Wanted,
    observation: &Observation,
    intent: &MigrationJobIntentStatus,
    status: &Status,
) -> Result<Option<Search>, ApiError> {
    let mut jobs = Vec::new();
    for bundle in wanted.other_bundles(intent).into_iter().chain([&wanted.bundle]) {
        let files = pass.context.cluster.files(&pass.object.key.namespace, &bundle.config_map_name).await?;
        jobs.push(files.and_then(|files| job_of(bundle, &files)));
    }
    let own = jobs.pop().flatten();
    let of_other_commits: Vec<_> = jobs.into_iter().flatten().collect();
    Ok(own.and_then(|job| Search::new(wanted, observation, status, job, &of_other_commits)))
}

/// While the Job and its running executions stay as they were, the list is not read again.
async fn poll(
    search: Arc<Search>,
    last: Polled,
    namespace: Namespace,
    status: Status,
    reader: Reader,
) -> Polled {
    let (mut recording, mut quiet_polls) = (Recording::default(), 0);
    if let Some(watch) = &last.discovered.watch
        && !reader.inquire(&mut recording, |recording| watch.has_changed(recording)).await
    {
        quiet_polls = last.quiet_polls.saturating_add(1);
        let is_due = quiet_polls.is_power_of_two() || quiet_polls % MOST_POLLS_BETWEEN_LOOKS == 0;
        if !(last.discovered.has_doubts && is_due) {
            return Polled { quiet_polls, ..last };
        }
    }
    let discovered =
        look(&search, &namespace, &status, &reader, &mut recording).await.unwrap_or_else(|problem| {
            // Until the pipeline has made the Job, it is true that nothing has run.
            Discovered {
                obstacle: (problem.diagnostic != NoSuchJob).then_some(problem),
                ..Discovered::default()
            }
        });
    Polled { discovered, quiet_polls }
}

async fn look(
    search: &Search,
    namespace: &Namespace,
    status: &Status,
    reader: &Reader,
    recording: &mut Recording,
) -> Result<Discovered, Problem> {
    let ignored = &reader.google.ignored;
    let mut runs =
        reader.inquire(recording, |recording| concluded(search.reader(ignored, recording))).await?;
    let job = search.migration.full_name();
    let record = match runs.history.job.tally.execution_count {
        0 => Default::default(),
        _ => namespace
            .on_record(&record::of_job(&job), &format!("/jobs/{}/", search.migration.job))
            .await
            .map_err(unlisted)?,
    };
    let mut choose =
        |recording: &mut Recording| runs.answer(recording, |history| search.choose(history, &record, status));
    reader.inquire(recording, |recording| concluded(choose(recording))).await
}

//! Keeps the search for an observation's execution under way.

use std::sync::Arc;

use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_core::{
    Problem,
    base::{names::ExecutionName, units},
    google::{recording::Recording, request::Request},
    job::runs::Tally,
    observation::{
        Observation,
        discovery::{Found, Quest},
        lifecycle::FASTEST_POLL,
    },
    source::release::ExpectedRelease,
    witness::release::Look,
};

use super::Pass;
use crate::{cluster::ApiError, google::Reader, runtime::background::Background};

#[derive(Default)]
pub struct Discovery(Option<Box<Search>>);

struct Search {
    quest: Quest,
    release: Arc<ExpectedRelease>,
    running: Option<Background<Looked>>,
    last: Looked,
    due_at: Timestamp,
}

#[derive(Clone, Default)]
struct Looked {
    execution: Option<ExecutionName>,
    /// The Job's runs at a look that left nothing open. While they stay so, the list is not read again.
    settled: Option<Tally>,
    /// Why Google could not be read.
    obstacle: Option<Problem>,
}

impl Discovery {
    /// What a look that has ended found. It is offered until the search is over.
    pub fn found(&mut self) -> Option<Found> {
        let search = self.0.as_mut()?;
        if let Some(ended) = Background::finished(&mut search.running) {
            search.last = ended.unwrap_or_default();
        }
        Some(Found { quest: search.quest.clone(), execution: search.last.execution.clone()? })
    }

    pub fn obstacle(&self) -> Option<&Problem> {
        self.0.as_ref()?.last.obstacle.as_ref()
    }

    /// Starts a look if one is due, or ends the search if nothing is looked for.
    pub async fn pursue(
        &mut self,
        pass: &mut Pass<'_>,
        quest: Option<Quest>,
        observation: Option<Observation>,
    ) -> Result<(), ApiError> {
        self.0.take_if(|search| Some(&search.quest) != quest.as_ref());
        let Some((quest, observation)) = quest.zip(observation) else { return Ok(()) };
        let next = units::after(pass.now, observation.timing.poll_interval.max(FASTEST_POLL));
        if self.0.is_none() {
            let files =
                pass.context.cluster.files(&pass.object.key.namespace, &quest.bundle.config_map_name).await?;
            let release = files.and_then(|files| quest.release(&observation, &files)).map(Arc::new);
            self.0 = release.map(|release| {
                Box::new(Search { quest, release, running: None, last: Looked::default(), due_at: pass.now })
            });
        }
        let Some(search) = &mut self.0 else {
            // The intent restores its bundle, and no watch tells an observation of that.
            pass.wake_at(next);
            return Ok(());
        };
        if search.running.is_none() && search.due_at <= pass.now {
            let (release, last) = (search.release.clone(), search.last.clone());
            search.running = Some(pass.read(Purpose::Observation, |reader| look(release, last, reader)));
            search.due_at = next;
        } else if search.running.is_none() {
            pass.wake_at(search.due_at);
        }
        Ok(())
    }
}

async fn look(release: Arc<ExpectedRelease>, last: Looked, reader: Reader) -> Looked {
    let Some(migration) = &release.migration else { return last };
    let (request, mut recording) = (Request::job(&release.place, &migration.job), Recording::default());
    let job = reader.get(&request).await;
    let tally = job.as_deref().ok().and_then(Tally::of_job);
    if tally.is_some() && tally == last.settled {
        return last;
    }
    recording.add(request, job);
    let mut look = Look::new(&release, &reader.google.ignored);
    let findings = reader.inquire(&mut recording, |recording| look.advance(recording)).await;
    let obstacle = findings.obstacle_to_reading().cloned();
    let is_settled = findings.awaited().is_none() && obstacle.is_none();
    Looked {
        settled: if is_settled { tally } else { None },
        execution: findings.migration.and_then(|found| found.chosen),
        obstacle,
    }
}

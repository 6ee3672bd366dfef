//! Deploys and runs in one list, in order of time.

use jiff::Timestamp;
use serde::Serialize;

use super::{job::JobReport, location::Location, service::ServiceReport};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    #[serde(flatten)]
    pub at: Location,
    pub created_at: Timestamp,
    /// `deploy` or `run`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub resource: String,
    /// The revision or the execution.
    pub name: String,
    pub state: String,
    pub ended_at: Option<Timestamp>,
    pub by: Option<String>,
    pub build: Option<String>,
    pub commit: Option<String>,
}

pub(super) fn of<'a>(
    services: impl Iterator<Item = &'a ServiceReport>,
    jobs: &[JobReport],
    since: Timestamp,
) -> Vec<Event> {
    let mut events = Vec::new();
    for job in jobs {
        events.extend(job.runs_since(since).rev().map(|run| Event {
            at: job.at.clone(),
            created_at: run.created_at,
            kind: "run",
            resource: job.resource(),
            name: run.name.clone(),
            state: format!("{:?}", run.state),
            ended_at: run.ended_at,
            by: run.started_by.as_deref().map(str::to_owned),
            build: run.build.as_deref().map(str::to_owned),
            commit: None,
        }));
    }
    for service in services {
        events.extend(service.deploys.iter().rev().map(|revision| Event {
            at: service.at.clone(),
            created_at: revision.deployed_at,
            kind: "deploy",
            resource: service.resource(),
            name: revision.revision.clone(),
            state: format!("{:?}", revision.readiness),
            ended_at: None,
            by: revision.deployed_by.clone(),
            build: revision.build.clone(),
            commit: revision.commit.clone(),
        }));
    }
    events.sort_by_key(|event| event.created_at);
    events
}

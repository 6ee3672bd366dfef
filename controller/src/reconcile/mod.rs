//! Reconciles objects. Each kind's file gathers what core needs to know, and carries out what core decides.

mod audit;
mod context;
mod deployment;
mod discovery;
mod job;
mod job_check;
mod observation;
mod on_record;
mod periodic;
mod planned;
mod preview;
mod profile;
mod receipt_lists;
mod receipts;
mod release;
mod release_check;
mod service;
mod status;
mod store;
mod worker;

pub use audit::Audits;
pub use context::Context;
use std::time::Duration;

use futures::future::join_all;
use runwitness_core::{Diagnostic::ClusterUnavailable, Problem, Problems, status::Report};
use runwitness_crds::Spec;
use tokio::time::sleep;

use self::{context::Pass, worker::Worker};
use crate::{
    cluster::{ApiError, leadership::Leadership},
    runtime::{health::Health, queue::WORKERS_OF_A_NAMESPACE},
};

/// How many objects are reconciled at once. A worker waits only for the API server, never for Google.
const WORKERS: usize = 4 * WORKERS_OF_A_NAMESPACE;

/// One kind's part of a reconcile.
trait Reconcile: Spec {
    /// What is kept between reconciles. Losing it costs a read, and changes no result.
    type Memory: Default + Send + 'static;

    /// Brings the status up to date, but for its conditions, which the outcome's report gives.
    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Self::Status,
        memory: &mut Self::Memory,
    ) -> Result<Outcome, ApiError>;

    /// The same, for a spec that cannot be read.
    fn unreadable(status: &mut Self::Status, problem: Problem) -> Report;

    /// Runs once `status` is known to be stored in place of `previous`.
    async fn after_write(
        _pass: &Pass<'_>,
        _previous: &Self::Status,
        _status: &Self::Status,
        _memory: &mut Self::Memory,
    ) -> Result<(), ApiError> {
        Ok(())
    }
}

enum Outcome {
    Write(Report),
    /// Something is in the way that no watch would report the end of, so the object is tried again later.
    WriteAndRetry(Report),
    /// The status would only say that a read is under way, and need not be written just yet.
    Postpone,
}

/// Why a bundle could not be rendered and stored.
enum Obstacle {
    /// To be reported in status.
    Problems(Problems),
    /// Its ConfigMap was refused, which may change. To be reported, and tried again.
    Refused(Problem),
    Api(ApiError),
}

impl<P: Into<Problems>> From<P> for Obstacle {
    fn from(problems: P) -> Self {
        Self::Problems(problems.into())
    }
}

impl Obstacle {
    /// `report` writes the problems into the kind's status.
    fn into_outcome(self, report: impl FnOnce(&Problems) -> Report) -> Result<Outcome, ApiError> {
        match self {
            Self::Problems(problems) => Ok(Outcome::Write(report(&problems))),
            Self::Refused(problem) => Ok(Outcome::WriteAndRetry(report(&problem.into()))),
            Self::Api(error) => Err(error),
        }
    }
}

/// Works the queue while this replica leads. It ends only if the Lease is lost.
pub async fn lead(
    context: &Context,
    health: &Health,
    election: Option<&Leadership>,
    audits: &Audits,
) -> Problem {
    // A replica that waits its turn keeps its cache warm, so that it takes over at once.
    while !health.has_synced_any() {
        sleep(Duration::from_millis(10)).await;
    }
    let worker = Worker::new(context, health);
    let work = async {
        tracing::info!("leading");
        context.metrics.leader.set(1);
        tokio::join!(join_all((0..WORKERS).map(|_| worker.work())), audits.keep_running(context));
    };
    match election {
        Some(election) => election.lead(work).await,
        None => work.await,
    }
    ClusterUnavailable.at("the Lease was lost")
}

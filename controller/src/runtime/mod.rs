//! Runs the controller: watches feed a cache, the cache wakes a queue, and the leader works the queue.

pub mod background;
pub mod cache;
pub mod events;
mod leader;
pub mod queue;
pub mod watch;

use std::{sync::Arc, time::Duration};

use futures::future::{join_all, try_join_all};
pub use leader::Election;
use runwitness_core::{Diagnostic::ClusterUnavailable, Problem};

use self::{
    cache::Cache,
    events::Events,
    queue::Queue,
    watch::{Health, Scope},
};
use crate::{cluster::Cluster, google::Google, reconcile, telemetry::metrics::Metrics};

/// How many objects are reconciled at once. A worker waits only for the API server, never for Google.
const WORKERS: usize = 16;

pub struct Context {
    pub cluster: Cluster,
    pub google: Arc<Google>,
    pub cache: Cache,
    pub queue: Arc<Queue>,
    pub memories: reconcile::Memories,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    pub health: Health,
}

impl Context {
    pub fn new(cluster: Cluster, google: Arc<Google>, metrics: Arc<Metrics>, scope: &Scope) -> Self {
        let queue = Arc::new(Queue::default());
        Self {
            events: Events::start(cluster.clone()),
            cluster,
            google,
            cache: Cache::new(queue.clone(), scope.selector.is_some()),
            queue,
            memories: reconcile::Memories::default(),
            metrics,
            health: Health::new(scope),
        }
    }
}

/// Runs until `stop` is ready, or until it cannot go on.
pub async fn run(
    context: &Context,
    scope: &Scope,
    election: Option<Election>,
    stop: impl Future<Output = ()>,
) -> Result<(), Problem> {
    let watches = try_join_all(context.health.feeds().map(|feed| feed.follow(context, scope)));
    let work = async {
        tracing::info!("leading");
        context.metrics.leader.set(1);
        join_all((0..WORKERS).map(|_| reconcile::work(context))).await;
    };
    let lead = async {
        // A replica that waits its turn keeps its cache warm, so that it takes over at once.
        while !context.health.is_synced() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        match &election {
            Some(election) => election.lead(&context.cluster, work).await,
            None => work.await,
        }
    };
    tokio::select! {
        biased;
        () = stop => {}
        Err(problem) = watches => return Err(problem),
        () = lead => return Err(ClusterUnavailable.at("the Lease was lost")),
    }
    if let Some(election) = election {
        election.resign(&context.cluster).await;
    }
    Ok(())
}

//! What a reconcile has to work with.

use std::sync::Arc;

use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_crds::{Input, Kind};

use super::{
    on_record::{ExecutionLocks, Namespace},
    receipt_lists::ReceiptLists,
};
use crate::{
    cluster::{ApiError, Cluster, Object, events::Events},
    google::{Google, Reader},
    runtime::{Scope, background::Background, cache::Cache, queue::Queue},
    signing::SigningKey,
    telemetry::metrics::Metrics,
};

pub struct Context {
    pub cluster: Cluster,
    pub google: Arc<Google>,
    pub cache: Arc<Cache>,
    pub queue: Arc<Queue>,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    pub signing_key: Option<SigningKey>,
    pub(super) executions: ExecutionLocks,
    receipts: Arc<ReceiptLists>,
}

impl Context {
    pub fn new(
        cluster: Cluster,
        google: Arc<Google>,
        metrics: Arc<Metrics>,
        scope: &Scope,
        signing_key: Option<SigningKey>,
    ) -> Self {
        let queue = Arc::new(Queue::default());
        let cache = Arc::new(Cache::new(queue.clone(), scope.selector.is_some()));
        let (events, executions) = (Events::start(cluster.clone()), ExecutionLocks::default());
        Self {
            events,
            cluster,
            google,
            cache,
            queue,
            metrics,
            signing_key,
            executions,
            receipts: Arc::default(),
        }
    }
}

/// One reconcile of one object.
pub(super) struct Pass<'a> {
    pub context: &'a Context,
    pub object: Arc<Object>,
    pub now: Timestamp,
    /// When the object is next due, if nothing wakes it sooner.
    pub due_at: Option<Timestamp>,
}

impl Pass<'_> {
    pub fn wake_at(&mut self, at: Timestamp) {
        self.due_at = Some(self.due_at.map_or(at, |earlier| earlier.min(at)));
    }

    pub fn namespace(&self) -> Namespace {
        let Context { cluster, cache, receipts, .. } = self.context;
        Namespace {
            cluster: cluster.clone(),
            cache: cache.clone(),
            receipts: receipts.clone(),
            observation: self.object.key.clone(),
        }
    }

    /// Starts a read of Google, which wakes the object when it ends.
    pub fn read<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        purpose: Purpose,
        read: impl FnOnce(Reader) -> F,
    ) -> Background<T> {
        let Self { context, object, .. } = self;
        let reader = Reader::new(context.google.clone(), object.key.namespace.clone(), purpose);
        Background::start(&context.queue, &object.key, read(reader))
    }
}

/// Finds the other objects that a status rests on, and lists them for its `inputs`.
pub(super) struct Inputs {
    /// Those of the stored status.
    recorded: Vec<Input>,
    pub used: Vec<Input>,
}

impl Inputs {
    pub fn after(recorded: &[Input]) -> Self {
        Self { recorded: recorded.to_vec(), used: Vec::new() }
    }

    /// Where the cache knows less than the stored status did, the API server is asked. So a stale cache
    /// cannot bring an old bundle back.
    pub async fn find(
        &mut self,
        pass: &Pass<'_>,
        kind: Kind,
        name: &str,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let key = pass.object.key.sibling(kind, name);
        let mut found = pass.context.cache.get(&key);
        if let Some(recorded) =
            self.recorded.iter().find(|input| input.kind == kind.name() && input.name == name)
        {
            let keeps_up =
                |cached: &Arc<Object>| cached.uid == recorded.uid && cached.generation >= recorded.generation;
            if !found.as_ref().is_some_and(keeps_up) {
                found = pass.context.cluster.object(&key).await?.map(Arc::new);
            }
        }
        if let Some(input) = found.as_deref().map(Object::as_input)
            && !self.used.contains(&input)
        {
            self.used.push(input);
        }
        Ok(found)
    }
}

//! Takes objects from the queue, and runs each through its kind's reconcile and the one status writer.

use std::{any::Any, collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use runwitness_core::base::units;
use runwitness_crds::*;
use tokio::time::{Instant, timeout};

use super::{Context, Outcome, Pass, Reconcile, status};
use crate::{
    backoff::backoff,
    cluster::{ApiError, Key, Object},
    runtime::health::Health,
};

const REPORT_IN_EVERY: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

pub struct Worker<'a> {
    context: &'a Context,
    health: &'a Health,
    remembered: Mutex<HashMap<Key, Remembered>>,
}

/// What is kept of one object between its reconciles.
struct Remembered {
    /// An object that is made again under the same name inherits nothing.
    uid: String,
    failures_in_a_row: u32,
    /// The kind's own `Memory`.
    memory: Option<Box<dyn Any + Send>>,
    /// The object as it was before a write of its status that got no reply, and so may have landed.
    before_lost_reply: Option<Arc<Object>>,
}

/// How a reconcile that met no error ended.
#[derive(PartialEq)]
enum Ending {
    Done,
    Obstructed,
}

impl<'a> Worker<'a> {
    pub fn new(context: &'a Context, health: &'a Health) -> Self {
        Self { context, health, remembered: Mutex::default() }
    }

    /// Reconciles one object after another, for ever. Several of these run at once.
    pub async fn work(&self) {
        loop {
            self.health.note_free_worker();
            let Ok(key) = timeout(REPORT_IN_EVERY, self.context.queue.next()).await else { continue };
            let again_in = self.handle(&key).await;
            self.context.queue.done(&key, again_in);
            // Many reconciles need no I/O, and must not keep the watches and probes waiting.
            tokio::task::yield_now().await;
        }
    }

    /// Returns how soon the object is due again, if it is.
    async fn handle(&self, key: &Key) -> Option<Duration> {
        // What the object refers to may not be in the cache yet.
        if !self.health.has_synced(&key.namespace) {
            return Some(Duration::from_millis(100));
        }
        let kept = self.remembered.lock().remove(key);
        let object = self.context.cache.get(key)?;
        // An object that is being deleted is left alone: restoring its ConfigMaps would block the deletion.
        if object.deleting || !self.context.cache.shard.owns(key) {
            return None;
        }
        let mut remembered = match kept {
            Some(kept) if kept.uid == object.uid => kept,
            _ => Remembered {
                uid: object.uid.clone(),
                failures_in_a_row: 0,
                memory: None,
                before_lost_reply: None,
            },
        };
        let again_in = self.attempt(object, &mut remembered).await;
        self.remembered.lock().insert(key.clone(), remembered);
        again_in
    }

    async fn attempt(&self, object: Arc<Object>, remembered: &mut Remembered) -> Option<Duration> {
        let (started, key) = (Instant::now(), object.key.clone());
        let mut pass = Pass { context: self.context, object, now: Timestamp::now(), due_at: None };
        let result = match key.kind {
            Kind::BindingProfile => with_memory::<BindingProfileSpec>(&mut pass, remembered).await,
            Kind::MigrationJobIntent => with_memory::<MigrationJobIntentSpec>(&mut pass, remembered).await,
            Kind::DeploymentIntent => with_memory::<DeploymentIntentSpec>(&mut pass, remembered).await,
            Kind::ExecutionObservation => {
                with_memory::<ExecutionObservationSpec>(&mut pass, remembered).await
            }
            Kind::ServiceIntent => with_memory::<ServiceIntentSpec>(&mut pass, remembered).await,
            Kind::Release => with_memory::<ReleaseSpec>(&mut pass, remembered).await,
            Kind::PreviewRevision => with_memory::<PreviewRevisionSpec>(&mut pass, remembered).await,
        };
        let label = match result {
            Ok(_) => "success",
            // The watch brings the newer object.
            Err(ApiError::Conflict | ApiError::NotFound) => "conflict",
            Err(error) => {
                tracing::warn!(object = %key, %error, "the reconcile failed, and will be tried again");
                "error"
            }
        };
        let metrics = &self.context.metrics;
        metrics.reconciles.with_label_values(&[key.kind.name(), label]).inc();
        metrics
            .reconcile_duration
            .with_label_values(&[key.kind.name()])
            .observe(started.elapsed().as_secs_f64());

        if result == Ok(Ending::Done) {
            remembered.failures_in_a_row = 0;
            return pass.due_at.map(|at| units::until(Timestamp::now(), at));
        }
        let wait = backoff(remembered.failures_in_a_row, LONGEST_BACKOFF);
        remembered.failures_in_a_row = remembered.failures_in_a_row.saturating_add(1);
        Some(wait)
    }
}

async fn with_memory<S: Reconcile>(
    pass: &mut Pass<'_>,
    remembered: &mut Remembered,
) -> Result<Ending, ApiError> {
    let mut memory: Box<S::Memory> =
        remembered.memory.take().and_then(|memory| memory.downcast().ok()).unwrap_or_default();
    let result = reconcile::<S>(pass, &mut memory, &mut remembered.before_lost_reply).await;
    remembered.memory = Some(memory);
    result
}

/// Every path, an early failure too, leaves through the one status writer.
async fn reconcile<S: Reconcile>(
    pass: &mut Pass<'_>,
    memory: &mut S::Memory,
    before_lost_reply: &mut Option<Arc<Object>>,
) -> Result<Ending, ApiError> {
    let Some(previous) = pass.object.own_status::<S::Status>() else {
        status::withdraw_unreadable(pass).await?;
        return Ok(Ending::Done);
    };
    // Only this controller writes a status. So if it has changed, that write did land.
    if let Some(before) = before_lost_reply.take_if(|before| before.status::<S::Status>() != previous) {
        status::announce(pass.context, &before, &pass.object);
        S::after_write(pass, &before.status(), &previous, memory).await?;
    }
    let mut status = previous.clone();
    let outcome = match pass.object.spec::<S>() {
        Ok(spec) => spec.reconcile(pass, &mut status, memory).await?,
        Err(problem) => {
            *memory = S::Memory::default();
            Outcome::Write(S::unreadable(&mut status, problem))
        }
    };
    let (report, ending) = match outcome {
        Outcome::Write(report) => (report, Ending::Done),
        Outcome::WriteAndRetry(report) => (report, Ending::Obstructed),
        Outcome::Postpone => return Ok(Ending::Done),
    };
    let written = status::write(pass, &previous, &mut status, report).await;
    match written {
        Ok(()) if status != previous => *before_lost_reply = None,
        Err(ApiError::Unavailable) => *before_lost_reply = Some(pass.object.clone()),
        Ok(()) | Err(_) => {}
    }
    written?;
    S::after_write(pass, &previous, &status, memory).await?;
    Ok(ending)
}

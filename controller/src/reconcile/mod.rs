//! What every kind's reconcile has in common. Each path, an early failure too, leaves through `pass`.

mod deployment;
mod job;
mod observation;
mod periodic;
mod planned;
mod preview;
mod profile;
mod service;
mod status;
mod store;

use std::{any::Any, collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use runwitness_cloudrun::Purpose;
use runwitness_core::{Problem, Problems, base::units, status::Report};
use runwitness_crds::*;
use tokio::time::Instant;

use crate::{
    cluster::{ApiError, Key, Object},
    google::Reader,
    runtime::{Context, background::Background},
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// One kind's part of a reconcile.
trait Reconcile: Spec {
    /// What is kept between reconciles. Losing it costs a read, and changes no result.
    type Memory: Default + Send + 'static;

    /// Brings the status up to date. The report gives its conditions.
    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Self::Status,
        memory: &mut Self::Memory,
    ) -> Result<Report, ApiError>;

    /// The same, for a spec that cannot be read.
    fn unreadable(status: &mut Self::Status, problem: Problem) -> Report;

    /// Runs once `status` is known to be stored in place of `previous`.
    async fn stored(
        _pass: &Pass<'_>,
        _previous: &Self::Status,
        _status: &Self::Status,
        _memory: &Self::Memory,
    ) -> Result<(), ApiError> {
        Ok(())
    }
}

/// One reconcile of one object.
struct Pass<'a> {
    context: &'a Context,
    object: Arc<Object>,
    now: Timestamp,
    again_at: Option<Timestamp>,
    /// The status would only say that a read is under way, and need not be written just yet.
    can_wait: bool,
    /// The API server refused something that it may allow later.
    obstructed: bool,
}

/// Why a step could not be taken.
enum Obstacle {
    /// To be reported in status.
    Problems(Problems),
    /// To be tried again.
    Api(ApiError),
}

impl<P: Into<Problems>> From<P> for Obstacle {
    fn from(problems: P) -> Self {
        Self::Problems(problems.into())
    }
}

impl Pass<'_> {
    fn wake_at(&mut self, at: Timestamp) {
        self.again_at = Some(self.again_at.map_or(at, |earlier| earlier.min(at)));
    }

    /// Another object, noted in `inputs`. Where the cache knows less than the stored status did, the API
    /// server is asked, so that a stale cache cannot bring an old bundle back.
    async fn input(
        &self,
        kind: Kind,
        name: &str,
        recorded: &[Input],
        inputs: &mut Vec<Input>,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let key = self.object.key.sibling(kind, name);
        let mut found = self.context.cache.get(&key);
        let recorded = recorded.iter().find(|input| input.kind == kind.name() && input.name == name);
        let keeps_up = |input: &Input| {
            found.as_ref().is_some_and(|it| it.uid == input.uid && it.generation >= input.generation)
        };
        if !recorded.is_none_or(keeps_up) {
            found = self.context.cluster.object(&key).await?.map(Arc::new);
        }
        let input = found.as_deref().map(Object::as_input).filter(|input| !inputs.contains(input));
        inputs.extend(input);
        Ok(found)
    }

    fn read<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        purpose: Purpose,
        read: impl FnOnce(Reader) -> F,
    ) -> Background<T> {
        let Self { context, object, .. } = self;
        let reader =
            Reader { google: context.google.clone(), namespace: object.key.namespace.clone(), purpose };
        Background::start(&context.queue, &object.key, read(reader))
    }
}

#[derive(Default)]
pub struct Memories(Mutex<HashMap<Key, Remembered>>);

struct Remembered {
    /// An object that is made again under the same name inherits nothing.
    uid: String,
    failures: u32,
    memory: Option<Box<dyn Any + Send>>,
}

/// Reconciles objects from the queue, for ever.
pub async fn work(context: &Context) {
    loop {
        let key = context.queue.next().await;
        let remembered = context.memories.0.lock().remove(&key);
        // An object that is being deleted is left alone: restoring its ConfigMaps would block the deletion.
        let again_in =
            match context.cache.get(&key).filter(|object| !object.deleting && context.cache.is_ours(&key)) {
                Some(object) => {
                    let fresh = || Remembered { uid: object.uid.clone(), failures: 0, memory: None };
                    let mut remembered =
                        remembered.filter(|kept| kept.uid == object.uid).unwrap_or_else(fresh);
                    let again_in = attempt(context, object, &mut remembered).await;
                    context.memories.0.lock().insert(key.clone(), remembered);
                    again_in
                }
                None => None,
            };
        context.queue.done(&key, again_in);
        // Many reconciles need no I/O, and must not keep the watches and probes waiting.
        tokio::task::yield_now().await;
    }
}

async fn attempt(context: &Context, object: Arc<Object>, remembered: &mut Remembered) -> Option<Duration> {
    let (started, key) = (Instant::now(), object.key.clone());
    let mut this =
        Pass { context, object, now: Timestamp::now(), again_at: None, can_wait: false, obstructed: false };
    let memory = &mut remembered.memory;
    let result = match key.kind {
        Kind::BindingProfile => pass::<BindingProfileSpec>(&mut this, memory).await,
        Kind::MigrationJobIntent => pass::<MigrationJobIntentSpec>(&mut this, memory).await,
        Kind::DeploymentIntent => pass::<DeploymentIntentSpec>(&mut this, memory).await,
        Kind::ExecutionObservation => pass::<ExecutionObservationSpec>(&mut this, memory).await,
        Kind::ServiceIntent => pass::<ServiceIntentSpec>(&mut this, memory).await,
        Kind::PreviewRevision => pass::<PreviewRevisionSpec>(&mut this, memory).await,
    };
    let outcome = match result {
        Ok(()) => "success",
        // The watch brings the newer object.
        Err(ApiError::Conflict | ApiError::NotFound) => "conflict",
        Err(error) => {
            tracing::warn!(object = %key, %error, "the reconcile failed, and will be tried again");
            "error"
        }
    };
    context.metrics.reconciles.with_label_values(&[key.kind.name(), outcome]).inc();
    context
        .metrics
        .reconcile_duration
        .with_label_values(&[key.kind.name()])
        .observe(started.elapsed().as_secs_f64());

    if result.is_ok() && !this.obstructed {
        remembered.failures = 0;
        return this.again_at.map(|at| units::until(Timestamp::now(), at));
    }
    let backoff = Duration::from_millis(200 << remembered.failures.min(16)).min(LONGEST_BACKOFF);
    remembered.failures += 1;
    Some(backoff.mul_f64(0.5 + fastrand::f64() / 2.0))
}

async fn pass<S: Reconcile>(
    pass: &mut Pass<'_>,
    kept: &mut Option<Box<dyn Any + Send>>,
) -> Result<(), ApiError> {
    let mut memory: Box<S::Memory> =
        kept.take().and_then(|memory| memory.downcast().ok()).unwrap_or_default();
    let result = async {
        let previous: S::Status = pass.object.status();
        let mut status = previous.clone();
        let report = match pass.object.spec::<S>() {
            Ok(spec) => spec.reconcile(pass, &mut status, &mut memory).await?,
            Err(problem) => {
                *memory = S::Memory::default();
                S::unreadable(&mut status, problem)
            }
        };
        if pass.can_wait {
            return Ok(());
        }
        status::write(pass, &previous, &mut status, report).await?;
        S::stored(pass, &previous, &status, &memory).await
    };
    let result = result.await;
    *kept = Some(memory);
    result
}

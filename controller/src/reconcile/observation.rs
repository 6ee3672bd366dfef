//! `ExecutionObservation`: pin a bundle and a deadline, then read until there is a verdict.

use std::sync::Arc;

use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_core::{
    Diagnostic::*,
    Problem,
    base::{
        names::{Digest, ExecutionName},
        units,
    },
    bundle::retention,
    job::format,
    observation::{Next, Observation, Progress, Reading, Target, Verdict, status as report, step},
    status::{Gate, RENDERED, Report, is_requested},
};
use runwitness_crds::{
    ExecutionObservationSpec, ExecutionObservationStatus as Status, ExecutionState, Kind,
    MigrationJobIntentStatus,
};

use super::{Pass, Reconcile};
use crate::{
    cluster::{ApiError, Object},
    runtime::background::Background,
};

/// The reads of one budget.
pub struct Watch {
    /// The generation, request and deadline that it was set up for.
    basis: (i64, Option<String>, Option<String>),
    target: Arc<Target>,
    running: Option<Background<(Reading, Timestamp)>>,
    /// Kept, so that a failed status write loses nothing.
    last: Option<(Verdict, Progress, Next)>,
}

impl Reconcile for ExecutionObservationSpec {
    type Memory = Option<Watch>;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        memory: &mut Option<Watch>,
    ) -> Result<Report, ApiError> {
        let Object { generation, requested_at, .. } = &*pass.object;
        let retry = status.common.observed_generation != Some(*generation)
            || is_requested(&status.common, requested_at.as_deref());
        *status = report::resume(status, &self, retry);
        let basis = (*generation, requested_at.clone(), status.deadline.clone());
        memory.take_if(|watch| watch.basis != basis || status.finished_at.is_some());
        if status.finished_at.is_some() {
            return Ok(report::standing(status));
        }
        let observation = match Observation::validate(&self) {
            Ok(observation) => observation,
            Err(problems) => return Ok(Self::unreadable(status, problems.first().clone())),
        };
        let Some(execution) = &observation.execution else {
            return Ok(report::blocked(status, Gate::Waiting, &WaitingForExecution.into()));
        };
        let pinned = status.bundle_digest.as_deref().and_then(Digest::parse);
        let digest =
            if pinned.is_some() { pinned.clone() } else { choose_bundle(pass, &observation).await? };
        let Some(digest) = digest else {
            return Ok(report::blocked(status, Gate::Waiting, &WaitingForBundle.into()));
        };

        let name = retention::config_map_name(Kind::MigrationJobIntent, &observation.intent, &digest);
        // The cache also misses a bundle that only lost its labels, so the API server decides whether it is gone.
        let cached = pass.context.cache.has_map(&(pass.object.key.namespace.clone(), name.as_str().into()));
        let watch = match memory.take() {
            Some(watch) if cached => watch,
            kept => match load(pass, &name, &digest, execution, &self).await? {
                Ok(target) => kept.unwrap_or_else(|| Watch {
                    basis,
                    target: Arc::new(target),
                    running: None,
                    last: None,
                }),
                Err(problem)
                    if problem.diagnostic == BundleUnusable && is_restorable(pass, &observation, &digest) =>
                {
                    pass.obstructed = true;
                    return Ok(report::blocked(status, Gate::Waiting, &WaitingForBundle.into()));
                }
                Err(problem) => {
                    return Ok(report::record(status, &Verdict::unknown(problem), Next::Finished, pass.now));
                }
            },
        };
        let watch = memory.insert(watch);

        let overdue_since = watch.last.as_ref().and_then(|(_, progress, _)| progress.overdue_since);
        let progress = report::progress(status, &observation, self.await_creation, overdue_since);
        let Some(progress) = progress.filter(|_| pinned.is_some()) else {
            let pinning = report::pin(status, &observation, &watch.target, &digest, pass.now);
            watch.basis.2.clone_from(&status.deadline);
            pass.wake_at(pass.now);
            return Ok(pinning);
        };
        Ok(observe(pass, status, watch, progress))
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        if status.finished_at.is_some() {
            return Report::new(Gate::Stalled, &problem);
        }
        report::blocked(status, Gate::Stalled, &problem)
    }

    async fn stored(
        pass: &Pass<'_>,
        previous: &Status,
        status: &Status,
        memory: &Option<Watch>,
    ) -> Result<(), ApiError> {
        let finish = |status: &Status| (status.finished_at.clone(), status.subject_digest.clone());
        if status.finished_at.is_some() && finish(previous) != finish(status) {
            announce(pass, status, memory.as_ref().and_then(|watch| watch.last.as_ref()?.0.completed_at));
        }
        Ok(())
    }
}

/// The bundle to pin, if the intent's status is current. The cache only saves asking when it is not.
async fn choose_bundle(pass: &Pass<'_>, observation: &Observation) -> Result<Option<Digest>, ApiError> {
    let Pass { context, object, .. } = pass;
    let key = object.key.sibling(Kind::MigrationJobIntent, &observation.intent);
    let offer = |status: &MigrationJobIntentStatus| {
        let chosen = report::choose_bundle(observation, &status.bundles)
            .filter(|_| status.common.is_true(RENDERED))?;
        Digest::parse(&chosen.digest)
    };
    if context.cache.get(&key).is_none_or(|intent| offer(&intent.status()).is_none()) {
        return Ok(None);
    }
    let Some(intent) = context.cluster.object(&key).await? else { return Ok(None) };
    let status: MigrationJobIntentStatus = intent.status();
    let current = context.cluster.has_current_status(&intent, &status.common, &status.bundles.inputs).await?;
    Ok(offer(&status).filter(|_| current))
}

async fn load(
    pass: &Pass<'_>,
    name: &str,
    digest: &Digest,
    execution: &ExecutionName,
    spec: &ExecutionObservationSpec,
) -> Result<Result<Target, Problem>, ApiError> {
    let map = pass.context.cluster.config_map(&pass.object.key.namespace, name).await?;
    let release = map.and_then(|map| format::open(&map.data, digest)).ok_or(BundleUnusable.into());
    Ok(release.and_then(|release| Target::new(release.first().clone(), execution.clone(), spec.evidence)))
}

/// An intent's current bundle is restored when it is lost, so it is worth waiting for.
fn is_restorable(pass: &Pass<'_>, observation: &Observation, digest: &str) -> bool {
    let intent =
        pass.context.cache.get(&pass.object.key.sibling(Kind::MigrationJobIntent, &observation.intent));
    intent.filter(|intent| !intent.deleting).is_some_and(|intent| {
        let MigrationJobIntentStatus { common, bundles, .. } = intent.status();
        common.is_true(RENDERED) && bundles.bundle.is_some_and(|current| current.reference.digest == digest)
    })
}

fn observe(pass: &mut Pass<'_>, status: &mut Status, watch: &mut Watch, mut progress: Progress) -> Report {
    if let Some((reading, read_at)) = Background::finished(&mut watch.running) {
        progress.uid = progress.uid.or_else(|| watch.last.as_ref()?.1.uid.clone());
        let stepped = step(progress, reading, read_at);
        if !stepped.0.is_failed_read() {
            pass.context.cache.note_check(&pass.object.key, read_at);
        }
        watch.last = Some(stepped);
    }
    match watch.last.as_ref().map_or(Next::PollAt(pass.now), |(.., next)| *next) {
        Next::PollAt(due) if due > pass.now => pass.wake_at(due),
        Next::PollAt(_) if watch.running.is_none() => {
            let target = watch.target.clone();
            watch.running = Some(
                pass.read(Purpose::Observation, async move |reader| reader.execution(&target, None).await),
            );
        }
        _ => {}
    }
    let Some((verdict, progress, next)) = &watch.last else { return report::standing(status) };
    status.execution_uid.clone_from(&progress.uid);
    report::record(status, verdict, *next, pass.now)
}

/// The audit record and the metrics of a finish.
fn announce(pass: &Pass<'_>, status: &Status, completed_at: Option<Timestamp>) {
    let metrics = &pass.context.metrics;
    let state = format!("{:?}", status.state.unwrap_or(ExecutionState::Unknown));
    let code = status.common.diagnostic_code.as_deref().unwrap_or_default();
    metrics.verdicts.with_label_values(&[&state, code]).inc();
    if let Some(completed_at) = completed_at {
        metrics.verdict_delay.observe(units::until(completed_at, Timestamp::now()).as_secs_f64());
    }
    tracing::info!(
        object = %pass.object.key,
        state,
        code,
        execution = status.execution_resource_name,
        execution_uid = status.execution_uid,
        source_revision = status.source_revision,
        bundle_digest = status.bundle_digest,
        configuration_matched = status.configuration_matched,
        "verdict",
    );
}

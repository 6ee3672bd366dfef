//! `MigrationJobIntent`: validate, bind, render, store, then compare with the deployed Job.

use std::time::Duration;

use runwitness_core::{
    Diagnostic::{NoJobs, WaitingForObservation, WaitingForProfile},
    Problem, Problems,
    base::{names::Digest, units},
    job::{
        doubtful::require_none_sure,
        format,
        intent::Intent,
        job_set::JobSet,
        parity::Mode,
        runs::{self, Looking},
        status as job_status,
        status::{Comparison, Unrendered},
    },
    observation::proof,
    status::{Report, schedule::Latest},
};
use runwitness_crds::{
    BundleStatus, ExecutionObservationStatus, ExecutionState, Kind, MigrationJobIntentSpec,
    MigrationJobIntentStatus as Status, ParityMode, RunsStatus,
};

use super::{
    Context, Obstacle, Outcome, Pass, Reconcile,
    context::Inputs,
    job_check::{self, Check},
    periodic::{Periodic, Poll, Question},
    store,
};
use crate::{
    cluster::{ApiError, Object},
    runtime::queue::Priority,
};

#[derive(Default)]
pub struct Memory {
    periodic: Option<Periodic<Check>>,
    /// The DeploymentIntent's request that the status on its way answers.
    answered_recheck: Option<u64>,
}

impl Reconcile for MigrationJobIntentSpec {
    type Memory = Memory;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        memory: &mut Memory,
    ) -> Result<Outcome, ApiError> {
        let recheck = pass.context.cache.rechecks.last_asked(&pass.object.key);
        let outcome = render_and_compare(&self, pass, status, &mut memory.periodic, recheck).await?;
        if let Some(runs) = &mut status.runs {
            runs::acknowledge(runs, pass.object.acknowledged.as_deref());
        }
        let looking = match &memory.periodic {
            None => Looking::No,
            Some(periodic) if periodic.is_overdue() => Looking::Overdue,
            Some(_) => Looking::Yes,
        };
        let with_runs = |report| runs::with_condition(report, status.runs.as_ref(), looking);
        let report = match outcome {
            Outcome::Write(report) => with_runs(report),
            Outcome::WriteAndRetry(report) => return Ok(Outcome::WriteAndRetry(with_runs(report))),
            Outcome::Postpone => return Ok(Outcome::Postpone),
        };
        memory.answered_recheck = report.answers_request().then_some(recheck);
        let holding = holding_observations(pass, &status.bundles);
        Ok(Outcome::Write(if holding.is_empty() {
            report
        } else {
            report.held_by(&WaitingForObservation.at_all(holding))
        }))
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.bundles.inputs.clear();
        runs::with_condition(unrendered(status, &problem.into()), status.runs.as_ref(), Looking::No)
    }

    async fn after_write(
        pass: &Pass<'_>,
        previous: &Status,
        status: &Status,
        memory: &mut Memory,
    ) -> Result<(), ApiError> {
        for raised in runs::newly_raised(previous, status) {
            pass.context.events.publish(&pass.object, raised.diagnostic.reason(), &raised.to_string(), true);
            tracing::warn!(object = %pass.object.key, execution = raised.fields.first(), code = raised.diagnostic.code(), "unreviewed");
        }
        let (Context { cache, queue, .. }, key) = (pass.context, &pass.object.key);
        if memory.answered_recheck.take().is_some_and(|request| cache.rechecks.answer(key, request)) {
            for deployment in cache.referrers(key, Kind::DeploymentIntent) {
                queue.wake(&deployment.key, Priority::Routine);
            }
        }
        store::prune(pass, &status.bundles).await
    }
}

/// `recheck` changes when a DeploymentIntent asks for a check.
async fn render_and_compare(
    spec: &MigrationJobIntentSpec,
    pass: &mut Pass<'_>,
    status: &mut Status,
    periodic: &mut Option<Periodic<Check>>,
    recheck: u64,
) -> Result<Outcome, ApiError> {
    let before = status.clone();
    let mut inputs = Inputs::after(&before.bundles.inputs);
    let rendered = match Intent::validate(&pass.object.key.name, spec) {
        Ok(intent) => render(pass, vec![intent], &mut inputs, &mut status.bundles).await,
        Err(problems) => Err(problems.into()),
    };
    status.bundles.inputs = inputs.used;
    let Rendered { release, digest } = match rendered {
        Ok(rendered) => rendered,
        Err(obstacle) => {
            *periodic = None;
            return obstacle.into_outcome(|problems| unrendered(status, problems));
        }
    };

    let mode = match spec.parity {
        ParityMode::Shadow if !spec.suspend => Mode::Shadow,
        ParityMode::Owned if !spec.suspend => Mode::Owned,
        ParityMode::Shadow | ParityMode::Owned | ParityMode::None => {
            *periodic = None;
            return Ok(Outcome::Write(job_status::not_compared(status, spec.suspend)));
        }
    };
    let stored = job_status::stored_result(&before, &digest, spec.parity);
    let (place, _) = release.first_job_name();
    let question = Question {
        subject: format!("{digest} {mode:?} {recheck}"),
        place: place.clone(),
        interval: units::duration(&spec.interval).unwrap_or_default(),
        status: &before.common,
        stored: stored.as_ref(),
    };
    let stored_runs = open_ledger(pass, &release, before.bundles.bundle.is_none(), status);
    let (earlier_bundles, cluster) = (runs::earlier_bundles(status), pass.context.cluster.clone());
    let current_bundle = digest.to_string();
    let oldest_bundle = earlier_bundles.last().map_or(&current_bundle, |(digest, _)| digest).clone();
    let account = runs::Account { stored: stored_runs, current_bundle, oldest_bundle };
    let check =
        job_check::Question { interval: question.interval, release, mode, account, earlier_bundles, cluster };
    let Poll::Known(latest) = Periodic::poll(periodic, pass, question, |reader| check.ask(reader)) else {
        return Ok(Outcome::Postpone);
    };
    if let (Latest::Answer { answer: Check { runs: Some(accounted), .. }, .. }, Some(runs)) =
        (latest, &mut status.runs)
    {
        accounted.record_in(runs);
    }
    let latest = &latest.map(|check| check.parity.clone());
    let comparison = Comparison { digest: &digest, mode: spec.parity, latest, stored };
    Ok(Outcome::Write(job_status::compared(status, &comparison, spec.ready_when)))
}

/// A new intent's ledger begins when it was made, and any other's now, since its earlier bundles are not known.
fn open_ledger(pass: &Pass<'_>, release: &JobSet, is_new: bool, status: &mut Status) -> RunsStatus {
    // The API server gives whole seconds.
    let created = pass.object.created_at.map(|time| units::after(time, Duration::from_secs(1)));
    let (place, name) = release.first_job_name();
    let job = place.resource(&format!("jobs/{name}"));
    let since = match created {
        Some(created) if is_new => created.min(pass.now),
        _ => pass.now,
    };
    runs::open_ledger(&mut status.runs, &job, since).clone()
}

/// The names of the observations that the intent must not be Ready beside.
fn holding_observations(pass: &Pass<'_>, bundles: &BundleStatus) -> Vec<String> {
    let mut observations = pass.context.cache.referrers(&pass.object.key, Kind::ExecutionObservation);
    observations.retain(|object| {
        object.spec().is_ok_and(|spec| proof::holds_intent(&spec, &object.status(), bundles))
    });
    observations.iter().map(|object| object.key.name.to_string()).collect()
}

fn unrendered(status: &mut Status, problems: &Problems) -> Report {
    let Unrendered { state, report } = job_status::unrendered(problems);
    job_status::clear_parity(status, state);
    report
}

pub struct Rendered {
    release: JobSet,
    digest: Digest,
}

/// Binds intents to their profile, if they have one, and stores their bundle as the object's current one.
pub async fn render(
    pass: &Pass<'_>,
    intents: Vec<Intent>,
    inputs: &mut Inputs,
    status: &mut BundleStatus,
) -> Result<Rendered, Obstacle> {
    for intent in &intents {
        require_none_sure(&intent.doubtful_values())?;
        if let Intent::Job(declared) = intent {
            declared.check_account(&pass.context.google.policy, &pass.object.key.namespace)?;
        }
    }
    let object;
    let mut profile = None;
    if let Some(name) = intents.iter().find_map(Intent::profile) {
        object = inputs.find(pass, Kind::BindingProfile, name).await.map_err(Obstacle::Api)?;
        profile = Some(
            object.as_deref().and_then(Object::profile).ok_or_else(|| WaitingForProfile.at("profileRef"))?,
        );
    }
    let revision = intents.first().ok_or(NoJobs)?.source_revision().clone();
    let release = JobSet::of(profile, intents)?;
    let bundle = format::render(&release);
    store::publish(pass, status, &bundle, &revision, &pinned_digests(pass)).await?;
    Ok(Rendered { release, digest: bundle.digest })
}

/// The bundles that observations without a final verdict still need.
fn pinned_digests(pass: &Pass<'_>) -> Vec<String> {
    let observations = pass.context.cache.referrers(&pass.object.key, Kind::ExecutionObservation);
    let statuses = observations.iter().map(|observation| observation.status::<ExecutionObservationStatus>());
    let unfinished = statuses.filter(|status| !status.state.is_some_and(ExecutionState::is_final));
    unfinished.filter_map(|status| status.bundle_digest).collect()
}

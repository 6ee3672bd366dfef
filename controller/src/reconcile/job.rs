//! `MigrationJobIntent`: validate, bind, render, store, then compare with the deployed Job.

use runwitness_core::{
    Diagnostic::WaitingForProfile,
    Problem, Problems,
    base::names::Digest,
    job::{
        bound::BoundJobs,
        format,
        parity::{Mode, Parity},
        profile_intent::ProfileIntent,
        status as job_status,
        status::{Comparison, Unrendered},
    },
    status::Report,
};
use runwitness_crds::{
    BundleStatus, ExecutionObservationStatus, ExecutionState, Kind, MigrationJobIntentSpec,
    MigrationJobIntentStatus as Status, ParityMode,
};

use super::{
    Obstacle, Outcome, Pass, Reconcile,
    context::Inputs,
    periodic::{Periodic, Poll, Question},
    store,
};
use crate::cluster::{ApiError, Object};

type Memory = Option<Periodic<Parity>>;

impl Reconcile for MigrationJobIntentSpec {
    type Memory = Memory;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        memory: &mut Memory,
    ) -> Result<Outcome, ApiError> {
        let before = status.clone();
        let mut inputs = Inputs::after(&before.bundles.inputs);
        let rendered = match ProfileIntent::validate(&pass.object.key.name, &self) {
            Ok(intent) => render(pass, vec![intent], &mut inputs, &mut status.bundles).await,
            Err(problems) => Err(problems.into()),
        };
        status.bundles.inputs = inputs.used;
        let Rendered { release, digest } = match rendered {
            Ok(rendered) => rendered,
            Err(obstacle) => {
                *memory = None;
                return obstacle.into_outcome(|problems| unrendered(status, problems));
            }
        };

        let mode = match self.parity {
            ParityMode::Shadow if !self.suspend => Mode::Shadow,
            ParityMode::Owned if !self.suspend => Mode::Owned,
            ParityMode::Shadow | ParityMode::Owned | ParityMode::None => {
                *memory = None;
                return Ok(Outcome::Write(job_status::not_compared(status, self.suspend)));
            }
        };
        let stored = job_status::stored_result(&before, &digest, self.parity);
        let question = Question {
            subject: format!("{digest} {mode:?}"),
            interval: release.first().intent.interval,
            status: &before.common,
            stored: stored.as_ref(),
        };
        let poll = Periodic::poll(memory, pass, question, |reader| {
            let job = Box::new(release.first().clone());
            async move { reader.parity(&job, mode).await.parity }
        });
        let Poll::Known(latest) = poll else { return Ok(Outcome::Postpone) };
        let comparison = Comparison { digest: &digest, mode: self.parity, latest, stored };
        Ok(Outcome::Write(job_status::compared(status, &comparison, self.ready_when)))
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.bundles.inputs.clear();
        unrendered(status, &problem.into())
    }

    async fn after_write(
        pass: &Pass<'_>,
        _: &Status,
        status: &Status,
        _: &mut Memory,
    ) -> Result<(), ApiError> {
        store::prune(pass, &status.bundles).await
    }
}

fn unrendered(status: &mut Status, problems: &Problems) -> Report {
    let Unrendered { state, report } = job_status::unrendered(problems);
    job_status::clear_parity(status, state);
    report
}

pub struct Rendered {
    release: BoundJobs,
    digest: Digest,
}

/// Binds intents to their profile, and stores their bundle as the object's current one.
pub async fn render(
    pass: &Pass<'_>,
    intents: Vec<ProfileIntent>,
    inputs: &mut Inputs,
    status: &mut BundleStatus,
) -> Result<Rendered, Obstacle> {
    let name = intents.first().map_or("", |intent| &intent.profile);
    let object = inputs.find(pass, Kind::BindingProfile, name).await.map_err(Obstacle::Api)?;
    let profile =
        object.as_deref().and_then(Object::profile).ok_or_else(|| WaitingForProfile.at("profileRef"))?;
    let release = BoundJobs::bind(profile, intents)?;
    let bundle = format::render(&release);
    store::publish(pass, status, &bundle, &release.first().intent.source_revision, &pinned_digests(pass))
        .await?;
    Ok(Rendered { release, digest: bundle.digest })
}

/// The bundles that observations without a final verdict still need.
fn pinned_digests(pass: &Pass<'_>) -> Vec<String> {
    let observations = pass.context.cache.referrers(&pass.object.key, Kind::ExecutionObservation);
    let statuses = observations.iter().map(|observation| observation.status::<ExecutionObservationStatus>());
    let unfinished = statuses.filter(|status| !status.state.is_some_and(ExecutionState::is_final));
    unfinished.filter_map(|status| status.bundle_digest).collect()
}

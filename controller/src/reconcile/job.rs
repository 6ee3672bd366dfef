//! `MigrationJobIntent`: validate, bind, render, store, then compare with the deployed Job.

use runwitness_core::{
    Diagnostic::WaitingForProfile,
    Problem, Problems,
    base::names::Digest,
    job::{
        format,
        intent::JobIntent,
        parity::{Mode, Parity},
        release::Release,
        status as intent,
        status::Check,
    },
    status::Report,
};
use runwitness_crds::{
    BundleStatus, ExecutionObservationStatus, ExecutionState, Input, IntentState, Kind,
    MigrationJobIntentSpec, MigrationJobIntentStatus as Status, ParityMode,
};

use super::{
    Obstacle, Pass, Reconcile,
    periodic::{Periodic, Question},
    store,
};
use crate::cluster::ApiError;

type Memory = Option<Periodic<Parity>>;

impl Reconcile for MigrationJobIntentSpec {
    type Memory = Memory;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        memory: &mut Memory,
    ) -> Result<Report, ApiError> {
        let before = status.clone();
        status.bundles.inputs.clear();
        let rendered = async {
            let intent = JobIntent::validate(&pass.object.key.name, &self)?;
            render(pass, vec![intent], &before.bundles.inputs, &mut status.bundles).await
        };
        let (release, digest) = match rendered.await {
            Ok(rendered) => rendered,
            Err(Obstacle::Api(error)) => return Err(error),
            Err(Obstacle::Problems(problems)) => {
                *memory = None;
                return Ok(unrendered(status, &problems));
            }
        };

        let stands = intent::stands(&before, &digest, self.parity);
        let mode = match self.parity {
            ParityMode::Shadow if !self.suspend => Mode::Shadow,
            ParityMode::Owned if !self.suspend => Mode::Owned,
            _ => {
                *memory = None;
                return Ok(intent::rendered(status, &self, &digest, Check::Pending));
            }
        };
        let question = Question {
            subject: format!("{digest} {mode:?}"),
            interval: release.first().intent.interval,
            status: &before.common,
            stored: stands.then_some(before.state == Some(IntentState::Matched)),
        };
        let answer = Periodic::poll(memory, pass, question, |reader| {
            let job = Box::new(release.first().clone());
            async move { reader.parity(&job, mode).await.0 }
        });
        let check = match answer {
            Some((parity, read_at)) => Check::Fresh(parity.clone(), *read_at),
            None if stands => Check::Standing,
            None => Check::Pending,
        };
        Ok(intent::rendered(status, &self, &digest, check))
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.bundles.inputs.clear();
        unrendered(status, &problem.into())
    }

    async fn stored(pass: &Pass<'_>, _: &Status, status: &Status, _: &Memory) -> Result<(), ApiError> {
        store::prune(pass, &status.bundles).await
    }
}

fn unrendered(status: &mut Status, problems: &Problems) -> Report {
    let (state, report) = intent::unrendered(problems);
    intent::clear_parity(status, state);
    report
}

/// Binds intents to their profile, and stores their bundle as the object's current one.
pub async fn render(
    pass: &mut Pass<'_>,
    intents: Vec<JobIntent>,
    recorded: &[Input],
    status: &mut BundleStatus,
) -> Result<(Release, Digest), Obstacle> {
    let name = intents.first().map_or("", |intent| &intent.profile);
    let object =
        pass.input(Kind::BindingProfile, name, recorded, &mut status.inputs).await.map_err(Obstacle::Api)?;
    let profile = object
        .as_ref()
        .and_then(|object| object.profile())
        .ok_or_else(|| WaitingForProfile.at("profileRef"))?;
    let release = Release::bind(profile, intents)?;
    let bundle = format::render(&release);
    let pinned = pinned_digests(pass);
    store::publish(pass, status, &bundle, &release.first().intent.source_revision, &pinned).await?;
    Ok((release, bundle.digest))
}

/// The bundles that observations without a final verdict still need.
fn pinned_digests(pass: &Pass<'_>) -> Vec<String> {
    (pass.context.cache.referrers(&pass.object.key, Kind::ExecutionObservation).iter())
        .map(|observation| observation.status::<ExecutionObservationStatus>())
        .filter(|status| !status.state.is_some_and(ExecutionState::is_final))
        .filter_map(|status| status.bundle_digest)
        .collect()
}

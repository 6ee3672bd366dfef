//! `ServiceIntent`: find out which migrations are proven, then plan.

use std::time::Duration;

use runwitness_core::{
    Diagnostic::{AccountNotAllowed, Suspended},
    Problem,
    base::units,
    deploy::{rollout::Premises, service::ServiceIntent, status as plan_status},
    google::recording::Recording,
    job::{doubtful::require_none_sure, format},
    observation::proof::{self, Stored},
    proof::{Decision, Testimony},
    status::{Gate, Report},
};
use runwitness_crds::{
    ExecutionObservationSpec, Kind, MigrationJobIntentSpec, ServiceIntentSpec, ServiceIntentStatus as Status,
    ServiceState,
};

use super::{
    Outcome, Pass, Reconcile,
    context::Inputs,
    planned::{Memory, Planned, Planning, Standing},
    store,
};
use crate::cluster::ApiError;

impl Reconcile for ServiceIntentSpec {
    type Memory = Memory;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        memory: &mut Memory,
    ) -> Result<Outcome, ApiError> {
        let storable =
            |intent: ServiceIntent| Ok(require_none_sure(&intent.doubtful_values()).map(|()| intent)?);
        let intent = match ServiceIntent::validate(&self).and_then(storable) {
            Ok(intent) => intent,
            Err(problems) => {
                *memory = None;
                return Ok(Outcome::Write(Self::unreadable(status, problems.first().clone())));
            }
        };
        // A project that is not allowed is reported by the first read.
        let allowed = intent.check_account(&pass.context.google.policy, &pass.object.key.namespace);
        if let Err(problem) = allowed
            && problem.diagnostic == AccountNotAllowed
        {
            *memory = None;
            return Ok(Outcome::Write(Self::unreadable(status, problem)));
        }
        if self.suspend {
            *memory = None;
            return Ok(Outcome::Write(unplanned(
                status,
                ServiceState::Pending,
                Gate::Suspended,
                &Suspended.into(),
            )));
        }
        let mut inputs = Inputs::after(&status.plan.bundles.inputs);
        let mut unproven = Vec::new();
        for name in &intent.requires {
            match requirement(pass, name, &intent, &mut inputs).await? {
                Some(Decision::Proven) => {}
                Some(refusal) => unproven.push(format!("{name}: {}", refusal.reasons().join("; "))),
                None => unproven.push(name.to_string()),
            }
        }
        status.plan.bundles.inputs = inputs.used;

        let google = pass.context.google.clone();
        let declared_tags = pass.context.cache.declared_tags(&pass.object.key, &intent.id);
        let tags_that_matter = if intent.discards_any_tag() { declared_tags.clone() } else { Vec::new() };
        if unproven.is_empty() && !intent.requires.is_empty() {
            status.migrated_image = Some(intent.image().to_owned());
        }
        let is_image_new = status.migrated_image.as_deref() != Some(intent.image());
        let premises = Premises {
            unproven,
            is_image_new,
            declared_tags: tags_that_matter,
            earlier_grants: status.grants.clone(),
        };
        let planning = Planning {
            premises: premises.text(),
            is_all_proven: premises.unproven.is_empty(),
            place: intent.id.place.clone(),
            interval: intent.interval,
            source_revision: &self.source_revision,
            plan: move |recording: &Recording| intent.plan(&premises, &google.ignored, recording),
        };
        let Planned { outcome, standing } =
            planning.run(pass, &status.common, &mut status.plan, memory).await?;
        match standing {
            Standing::Plan(plan) => {
                status.state = Some(plan_status::service_state(plan.diagnostic()));
                plan_status::note_traffic(status, Some(plan), &declared_tags);
                if let Some(grants) = &plan.grants {
                    status.grants.clone_from(grants);
                }
            }
            Standing::NoPlan(diagnostic) => {
                forget_traffic(status, plan_status::service_state(Some(diagnostic)))
            }
            Standing::Unchanged => {}
        }
        Ok(outcome)
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        unplanned(status, ServiceState::Invalid, Gate::Stalled, &problem)
    }

    async fn after_write(
        pass: &Pass<'_>,
        _: &Status,
        status: &Status,
        _: &mut Memory,
    ) -> Result<(), ApiError> {
        store::prune(pass, &status.plan.bundles).await
    }
}

fn forget_traffic(status: &mut Status, state: ServiceState) {
    status.state = Some(state);
    plan_status::note_traffic(status, None, &[]);
}

fn unplanned(status: &mut Status, state: ServiceState, gate: Gate, problem: &Problem) -> Report {
    forget_traffic(status, state);
    status.plan.bundles.inputs.clear();
    plan_status::unplanned(&mut status.plan, gate, problem)
}

/// What the policy says of one required observation. `None` means that it has no verdict that stands.
///
/// Every object that the proof rests on becomes an input, so that `export` sees an edit that the cache has not.
async fn requirement(
    pass: &mut Pass<'_>,
    name: &str,
    service: &ServiceIntent,
    inputs: &mut Inputs,
) -> Result<Option<Decision>, ApiError> {
    let Some(observation) = inputs.find(pass, Kind::ExecutionObservation, name).await? else {
        return Ok(None);
    };
    let Ok(ExecutionObservationSpec { intent_ref, .. }) = observation.spec() else { return Ok(None) };
    let Some(intent) = inputs.find(pass, Kind::MigrationJobIntent, &intent_ref.name).await? else {
        return Ok(None);
    };
    let Ok(MigrationJobIntentSpec { profile_ref, .. }) = intent.spec() else { return Ok(None) };
    if let Some(profile) = profile_ref {
        inputs.find(pass, Kind::BindingProfile, &profile.name).await?;
    }

    let observation = Stored { status: observation.status(), generation: observation.generation };
    let intent = Stored { status: intent.status(), generation: intent.generation };
    let revision = &service.source_revision;
    let Some(bundle) = proof::observed_bundle(revision, &observation, &intent, &inputs.used) else {
        return Ok(None);
    };
    let decide = |verdict| Some(proof::decide_requirement(verdict, bundle, revision, service.images()));
    let key = pass.object.key.sibling(Kind::ExecutionObservation, name);
    if let Some(receipt) = pass.context.cluster.receipt_of_verdict(&key, &observation.status).await? {
        return Ok(decide(receipt.statement.testimony()));
    }
    // The verdict is from before there were receipts, or its receipt was pruned. The bundle then gives the images.
    let files = pass.context.cluster.files(&pass.object.key.namespace, &bundle.config_map_name).await?;
    let Some(job) = files.and_then(|files| format::open(&files, &bundle.digest)?.only_job()) else {
        // The intent restores its bundle, and no watch tells a service of that.
        pass.wake_at(units::after(pass.now, Duration::from_secs(2)));
        return Ok(None);
    };
    Ok(decide(Testimony::of_status(&observation.status, &job.images())))
}

//! `ServiceIntent`: find out which migrations are proven, then plan.

use runwitness_core::{
    Diagnostic::{AccountNotAllowed, Suspended},
    Problem,
    deploy::{rollout::Premises, service::ServiceIntent, status as plan_status},
    google::recording::Recording,
    observation::proof::{self, Stored},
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
        let intent = match ServiceIntent::validate(&self) {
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
            if !is_proven(pass, name, &intent.source_revision, &mut inputs).await? {
                unproven.push(name.to_string());
            }
        }
        status.plan.bundles.inputs = inputs.used;

        let google = pass.context.google.clone();
        let declared_tags = pass.context.cache.declared_tags(&pass.object.key, &intent.id);
        let tags_that_matter = if intent.discards_any_tag() { declared_tags.clone() } else { Vec::new() };
        let premises = Premises { unproven, declared_tags: tags_that_matter };
        let planning = Planning {
            premises: premises.text(),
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

/// Every object that the proof rests on becomes an input, so that `export` sees an edit that the cache has not.
async fn is_proven(
    pass: &Pass<'_>,
    name: &str,
    revision: &str,
    inputs: &mut Inputs,
) -> Result<bool, ApiError> {
    let Some(observation) = inputs.find(pass, Kind::ExecutionObservation, name).await? else {
        return Ok(false);
    };
    let Ok(ExecutionObservationSpec { intent_ref, .. }) = observation.spec() else { return Ok(false) };
    let Some(intent) = inputs.find(pass, Kind::MigrationJobIntent, &intent_ref.name).await? else {
        return Ok(false);
    };
    let Ok(MigrationJobIntentSpec { profile_ref, .. }) = intent.spec() else { return Ok(false) };
    if let Some(profile) = profile_ref {
        inputs.find(pass, Kind::BindingProfile, &profile.name).await?;
    }

    let observation = Stored { status: observation.status(), generation: observation.generation };
    let intent = Stored { status: intent.status(), generation: intent.generation };
    Ok(proof::is_proven(revision, &observation, &intent, &inputs.used))
}

//! `ServiceIntent`: find out which migrations are proven, then plan.

use runwitness_core::{
    Diagnostic::Suspended,
    Problem,
    google::recording::Recording,
    observation::proof,
    service::{Preview, ServiceIntent, status as report},
    status::{Gate, Report},
};
use runwitness_crds::{
    Ensure, ExecutionObservationSpec, Input, Kind, MigrationJobIntentSpec, PreviewRevisionSpec,
    ServiceIntentSpec, ServiceIntentStatus as Status, ServiceState,
};

use super::{
    Pass, Reconcile,
    planned::{Basis, Memory, Planning},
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
    ) -> Result<Report, ApiError> {
        let intent = match ServiceIntent::validate(&self) {
            Ok(intent) if !self.suspend => intent,
            stopped => {
                *memory = None;
                return Ok(match stopped {
                    Ok(_) => unplanned(status, ServiceState::Pending, Gate::Suspended, &Suspended.into()),
                    Err(problems) => Self::unreadable(status, problems.first().clone()),
                });
            }
        };
        let recorded = std::mem::take(&mut status.plan.bundles.inputs);
        let mut unproven = Vec::new();
        for name in &intent.requires {
            if !is_proven(pass, name, &intent.source_revision, &recorded, &mut status.plan.bundles.inputs)
                .await?
            {
                unproven.push(name.to_string());
            }
        }

        let google = pass.context.google.clone();
        let planning = Planning {
            premises: unproven.join(" "),
            interval: intent.interval,
            source_revision: &self.source_revision,
            plan: move |recording: &Recording| intent.plan(&unproven, &google.ignored, recording),
        };
        let (report, basis) = planning.run(pass, (&status.common, &mut status.plan), memory).await?;
        status.state = basis.diagnostic().map(report::service_state).or(status.state);
        match basis {
            Basis::Plan(plan) => {
                status.serving = report::serving(&plan.traffic_before);
                status.undeclared_tags =
                    report::undeclared_tags(&plan.traffic_before, &declared_tags(pass, &plan.service));
            }
            Basis::NoPlan(_) => (status.serving, status.undeclared_tags) = Default::default(),
            Basis::Stored => {}
        }
        Ok(report)
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        unplanned(status, ServiceState::Invalid, Gate::Stalled, &problem)
    }

    async fn stored(pass: &Pass<'_>, _: &Status, status: &Status, _: &Memory) -> Result<(), ApiError> {
        store::prune(pass, &status.plan.bundles).await
    }
}

fn unplanned(status: &mut Status, state: ServiceState, gate: Gate, problem: &Problem) -> Report {
    (status.state, status.serving, status.undeclared_tags) = (Some(state), Vec::new(), Vec::new());
    status.plan.bundles.inputs.clear();
    report::unplanned(&mut status.plan, gate, problem)
}

/// Every object that the proof rests on becomes an input, so that `export` sees an edit that the cache has not.
async fn is_proven(
    pass: &Pass<'_>,
    name: &str,
    revision: &str,
    recorded: &[Input],
    inputs: &mut Vec<Input>,
) -> Result<bool, ApiError> {
    let Some(observation) = pass.input(Kind::ExecutionObservation, name, recorded, inputs).await? else {
        return Ok(false);
    };
    let Ok(ExecutionObservationSpec { intent_ref, .. }) = observation.spec() else { return Ok(false) };
    let Some(intent) = pass.input(Kind::MigrationJobIntent, &intent_ref.name, recorded, inputs).await? else {
        return Ok(false);
    };
    let Ok(MigrationJobIntentSpec { profile_ref, .. }) = intent.spec() else { return Ok(false) };
    pass.input(Kind::BindingProfile, &profile_ref.name, recorded, inputs).await?;
    Ok(proof::is_proven(
        revision,
        (&observation.status(), observation.generation),
        (&intent.status(), intent.generation),
        inputs,
    ))
}

fn declared_tags(pass: &Pass<'_>, service: &runwitness_core::service::ServiceId) -> Vec<String> {
    let previews = pass.context.cache.all(Kind::PreviewRevision, Some(&pass.object.key.namespace));
    let declared = previews.iter().filter_map(|entry| {
        let spec =
            entry.object.spec::<PreviewRevisionSpec>().ok().filter(|spec| spec.ensure == Ensure::Present)?;
        Preview::validate(&entry.object.key.name, &spec).ok().filter(|preview| preview.id == *service)
    });
    declared.map(|preview| preview.tag.to_string()).collect()
}

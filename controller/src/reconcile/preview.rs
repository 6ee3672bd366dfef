//! `PreviewRevision`: find the stage that declares its service, then plan.

use std::time::Duration;

use runwitness_core::{
    Problem,
    deploy::{preview::Preview, service::ServiceIntent, status as plan_status},
    google::{recording::Recording, service::ServiceId},
    job::doubtful::require_none_sure,
    status::{Gate, Report},
};
use runwitness_crds::{Input, PreviewRevisionSpec, PreviewRevisionStatus as Status, PreviewState};
use serde_json::json;

use super::{
    Outcome, Pass, Reconcile,
    planned::{Memory, Planned, Planning, Standing},
    store,
};
use crate::cluster::ApiError;

const INTERVAL: Duration = Duration::from_secs(600);

impl Reconcile for PreviewRevisionSpec {
    type Memory = Memory;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        memory: &mut Memory,
    ) -> Result<Outcome, ApiError> {
        let storable =
            |preview: Preview| Ok(require_none_sure(&preview.doubtful_values()).map(|()| preview)?);
        let preview = match Preview::validate(&pass.object.key.name, &self).and_then(storable) {
            Ok(preview) => preview,
            Err(problems) => {
                *memory = None;
                return Ok(Outcome::Write(Self::unreadable(status, problems.first().clone())));
            }
        };
        let stage = stage_of(pass, &preview.id);
        let input = stage.as_ref().map(|stage| stage.input.clone());
        let approved = if self.production { pass.object.approved.clone() } else { None };
        let planning = Planning {
            premises: json!([input, approved]).to_string(),
            is_all_proven: true,
            place: preview.id.place.clone(),
            interval: INTERVAL,
            source_revision: "",
            plan: move |recording: &Recording| {
                preview.plan(stage.as_ref().map(|stage| &stage.intent), approved.as_deref(), recording)
            },
        };
        status.plan.bundles.inputs = input.into_iter().collect();
        let Planned { outcome, standing } =
            planning.run(pass, &status.common, &mut status.plan, memory).await?;
        match standing {
            Standing::Plan(plan) => status.state = Some(plan_status::preview_state(plan.diagnostic())),
            Standing::NoPlan(diagnostic) => status.state = Some(plan_status::preview_state(Some(diagnostic))),
            Standing::Unchanged => {}
        }
        Ok(outcome)
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.state = Some(PreviewState::Refused);
        status.plan.bundles.inputs.clear();
        plan_status::unplanned(&mut status.plan, Gate::Stalled, &problem)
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

/// The ServiceIntent that declares a preview's service.
struct DeclaringStage {
    input: Input,
    intent: ServiceIntent,
}

fn stage_of(pass: &Pass<'_>, service: &ServiceId) -> Option<DeclaringStage> {
    pass.context.cache.intents_of(&pass.object.key, service).iter().find_map(|object| {
        let intent = ServiceIntent::validate(&object.spec().ok()?).ok()?;
        Some(DeclaringStage { input: object.as_input(), intent })
    })
}

//! `PreviewRevision`: find the stage that declares its service, then plan.

use std::time::Duration;

use runwitness_core::{
    Problem,
    google::recording::Recording,
    service::{Preview, ServiceIntent, status as report},
    status::{Gate, Report},
};
use runwitness_crds::{Kind, PreviewRevisionSpec, PreviewRevisionStatus as Status, PreviewState};

use super::{
    Pass, Reconcile,
    planned::{Memory, Planning},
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
    ) -> Result<Report, ApiError> {
        let preview = match Preview::validate(&pass.object.key.name, &self) {
            Ok(preview) => preview,
            Err(problems) => {
                *memory = None;
                return Ok(Self::unreadable(status, problems.first().clone()));
            }
        };
        let stages = pass.context.cache.all(Kind::ServiceIntent, Some(&pass.object.key.namespace));
        let (input, stage) = (stages.iter())
            .filter_map(|entry| {
                Some((entry.object.as_input(), ServiceIntent::validate(&entry.object.spec().ok()?).ok()?))
            })
            .find(|(_, stage)| stage.id == preview.id)
            .unzip();
        let approved = pass.object.approved.clone().filter(|_| self.production);
        let planning = Planning {
            premises: serde_json::json!([input, approved]).to_string(),
            interval: INTERVAL,
            source_revision: "",
            plan: move |recording: &Recording| preview.plan(stage.as_ref(), approved.as_deref(), recording),
        };
        status.plan.bundles.inputs = input.into_iter().collect();
        let (report, basis) = planning.run(pass, (&status.common, &mut status.plan), memory).await?;
        status.state = basis.diagnostic().map(report::preview_state).or(status.state);
        Ok(report)
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.state = Some(PreviewState::Refused);
        status.plan.bundles.inputs.clear();
        report::unplanned(&mut status.plan, Gate::Stalled, &problem)
    }

    async fn stored(pass: &Pass<'_>, _: &Status, status: &Status, _: &Memory) -> Result<(), ApiError> {
        store::prune(pass, &status.plan.bundles).await
    }
}

//! `DeploymentIntent`: one bundle of all its members, or nothing new at all.

use std::collections::HashMap;

use runwitness_core::{
    Problem, Problems,
    job::{intent::JobIntent, release::Deployment, status as intent},
    status::{READY, Report, is_current},
};
use runwitness_crds::{
    DeploymentIntentSpec, DeploymentIntentStatus as Status, IntentState, Kind, MigrationJobIntentStatus,
};

use super::{Obstacle, Pass, Reconcile, job, store};
use crate::cluster::ApiError;

impl Reconcile for DeploymentIntentSpec {
    type Memory = ();

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        _: &mut (),
    ) -> Result<Report, ApiError> {
        let recorded = std::mem::take(&mut status.bundles.inputs);
        let mut members = HashMap::new();
        let rendered = async {
            let deployment = Deployment::validate(&self)?;
            for name in &deployment.members {
                let member = pass
                    .input(Kind::MigrationJobIntent, name, &recorded, &mut status.bundles.inputs)
                    .await
                    .map_err(Obstacle::Api)?;
                members.extend(member.map(|member| (name.to_string(), member)));
            }
            let intents =
                deployment.gather(|name| JobIntent::validate(name, &members.get(name)?.spec().ok()?).ok())?;
            job::render(pass, intents, &recorded, &mut status.bundles).await
        };
        match rendered.await {
            Ok(_) => status.state = Some(IntentState::Rendered),
            Err(Obstacle::Api(error)) => return Err(error),
            Err(Obstacle::Problems(problems)) => return Ok(unrendered(status, &problems)),
        }
        // A member's Ready counts only if it is about the spec and the profile that were just rendered.
        members.retain(|_, member| {
            let MigrationJobIntentStatus { common, bundles, .. } = member.status();
            !(common.is_true(READY)
                && is_current(&common, member.generation, &bundles.inputs, &status.bundles.inputs))
        });
        Ok(intent::joined(members.into_keys().collect()))
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.bundles.inputs.clear();
        unrendered(status, &problem.into())
    }

    async fn stored(pass: &Pass<'_>, _: &Status, status: &Status, _: &()) -> Result<(), ApiError> {
        store::prune(pass, &status.bundles).await
    }
}

fn unrendered(status: &mut Status, problems: &Problems) -> Report {
    let (state, report) = intent::unrendered(problems);
    status.state = Some(state);
    report
}

//! `DeploymentIntent`: one bundle of all its members, or nothing new at all.

use std::sync::Arc;

use runwitness_core::{
    Problem, Problems,
    job::{intent::Intent, job_set::Deployment, status as job_status, status::Unrendered},
    status::{READY, Report, is_current, is_requested},
};
use runwitness_crds::{
    BundleStatus, DeploymentIntentSpec, DeploymentIntentStatus as Status, Input, IntentState, Kind,
    MigrationJobIntentStatus,
};

use super::{Context, Obstacle, Outcome, Pass, Reconcile, context::Inputs, job, store};
use crate::{
    cluster::{ApiError, Object},
    runtime::queue::Priority,
};

impl Reconcile for DeploymentIntentSpec {
    /// The request that has been passed on to the members.
    type Memory = Option<String>;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        passed_on: &mut Option<String>,
    ) -> Result<Outcome, ApiError> {
        let mut inputs = Inputs::after(&status.bundles.inputs);
        let rendered = render(&self, pass, &mut inputs, &mut status.bundles).await;
        status.bundles.inputs = inputs.used;
        let members = match rendered {
            Ok(members) => members,
            Err(obstacle) => return obstacle.into_outcome(|problems| unrendered(status, problems)),
        };
        status.state = Some(IntentState::Rendered);
        let unready = members.iter().filter(|member| !is_ready(member, &status.bundles.inputs));
        let report = job_status::joined(unready.map(|member| member.key.name.to_string()).collect());

        let (Context { cache, queue, .. }, request) = (pass.context, &pass.object.requested_at);
        if is_requested(&status.common, request.as_deref()) && passed_on != request {
            for member in &members {
                cache.rechecks.ask(&member.key);
                queue.wake(&member.key, Priority::Routine);
            }
            passed_on.clone_from(request);
        }
        let is_unanswered = members.iter().any(|member| cache.rechecks.is_unanswered(&member.key));
        Ok(Outcome::Write(if is_unanswered { report.provisional() } else { report }))
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.bundles.inputs.clear();
        unrendered(status, &problem.into())
    }

    async fn after_write(
        pass: &Pass<'_>,
        _: &Status,
        status: &Status,
        _: &mut Option<String>,
    ) -> Result<(), ApiError> {
        store::prune(pass, &status.bundles).await
    }
}

/// Stores the joint bundle, and gives the members that it was rendered from.
async fn render(
    spec: &DeploymentIntentSpec,
    pass: &Pass<'_>,
    inputs: &mut Inputs,
    status: &mut BundleStatus,
) -> Result<Vec<Arc<Object>>, Obstacle> {
    let deployment = Deployment::validate(spec)?;
    let mut members = Vec::new();
    for name in &deployment.members {
        members.extend(inputs.find(pass, Kind::MigrationJobIntent, name).await.map_err(Obstacle::Api)?);
    }
    let intents = deployment.gather(|name| {
        let member = members.iter().find(|member| *member.key.name == *name)?;
        Intent::validate(name, &member.spec().ok()?).ok()
    })?;
    job::render(pass, intents, inputs, status).await?;
    Ok(members)
}

/// A member's Ready counts only if it is about the spec and the profile that were just rendered.
fn is_ready(member: &Object, rendered_from: &[Input]) -> bool {
    let MigrationJobIntentStatus { common, bundles, .. } = member.status();
    common.is_true(READY) && is_current(&common, member.generation, &bundles.inputs, rendered_from)
}

fn unrendered(status: &mut Status, problems: &Problems) -> Report {
    let Unrendered { state, report } = job_status::unrendered(problems);
    status.state = Some(state);
    report
}

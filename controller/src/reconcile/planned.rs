//! What services and previews share: read, plan, store the bundle, and withdraw a plan that no longer applies.

use std::time::Duration;

use runwitness_core::{
    Diagnostic::{self, CheckOverdue, CheckPending},
    base::names::Place,
    deploy::{plan::Plan, status as plan_status},
    google::recording::{NotRead, Recording},
    status::{Cause, Gate, schedule::Latest},
};
use runwitness_crds::{CommonStatus, PlanStatus};

use super::{
    Outcome, Pass,
    periodic::{Periodic, Poll, Question},
    store,
};
use crate::cluster::ApiError;

pub type Memory = Option<Periodic<Box<Plan>>>;

pub struct Planning<'a, F> {
    /// All that the plan depends on, besides the spec and the cloud.
    pub premises: String,
    /// Whether every migration that it requires is proven.
    pub is_all_proven: bool,
    pub place: Place,
    pub interval: Duration,
    pub source_revision: &'a str,
    pub plan: F,
}

pub struct Planned<'a> {
    pub outcome: Outcome,
    pub standing: Standing<'a>,
}

/// What the kind's own fields of the status are to be set from.
pub enum Standing<'a> {
    Plan(&'a Plan),
    NoPlan(Diagnostic),
    /// The stored status still applies, until the read that is under way ends.
    Unchanged,
}

impl<F: Fn(&Recording) -> Result<Plan, NotRead> + Send + Sync + 'static> Planning<'_, F> {
    pub async fn run<'m>(
        self,
        pass: &mut Pass<'_>,
        common: &CommonStatus,
        status: &mut PlanStatus,
        memory: &'m mut Memory,
    ) -> Result<Planned<'m>, ApiError> {
        let generation = pass.object.generation;
        let subject = plan_status::subject(generation, &self.premises);
        let stored = plan_status::stored_result(common, status, generation, &subject, self.is_all_proven);
        let question = Question {
            subject: subject.clone(),
            place: self.place,
            interval: self.interval,
            status: common,
            stored: stored.as_ref(),
        };
        let plan = self.plan;
        let poll =
            Periodic::poll(memory, pass, question, async move |reader| Box::new(reader.recorded(plan).await));

        let without_plan = |status, diagnostic: Diagnostic| Planned {
            outcome: Outcome::Write(plan_status::unplanned(status, Gate::Waiting, &diagnostic.into())),
            standing: Standing::NoPlan(diagnostic),
        };
        let (plan, read_at) = match (poll, stored) {
            (Poll::Known(Latest::Answer { answer, read_at }), _) => (answer, *read_at),
            (Poll::Known(Latest::Overdue { .. }), _) => return Ok(without_plan(status, CheckOverdue)),
            (Poll::Known(Latest::Nothing), None) => return Ok(without_plan(status, CheckPending)),
            (Poll::Known(Latest::Nothing), Some(stored)) => {
                let outcome = Outcome::Write(plan_status::report(stored).provisional());
                return Ok(Planned { outcome, standing: Standing::Unchanged });
            }
            (Poll::TooEarly, _) => {
                return Ok(Planned { outcome: Outcome::Postpone, standing: Standing::Unchanged });
            }
        };

        let before = status.clone();
        if let Err(obstacle) =
            store::publish(pass, &mut status.bundles, &plan.bundle(), self.source_revision, &[]).await
        {
            let mut standing = Standing::Unchanged;
            let outcome = obstacle.into_outcome(|problems| {
                let problem = problems.first();
                standing = Standing::NoPlan(problem.diagnostic);
                plan_status::unplanned(
                    status,
                    Gate::after_check(Cause::Diagnosed(problem.diagnostic)),
                    problem,
                )
            })?;
            return Ok(Planned { outcome, standing });
        }
        let report = plan_status::planned(status, plan, subject, generation);
        plan_status::stamp(status, &before, read_at);
        Ok(Planned { outcome: Outcome::Write(report), standing: Standing::Plan(plan) })
    }
}

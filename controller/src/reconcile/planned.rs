//! What services and previews share: read, plan, store the bundle, and withdraw a plan that no longer applies.

use std::time::Duration;

use runwitness_core::{
    Diagnostic::{self, CheckOverdue, CheckPending},
    Problem,
    base::names::Digest,
    google::recording::{NotRead, Recording},
    job::status as intent,
    service::{plan::Plan, status as report},
    status::{Gate, READY, Report},
};
use runwitness_crds::{CommonStatus, PlanStatus};

use super::{
    Obstacle, Pass,
    periodic::{Periodic, Question},
    store,
};
use crate::cluster::ApiError;

pub type Memory = Option<Periodic<Option<Box<Plan>>>>;

pub struct Planning<'a, F> {
    /// All that the plan depends on, besides the spec and the cloud.
    pub premises: String,
    pub interval: Duration,
    pub source_revision: &'a str,
    pub plan: F,
}

/// What the kind's own fields are to be set from.
pub enum Basis<'a> {
    Plan(&'a Plan),
    NoPlan(Diagnostic),
    /// The stored status still applies, until the read that is under way ends.
    Stored,
}

impl Basis<'_> {
    /// The diagnostic that gives the state, unless the stored state stands.
    pub fn diagnostic(&self) -> Option<Option<Diagnostic>> {
        match self {
            Self::Plan(plan) => Some(plan.problem.as_ref().map(|problem| problem.diagnostic)),
            Self::NoPlan(diagnostic) => Some(Some(*diagnostic)),
            Self::Stored => None,
        }
    }
}

impl<F: Fn(&Recording) -> Result<Plan, NotRead> + Send + Sync + 'static> Planning<'_, F> {
    pub async fn run<'m>(
        self,
        pass: &mut Pass<'_>,
        (common, status): (&CommonStatus, &mut PlanStatus),
        memory: &'m mut Memory,
    ) -> Result<(Report, Basis<'m>), ApiError> {
        let (before, generation) = (status.clone(), pass.object.generation);
        let subject = Digest::of(format!("{generation} {}", self.premises).as_bytes()).to_string();
        // Premises only decide whether a request may be rendered, and a match has none to withdraw.
        let matched = common.observed_generation == Some(generation) && common.is_true(READY);
        let stored =
            Report::stored(common).filter(|_| matched || status.subject_digest.as_ref() == Some(&subject));
        let question = Question {
            subject: subject.clone(),
            interval: self.interval,
            status: common,
            stored: stored.as_ref().map(|_| common.is_true(READY)),
        };
        let plan = self.plan;
        let answer = Periodic::poll(memory, pass, question, async move |reader| {
            Some(Box::new(reader.recorded(plan).await))
        });
        let unplanned = |status, gate, problem: &Problem| {
            Ok((report::unplanned(status, gate, problem), Basis::NoPlan(problem.diagnostic)))
        };
        let (plan, read_at) = match (answer, stored) {
            (Some((Some(plan), read_at)), _) => (plan, read_at),
            (Some((None, _)), _) => return unplanned(status, Gate::Waiting, &CheckOverdue.into()),
            (None, Some(stored)) => return Ok((stored, Basis::Stored)),
            (None, None) => return unplanned(status, Gate::Waiting, &CheckPending.into()),
        };
        match store::publish(pass, &mut status.bundles, &plan.bundle(), self.source_revision, &[]).await {
            Ok(()) => {}
            Err(Obstacle::Api(error)) => return Err(error),
            Err(Obstacle::Problems(problems)) => {
                return unplanned(status, intent::unrendered(&problems).1.gate, problems.first());
            }
        }
        let planned = report::planned(status, plan, subject, generation);
        report::stamp(status, &before, *read_at);
        Ok((planned, Basis::Plan(plan)))
    }
}

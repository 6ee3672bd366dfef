//! The status of a service or a preview.

use jiff::Timestamp;
use runwitness_crds::{ConditionStatus, PlanStatus, PreviewState, ServiceState, Share};

use crate::{
    Consequence,
    Diagnostic::{self, *},
    Problem,
    base::{diagnostic::shown, json::text_of, units},
    google::iam::AUTHORIZATION,
    service::{
        plan::{Action, Plan},
        traffic::{CANARY_TAG, Traffic},
    },
    status::{AWAITING_APPLY, Gate, Note, RENDERED, Report},
};

/// Writes a plan whose bundle is stored into the status. `subject` names what it was made for.
pub fn planned(status: &mut PlanStatus, plan: &Plan, subject: String, generation: i64) -> Report {
    status.subject_digest = Some(subject);
    status.action = Some(text_of(&serde_json::json!(plan.action)).to_owned());
    status.revision = plan.revision.as_ref().map(ToString::to_string);
    status.url.clone_from(&plan.url);
    status.authorization = Some(AUTHORIZATION.into());
    let changed = plan.changes.iter().filter(|_| plan.action != Action::Create);
    status.drifted_fields = ServiceDiffers.at_all(changed.map(|change| change.field.clone())).fields;
    let report = match &plan.problem {
        None => {
            status.last_matched_generation = Some(generation);
            Report::new(Gate::Ready, Note::fine("Matched", "The cloud is as declared."))
        }
        Some(problem) => match problem.consequence() {
            Consequence::Apply if status.last_matched_generation == Some(generation) => {
                Report::new(Gate::NotReady, problem)
            }
            Consequence::Apply => {
                Report::new(Gate::NotReady, Note { reason: AWAITING_APPLY.into(), ..problem.into() })
            }
            Consequence::Stall => Report::new(Gate::Stalled, problem),
            Consequence::Pass
            | Consequence::Underway
            | Consequence::Retry
            | Consequence::Wait
            | Consequence::Unproven => Report::new(Gate::Waiting, problem),
        },
    };
    report.with(RENDERED, ConditionStatus::True, Note::rendered())
}

/// There is no plan for the present spec. `Rendered` turns false, which withdraws the last request.
pub fn unplanned(status: &mut PlanStatus, gate: Gate, problem: &Problem) -> Report {
    let PlanStatus { bundles, last_matched_generation, observed_at, .. } = std::mem::take(status);
    *status = PlanStatus { bundles, last_matched_generation, observed_at, ..PlanStatus::default() };
    let report = Report::new(gate, problem).with(RENDERED, ConditionStatus::False, problem.into());
    Report { answers_request: problem.diagnostic != CheckPending, ..report }
}

/// An unchanged check keeps the earlier time, so that it writes nothing.
pub fn stamp(status: &mut PlanStatus, before: &PlanStatus, read_at: Timestamp) {
    if status != before {
        status.observed_at = Some(units::status_time(read_at));
    }
}

/// `None` is a match.
pub fn service_state(diagnostic: Option<Diagnostic>) -> ServiceState {
    let Some(diagnostic) = diagnostic else { return ServiceState::Matched };
    match diagnostic.consequence() {
        Consequence::Apply if diagnostic == ServiceAbsent => ServiceState::Missing,
        Consequence::Apply => ServiceState::Drifted,
        Consequence::Wait | Consequence::Underway => ServiceState::Pending,
        Consequence::Stall => ServiceState::Refused,
        Consequence::Pass | Consequence::Retry | Consequence::Unproven => ServiceState::Unknown,
    }
}

/// `None` is a match.
pub fn preview_state(diagnostic: Option<Diagnostic>) -> PreviewState {
    let Some(diagnostic) = diagnostic else { return PreviewState::Matched };
    match diagnostic.consequence() {
        Consequence::Apply if diagnostic == PreviewChanged => PreviewState::Changed,
        Consequence::Apply => PreviewState::Missing,
        Consequence::Wait if diagnostic == AwaitingApproval => PreviewState::Refused,
        Consequence::Stall => PreviewState::Refused,
        Consequence::Pass
        | Consequence::Underway
        | Consequence::Retry
        | Consequence::Wait
        | Consequence::Unproven => PreviewState::Unknown,
    }
}

pub fn serving(traffic: &Traffic) -> Vec<Share> {
    traffic
        .by_share()
        .into_iter()
        .map(|it| Share { revision: it.to_string(), percent: traffic.share(it).into() })
        .collect()
}

pub fn undeclared_tags(traffic: &Traffic, declared: &[String]) -> Vec<String> {
    let undeclared = traffic.tags.keys().filter(|tag| *tag != CANARY_TAG && !declared.contains(tag));
    undeclared.map(|tag| shown(tag).to_owned()).collect()
}

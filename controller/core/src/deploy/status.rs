//! The status of a service or a preview.

use jiff::Timestamp;
use runwitness_crds::{
    CommonStatus, ConditionStatus, PlanStatus, PreviewState, ServiceIntentStatus, ServiceState, Share,
};

use super::plan::{Action, Plan};
use crate::{
    Consequence,
    Diagnostic::{self, *},
    Problem,
    base::{
        diagnostic::shown,
        json::text_of,
        names::{Digest, ResourceName},
        units,
    },
    google::{iam::AUTHORIZATION, service::traffic::CANARY_TAG},
    status::{Cause, Gate, Note, READY, RENDERED, Report},
};

/// Writes a plan whose bundle is stored into the status. `subject` names what it was made for.
pub fn planned(status: &mut PlanStatus, plan: &Plan, subject: String, generation: i64) -> Report {
    status.subject_digest = Some(subject);
    status.action = Some(text_of(&serde_json::json!(plan.action)).to_owned());
    status.revision = plan.revision.as_ref().map(ToString::to_string);
    status.url.clone_from(&plan.url);
    status.authorization = Some(AUTHORIZATION.into());
    status.drifted_fields = match plan.action {
        Action::Create => Vec::new(),
        _ => plan.because(ServiceDiffers).fields,
    };
    let has_matched = status.last_matched_generation == Some(generation);
    report(match &plan.problem {
        None => {
            status.last_matched_generation = Some(generation);
            Note::new(Cause::Matched, "The cloud is as declared.")
        }
        Some(problem) if problem.consequence() == Consequence::Apply && !has_matched => {
            Note::awaiting_apply(problem)
        }
        Some(problem) => problem.into(),
    })
}

/// The report of a plan whose bundle is stored.
pub fn report(note: Note) -> Report {
    Report::new(Gate::after_check(note.cause), note).with_rendered_bundle()
}

/// Names what a plan is made for. `premises` is all that it depends on, besides the spec and the cloud.
pub fn subject(generation: i64, premises: &str) -> String {
    Digest::of(format!("{generation} {premises}").as_bytes()).to_string()
}

/// The result of the last plan, if the stored status has one that still applies.
pub fn stored_result(
    common: &CommonStatus,
    status: &PlanStatus,
    generation: i64,
    subject: &str,
    is_all_proven: bool,
) -> Option<Note> {
    let note = Note::read(common, READY)?;
    // A match has no request to withdraw, so the only premise that can undo it is a migration that is not proven.
    let is_match =
        note.cause == Cause::Matched && common.observed_generation == Some(generation) && is_all_proven;
    (is_match || status.subject_digest.as_deref() == Some(subject)).then_some(note)
}

/// There is no plan for the present spec. `Rendered` turns false, which withdraws the last request.
pub fn unplanned(status: &mut PlanStatus, gate: Gate, problem: &Problem) -> Report {
    let PlanStatus { bundles, last_matched_generation, observed_at, .. } = std::mem::take(status);
    *status = PlanStatus { bundles, last_matched_generation, observed_at, ..PlanStatus::default() };
    let report = Report::new(gate, problem).with(RENDERED, ConditionStatus::False, problem.into());
    if problem.diagnostic == CheckPending { report.provisional() } else { report }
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
        Consequence::Pass | Consequence::Retry | Consequence::Unproven | Consequence::Warn => {
            ServiceState::Unknown
        }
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
        | Consequence::Unproven
        | Consequence::Warn => PreviewState::Unknown,
    }
}

/// Writes what a plan saw of the traffic. With no plan, nothing is known to serve.
pub fn note_traffic(status: &mut ServiceIntentStatus, plan: Option<&Plan>, declared_tags: &[String]) {
    const EARLIER_REVISIONS_KEPT: usize = 10;
    let traffic = plan.map(|plan| plan.traffic_before.clone()).unwrap_or_default();
    let share = |revision: &ResourceName| Share {
        revision: revision.to_string(),
        percent: traffic.share(revision).into(),
    };
    let serving: Vec<_> = traffic.by_share().into_iter().map(share).collect();

    let mut earlier = std::mem::replace(&mut status.serving, serving);
    earlier.append(&mut status.served_before);
    earlier.retain(|share| status.serving.iter().all(|serving| serving.revision != share.revision));
    // While nothing is known to serve, the list also holds the revisions that may still.
    if !status.serving.is_empty() {
        earlier.truncate(EARLIER_REVISIONS_KEPT);
    }
    status.served_before = earlier;

    status.canary_url = plan.and_then(|plan| plan.canary_url.clone());
    let undeclared = traffic.tags.keys().filter(|tag| *tag != CANARY_TAG && !declared_tags.contains(tag));
    status.undeclared_tags = undeclared.map(|tag| shown(tag).to_owned()).collect();
}

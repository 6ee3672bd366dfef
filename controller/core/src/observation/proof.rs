//! Whether an observation's verdict is about the configuration that is declared now.

use runwitness_crds::{
    BundleRef, BundleStatus, CommonStatus, ConditionStatus, ExecutionObservationSpec,
    ExecutionObservationStatus, Input, MigrationJobIntentStatus,
};

use super::status::Stage;
use crate::{
    Diagnostic::IntentNotRendered,
    base::diagnostic::shown,
    bundle::retention,
    proof::{About, Decision, Demand, Policy, Testimony},
    status::{Gate, READY, RENDERED, Report, STALLED, is_current},
};

/// A status, and the generation that its object has now.
pub struct Stored<Status> {
    pub status: Status,
    pub generation: i64,
}

/// The intent's newest retained bundle for the revision, or exactly the one that the spec names.
pub fn offered_bundle<'a>(
    spec: &ExecutionObservationSpec,
    intent: &'a MigrationJobIntentStatus,
) -> Option<&'a BundleRef> {
    if !intent.common.is_true(RENDERED) {
        return None;
    }
    retention::newest(&intent.bundles, &spec.source_revision, spec.bundle_digest.as_deref())
}

/// The intent's newest bundle for the observed revision, if that is not the one that was observed.
pub fn newer_bundle<'a>(observed: &ExecutionObservationStatus, intent: &'a BundleStatus) -> Option<&'a str> {
    let newest = retention::newest(intent, observed.source_revision.as_deref()?, None)?;
    (*observed.bundle_digest.as_ref()? != newest.digest).then_some(&newest.digest)
}

/// The same, for an observation that follows the newest bundle and names none of its own.
pub fn superseding_bundle<'a>(
    spec: &ExecutionObservationSpec,
    observed: &ExecutionObservationStatus,
    intent: &'a BundleStatus,
) -> Option<&'a str> {
    if spec.bundle_digest.is_some() { None } else { newer_bundle(observed, intent) }
}

/// Whether an intent with these bundles must wait for this observation, so that no gate sees both green.
/// One that is still being read counts too: its success could be on its way to the API server.
pub fn holds_intent(
    spec: &ExecutionObservationSpec,
    observed: &ExecutionObservationStatus,
    intent: &BundleStatus,
) -> bool {
    let may_be_green = observed.common.is_true(READY) || matches!(Stage::of(observed), Stage::Pinned(_));
    may_be_green && superseding_bundle(spec, observed, intent).is_some()
}

/// Why a verdict cannot count now: its intent is at the same revision, and cannot be rendered. The intent's
/// newest bundle is then not what it declares. `intent_revision` is `None` if its spec cannot be read.
pub fn unrendered_intent(
    spec: &ExecutionObservationSpec,
    intent_revision: Option<&str>,
    intent: &CommonStatus,
) -> Option<Report> {
    let follows_intent = spec.bundle_digest.is_none()
        && intent_revision.is_none_or(|revision| revision == spec.source_revision);
    let cause = intent
        .condition(RENDERED)
        .filter(|rendered| follows_intent && rendered.status != ConditionStatus::True)?;
    let gate = if intent.is_true(STALLED) { Gate::Stalled } else { Gate::Waiting };
    Some(Report::new(gate, &IntentNotRendered.at(shown(&cause.reason))))
}

/// The bundle that an observation's verdict is about, if both statuses are current and it is the intent's newest
/// for this revision. `live` holds the objects that the intent's status may rest on.
pub fn observed_bundle<'a>(
    revision: &str,
    observation: &Stored<ExecutionObservationStatus>,
    intent: &'a Stored<MigrationJobIntentStatus>,
    live: &[Input],
) -> Option<&'a BundleRef> {
    let (observed, bundles) = (&observation.status, &intent.status.bundles);
    let is_standing =
        observed.common.observed_generation == Some(observation.generation) && observed.common.is_true(READY);
    let is_rendered = intent.status.common.is_true(RENDERED)
        && is_current(&intent.status.common, intent.generation, &bundles.inputs, live);
    let newest = retention::newest(bundles, revision, None)?;
    (is_standing && is_rendered && observed.bundle_digest.as_ref() == Some(&newest.digest)).then_some(newest)
}

/// Whether a verdict on `bundle` proves the migration that a service requires.
pub fn decide_requirement(
    verdict: Testimony,
    bundle: &BundleRef,
    revision: &str,
    service_images: Vec<String>,
) -> Decision {
    let mut demand = Demand::reviewed_run(About::ObservedJob);
    demand.reviewed = vec![bundle.digest.clone()];
    demand.source_revision = Some(revision.to_owned());
    demand.followed_by = service_images;
    Policy::new(demand).decide(&[verdict])
}

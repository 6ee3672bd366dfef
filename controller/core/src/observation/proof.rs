//! Whether an observation's verdict is about the configuration that is declared now. Every gate asks here.

use runwitness_crds::{
    BundleStatus, ExecutionObservationSpec, ExecutionObservationStatus, Input, MigrationJobIntentStatus,
};

use super::status::Stage;
use crate::{
    bundle::retention,
    status::{READY, RENDERED, is_current},
};

/// A status, and the generation that its object has now.
pub struct Stored<Status> {
    pub status: Status,
    pub generation: i64,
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

/// Whether an observation proves the migration that a rollout requires.
/// `live` holds the objects that the intent's status may rest on.
pub fn is_proven(
    revision: &str,
    observation: &Stored<ExecutionObservationStatus>,
    intent: &Stored<MigrationJobIntentStatus>,
    live: &[Input],
) -> bool {
    let (observed, bundles) = (&observation.status, &intent.status.bundles);
    let has_succeeded = observed.common.observed_generation == Some(observation.generation)
        && observed.common.is_true(READY)
        && observed.source_revision.as_deref() == Some(revision);
    let is_rendered = intent.status.common.is_true(RENDERED)
        && is_current(&intent.status.common, intent.generation, &bundles.inputs, live)
        && retention::newest(bundles, revision, None).is_some();
    has_succeeded && is_rendered && newer_bundle(observed, bundles).is_none()
}

//! Whether an observation proves the migration that a rollout requires.

use runwitness_crds::{ExecutionObservationStatus, Input, MigrationJobIntentStatus};

use crate::{
    bundle::retention,
    status::{READY, RENDERED, is_current},
};

/// A status, and the generation that its object has now.
pub struct Stored<Status> {
    pub status: Status,
    pub generation: i64,
}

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
        && is_current(&intent.status.common, intent.generation, &bundles.inputs, live);
    // A success on an earlier bundle of the revision proves another configuration.
    let newest = retention::retained(bundles).find(|bundle| bundle.source_revision == revision);
    has_succeeded
        && is_rendered
        && newest.is_some_and(|newest| observed.bundle_digest.as_ref() == Some(&newest.digest))
}

//! Whether an observation proves the migration that a rollout requires.

use runwitness_crds::{ExecutionObservationStatus, Input, MigrationJobIntentStatus};

use crate::{
    bundle::retention,
    status::{READY, RENDERED, is_current},
};

/// A status, and its object's generation.
pub type Stored<'a, Status> = (&'a Status, i64);

/// `live` holds the objects that the intent's status may rest on.
pub fn is_proven(
    revision: &str,
    (observed, generation): Stored<'_, ExecutionObservationStatus>,
    (intent, intent_generation): Stored<'_, MigrationJobIntentStatus>,
    live: &[Input],
) -> bool {
    let newest = retention::retained(&intent.bundles).find(|bundle| bundle.source_revision == revision);
    observed.common.observed_generation == Some(generation)
        && observed.common.is_true(READY)
        && observed.source_revision.as_deref() == Some(revision)
        // A success on an earlier bundle of the revision proves another configuration.
        && intent.common.is_true(RENDERED)
        && is_current(&intent.common, intent_generation, &intent.bundles.inputs, live)
        && newest.is_some_and(|newest| observed.bundle_digest.as_ref() == Some(&newest.digest))
}

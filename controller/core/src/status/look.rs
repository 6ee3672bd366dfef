//! What a command that follows an object makes of one look at it.

use runwitness_crds::CommonStatus;

use super::{Cause, Summary};
use crate::base::{diagnostic::shown, names::Digest};

/// What one look at the object came to.
pub enum Look<T> {
    Done(T),
    /// What was found in place of what is awaited.
    NotYet(String),
    /// The same, with the result to give if the time runs out now.
    SoFar(String, T),
}

/// What is awaited of an object whose status is not current.
pub fn not_reconciled<T>(status: &CommonStatus, generation: i64) -> Look<T> {
    let found = match status.observed_generation {
        Some(observed) if observed == generation => {
            "the controller has yet to answer the latest change".into()
        }
        Some(observed @ 0..) => {
            format!(
                "its spec is at generation {generation} and its status at {observed}, so the controller is behind or has stopped"
            )
        }
        Some(_) | None => "no controller has reconciled it, so none may be running for this namespace".into(),
    };
    Look::NotYet(found)
}

/// What is awaited of an object whose status is current.
pub fn not_yet<T>(status: &Summary) -> Look<T> {
    let reason = status.headline().map_or("Unknown", |condition| shown(&condition.reason));
    Look::NotYet(match status.cause().and_then(Cause::diagnostic) {
        Some(diagnostic) => format!("its reason is {reason}: {}", diagnostic.entry().problem),
        None => format!("its reason is {reason}"),
    })
}

pub fn other_bundle<T>(found: Option<&str>, wanted: &str) -> Look<T> {
    Look::NotYet(match found.and_then(Digest::parse) {
        Some(found) => format!("its bundle is {found}, and not {wanted}"),
        None => format!("it has no bundle yet, and {wanted} is awaited"),
    })
}

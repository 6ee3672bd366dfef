//! The state machine of `wait`. It ends at once on Ready or Stalled, and when its execution is set aside.

use runwitness_crds::{ExecutionObservationSpec, ExecutionObservationStatus, ExecutionState};

use super::{
    Observation,
    proof::{superseding_bundle, unrendered_intent},
    status::{Stage, is_proven},
};
use crate::{
    Diagnostic::{self, Replaced, Superseded},
    base::{diagnostic::shown, names::Digest},
    status::{
        READY, STALLED, Summary,
        look::{Look, not_reconciled, not_yet, other_bundle},
    },
    witness::execution::ExecutionRef,
};

pub enum Ending {
    With {
        end: End,
        status: Box<Summary>,
    },
    /// The execution will get no verdict that counts.
    SetAside(Diagnostic),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Met,
    Failed,
    StillRunning,
    Stalled,
}

/// One look at an observation.
pub struct Seen<'a> {
    pub spec: &'a ExecutionObservationSpec,
    pub generation: i64,
    pub observed: &'a ExecutionObservationStatus,
    /// The same status, if it describes the live objects.
    pub current: Option<&'a Summary>,
    /// It matters only if the observation is Ready.
    pub intent: Option<&'a SeenIntent>,
}

pub struct SeenIntent {
    pub source_revision: Option<String>,
    pub status: Summary,
    pub is_current: bool,
}

impl SeenIntent {
    /// The controller may not have seen the intent's last edit yet, or may not have acted on it.
    fn may_undo(&self, spec: &ExecutionObservationSpec, observed: &ExecutionObservationStatus) -> bool {
        (spec.bundle_digest.is_none() && !self.is_current)
            || superseding_bundle(spec, observed, &self.status.bundles).is_some()
            || unrendered_intent(spec, self.source_revision.as_deref(), &self.status.common).is_some()
    }
}

pub struct Waiter {
    digest: Option<Digest>,
    named: Option<ExecutionRef>,
    followed: Option<Followed>,
}

struct Followed {
    execution: String,
    /// Whether it was seen in a status that counted. If not, it may be left over from an earlier bundle.
    was_seen_live: bool,
}

impl Waiter {
    /// Only a verdict on this bundle and on this execution counts, if they are given.
    pub fn new(digest: Option<Digest>, named: Option<ExecutionRef>) -> Self {
        Self { digest, named, followed: None }
    }

    /// `status` is current. A DeploymentIntent's own status cannot show that a check of a member was asked for.
    pub fn look_at_other(&self, status: Summary, condition: &str, are_members_ready: bool) -> Look<Ending> {
        let current = status.bundles.bundle.as_ref().map(|bundle| bundle.reference.digest.as_str());
        if let Some(wanted) = self.digest.as_deref().filter(|wanted| Some(*wanted) != current) {
            return other_bundle(current, wanted);
        }
        let end = match status.common.is_true(condition) {
            true if condition == READY && !are_members_ready => {
                return Look::NotYet("a member is not Ready".into());
            }
            true => End::Met,
            false if status.state.as_deref() == Some("Failed") => End::Failed,
            false if status.common.is_true(STALLED) => End::Stalled,
            false => return not_yet(&status),
        };
        Look::Done(Ending::With { end, status: Box::new(status) })
    }

    pub fn look_at_observation(&mut self, seen: &Seen<'_>) -> Look<Ending> {
        let Seen { spec, generation, observed, current, intent } = *seen;
        let bound = Observation::execution_of(spec, observed);
        if self.followed.as_ref().is_some_and(|followed| bound != Some(&followed.execution)) {
            return Look::Done(Ending::SetAside(Replaced));
        }
        if let Some(named) = &self.named
            && !bound.is_some_and(|bound| named.names(bound))
        {
            // It may have been replaced before this command started.
            let was_replaced = observed.previous.iter().any(|verdict| {
                verdict.diagnostic_code == Replaced.code() && named.names(&verdict.execution_resource_name)
            });
            return if was_replaced {
                Look::Done(Ending::SetAside(Replaced))
            } else {
                Look::NotYet(match bound.and_then(|bound| bound.rsplit('/').next()) {
                    Some(other) => format!("another execution is bound, {}", shown(other)),
                    None => "no execution is bound for this revision".into(),
                })
            };
        }
        if self.followed.is_none() {
            self.followed = bound.map(|bound| Followed { execution: bound.to_owned(), was_seen_live: false });
        }

        let Some(status) = current else { return not_reconciled(&observed.common, generation) };
        if Stage::of(observed) == Stage::Superseded {
            let is_ours =
                self.followed.take().is_some_and(|followed| followed.was_seen_live) || self.named.is_some();
            return if is_ours { Look::Done(Ending::SetAside(Superseded)) } else { not_yet(status) };
        }
        let is_stalled = status.common.is_true(STALLED);
        if self.digest.as_deref().is_some()
            && self.digest.as_deref() != observed.bundle_digest.as_deref()
            && !(is_stalled && observed.bundle_digest.is_none())
        {
            // What is bound is another pipeline's, or is left over.
            self.followed.take_if(|followed| observed.bundle_digest.is_some() && !followed.was_seen_live);
            return match (&observed.bundle_digest, self.digest.as_deref()) {
                (Some(found), Some(wanted)) => other_bundle(Some(found), wanted),
                _ => not_yet(status),
            };
        }
        let is_met = status.common.is_true(READY) && is_proven(observed);
        if is_met && intent.is_some_and(|intent| intent.may_undo(spec, observed)) {
            return Look::NotYet(
                "its intent has changed, and the controller has yet to judge it again".into(),
            );
        }
        if let Some(followed) = &mut self.followed {
            followed.was_seen_live = true;
        }
        let ending = |end| Ending::With { end, status: Box::new(status.clone()) };
        match observed.state {
            _ if is_met => Look::Done(ending(End::Met)),
            Some(ExecutionState::Failed | ExecutionState::Cancelled) if is_stalled => {
                Look::Done(ending(End::Failed))
            }
            Some(ExecutionState::Running) if is_stalled => Look::Done(ending(End::StillRunning)),
            _ if is_stalled => Look::Done(ending(End::Stalled)),
            Some(ExecutionState::Running) => {
                Look::SoFar("the execution is Running".into(), ending(End::StillRunning))
            }
            _ => not_yet(status),
        }
    }
}

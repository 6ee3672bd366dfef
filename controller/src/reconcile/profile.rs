//! `BindingProfile`: valid or not.

use runwitness_core::{
    Problem,
    job::profile_form::profile::Profile,
    status::{Cause, Gate, Note, Report},
};
use runwitness_crds::{BindingProfileSpec, BindingProfileStatus as Status, ProfileState};

use super::{Outcome, Pass, Reconcile};
use crate::cluster::ApiError;

impl Reconcile for BindingProfileSpec {
    type Memory = ();

    async fn reconcile(self, _: &mut Pass<'_>, status: &mut Status, _: &mut ()) -> Result<Outcome, ApiError> {
        if let Err(problems) = Profile::validate(&self) {
            return Ok(Outcome::Write(Self::unreadable(status, problems.first().clone())));
        }
        status.state = Some(ProfileState::Valid);
        Ok(Outcome::Write(Report::new(Gate::Ready, Note::new(Cause::Valid, "The profile is valid."))))
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.state = Some(ProfileState::Invalid);
        Report::new(Gate::Stalled, &problem)
    }
}

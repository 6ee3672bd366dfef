//! What `plan --proof` demands of receipts, where no controller is there to say.

use super::manifest::{Located, Manifests, Origin};
use crate::{
    Diagnostic::*,
    Problem,
    deploy::service::ServiceIntent,
    job::format,
    observation::Observation,
    proof::{About, Demand, Policy},
    source::expectation::{Expectation, Reviewed, ReviewedKind},
};

/// What a service demands of a receipt, for one migration that it requires.
pub struct Requirement {
    pub policy: Policy,
    /// If not, the migration's manifests are not given, and only its place, environment and name are compared.
    pub knows_bundle: bool,
}

impl Manifests {
    /// `required` is the name of an observation that `service` requires.
    pub fn requirement(
        &self,
        service: &Located<ServiceIntent>,
        required: &str,
    ) -> Result<Requirement, Problem> {
        let observation = self.observations.find(&service.origin, required);
        let mut demand = match observation {
            Some(observation) => self.demand_of(observation, &service.origin, required)?,
            None => {
                let about =
                    About::Migration { place: service.value.id.place.clone(), name: required.to_owned() };
                let mut demand = Demand::reviewed_run(about);
                demand.environment = Some(service.value.stage.to_string());
                demand
            }
        };
        demand.source_revision = Some(service.value.source_revision.to_string());
        demand.followed_by = service.value.images();
        Ok(Requirement { policy: Policy::new(demand), knows_bundle: observation.is_some() })
    }

    fn demand_of(&self, observation: &Observation, from: &Origin, name: &str) -> Result<Demand, Problem> {
        let lacks = |what: &str| {
            ReceiptNotProof.at(format!("{what} of the observation {name} is not among the manifests"))
        };
        let intent =
            self.intents.find_located(from, &observation.intent).ok_or_else(|| lacks("the intent"))?;
        let own = self.own_release(intent).map_err(|_| lacks("the profile"))?;
        let (job, digest) = (own.only_job().ok_or(NoJobs)?, format::render(&own).digest);
        if observation.bundle_digest.as_ref().is_some_and(|named| *named != digest) {
            return Err(lacks("the bundleDigest"));
        }
        let expected =
            Expectation::of_bundle(job, Reviewed::new(ReviewedKind::Intent, &digest), observation.rules());
        let mut demand = Demand::of_expectation(&expected);
        // `render` and `observe-execution -f` make one bundle of all the jobs given.
        demand.reviewed.extend(self.release(None).map(|joint| format::render(&joint).digest.to_string()));
        Ok(demand)
    }
}

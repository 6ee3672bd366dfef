//! What `verify-receipt` and `plan --proof` demand of receipts, where no controller is there to say.

use super::manifest::{Located, Manifests, Origin};
use crate::{
    Diagnostic::*,
    Problem,
    base::names::{Image, ResourceName},
    deploy::service::ServiceIntent,
    job::format,
    observation::Observation,
    proof::{About, Demand, Policy},
    source::{
        asked::Asked,
        expectation::{Expectation, Reviewed, ReviewedKind},
        images::GivenImage,
    },
};

/// The policy of `verify-receipt`. It must be told where, and which release.
pub fn receipt_policy(expectations: &[Expectation], asked: &Asked) -> Result<Policy, Problem> {
    if !asked.images.iter().all(GivenImage::is_pinned) {
        return Err(asked.refuse("image", "expected REPO@sha256:DIGEST"));
    }
    let mut demands = Vec::new();
    let mut is_release_known = !asked.images.is_empty() || asked.source_revision.is_some();
    if expectations.is_empty() {
        let place = asked.locate("", "")?;
        let job = asked.job.as_deref().and_then(ResourceName::parse);
        let mut demand =
            Demand::ran(&place, &job.ok_or_else(|| InvalidOption.at("--job must give the Job's name"))?);
        demand.images = asked.images.iter().map(|given| given.image.clone()).collect();
        demand.source_revision = asked.source_revision.as_ref().map(ToString::to_string);
        demand.environment = asked.environment.as_ref().map(|name| name.to_ascii_lowercase());
        demands.push(demand);
    } else {
        let is_pinned =
            |expected: &Expectation| expected.job.images().iter().all(|image| Image::parse(image).is_some());
        is_release_known |= expectations.iter().all(is_pinned);
    }
    for expected in expectations {
        let mut demand = Demand::of_expectation(expected);
        if expected.hides_images {
            demand.images = asked.images.iter().map(|given| given.image.clone()).collect();
        }
        demands.push(demand);
    }
    let policy = Policy::of_all(demands).filter(|_| is_release_known);
    policy.ok_or_else(|| InvalidOption.at("--image or --source-revision is needed, to say which release"))
}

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
            Expectation::of_declared(job, Reviewed::new(ReviewedKind::Intent, &digest), &Asked::default())?;
        let mut demand = Demand::of_expectation(&expected);
        // `render` and `observe-execution -f` make one bundle of all the jobs given.
        demand.reviewed.extend(self.release(None).map(|joint| format::render(&joint).digest.to_string()));
        demand.rules = Some(observation.rules());
        Ok(demand)
    }
}

//! What `verify-receipt` and `plan --proof` demand of receipts, where no controller is there to say.

use runwitness_crds::template::Container;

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
        release::ExpectedService,
        service_file::KeptService,
    },
};

/// The policy of `verify-receipt`. It must be told where, and which release. Each image that was given has its
/// digest, and the expectations are those of a job file or a bundle.
pub fn receipt_policy(
    expectations: &[Expectation],
    kept: Vec<KeptService>,
    asked: &Asked,
) -> Result<Policy, Problem> {
    let job_images = &asked.of_the_job().images;
    let is_pinned = |containers: &[Container]| {
        containers.iter().all(|container| Image::parse(&container.image).is_some())
    };
    let mut files = expectations
        .iter()
        .map(|expected| expected.job.containers())
        .chain(kept.iter().map(|it| &it.template.containers[..]))
        .peekable();
    let do_files_pin = files.peek().is_some() && files.all(is_pinned);
    let of_files = expectations
        .iter()
        .map(|expected| &expected.job.place)
        .chain(kept.iter().map(|it| &it.id.place))
        .next();
    let place = of_files.cloned().map_or_else(|| asked.locate("", ""), Ok)?;

    let (mut demands, mut jobs) = (Vec::new(), Vec::new());
    for expected in expectations {
        let mut demand = Demand::of_expectation(expected);
        if expected.hides_images {
            demand.one_of_images = GivenImage::texts(job_images);
        }
        demands.push(demand);
        jobs.push(expected.job.name.clone());
    }
    if let (true, Some(job)) = (expectations.is_empty(), &asked.job) {
        let job =
            ResourceName::parse(job).ok_or_else(|| InvalidOption.at("--job must give the Job's name"))?;
        let mut demand = Demand::ran(&place, &job);
        demand.one_of_images = GivenImage::texts(job_images);
        demands.push(demand);
        jobs.push(job);
    }
    let services = ExpectedService::resolve_all(kept.into_iter().map(Into::into).collect(), &place, asked)?;
    if (services.is_empty() && asked.rules.percent.is_some())
        || (jobs.is_empty() && !asked.job_images.is_empty())
    {
        return Err(InvalidOption.at("--percent goes only with --service, and --job-image with --job"));
    }
    for service in &services {
        let after: Vec<_> =
            if jobs.is_empty() { vec![None] } else { jobs.iter().map(|job| Some(&**job)).collect() };
        demands.extend(after.into_iter().map(|job| Demand::of_service(service, job, &asked.rules)));
    }
    for demand in &mut demands {
        demand.source_revision =
            demand.source_revision.take().or(asked.source_revision.as_ref().map(ToString::to_string));
        demand.environment =
            demand.environment.take().or(asked.environment.as_ref().map(|name| name.to_ascii_lowercase()));
    }

    let policy = Policy::of_all(demands)
        .ok_or_else(|| InvalidOption.at("--job or --service is needed, to say where"))?;
    let are_images_given = !asked.images.is_empty() || (services.is_empty() && !job_images.is_empty());
    if !(are_images_given || asked.source_revision.is_some() || do_files_pin) {
        return Err(InvalidOption.at("--image or --source-revision is needed, to say which release"));
    }
    Ok(policy.with_each_of(&[&asked.images[..], &asked.job_images].concat()))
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

//! Whether a receipt satisfies a service's `requires`, where no controller is there to say.

use runwitness_crds::EvidencePolicy;

use super::manifest::{Located, Manifests};
use crate::{
    Diagnostic::ReceiptNotProof,
    Problem,
    base::{diagnostic::shown, names::ExecutionName},
    deploy::service::ServiceIntent,
    google::access::matches_any,
    job::{format, release::Release},
    observation::Observation,
    proof::receipt::{Statement, Subject},
};

/// What a receipt that is accepted was held against.
#[derive(Debug, PartialEq)]
pub enum Checked {
    /// The bundle of the intent that the required observation names.
    Bundle,
    /// Those manifests are not given. So only its project, region, environment and name were compared.
    PlaceAndName,
}

impl Manifests {
    /// `required` is the name of an observation that `service` requires.
    pub fn check_proof(
        &self,
        service: &Located<ServiceIntent>,
        required: &str,
        receipt: &Statement,
    ) -> Result<Checked, Problem> {
        receipt.require_success()?;
        receipt.require_revision(&service.value.source_revision)?;
        let Some(observation) = self.observations.find(&service.origin, required) else {
            return check_place_and_name(&service.value, required, receipt).map(|()| Checked::PlaceAndName);
        };
        let lacks = |what: &str| {
            ReceiptNotProof.at(format!("{what} of the observation {required} is not among the manifests"))
        };
        let intent =
            self.intents.find(&service.origin, &observation.intent).ok_or_else(|| lacks("the intent"))?;
        let profile = intent.profile().and_then(|name| self.profiles.find(&service.origin, name));
        let own = Release::of(profile, vec![intent.clone()]).map_err(|_| lacks("the profile"))?;

        // `render` and `observe-execution -f` make one bundle of all the jobs given.
        let subject_of = |release: &Release| Subject::bundle(&format::render(release).digest);
        if !self.release(None).is_ok_and(|joint| receipt.is_about(&subject_of(&joint))) {
            receipt.require_subject(&subject_of(&own))?;
        }
        require_same("job", receipt.predicate.logical_job_id.as_deref(), intent.id())?;
        check_rules(observation, receipt)?;
        Ok(Checked::Bundle)
    }
}

fn require_same(what: &str, found: Option<&str>, wanted: &str) -> Result<(), Problem> {
    match found.unwrap_or_default() {
        found if found == wanted => Ok(()),
        found => Err(ReceiptNotProof.at(format!("it is for the {what} {}, and not {wanted}", shown(found)))),
    }
}

fn check_place_and_name(service: &ServiceIntent, required: &str, receipt: &Statement) -> Result<(), Problem> {
    let (predicate, place) = (&receipt.predicate, &service.id.place);
    let execution = ExecutionName::parse(&predicate.execution.name);
    require_same("project", execution.as_ref().map(ExecutionName::project), &place.project)?;
    require_same("region", execution.as_ref().map(ExecutionName::region), &place.region)?;
    if let Some(environment) = &predicate.environment {
        require_same("environment", Some(environment), &service.stage)?;
    }
    let observed_by = predicate.observation.as_ref().map(|observation| observation.name.as_str());
    require_same("migration", observed_by.or(predicate.logical_job_id.as_deref()), required)
}

/// A receipt from a command was made without the observation's own demands.
fn check_rules(observation: &Observation, receipt: &Statement) -> Result<(), Problem> {
    let predicate = &receipt.predicate;
    if observation.evidence == EvidencePolicy::Strict && predicate.evidence != EvidencePolicy::Strict {
        return Err(ReceiptNotProof.at("the observation asks for Strict evidence"));
    }
    let allowed: Vec<_> = observation.started_by.iter().map(|pattern| pattern.to_ascii_lowercase()).collect();
    let starter = predicate.run.started_by.as_deref().map(str::to_ascii_lowercase);
    if !allowed.is_empty() && !starter.is_some_and(|starter| matches_any(&allowed, &starter)) {
        return Err(ReceiptNotProof.at("its starter is not among the observation's rules.startedBy"));
    }
    Ok(())
}

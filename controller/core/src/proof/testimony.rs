//! Claims that were made together, and the circumstances. A verdict, a status and a receipt each give one.

use jiff::Timestamp;
use runwitness_crds::{
    EvidencePolicy, ExecutionObservationStatus, ExecutionState, RunFacts, template::Container,
};
use serde::{Deserialize, Serialize};

use super::claim::{Claim, ClaimKind, Outcome};
use crate::{
    base::names::ExecutionName,
    source::{
        expectation::{Expectation, Reviewed, ReviewedKind},
        images::is_sidecar,
        rules::Rules,
    },
    witness::{
        claims::{Basis, ClaimedImage, ClaimedRun},
        execution::{Target, Verdict},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceSource {
    /// Google's own reply.
    Live,
    /// A file, which anyone may have written.
    Saved,
}

/// What is `None` here is not recorded, and so matches no demand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Testimony {
    pub claims: Vec<Claim>,
    /// The verdict that the claims came with.
    pub state: Option<ExecutionState>,
    pub source: Option<EvidenceSource>,
    pub source_revision: Option<String>,
    pub environment: Option<String>,
    /// What `requires` calls the migration: the observation's name, or else the logical id.
    pub migration: Option<String>,
    pub evidence: Option<EvidencePolicy>,
    /// When the claims were made.
    pub made_at: Option<Timestamp>,
}

impl Testimony {
    pub(super) fn with_claims(&self, claims: Vec<Claim>) -> Self {
        Self {
            claims,
            source_revision: self.source_revision.clone(),
            environment: self.environment.clone(),
            migration: self.migration.clone(),
            ..*self
        }
    }

    pub fn of_verdict(target: &Target, verdict: &Verdict, source: EvidenceSource) -> Self {
        let Expectation { job, reviewed, source_revision, environment, rules, hides_images, .. } =
            &target.expected;
        let (resource, problem) = (job.full_name(), &verdict.problem);
        let mut ran = Claim::hindered(ClaimKind::Ran, &resource, problem);
        if ran.outcome == Outcome::Proven {
            ran.diagnostic_code = None;
            if !hides_images {
                // The containers matched, so they are in the same order.
                let pairs = job.containers().iter().zip(&verdict.shown_images);
                let claimed = |(declared, shown): (&Container, &String)| ClaimedImage {
                    sidecar: is_sidecar(declared, job.containers()),
                    ..ClaimedImage::shown_as(&declared.image, shown)
                };
                ran.basis.images = pairs.map(claimed).collect();
            }
        }
        let mut configuration = Claim::hindered(ClaimKind::Configuration, &resource, problem);
        if verdict.configuration_matched {
            configuration = Claim::new(ClaimKind::Configuration, &resource, Outcome::Proven);
        } else if verdict.is_mismatch() {
            configuration.fields.clone_from(&problem.fields);
        } else {
            configuration.outcome = Outcome::Unknown;
        }
        configuration.reviewed = Some(reviewed.clone());
        let mut testimony = Self {
            claims: vec![ran, configuration],
            state: Some(verdict.state()),
            source: Some(source),
            source_revision: source_revision.as_ref().map(ToString::to_string),
            environment: environment.as_ref().map(ToString::to_string),
            migration: Some(job.id.to_string()),
            evidence: Some(rules.evidence),
            made_at: None,
        };
        let facts = verdict.run.as_deref().cloned().unwrap_or_default();
        testimony.complete_claims(Some(&target.expected.recorded_rules()), &target.execution, &facts);
        testimony
    }

    /// A receipt of one execution, and one of version 0.2, gives its rules and its execution once, beside its claims.
    pub(super) fn complete_claims(&mut self, rules: Option<&Rules>, execution: &str, facts: &RunFacts) {
        for claim in &mut self.claims {
            if claim.rules.is_none() && matches!(claim.claim, ClaimKind::Ran | ClaimKind::Serving) {
                claim.rules = rules.cloned();
            }
            if claim.claim == ClaimKind::Ran && claim.basis.executions.is_empty() && !execution.is_empty() {
                let RunFacts { created_at, completed_at, started_by, .. } = facts.clone();
                claim.basis.executions.push(ClaimedRun {
                    name: execution.to_owned(),
                    created_at,
                    completed_at,
                    started_by,
                });
            }
        }
    }

    /// A status does not hold the images. `images` are those of the bundle that it names, if that was read.
    pub fn of_status(status: &ExecutionObservationStatus, images: &[String]) -> Self {
        let execution = status.execution_resource_name.as_deref().and_then(ExecutionName::parse);
        let state = if status.finished_at.is_some() { status.state } else { None };
        let reviewed =
            status.bundle_digest.clone().map(|digest| Reviewed { kind: ReviewedKind::Bundle, digest });
        let has_matched = status.configuration_matched == Some(true);
        Self {
            claims: claims_of_record(execution.as_ref(), state, has_matched, images, reviewed),
            state,
            source: Some(EvidenceSource::Live),
            source_revision: status.source_revision.clone(),
            ..Self::default()
        }
    }
}

/// The claims of a record that holds a verdict and no claims: a status, or a receipt with predicate v1.
pub(super) fn claims_of_record(
    execution: Option<&ExecutionName>,
    state: Option<ExecutionState>,
    has_matched: bool,
    images: &[String],
    reviewed: Option<Reviewed>,
) -> Vec<Claim> {
    let Some(job) = execution.map(ExecutionName::job_name) else { return Vec::new() };
    let ran = match state {
        Some(ExecutionState::Succeeded) if has_matched => Outcome::Proven,
        Some(ExecutionState::Failed | ExecutionState::Cancelled) => Outcome::Refuted,
        _ => Outcome::Unknown,
    };
    let configuration = if has_matched { Outcome::Proven } else { Outcome::Unknown };
    let images = images.iter().map(|image| ClaimedImage::new(image)).collect();
    vec![
        Claim { basis: Basis { images, ..Basis::default() }, ..Claim::new(ClaimKind::Ran, job, ran) },
        Claim { reviewed, ..Claim::new(ClaimKind::Configuration, job, configuration) },
    ]
}

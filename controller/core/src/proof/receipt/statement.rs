//! Writes claims into a Statement, and reads them back from one of either version.

use std::collections::BTreeMap;

use jiff::Timestamp;
use runwitness_crds::{EvidencePolicy, ExecutionState, RunFacts};
use serde::{Deserialize, Serialize};

use crate::{
    Diagnostic::Succeeded,
    base::{
        names::{Digest, ExecutionName, Image},
        units,
    },
    proof::{
        About, Claim, ClaimKind, Demand, EvidenceSource, Judged, Outcome, Policy, Testimony,
        claim::known_claims, testimony::claims_of_record,
    },
    source::{
        PLAN_FILE,
        expectation::{Reviewed, ReviewedKind},
        rules::Rules,
    },
    witness::{
        claims::Finding,
        execution::{Target, Verdict},
    },
};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_V1: &str = "https://runwitness.dev/attestation/execution/v1";
const PREDICATE_V2: &str = "https://runwitness.dev/attestation/execution/v2";
/// Its subject is the release's image, and not what was reviewed, since there may be no file.
const PREDICATE_RELEASE: &str = "https://runwitness.dev/attestation/release/v1";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    statement_type: String,
    /// There is only one, because cosign passes if any matches.
    subject: [Subject; 1],
    predicate_type: String,
    pub predicate: Predicate,
    /// Whether it came in an envelope with a signature.
    #[serde(skip)]
    pub(super) is_signed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: BTreeMap<String, String>,
}

/// Version 1 lacks `claims`, `evidenceSource` and `rules`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Predicate {
    pub state: ExecutionState,
    #[serde(default)]
    pub diagnostic_code: String,
    #[serde(default, deserialize_with = "known_claims", skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Claim>,
    #[serde(default)]
    configuration_matched: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mismatched_fields: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_outcome: Option<ExecutionState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_revision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logical_job_id: Option<String>,
    /// Only the controller's receipts have one of these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ObjectRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observation: Option<ObjectRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<ExecutionId>,
    /// As they were declared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    #[serde(flatten)]
    pub run: RunFacts,
    #[serde(default)]
    pub finished_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<EvidencePolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_source: Option<EvidenceSource>,
    /// The hash of the last reply about the execution.
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Rules>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObjectRef {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecutionId {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

impl Subject {
    fn new(name: &str, digest: &str) -> Self {
        Self {
            name: name.into(),
            digest: [("sha256".into(), digest.trim_start_matches("sha256:").into())].into(),
        }
    }

    fn of(reviewed: &Reviewed) -> Self {
        let is_bundle = matches!(reviewed.kind, ReviewedKind::Bundle | ReviewedKind::Intent);
        Self::new(if is_bundle { PLAN_FILE } else { "job-file" }, &reviewed.digest)
    }

    fn of_image(image: &str) -> Self {
        let (repository, digest) = image.split_once('@').unwrap_or((image, ""));
        Self::new(repository, digest)
    }

    fn as_reviewed(&self) -> Option<Reviewed> {
        let kind = if self.name == PLAN_FILE { ReviewedKind::Bundle } else { ReviewedKind::File };
        Some(Reviewed { kind, digest: format!("sha256:{}", self.digest.get("sha256")?) })
    }
}

impl Statement {
    /// A verdict that was reached before the bundle could be opened. It has no claim.
    pub fn without_claims(
        reviewed: &Reviewed,
        execution: &ExecutionName,
        uid: Option<&str>,
        verdict: &Verdict,
        now: Timestamp,
    ) -> Self {
        let mut statement = Self::new(Subject::of(reviewed), verdict, now);
        statement.predicate.execution =
            Some(ExecutionId { name: execution.to_string(), uid: uid.map(str::to_owned) });
        statement
    }

    fn new(subject: Subject, verdict: &Verdict, now: Timestamp) -> Self {
        let predicate = Predicate {
            state: verdict.state(),
            diagnostic_code: verdict.problem.diagnostic.code().into(),
            claims: Vec::new(),
            configuration_matched: verdict.configuration_matched,
            mismatched_fields: verdict.mismatched_fields().to_vec(),
            provider_outcome: verdict.provider_outcome,
            source_revision: None,
            environment: None,
            logical_job_id: None,
            release: None,
            observation: None,
            execution: None,
            images: Vec::new(),
            run: verdict.run.as_deref().cloned().unwrap_or_default(),
            finished_at: units::status_time(now),
            log_url: None,
            evidence: None,
            evidence_source: None,
            evidence_digest: verdict.evidence_digest.as_ref().map(Digest::to_string),
            rules: None,
        };
        Self {
            statement_type: STATEMENT_TYPE.into(),
            subject: [subject],
            predicate_type: PREDICATE_V2.into(),
            predicate,
            is_signed: false,
        }
    }

    /// Nothing in it comes from a status, which a signer must not take on trust.
    pub fn of_verdict(
        target: &Target,
        uid: Option<&str>,
        verdict: &Verdict,
        source: EvidenceSource,
        now: Timestamp,
    ) -> Self {
        let expected = &target.expected;
        let mut statement = Self::without_claims(&expected.reviewed, &target.execution, uid, verdict, now);
        statement.record(Testimony::of_verdict(target, verdict, source), &expected.recorded_rules());
        // With one execution, the predicate's own fields say these.
        for claim in &mut statement.predicate.claims {
            (claim.rules, claim.basis.executions) = (None, Vec::new());
        }
        statement.predicate.log_url = Some(target.log_url());
        if !expected.hides_images {
            statement.predicate.images = expected.job.images();
        }
        statement
    }

    /// `None` for a release with an image that has no digest yet, since that is its subject.
    pub fn of_release(judged: &Judged<'_>, now: Timestamp) -> Option<Self> {
        let (release, images) = (judged.release, judged.release.all_images());
        let subject = Subject::of_image(images.first().filter(|image| Image::parse(image).is_some())?);
        let obstacle = judged.findings.all().find_map(Finding::problem).cloned();
        let obstacle = obstacle.or(judged.decision.of_receipts().err());
        let mut statement = Self::new(subject, &Verdict::unknown(obstacle.unwrap_or(Succeeded.into())), now);
        statement.predicate_type = PREDICATE_RELEASE.into();
        statement.record(judged.testimony(), &release.summary_of_rules());

        let predicate = &mut statement.predicate;
        predicate.state = judged.state();
        predicate.images = images.into_iter().map(str::to_owned).collect();
        let mut configurations =
            predicate.claims.iter().filter(|claim| claim.claim == ClaimKind::Configuration);
        predicate.configuration_matched = configurations.all(|claim| claim.outcome == Outcome::Proven);
        if let Some(run) = judged.findings.main_run() {
            predicate.execution =
                Some(ExecutionId { name: run.name.to_string(), uid: Some(run.uid.clone()) });
            predicate.log_url = Some(run.log_url.clone());
            predicate.run = run.facts.clone();
        }
        Some(statement)
    }

    fn record(&mut self, testimony: Testimony, rules: &Rules) {
        let predicate = &mut self.predicate;
        predicate.claims = testimony.claims;
        predicate.source_revision = testimony.source_revision;
        predicate.environment = testimony.environment;
        predicate.logical_job_id = testimony.migration;
        predicate.evidence = testimony.evidence;
        predicate.evidence_source = testimony.source;
        predicate.rules = Some(rules.clone());
    }

    /// Other programs write in-toto Statements too.
    pub fn is_of_runwitness(&self) -> bool {
        self.predicate_type.starts_with("https://runwitness.dev/")
    }

    pub fn is_of_release(&self) -> bool {
        self.predicate_type == PREDICATE_RELEASE
    }

    /// The full name of the execution, or the empty text.
    pub fn execution(&self) -> &str {
        self.predicate.execution.as_ref().map_or("", |execution| &execution.name)
    }

    /// What the Statement records. One of another type, or one that contradicts itself, has no claim.
    pub fn testimony(&self) -> Testimony {
        let predicate = &self.predicate;
        let (claims, source) = match (self.statement_type.as_str(), self.predicate_type.as_str()) {
            (STATEMENT_TYPE, PREDICATE_V2) if self.is_consistent() => {
                (predicate.claims.clone(), predicate.evidence_source)
            }
            (STATEMENT_TYPE, PREDICATE_RELEASE) if self.is_consistent_release() => {
                (predicate.claims.clone(), predicate.evidence_source)
            }
            (STATEMENT_TYPE, PREDICATE_V1) => {
                // A saved reply was never signed, and the controller never judged one.
                let is_live = self.is_signed || predicate.observation.is_some();
                (self.claims_of_summary(), is_live.then_some(EvidenceSource::Live))
            }
            _ => (Vec::new(), None),
        };
        let observation = predicate.observation.as_ref().map(|observation| observation.name.clone());
        let mut testimony = Testimony {
            claims,
            state: Some(predicate.state),
            source,
            source_revision: predicate.source_revision.clone(),
            environment: predicate.environment.clone(),
            migration: observation.or_else(|| predicate.logical_job_id.clone()),
            evidence: predicate.evidence,
            made_at: units::timestamp(&predicate.finished_at),
        };
        testimony.complete_claims(predicate.rules.as_ref(), self.execution(), &predicate.run);
        testimony
    }

    /// The claims that the fields of version 1 amount to.
    fn claims_of_summary(&self) -> Vec<Claim> {
        let Predicate { state, configuration_matched, images, .. } = &self.predicate;
        let execution = ExecutionName::parse(self.execution());
        claims_of_record(
            execution.as_ref(),
            Some(*state),
            *configuration_matched,
            images,
            self.subject[0].as_reviewed(),
        )
    }

    /// People and other programs read the summary and the subject. So a success must say there what its claims say.
    fn is_consistent(&self) -> bool {
        let predicate = &self.predicate;
        if predicate.state != ExecutionState::Succeeded {
            return true;
        }
        let of_kind = |kind| predicate.claims.iter().find(|claim| claim.claim == kind);
        let (Some(ran), Some(configuration)) = (of_kind(ClaimKind::Ran), of_kind(ClaimKind::Configuration))
        else {
            return false;
        };
        let is_of_job = ExecutionName::parse(self.execution()).is_some_and(|execution| {
            execution.job_name().split('/').skip(2).eq(ran.resource.split('/').skip(2))
        });
        is_of_job
            && (ran.outcome, configuration.outcome, &configuration.resource)
                == (Outcome::Proven, Outcome::Proven, &ran.resource)
            && predicate.rules.is_some()
            && predicate.configuration_matched
            && ran.basis.images.iter().map(|ran| &ran.image).eq(&predicate.images)
            && configuration
                .reviewed
                .as_ref()
                .is_some_and(|reviewed| Subject::of(reviewed) == self.subject[0])
    }

    fn is_consistent_release(&self) -> bool {
        let Predicate { state, claims, rules, .. } = &self.predicate;
        let mut proven = claims
            .iter()
            .filter(|claim| claim.outcome == Outcome::Proven)
            .flat_map(|claim| &claim.basis.images);
        *state != ExecutionState::Succeeded
            || (rules.is_some() && proven.any(|own| Subject::of_image(&own.image) == self.subject[0]))
    }

    /// cosign never reads the claims. So a Statement is signed only if it proves what it is about.
    pub fn may_be_signed(&self) -> bool {
        let testimony = self.testimony();
        let mut demand = match self.predicate_type.as_str() {
            // Its first claim is proven, and none of its others has failed.
            PREDICATE_RELEASE => Demand::new(
                About::ObservedJob,
                testimony.claims.first().map_or(ClaimKind::Ran, |it| it.claim),
            ),
            _ => Demand::reviewed_run(About::ObservedJob),
        };
        demand.accepts_any_override = true;
        Policy::new(demand).decide(&[testimony]).is_proven()
    }
}

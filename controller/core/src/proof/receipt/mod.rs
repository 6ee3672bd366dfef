//! A receipt: an in-toto Statement about one verdict. It holds no argument and no setting.

mod envelope;

pub use envelope::{Receipt, Signature, signed_bytes};

use std::collections::BTreeMap;

use jiff::Timestamp;
use runwitness_crds::{EvidencePolicy, ExecutionState, RunFacts};
use serde::{Deserialize, Serialize};

use crate::{
    Diagnostic::ReceiptNotProof,
    Problem,
    base::{
        diagnostic::shown,
        names::{Digest, ExecutionName},
        units,
    },
    source::{PLAN_FILE, wanted_job::ENVIRONMENT_LABEL},
    witness::execution::{Target, Verdict},
};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "https://runwitness.dev/attestation/execution/v1";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    statement_type: String,
    /// There is only one, because cosign passes if any matches. With an image or a commit beside it,
    /// staging's receipt would pass for production.
    subject: [Subject; 1],
    predicate_type: String,
    pub predicate: Predicate,
}

/// What the execution was compared with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    name: String,
    digest: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Predicate {
    pub state: ExecutionState,
    #[serde(default)]
    pub diagnostic_code: String,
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
    /// Only the controller's receipts have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observation: Option<ObservationName>,
    pub execution: ExecutionId,
    /// As they were declared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    #[serde(flatten)]
    pub run: RunFacts,
    #[serde(default)]
    pub finished_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_url: Option<String>,
    #[serde(default)]
    pub evidence: EvidencePolicy,
    /// The hash of the last reply about the execution.
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObservationName {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecutionId {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
}

impl Subject {
    pub fn bundle(digest: &Digest) -> Self {
        Self::named(PLAN_FILE, digest)
    }

    pub fn job_file(bytes: &[u8]) -> Self {
        Self::named("job-file", &Digest::of(bytes))
    }

    fn named(name: &str, digest: &Digest) -> Self {
        Self { name: name.into(), digest: [("sha256".into(), digest.hex().into())].into() }
    }

    fn hex(&self) -> &str {
        self.digest.get("sha256").map_or("", String::as_str)
    }
}

impl Statement {
    pub fn new(
        subject: Subject,
        execution: &ExecutionName,
        uid: Option<&str>,
        verdict: &Verdict,
        now: Timestamp,
    ) -> Self {
        let predicate = Predicate {
            state: verdict.state(),
            diagnostic_code: verdict.problem.diagnostic.code().into(),
            configuration_matched: verdict.configuration_matched,
            mismatched_fields: if verdict.is_mismatch() {
                verdict.problem.fields.clone()
            } else {
                Vec::new()
            },
            provider_outcome: verdict.provider_outcome,
            source_revision: None,
            environment: None,
            logical_job_id: None,
            observation: None,
            execution: ExecutionId { name: execution.to_string(), uid: uid.map(str::to_owned) },
            images: Vec::new(),
            run: verdict.run.as_deref().cloned().unwrap_or_default(),
            finished_at: units::status_time(now),
            log_url: None,
            evidence: EvidencePolicy::default(),
            evidence_digest: verdict.evidence_digest.as_ref().map(Digest::to_string),
        };
        Self {
            statement_type: STATEMENT_TYPE.into(),
            subject: [subject],
            predicate_type: PREDICATE_TYPE.into(),
            predicate,
        }
    }

    /// Adds what the bundle says. None of it comes from a status, which a signer must not take on trust.
    pub fn about(mut self, target: &Target) -> Self {
        let (predicate, job) = (&mut self.predicate, &target.job);
        predicate.source_revision = job.source_revision().map(str::to_owned);
        predicate.environment = job.provenance.get(ENVIRONMENT_LABEL).cloned();
        predicate.logical_job_id = Some(job.id.to_string());
        predicate.images = job.job.template.template.containers.iter().map(|it| it.image.clone()).collect();
        predicate.log_url = Some(target.log_url());
        predicate.evidence = target.policy;
        self
    }

    /// cosign never reads the verdict. So only a success is ever signed.
    pub fn is_success(&self) -> bool {
        self.is_ours()
            && self.predicate.state == ExecutionState::Succeeded
            && self.predicate.configuration_matched
    }

    fn is_ours(&self) -> bool {
        self.statement_type == STATEMENT_TYPE && self.predicate_type == PREDICATE_TYPE
    }

    pub fn require_success(&self) -> Result<(), Problem> {
        match self.predicate.state {
            _ if self.is_success() => Ok(()),
            _ if !self.is_ours() => Err(ReceiptNotProof.at("it is a statement of another type")),
            ExecutionState::Succeeded => Err(ReceiptNotProof.at("its configuration did not match")),
            state => Err(ReceiptNotProof.at(format!("its verdict is {state:?}, and not Succeeded"))),
        }
    }

    pub fn is_about(&self, subject: &Subject) -> bool {
        self.subject[0].hex() == subject.hex()
    }

    pub fn require_subject(&self, wanted: &Subject) -> Result<(), Problem> {
        if self.is_about(wanted) {
            return Ok(());
        }
        let (found, wanted) = (shown(self.subject[0].hex()), wanted.hex());
        Err(ReceiptNotProof
            .at(format!("it is about the configuration sha256:{found}, and not sha256:{wanted}")))
    }

    pub fn require_revision(&self, wanted: &str) -> Result<(), Problem> {
        match self.predicate.source_revision.as_deref() {
            Some(found) if found == wanted => Ok(()),
            Some(found) => {
                Err(ReceiptNotProof.at(format!("it is for the revision {}, and not {wanted}", shown(found))))
            }
            None => Err(ReceiptNotProof.at("it names no revision")),
        }
    }
}

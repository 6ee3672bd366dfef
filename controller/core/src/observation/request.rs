//! Admits a request to observe.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_crds::{
    EvidencePolicy, ExecutionObservationSpec, ExecutionObservationStatus, ObservationRules, ReusePolicy,
};
use serde_json::json;

use crate::{
    Diagnostic::*,
    Problems,
    base::{diagnostic::Findings, names::*, units, validate},
    source::rules::Rules,
};

/// A validated `ExecutionObservation`.
#[non_exhaustive]
pub struct Observation {
    pub intent: ObjectName,
    pub source_revision: SourceRevision,
    pub bundle_digest: Option<Digest>,
    /// Absent until the pipeline has bound one for this revision.
    pub execution: Option<ExecutionName>,
    pub timing: Timing,
    pub evidence: EvidencePolicy,
    pub started_by: Vec<String>,
    pub not_before: Option<Timestamp>,
    /// As it is written.
    pub reuse: Option<ReusePolicy>,
    pub await_creation: bool,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Timing {
    pub timeout: Option<Duration>,
    pub poll_interval: Duration,
}

impl Observation {
    pub fn validate(spec: &ExecutionObservationSpec) -> Result<Self, Problems> {
        let mut found = Findings::default();
        let intent = found.take(ObjectName::parse(&spec.intent_ref.name), InvalidLogicalId, "intentRef.name");
        let source_revision = validate::source_revision(&spec.source_revision, &mut found);
        let bound_for = spec.execution_source_revision.as_deref();
        let bound_for_valid = bound_for.is_none_or(|revision| SourceRevision::parse(revision).is_some());
        found.require(bound_for_valid, InvalidSourceRevision, "executionSourceRevision");
        let bundle_digest = spec.bundle_digest.as_deref().and_then(Digest::parse);
        let is_digest_valid = bundle_digest.is_some() || spec.bundle_digest.is_none();
        found.expect(is_digest_valid, InvalidRequest, "bundleDigest", "sha256: and 64 lowercase hex digits");
        let is_name_valid =
            spec.execution_resource_name.as_ref().is_none_or(|name| ExecutionName::parse(name).is_some());
        found.expect(
            is_name_valid,
            InvalidRequest,
            "executionResourceName",
            "projects/P/locations/R/jobs/J/executions/NAME",
        );
        let execution = Self::effective_execution(spec).and_then(ExecutionName::parse);
        found.expect_within(spec.receipts_kept, 0..=1000, InvalidRequest, "receiptsKept");
        let written = spec.rules.as_ref().and_then(|rules| rules.not_before.as_deref());
        let not_before = written.and_then(units::timestamp);
        found.expect(
            not_before.is_some() || written.is_none(),
            InvalidRequest,
            "rules.notBefore",
            "a time such as 2026-10-24T15:04:05Z",
        );
        let timing = found.absorb(Timing::parse(spec.timeout.as_deref(), &spec.poll_interval));
        found.finish(|| {
            Some(Self {
                intent: intent?,
                source_revision: source_revision?,
                bundle_digest,
                execution,
                timing: timing?,
                evidence: spec.evidence,
                started_by: spec.rules.iter().flat_map(|rules| rules.started_by.clone()).collect(),
                not_before,
                reuse: spec.rules.as_ref().and_then(|rules| rules.reuse),
                await_creation: spec.await_creation,
            })
        })
    }

    pub fn allows_reuse(spec: &ExecutionObservationSpec) -> bool {
        spec.rules.as_ref().is_some_and(|rules| rules.reuse == Some(ReusePolicy::Allow))
    }

    /// Adds this observation's rules to those that apply already.
    pub fn add_rules_to(&self, rules: &mut Rules) {
        rules.allow_only_starters(&self.started_by);
        rules.not_before = rules.not_before.max(self.not_before);
        if self.evidence == EvidencePolicy::Strict {
            rules.evidence = EvidencePolicy::Strict;
        }
    }

    /// Its rules alone.
    pub fn rules(&self) -> Rules {
        let mut rules = Rules::default();
        rules.reuse = self.reuse.unwrap_or_default();
        self.add_rules_to(&mut rules);
        rules
    }

    /// The execution's name, unless it was bound for another release.
    pub fn effective_execution(spec: &ExecutionObservationSpec) -> Option<&str> {
        match &spec.execution_source_revision {
            Some(bound_for) if *bound_for != spec.source_revision => None,
            Some(_) | None => spec.execution_resource_name.as_deref(),
        }
    }

    /// Whether the execution is to be found, since none is bound.
    pub fn discovers(spec: &ExecutionObservationSpec) -> bool {
        spec.discover && Self::effective_execution(spec).is_none()
    }

    /// The execution that is bound, or else the one that was found for this subject.
    pub fn execution_of<'a>(
        spec: &'a ExecutionObservationSpec,
        status: &'a ExecutionObservationStatus,
    ) -> Option<&'a str> {
        let is_found =
            Self::discovers(spec) && status.subject_digest.as_deref() == Some(&Self::subject_digest(spec));
        let found = if is_found { status.execution_resource_name.as_deref() } else { None };
        Self::effective_execution(spec).or(found)
    }

    /// Names what a verdict is about. Stored verdicts are keyed on it, so its form must never change.
    pub fn subject_digest(spec: &ExecutionObservationSpec) -> Digest {
        let execution = Self::effective_execution(spec);
        let mut subject = vec![
            json!(spec.intent_ref.name),
            json!(spec.source_revision),
            json!(spec.bundle_digest),
            json!(execution),
            json!(spec.evidence),
        ];
        // A verdict must not outlive a new rule. A rule that is not written adds nothing, so that no stored
        // verdict is lost when a default changes. `status.reuseAllowed` covers the removal of `reuse: Allow`.
        let ObservationRules { reuse, started_by, not_before } = spec.rules.clone().unwrap_or_default();
        let reuse = reuse.unwrap_or(ReusePolicy::Allow);
        if reuse == ReusePolicy::Forbid || !started_by.is_empty() {
            subject.push(json!([reuse, started_by]));
        }
        if Self::discovers(spec) {
            subject.push("discover".into());
        }
        subject.extend(not_before.map(|time| json!({"notBefore": time})));
        Digest::of(json!(subject).to_string().as_bytes())
    }
}

impl Timing {
    pub fn parse(timeout: Option<&str>, poll_interval: &str) -> Result<Self, Problems> {
        const LONGEST: Duration = Duration::from_millis(4_294_967_294);
        let mut found = Findings::default();
        let mut span = |text: &str, field: &str| {
            let span = units::duration(text).filter(|span| !span.is_zero() && *span <= LONGEST);
            found.expect(
                span.is_some(),
                InvalidRequest,
                field,
                "a duration such as 30s or 10m, above 0 and at most 1193h",
            );
            span
        };
        let timeout = timeout.and_then(|text| span(text, "timeout"));
        let poll_interval = span(poll_interval, "pollInterval");
        let polls_in_time = timeout.is_none() || poll_interval <= timeout;
        found.expect(polls_in_time, InvalidRequest, "pollInterval", "no more than the timeout");
        found.finish(|| Some(Self { timeout, poll_interval: poll_interval? }))
    }
}

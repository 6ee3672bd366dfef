//! The claims of a whole release, and what is demanded of them.

use runwitness_crds::{EvidencePolicy, ExecutionState};

use super::{
    About, Claim, ClaimKind, ClaimedImage, Decision, Demand, EvidenceSource, Outcome, Policy, Testimony,
};
use crate::{
    Consequence,
    Diagnostic::*,
    base::names::Image,
    source::{
        images::GivenImage,
        release::{ExpectedRelease, ExpectedService},
        rules::Rules,
    },
    witness::release::{Finding, Findings, ServiceFindings, Standing},
};

/// What a look at a release comes to.
pub struct Judged<'a> {
    pub release: &'a ExpectedRelease,
    pub findings: &'a Findings,
    /// Each claim, with the finding that it was made from.
    pub claims: Vec<(Claim, &'a Finding)>,
    pub decision: Decision,
}

impl<'a> Judged<'a> {
    pub fn of(release: &'a ExpectedRelease, findings: &'a Findings) -> Self {
        let mut claims = Vec::new();
        if let Some((expected, found)) = release.migration.as_ref().zip(findings.migration.as_ref()) {
            let job = release.place.resource(&format!("jobs/{}", expected.job));
            let reviewed = expected.reviewed.as_ref().map(|expected| expected.reviewed.clone());
            claims.push((claim(ClaimKind::Ran, &job, &found.ran), &found.ran));
            claims.push((
                Claim { reviewed, ..claim(ClaimKind::Configuration, &job, &found.configuration) },
                &found.configuration,
            ));
        }
        for (expected, ServiceFindings { traffic, order }) in release.services.iter().zip(&findings.services)
        {
            let service = expected.id.full_name();
            let reviewed = expected.reviewed.as_ref().map(|source| source.reviewed().clone());
            claims.push((
                Claim {
                    percent: Some(traffic.percent),
                    ..claim(ClaimKind::Serving, &service, &traffic.serving)
                },
                &traffic.serving,
            ));
            claims.push((
                Claim { reviewed, ..claim(ClaimKind::Configuration, &service, &traffic.configuration) },
                &traffic.configuration,
            ));
            claims.push((claim(ClaimKind::Order, &service, order), order));
        }
        let mut judged = Self { release, findings, claims, decision: Decision::Unknown(Vec::new()) };
        // A release has no verdict apart from its claims, so they alone decide.
        let testimony = Testimony { state: Some(ExecutionState::Succeeded), ..judged.testimony() };
        if let Some(policy) = policy(release) {
            judged.decision = policy.decide(&[testimony]);
        }
        judged
    }

    /// The decision in the words of an execution's verdict, which receipts and the action use.
    pub fn state(&self) -> ExecutionState {
        let is_underway = |(awaited, _): (&Finding, _)| {
            awaited.problem().is_some_and(|it| it.consequence() == Consequence::Underway)
        };
        match self.decision {
            Decision::Proven => ExecutionState::Succeeded,
            Decision::Refuted(_) => ExecutionState::Failed,
            Decision::Unknown(_) if self.findings.awaited().is_some_and(is_underway) => {
                ExecutionState::Running
            }
            Decision::Unknown(_) => ExecutionState::Unknown,
        }
    }

    pub(super) fn testimony(&self) -> Testimony {
        let ExpectedRelease { migration, source_revision, environment, rules, .. } = self.release;
        let run = self.findings.migration.as_ref().and_then(|found| found.execution.as_ref());
        Testimony {
            claims: self.claims.iter().map(|(claim, _)| claim.clone()).collect(),
            state: Some(self.state()),
            source: Some(EvidenceSource::Live),
            source_revision: source_revision.as_ref().map(ToString::to_string),
            environment: environment.as_ref().map(ToString::to_string),
            migration: migration.as_ref().map(|it| {
                it.reviewed.as_ref().map_or(it.job.to_string(), |expected| expected.job.id.to_string())
            }),
            evidence: Some(EvidencePolicy::Standard),
            started_by: run.and_then(|run| run.facts.started_by.clone()),
            was_reuse_allowed: false,
            overridden_fields: rules.overridden_fields.clone(),
        }
    }
}

fn claim(kind: ClaimKind, resource: &str, finding: &Finding) -> Claim {
    let mut claim = match &finding.standing {
        Standing::Holds => Claim::new(kind, resource, Outcome::Proven),
        Standing::NotAsked => Claim::new(kind, resource, Outcome::NotChecked),
        Standing::Blocked(problem) => Claim::hindered(kind, resource, problem),
        Standing::Awaited(problem, _) | Standing::Undecided(problem) => {
            Claim { outcome: Outcome::Unknown, ..Claim::hindered(kind, resource, problem) }
        }
    };
    // The details of other problems are names and numbers, and not paths.
    if let Standing::Blocked(problem) = &finding.standing
        && matches!(
            problem.diagnostic,
            ConfigurationMismatch
                | OtherImage
                | RunOverridden
                | JobChangedSince
                | ServesOtherConfiguration
                | UnclassifiedField
        )
    {
        claim.fields.clone_from(&problem.fields);
    }
    claim.images = finding.images.iter().map(|it| ClaimedImage::shown_as(&it.image, &it.shown)).collect();
    claim
}

fn policy(release: &ExpectedRelease) -> Option<Policy> {
    let job = release.migration.as_ref().map(|migration| {
        let mut demand = migration
            .reviewed
            .as_ref()
            .map_or_else(|| Demand::ran(&release.place, &migration.job), Demand::of_expectation);
        // The claim `configuration` covers the other images of a file.
        demand.images.clear();
        demand.one_of_images = GivenImage::texts(&migration.images);
        demand
    });
    let job_name = release.migration.as_ref().map(|migration| &*migration.job);
    let services =
        release.services.iter().map(|service| Demand::of_service(service, job_name, &release.rules));
    Some(Policy::of_all(job.into_iter().chain(services))?.with_each_of(&release.images))
}

impl Demand {
    /// `job` is the release's migration, in the same place. An image that still has a tag says nothing.
    pub fn of_service(service: &ExpectedService, job: Option<&str>, rules: &Rules) -> Self {
        let mut demand = Self::serving(&service.id.place, &service.id.name);
        demand.one_of_images = GivenImage::texts(&service.images);
        demand.one_of_images.retain(|image| Image::parse(image).is_some());
        demand.percent = Some(rules.least_percent());
        demand.accepts_overrides = !rules.overridden_fields.is_empty();
        if let Some(source) = &service.reviewed {
            demand.further_claims.push(ClaimKind::Configuration);
            demand.reviewed.push(source.reviewed().digest.clone());
        }
        if !rules.any_order
            && let Some(job) = job
        {
            demand.further_claims.push(ClaimKind::Order);
            demand.after =
                Some(About::Resource { place: service.id.place.clone(), path: format!("jobs/{job}") });
        }
        demand
    }
}

//! The claims of a whole release, and what is demanded of them.

use runwitness_crds::{EvidencePolicy, ExecutionState};
use serde_json::{Value, json};

use super::{
    claim::{Claim, ClaimKind, Outcome},
    demand::{About, Demand},
    policy::{Decision, Policy},
    testimony::{EvidenceSource, Testimony},
};
use crate::{
    Consequence,
    Diagnostic::*,
    source::{
        images::GivenImage,
        release::{ClaimOn, Migration, Release, ReleasedService, ScheduledJob},
        rules::Rules,
    },
    witness::{
        claims::{Conclusion, Finding},
        findings::Findings,
    },
};

/// What a look at a release comes to.
pub struct Judged<'a> {
    pub release: &'a Release,
    pub findings: &'a Findings,
    /// Each claim, with the finding that it was made from.
    pub claims: Vec<(Claim, &'a Finding)>,
    pub decision: Decision,
}

impl<'a> Judged<'a> {
    pub fn of(release: &'a Release, findings: &'a Findings) -> Self {
        let claims = findings.claims.iter().map(|(on, finding)| (claim_of(release, *on, finding), finding));
        let mut judged =
            Self { release, findings, claims: claims.collect(), decision: Decision::Unknown(Vec::new()) };
        // A release has no verdict apart from its claims, so they alone decide.
        let testimony = Testimony { state: Some(ExecutionState::Succeeded), ..judged.testimony() };
        if let Some(policy) = Policy::of_all(demands_of(release).into_iter().filter_map(|(_, demand)| demand))
        {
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

    /// Each claim, with what was seen and what to do about it.
    pub fn described_claims(&self) -> Vec<Value> {
        let describe = |(claim, finding): &(Claim, &Finding)| {
            let mut described = claim.described(&finding.seen);
            described["message"] = json!(finding.problem().map(ToString::to_string));
            described
        };
        self.claims.iter().map(describe).collect()
    }

    pub(super) fn testimony(&self) -> Testimony {
        let Release { migrations, source_revision, environment, .. } = self.release;
        let name_of = |migration: &Migration| match &migration.reviewed {
            Some(expected) => expected.job.id.to_string(),
            None => migration.job.to_string(),
        };
        Testimony {
            claims: self.claims.iter().map(|(claim, _)| claim.clone()).collect(),
            state: Some(self.state()),
            source: Some(EvidenceSource::Live),
            source_revision: source_revision.as_ref().map(ToString::to_string),
            environment: environment.as_ref().map(ToString::to_string),
            migration: if let [only] = &migrations[..] { Some(name_of(only)) } else { None },
            evidence: Some(EvidencePolicy::Standard),
            made_at: None,
        }
    }
}

fn claim_of(release: &Release, on: ClaimOn, finding: &Finding) -> Claim {
    let (kind, resource) = (ClaimKind::from(on), release.resource_of(on));
    let mut claim = match &finding.conclusion {
        Conclusion::Proven => Claim::new(kind, &resource, Outcome::Proven),
        Conclusion::NotAsked => Claim::new(kind, &resource, Outcome::NotChecked),
        Conclusion::Blocked(problem) => Claim::hindered(kind, &resource, problem),
        Conclusion::InDoubt(problem)
        | Conclusion::Underway(problem, _)
        | Conclusion::Unanswered(problem)
        | Conclusion::HeldBack(problem) => {
            Claim { outcome: Outcome::Unknown, ..Claim::hindered(kind, &resource, problem) }
        }
    };
    if let Some(problem) = finding.own_problem() {
        claim.fields = match problem.diagnostic {
            ConfigurationMismatch
            | OtherImage
            | RunOverridden
            | JobChangedSince
            | ServesOtherConfiguration
            | UnclassifiedField => problem.fields.clone(),
            // The run's name comes first.
            DifferentRunFollows => problem.fields.iter().skip(1).cloned().collect(),
            // The details of other problems are names and numbers, and not paths.
            _ => Vec::new(),
        };
    }
    claim.basis = finding.basis.clone();
    match on {
        ClaimOn::Ran(at) => claim.rules = Some(release.migrations[at].recorded_rules()),
        ClaimOn::JobConfiguration(at) => {
            claim.reviewed =
                release.migrations[at].reviewed.as_ref().map(|expected| expected.reviewed.clone());
        }
        ClaimOn::Serving(at) => {
            claim.rules = Some(release.services[at].recorded_rules());
            claim.basis.percent.get_or_insert(0);
        }
        ClaimOn::Deployed(at) => claim.rules = Some(release.services[at].recorded_rules()),
        ClaimOn::ServiceConfiguration(at) => {
            claim.reviewed = release.services[at].reviewed.as_ref().map(|source| source.reviewed().clone());
        }
        ClaimOn::Scheduled(at) => claim.rules = Some(rules_of(&release.scheduled_jobs[at])),
        ClaimOn::Order(_) => {}
    }
    claim
}

/// Each claim of a release, and what is demanded of it, unless it is not asked for. `prove` and `verify-receipt`
/// both take their demands from here.
pub fn demands_of(release: &Release) -> Vec<(ClaimOn, Option<Demand>)> {
    let of_job = |at: usize| of_migration(release, &release.migrations[at]);
    let of_service = |at: usize| of_service(release, &release.services[at]);
    let demand = |claim| match claim {
        ClaimOn::Ran(at) => without_configuration(of_job(at)),
        ClaimOn::JobConfiguration(at) => of_job(at),
        ClaimOn::Serving(at) | ClaimOn::Deployed(at) => without_configuration(of_service(at)),
        ClaimOn::ServiceConfiguration(at) => of_service(at),
        ClaimOn::Scheduled(at) => of_scheduled_job(release, &release.scheduled_jobs[at]),
        ClaimOn::Order(at) => {
            Demand { after: (0..release.migrations.len()).map(of_job).collect(), ..of_service(at) }
        }
    };
    let claims = release.claims().into_iter();
    claims.map(|claim| (claim, release.why_not_asked(claim).is_none().then(|| demand(claim)))).collect()
}

fn without_configuration(demand: Demand) -> Demand {
    Demand { asks_configuration: false, ..demand }
}

fn of_release(release: &Release, images: &[GivenImage], demand: Demand) -> Demand {
    Demand {
        images: GivenImage::texts(images),
        source_revision: release.source_revision.as_ref().map(ToString::to_string),
        environment: release.environment.as_ref().map(ToString::to_string),
        ..demand
    }
}

fn of_migration(release: &Release, migration: &Migration) -> Demand {
    let mut demand = of_release(release, &migration.images, Demand::ran(&migration.place, &migration.job));
    demand.asks_configuration = migration.reviewed.is_some();
    demand.reviewed.extend(migration.reviewed.iter().map(|expected| expected.reviewed.digest.clone()));
    demand.execution.clone_from(&migration.execution);
    demand.rules = Some(migration.recorded_rules());
    demand
}

fn of_service(release: &Release, service: &ReleasedService) -> Demand {
    let about = About::Resource { place: service.id.place.clone(), path: service.id.path() };
    let kind = if service.is_before_traffic { ClaimKind::Deployed } else { ClaimKind::Serving };
    let mut demand = of_release(release, &service.images, Demand::new(about, kind));
    demand.asks_configuration = service.reviewed.is_some();
    demand.reviewed.extend(service.reviewed.iter().map(|source| source.reviewed().digest.clone()));
    demand.percent = (!service.is_before_traffic).then(|| service.least_percent());
    demand.revisions = service.revisions.iter().map(ToString::to_string).collect();
    demand.rules = Some(service.recorded_rules());
    demand.overridden_elsewhere =
        release.migrations.iter().flat_map(|it| it.recorded_rules().overridden_fields).collect();
    demand
}

fn rules_of(job: &ScheduledJob) -> Rules {
    let mut rules = Rules::default();
    rules.not_before = job.not_before;
    rules
}

fn of_scheduled_job(release: &Release, job: &ScheduledJob) -> Demand {
    let about = About::Resource { place: job.place.clone(), path: format!("jobs/{}", job.job) };
    Demand {
        rules: Some(rules_of(job)),
        ..of_release(release, &job.images, Demand::new(about, ClaimKind::Deployed))
    }
}

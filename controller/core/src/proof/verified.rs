//! What some receipts come to, for each claim that `prove` would make of a release.

use jiff::Timestamp;

use super::{
    claim::{Claim, ClaimKind, Outcome},
    demand::Met,
    index::Index,
    policy::{Decision, Policy},
    release::demands_of,
    testimony::Testimony,
};
use crate::{
    base::diagnostic::shown,
    source::release::{ClaimOn, Release},
    witness::execution::run_facts::as_email,
};

pub struct Verified {
    /// Each claim, and what the receipts say of it.
    pub claims: Vec<(Claim, String)>,
    /// When the oldest receipt that was needed was written.
    pub written_at: Option<Timestamp>,
    pub decision: Decision,
}

impl Verified {
    /// Only a receipt from `made_since` or later counts.
    pub fn of(release: &Release, testimonies: &[Testimony], made_since: Option<Timestamp>) -> Self {
        let mut demands = demands_of(release);
        for demand in demands.iter_mut().filter_map(|(_, demand)| demand.as_mut()) {
            demand.made_since = made_since;
            demand.after.iter_mut().for_each(|migration| migration.made_since = made_since);
        }
        let (mut claims, mut times) = (Vec::new(), Vec::new());
        let index = Index::of(testimonies);
        for (on, demand) in &demands {
            let relevant = demand.as_ref().map(|demand| index.for_demand(demand)).unwrap_or_default();
            let unproven = |outcome| Claim::new((*on).into(), &release.resource_of(*on), outcome);
            claims.push(match demand.as_ref().map(|demand| demand.met_by_any(&relevant)) {
                None => {
                    (unproven(Outcome::NotChecked), release.why_not_asked(*on).unwrap_or_default().to_owned())
                }
                Some(Ok(Met { claim, testimony })) => {
                    times.extend(testimony.made_at);
                    (claim.clone(), describe(*on, claim))
                }
                Some(Err(shortfall)) => {
                    let decision = Decision::from(shortfall);
                    let outcome = if matches!(decision, Decision::Refuted(_)) {
                        Outcome::Refuted
                    } else {
                        Outcome::Unknown
                    };
                    (
                        unproven(outcome),
                        format!("The receipt does not prove this: {}", decision.reasons().join("; ")),
                    )
                }
            });
        }
        let policy = Policy::of_all(demands.into_iter().filter_map(|(_, demand)| demand));
        let decision = policy.map_or(Decision::Unknown(Vec::new()), |policy| policy.decide(testimonies));
        Self { claims, written_at: times.into_iter().min(), decision }
    }
}

/// A receipt's texts come from a file, so only well-formed ones are shown.
fn describe(on: ClaimOn, claim: &Claim) -> String {
    let by = |verb: &str, account: &Option<String>| {
        account
            .as_deref()
            .and_then(as_email)
            .map(|account| format!(", {verb} by {account}"))
            .unwrap_or_default()
    };
    let runs =
        claim.basis.executions.iter().map(|run| shown(run.name.rsplit('/').next().unwrap_or_default()));
    let revisions = claim.basis.revisions.iter().map(|revision| shown(&revision.name));
    let listed = |names: Vec<&str>, unnamed: &str| {
        if names.is_empty() { unnamed.to_owned() } else { names.join(" and ") }
    };
    let (runs, revisions) =
        (listed(runs.collect(), "its migration"), listed(revisions.collect(), "The image"));
    let deployer = claim.basis.revisions.first().map(|it| by("deployed", &it.created_by)).unwrap_or_default();
    match (on, claim.claim) {
        (ClaimOn::Ran(_), _) => {
            let starter = claim.basis.executions.first().map(|run| by("started", &run.started_by));
            format!("{runs} succeeded{}", starter.unwrap_or_default())
        }
        (ClaimOn::JobConfiguration(_) | ClaimOn::ServiceConfiguration(_), _) => {
            "It had what was reviewed".to_owned()
        }
        (ClaimOn::Serving(_) | ClaimOn::Deployed(_), ClaimKind::Serving) => {
            format!("{revisions} had {}% of the traffic{deployer}", claim.basis.percent.unwrap_or(0))
        }
        (ClaimOn::Serving(_) | ClaimOn::Deployed(_), _) => format!("{revisions} was Ready{deployer}"),
        (ClaimOn::Scheduled(_), _) => "The Job was ready, with the image".to_owned(),
        (ClaimOn::Order(_), _) if claim.leaves_its_service_out() => {
            "The service did not change in this release".to_owned()
        }
        (ClaimOn::Order(_), _) => format!("{revisions} had no traffic before {runs} had succeeded"),
    }
}

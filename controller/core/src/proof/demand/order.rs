//! When receipts add up to the claim `order`.

use super::{Demand, Met, proven_claim};
use crate::{
    proof::{
        claim::{Claim, ClaimKind},
        shortfall::Shortfall,
        testimony::Testimony,
    },
    witness::claims::Proviso,
};

impl Demand {
    /// The order of the revisions that `serving` names. It is in the same testimony, or else in one from before a
    /// blue/green shift, which names the very same revisions as deployed. No other pair adds up to an order.
    pub(super) fn order_for<'a>(
        &self,
        serving: &'a Testimony,
        all: &'a [Testimony],
    ) -> Result<Met<'a>, Shortfall> {
        let main = self.main_claim_in(serving)?;
        let is_before_shift = |testimony: &&Testimony| {
            let deployed = proven_claim(testimony, ClaimKind::Deployed, &main.resource);
            deployed.is_ok_and(|it| !it.basis.revisions.is_empty() && identities(it).eq(identities(main)))
        };
        let mut shortfall = Shortfall::default();
        for testimony in std::iter::once(serving).chain(all.iter().filter(is_before_shift)) {
            match self.order_in(testimony, &main.resource) {
                Ok(claim) => return Ok(Met { claim, testimony }),
                Err(nearer) => shortfall = nearer,
            }
        }
        Err(shortfall)
    }

    /// An order is about the migrations of its own testimony, so those must be the ones that are demanded.
    fn order_in<'a>(&self, testimony: &'a Testimony, service: &str) -> Result<&'a Claim, Shortfall> {
        let order = proven_claim(testimony, ClaimKind::Order, service)?;
        let mut found = Shortfall::default();
        for migration in &self.after {
            let ran = migration
                .main_claim_in(testimony)
                .map_err(|_| Shortfall::gap("its claim order is not about this Job"))?;
            migration.met_by(testimony)?;
            let not_before = migration.rules.as_ref().and_then(|rules| rules.not_before);
            let is_same_time = ran.rules.as_ref().and_then(|rules| rules.not_before) == not_before;
            for proviso in &order.basis.rests_on {
                let flag = match proviso {
                    Proviso::NotBefore if is_same_time => continue,
                    Proviso::Execution if self.after.iter().any(|it| it.execution.is_some()) => continue,
                    Proviso::NotBefore => "the --not-before that it was made with",
                    Proviso::Execution => "the --execution that it was made with",
                    Proviso::Revisions | Proviso::Unknown => "a setting that this version does not know",
                };
                found.gaps.push(format!("its claim order holds only with {flag}"));
            }
            if !is_same_time && let Some(time) = not_before {
                if order.basis.revisions.is_empty() {
                    found.gaps.push("its claim order names no revision".into());
                }
                for run in &order.basis.executions {
                    found.require_since("the migration before the deploy", run.created_at.as_deref(), time);
                }
            }
        }
        found.or(order)
    }
}

fn identities(claim: &Claim) -> impl Iterator<Item = (&String, &String)> {
    claim.basis.revisions.iter().map(|revision| (&revision.name, &revision.uid))
}

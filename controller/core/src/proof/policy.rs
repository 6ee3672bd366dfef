//! The one definition of "proven": whether some testimonies are enough for all that a gate demands.

use std::collections::BTreeSet;

use super::{
    claim::{Claim, ClaimKind},
    demand::Demand,
    index::Index,
    shortfall::Shortfall,
    testimony::Testimony,
};
use crate::{Diagnostic::ReceiptNotProof, Problem};

/// Every demand must be met, and there is at least one.
pub struct Policy {
    first: Demand,
    rest: Vec<Demand>,
}

#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Decision {
    Proven,
    /// The reasons are our own words, with names and digests. The surest come first.
    Refuted(Vec<String>),
    Unknown(Vec<String>),
}

impl Decision {
    pub fn is_proven(&self) -> bool {
        *self == Self::Proven
    }

    /// The same, as a gate that takes receipts reports it.
    pub fn of_receipts(&self) -> Result<(), Problem> {
        if self.is_proven() { Ok(()) } else { Err(ReceiptNotProof.at(self.reasons().join("; "))) }
    }

    pub fn reasons(&self) -> &[String] {
        match self {
            Self::Proven => &[],
            Self::Refuted(reasons) | Self::Unknown(reasons) => reasons,
        }
    }
}

impl From<Shortfall> for Decision {
    fn from(Shortfall { contradictions, gaps }: Shortfall) -> Self {
        let is_refuted = !contradictions.is_empty();
        let (mut reasons, mut seen) = ([contradictions, gaps].concat(), BTreeSet::new());
        reasons.retain(|reason| seen.insert(reason.clone()));
        if is_refuted { Self::Refuted(reasons) } else { Self::Unknown(reasons) }
    }
}

impl Policy {
    pub fn new(demand: Demand) -> Self {
        Self { first: demand, rest: Vec::new() }
    }

    /// `None` if there is no demand, since anything would meet that.
    pub fn of_all(demands: impl IntoIterator<Item = Demand>) -> Option<Self> {
        let mut demands = demands.into_iter();
        Some(Self { first: demands.next()?, rest: demands.collect() })
    }

    pub fn decide(&self, testimonies: &[Testimony]) -> Decision {
        let (mut all, mut met) = (Shortfall::default(), Vec::new());
        let index = Index::of(testimonies);
        for demand in std::iter::once(&self.first).chain(&self.rest) {
            match demand.met_by_any(&index.for_demand(demand)) {
                Ok(found) => met.push(found.claim.clone()),
                Err(shortfall) => all.add(shortfall),
            }
        }
        // An order that leaves a service out as unchanged stands only beside one that judges a service.
        let mut orders = met.iter().filter(|claim| claim.claim == ClaimKind::Order).peekable();
        if orders.peek().is_some() && orders.all(Claim::leaves_its_service_out) {
            all.gaps.push("its claim order left out each of these services as unchanged".into());
        }
        if all.is_empty() { Decision::Proven } else { all.into() }
    }
}

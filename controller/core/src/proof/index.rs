//! Finds the claims about one resource, so that a release of many members is not searched once for each.

use std::{borrow::Cow, collections::HashMap};

use super::{
    claim::{Claim, Outcome},
    demand::{About, Demand},
    testimony::Testimony,
};

/// With no more claims than this, a search costs less than a copy.
const FEW_CLAIMS: usize = 32;

pub(super) struct Index<'a> {
    testimonies: &'a [Testimony],
    /// For each testimony, its claims by the resource's own name.
    by_name: Vec<HashMap<&'a str, Vec<&'a Claim>>>,
    /// For each testimony, a claim that is refuted and one that is unknown. Either makes it prove nothing.
    failed: Vec<Vec<&'a Claim>>,
}

fn last_part(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or_default()
}

impl<'a> Index<'a> {
    pub fn of(testimonies: &'a [Testimony]) -> Self {
        let mut index = Self { testimonies, by_name: Vec::new(), failed: Vec::new() };
        for testimony in testimonies {
            let by_name = index.by_name.push_mut(HashMap::new());
            for claim in &testimony.claims {
                by_name.entry(last_part(&claim.resource)).or_default().push(claim);
            }
            let first_with = |outcome| testimony.claims.iter().find(|claim| claim.outcome == outcome);
            index
                .failed
                .push([Outcome::Refuted, Outcome::Unknown].into_iter().filter_map(first_with).collect());
        }
        index
    }

    /// The testimonies, less claims that cannot bear on this demand.
    pub fn for_demand(&self, demand: &Demand) -> Cow<'a, [Testimony]> {
        let name_of = |demand: &Demand| match &demand.about {
            About::Resource { path, .. } => Some(last_part(path).to_owned()),
            About::Migration { .. } | About::ObservedJob => None,
        };
        let names: Option<Vec<_>> = std::iter::once(demand).chain(&demand.after).map(name_of).collect();
        let are_many = self.testimonies.iter().any(|testimony| testimony.claims.len() > FEW_CLAIMS);
        if !are_many {
            return Cow::Borrowed(self.testimonies);
        }
        let Some(names) = names else { return Cow::Borrowed(self.testimonies) };
        let narrowed = |(at, testimony): (usize, &Testimony)| {
            let own = names.iter().filter_map(|name| self.by_name[at].get(name.as_str())).flatten();
            testimony.with_claims(own.chain(&self.failed[at]).map(|claim| (*claim).clone()).collect())
        };
        self.testimonies.iter().enumerate().map(narrowed).collect()
    }
}

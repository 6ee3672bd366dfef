//! A service's traffic, always on named revisions: after a preview, LATEST is the preview's.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::names::ResourceName;

pub const CANARY_TAG: &str = "canary";

/// Shares and tags are kept apart, so that changing one cannot change the other.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Traffic {
    /// Revision to percent, with no zeros.
    pub shares: BTreeMap<ResourceName, u32>,
    /// Tag to revision.
    pub tags: BTreeMap<String, ResourceName>,
}

impl Traffic {
    pub fn share(&self, revision: &ResourceName) -> u32 {
        self.shares.get(revision).copied().unwrap_or(0)
    }

    /// The revisions that have a share, the largest first.
    pub fn by_share(&self) -> Vec<&ResourceName> {
        let mut revisions: Vec<_> = self.shares.keys().collect();
        revisions.sort_by_key(|revision| Reverse(self.share(revision)));
        revisions
    }

    /// The same tags, with these shares.
    pub fn split(&self, shares: impl IntoIterator<Item = (ResourceName, u32)>) -> Self {
        let mut split = Self { shares: BTreeMap::new(), tags: self.tags.clone() };
        for (revision, percent) in shares.into_iter().filter(|(_, percent)| *percent > 0) {
            *split.shares.entry(revision).or_default() += percent;
        }
        split
    }

    /// A full rollout, which is also a canary's promotion.
    pub fn full(&self, revision: &ResourceName) -> Self {
        self.split([(revision.clone(), 100)]).tagged(CANARY_TAG, None)
    }

    /// Gives `revision` its percent in place of any earlier canary, and the others the rest in proportion.
    pub fn canary(&self, revision: &ResourceName, percent: u32) -> Self {
        let mut others = self.by_share();
        others.retain(|other| *other != revision);
        // An earlier canary that alone serves is the stable revision now. Dropping it would promote this one.
        if others.len() > 1 {
            others.retain(|other| Some(*other) != self.tags.get(CANARY_TAG));
        }
        let total: u32 = others.iter().map(|other| self.share(other)).sum();
        let rest = if others.is_empty() { 0 } else { 100 - percent };

        // Largest remainder: round each down, then hand out what is left.
        others.sort_by_key(|other| Reverse(self.share(other) * rest % total));
        let left = rest - others.iter().map(|other| self.share(other) * rest / total).sum::<u32>();
        let scaled = (0..)
            .zip(others)
            .map(|(rank, other)| (other.clone(), self.share(other) * rest / total + u32::from(rank < left)));
        self.split(scaled.chain([(revision.clone(), 100 - rest)])).tagged(CANARY_TAG, Some(revision))
    }

    /// Moves a tag, or removes it. No share changes.
    pub fn tagged(&self, tag: &str, revision: Option<&ResourceName>) -> Self {
        let mut tagged = self.clone();
        match revision {
            Some(revision) => tagged.tags.insert(tag.into(), revision.clone()),
            None => tagged.tags.remove(tag),
        };
        tagged
    }

    /// The `traffic` field of a request.
    pub fn targets(&self) -> Value {
        const TYPE: &str = "TRAFFIC_TARGET_ALLOCATION_TYPE_REVISION";
        let shares = self
            .by_share()
            .into_iter()
            .map(|it| json!({"type": TYPE, "revision": it, "percent": self.share(it)}));
        shares
            .chain(self.tags.iter().map(|(tag, it)| json!({"type": TYPE, "revision": it, "tag": tag})))
            .collect()
    }
}

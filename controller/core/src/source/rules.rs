//! What an execution must be, besides a run of the reviewed configuration. A receipt records it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use runwitness_crds::{EvidencePolicy, ReusePolicy};
use serde::{Deserialize, Serialize};

use crate::{Diagnostic, google::access::matches_any};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    pub reuse: ReusePolicy,
    /// Lists of who may have started it, from a flag and from each observation. It must be on every list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    started_by: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// The keys of Google's replies that this version does not know, and that the operator has accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored_fields: Vec<String>,
    /// The paths that an intended override may change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overridden_fields: Vec<String>,
    /// For each of those that is no variable, the digest of its value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub overridden_digests: BTreeMap<String, String>,
    /// The digest of each list of arguments that other runs may have.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub allowed_args: BTreeSet<String>,
    /// The paths of the variables that other runs may override.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub allowed_fields: BTreeSet<String>,
    /// The least share of a service's traffic that must have the image, if that is not all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub percent: Option<u32>,
    /// A service may have had the image before the migration.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub any_order: bool,
    /// A receipt has this beside its rules.
    #[serde(skip)]
    pub evidence: EvidencePolicy,
}

impl Rules {
    /// Whether an execution that was created then, by this account, may be the migration.
    pub fn check(&self, created_at: Timestamp, starter: &str) -> Result<(), Diagnostic> {
        if !self.allows_starter(starter) {
            return Err(Diagnostic::StartedByAnother);
        }
        if self.not_before.is_some_and(|time| created_at < time) {
            Err(Diagnostic::StartedTooEarly)
        } else {
            Ok(())
        }
    }

    /// `*` is a wildcard in each pattern. An empty list allows anyone.
    pub fn allow_only_starters(&mut self, patterns: &[String]) {
        if !patterns.is_empty() {
            self.started_by.push(patterns.to_vec());
        }
    }

    pub fn add_starters_of(&mut self, other: &Self) {
        self.started_by.extend(other.started_by.iter().cloned());
    }

    /// Whether every starter that these rules allow is allowed by `other` too, as far as their text shows.
    pub fn limits_starters_like(&self, other: &Self) -> bool {
        let is_within = |wider: &Vec<String>| {
            self.started_by.iter().any(|own| own.iter().all(|pattern| wider.contains(pattern)))
        };
        other.started_by.iter().all(is_within)
    }

    /// An execution whose starter is not known is on no list.
    pub fn allows_starter(&self, starter: &str) -> bool {
        let starter = starter.to_ascii_lowercase();
        self.started_by.iter().all(|patterns| {
            let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.to_ascii_lowercase()).collect();
            !starter.is_empty() && matches_any(&patterns, &starter)
        })
    }
}

//! What an execution must be, besides a run of the reviewed configuration. A receipt records it.

use jiff::Timestamp;
use runwitness_crds::{EvidencePolicy, ReusePolicy};
use serde::{Deserialize, Serialize};

use crate::google::access::matches_any;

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
    pub fn least_percent(&self) -> u32 {
        self.percent.unwrap_or(100)
    }

    /// `*` is a wildcard in each pattern. An empty list allows anyone.
    pub fn allow_only_starters(&mut self, patterns: &[String]) {
        if !patterns.is_empty() {
            self.started_by.push(patterns.to_vec());
        }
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

//! A bundle of any kind: its digest, where it is kept, and for how long.

pub mod folder;
pub mod opentofu;
pub mod retention;
pub mod takeover;

use std::collections::BTreeMap;

use runwitness_crds::ArtifactHash;

use crate::base::names::{Digest, sha256_hex};

/// Changes only when the format does, so that an upgrade keeps every digest.
pub const GENERATOR_VERSION: &str = "runwitness/1";

/// File name to text.
pub type Files = BTreeMap<String, String>;

/// Files, and the digest that names them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bundle {
    pub files: Files,
    pub digest: Digest,
}

impl Bundle {
    /// The plan holds the hashes of the other files, so its own hash names them all.
    pub(crate) fn new(plan_name: &str, plan: String, mut others: Files) -> Self {
        let digest = Digest::of(plan.as_bytes());
        others.insert(plan_name.to_owned(), plan);
        Self { files: others, digest }
    }

    /// The API server counts a ConfigMap's values against 1 MiB.
    pub fn fits_config_map(&self) -> bool {
        self.files.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>() <= 1 << 20
    }
}

pub fn hashes(files: &Files) -> Vec<ArtifactHash> {
    files
        .iter()
        .map(|(name, text)| ArtifactHash { name: name.clone(), sha256: sha256_hex(text.as_bytes()) })
        .collect()
}

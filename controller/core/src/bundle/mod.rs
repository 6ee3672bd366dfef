//! Bundles: rendering a release into files, and proving that files are such a rendering.

mod cloud_run_yaml;
mod cross_check;
pub mod folder;
mod intent_file;
pub(crate) mod plan_file;
pub mod retention;
pub(crate) mod terraform;

use std::collections::BTreeMap;

pub use cloud_run_yaml::cloud_run_yaml;
pub use cross_check::cross_check;
use runwitness_crds::ArtifactHash;

use crate::{
    json,
    names::{Digest, sha256_hex},
    release::Release,
};

pub const INTENT_FILE: &str = "deployment-intent.v1.json";
pub const PLAN_FILE: &str = "gcp-cloud-run-migration.plan.json";
pub const TERRAFORM_FILE: &str = "gcp-cloud-run-migration.tf.json";
pub const FILE_NAMES: [&str; 3] = [INTENT_FILE, PLAN_FILE, TERRAFORM_FILE];
pub const TARGET: &str = "gcp-cloud-run";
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
    pub fn render(release: &Release) -> Self {
        let intent = json::pretty(&intent_file::render(release));
        let terraform = json::pretty(&terraform::render(release));
        let plan =
            plan_file::render(release, &sha256_hex(intent.as_bytes()), &sha256_hex(terraform.as_bytes()));
        Self::new((PLAN_FILE, json::pretty(&plan)), [(INTENT_FILE, intent), (TERRAFORM_FILE, terraform)])
    }

    /// The plan holds the hashes of the other files, so its own hash names them all.
    pub(crate) fn new<'a>(
        plan: (&'a str, String),
        others: impl IntoIterator<Item = (&'a str, String)>,
    ) -> Self {
        let digest = Digest::of(plan.1.as_bytes());
        let files = others.into_iter().chain([plan]).map(|(name, text)| (name.to_owned(), text)).collect();
        Self { files, digest }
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

/// The release in `files`, if they are the bundle that `digest` names.
pub fn open(files: &Files, digest: &str) -> Option<Release> {
    (&*Digest::of(files.get(PLAN_FILE)?.as_bytes()) == digest).then(|| cross_check(files).ok())?
}

//! Renders a release into files, and proves that files are such a rendering.

mod cloud_run_yaml;
mod cross_check;
mod intent_file;
pub(super) mod plan_file;
mod terraform;

use crate::{
    base::{
        json,
        names::{Digest, sha256_hex},
    },
    bundle::{Bundle, Files, folder::FolderKind},
    job::bound::BoundJobs,
};

pub use cloud_run_yaml::cloud_run_yaml;
pub use cross_check::cross_check;

pub const INTENT_FILE: &str = "deployment-intent.v1.json";
pub const PLAN_FILE: &str = "gcp-cloud-run-migration.plan.json";
pub const TERRAFORM_FILE: &str = "gcp-cloud-run-migration.tf.json";
pub const FILE_NAMES: [&str; 3] = [INTENT_FILE, PLAN_FILE, TERRAFORM_FILE];
pub const TARGET: &str = "gcp-cloud-run";
pub const BUNDLE_FOLDER: FolderKind =
    FolderKind { target: TARGET, writes: |file| FILE_NAMES.contains(&file) };
pub const YAML_FOLDER: FolderKind =
    FolderKind { target: "gcp-cloud-run-yaml", writes: |file| file.ends_with(".job.yaml") };

pub fn render(release: &BoundJobs) -> Bundle {
    let intent = json::pretty(&intent_file::render(release));
    let terraform = json::pretty(&terraform::render(release));
    let plan = plan_file::render(release, &sha256_hex(intent.as_bytes()), &sha256_hex(terraform.as_bytes()));
    let others = Files::from([(INTENT_FILE.into(), intent), (TERRAFORM_FILE.into(), terraform)]);
    Bundle::new(PLAN_FILE, json::pretty(&plan), others)
}

/// The release in `files`, if they are the bundle that `digest` names.
pub fn open(files: &Files, digest: &str) -> Option<BoundJobs> {
    (&*Digest::of(files.get(PLAN_FILE)?.as_bytes()) == digest).then(|| cross_check(files).ok())?
}

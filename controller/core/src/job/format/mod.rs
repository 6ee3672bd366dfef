//! Renders a release into files, and proves that files are such a rendering.

mod cloud_run_yaml;
mod cross_check;
mod declared;
mod intent_file;
pub(super) mod plan_file;
mod terraform;

use super::profile_form::bound::BoundJobs;
use crate::{
    Diagnostic::BundleInconsistent,
    Problem,
    base::{
        json,
        names::{Digest, sha256_hex},
    },
    bundle::{Bundle, Files, GENERATOR_VERSION, folder::FolderKind},
    job::job_set::JobSet,
};

pub use crate::source::PLAN_FILE;
pub use cloud_run_yaml::cloud_run_yaml;

pub const INTENT_FILE: &str = "deployment-intent.v1.json";
pub const TERRAFORM_FILE: &str = "gcp-cloud-run-migration.tf.json";
pub const FILE_NAMES: [&str; 3] = [INTENT_FILE, PLAN_FILE, TERRAFORM_FILE];
pub const TARGET: &str = "gcp-cloud-run";
pub const BUNDLE_FOLDER: FolderKind = FolderKind {
    target: TARGET,
    writes: |file| FILE_NAMES.contains(&file) || declared::is_terraform_file(file),
};
pub const YAML_FOLDER: FolderKind =
    FolderKind { target: "gcp-cloud-run-yaml", writes: |file| file.ends_with(".job.yaml") };

pub fn render(release: &JobSet) -> Bundle {
    match release {
        JobSet::Bound(bound) => render_bound(bound),
        JobSet::Declared(jobs) => declared::render(jobs),
    }
}

/// Each format is checked by its own renderer, so that a new one spoils no stored bundle.
pub fn cross_check(files: &Files) -> Result<JobSet, Problem> {
    let plan = files.get(PLAN_FILE).and_then(|plan| json::admit(plan.as_bytes(), json::MAX_FILE_BYTES).ok());
    match plan {
        Some(plan) if plan["generatorVersion"] == declared::GENERATOR_VERSION => {
            declared::cross_check(files, &plan)
        }
        _ => Ok(JobSet::Bound(Box::new(cross_check::cross_check(files)?))),
    }
}

/// The digest that `render` gives the release which the cross-check found in `files`.
pub fn rendered_digest(release: &JobSet, files: &Files) -> Digest {
    let is_ours = |plan: &&String| {
        [GENERATOR_VERSION, declared::GENERATOR_VERSION]
            .iter()
            .any(|version| plan.contains(&format!(r#""generatorVersion": "{version}""#)))
    };
    match files.get(PLAN_FILE).filter(is_ours) {
        Some(plan) => Digest::of(plan.as_bytes()),
        // Another generator names itself in the plan, and so changes the hash.
        None => render(release).digest,
    }
}

/// A file that is not as it was rendered.
fn altered(name: &str, text: &str) -> Problem {
    // Git's autocrlf does this to a bundle that was committed.
    let cause = if text.contains("\r\n") { ": its line endings were changed to CRLF" } else { "" };
    BundleInconsistent.at(format!("{name}{cause}"))
}

fn render_bound(release: &BoundJobs) -> Bundle {
    let intent = json::pretty(&intent_file::render(release));
    let terraform = json::pretty(&terraform::render(release));
    let plan = plan_file::render(release, &sha256_hex(intent.as_bytes()), &sha256_hex(terraform.as_bytes()));
    let others = Files::from([(INTENT_FILE.into(), intent), (TERRAFORM_FILE.into(), terraform)]);
    Bundle::new(PLAN_FILE, json::pretty(&plan), others)
}

/// The release in `files`, if they are the bundle that `digest` names.
pub fn open(files: &Files, digest: &str) -> Option<JobSet> {
    (&*Digest::of(files.get(PLAN_FILE)?.as_bytes()) == digest).then(|| cross_check(files).ok())?
}

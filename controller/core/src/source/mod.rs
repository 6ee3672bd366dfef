//! What was reviewed, wherever it is kept, and what a gate expects because of it.

pub mod asked;
pub mod expectation;
pub mod images;
pub mod job_file;
pub mod kept_file;
pub mod named;
pub mod overrides;
pub mod release;
pub mod reviewed_service;
pub mod rules;
pub mod scope;
pub mod service_file;
pub mod wanted_job;

/// The file of a bundle of Jobs whose hash names the whole bundle.
pub const PLAN_FILE: &str = "gcp-cloud-run-migration.plan.json";

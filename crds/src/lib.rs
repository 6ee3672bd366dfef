//! The `runwitness.dev` kinds and their admission rules.
//!
//! This crate is internal to runwitness and promises nothing to other users.

mod definitions;
mod deployment;
mod job;
mod job_rules;
mod kind;
mod observation;
mod preview;
mod profile;
mod receipt;
mod release;
mod release_status;
pub mod rules;
mod runs;
mod scalar;
mod service;
mod status;
pub mod template;
mod workload;

pub use definitions::{definition, receipt_definition};
pub use deployment::*;
pub use job::*;
pub use kind::{ACKNOWLEDGED, API_VERSION, APPROVED, GROUP, Kind, REQUESTED_AT, Spec, VERSION};
pub use observation::*;
pub use preview::*;
pub use profile::*;
pub use receipt::*;
pub use release::*;
pub use release_status::*;
pub use runs::*;
pub use scalar::Scalar;
pub use service::*;
pub use status::*;
pub use workload::*;

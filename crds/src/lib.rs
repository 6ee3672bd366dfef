//! The `runwitness.dev` kinds and their admission rules.
//!
//! This crate is internal to runwitness and promises nothing to other users.

mod definitions;
mod deployment;
mod job;
mod kind;
mod observation;
mod profile;
pub mod rules;
mod scalar;
mod status;

pub use definitions::definition;
pub use deployment::*;
pub use job::*;
pub use kind::{API_VERSION, GROUP, Kind, REQUESTED_AT, Spec, VERSION};
pub use observation::*;
pub use profile::*;
pub use scalar::Scalar;
pub use status::*;

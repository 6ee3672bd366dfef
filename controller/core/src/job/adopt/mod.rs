//! Writes the manifests that match an existing Job.

mod profile_form;

pub use profile_form::*;

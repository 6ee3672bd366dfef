//! Every decision that runwitness makes, as pure functions: no I/O, no clock and no Kubernetes client.
//!
//! This crate is internal to runwitness and promises nothing to other users.

pub mod base;
pub mod bundle;
pub mod deploy;
pub mod google;
pub mod job;
pub mod observation;
pub mod offline;
pub mod proof;
pub mod release;
pub mod source;
pub mod status;
pub mod witness;

pub use base::diagnostic::{Consequence, Diagnostic, Problem, Problems};

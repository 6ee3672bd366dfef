//! Every decision that runwitness makes, as pure functions: no I/O, no clock and no Kubernetes client.
//!
//! This crate is internal to runwitness and promises nothing to other users.

pub mod access;
pub mod adopt;
pub mod bundle;
pub mod compare;
pub mod diagnostic;
pub mod evidence;
pub mod intent;
pub mod json;
pub mod manifest;
pub mod names;
pub mod observation;
pub mod parity;
pub mod profile;
pub mod read;
pub mod release;
pub mod schedule;
pub mod service;
pub mod status;
pub mod units;
pub mod yaml;

pub use diagnostic::{Diagnostic, Problem, Problems};

//! Observing one execution in a cluster: what is asked, and what happens next.

pub mod lifecycle;
pub mod proof;
mod request;
mod reuse;
pub mod status;

pub use request::{Observation, Timing, default_timeout};

//! Observing one execution in a cluster: what is asked, and what happens next.

pub mod discovery;
pub mod history;
pub mod lifecycle;
pub mod proof;
pub mod record;
mod request;
pub mod reuse;
pub mod status;
pub mod waiting;

pub use request::{Observation, Timing};

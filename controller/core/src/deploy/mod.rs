//! Plans services and previews. A plan is a pure function of a spec and one recording of reads.

pub mod adopt;
pub(crate) mod foundations;
mod naming;
pub mod plan;
pub mod preview;
pub mod rollout;
pub mod service;
pub mod status;

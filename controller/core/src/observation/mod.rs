//! Observing one execution: what is asked, what one reply proves, and what happens next.

mod classify;
mod judge;
pub mod lifecycle;
pub mod proof;
pub mod receipt;
mod request;
mod rules;
pub mod run_facts;
pub mod status;
mod step;

pub use judge::{Reading, Verdict};
pub use request::{ExecutionRef, Observation, Target, Timing, default_timeout};
pub use rules::{Reuse, Rules};
pub use step::{LAST_READ_PATIENCE, Next, Progress, Step};

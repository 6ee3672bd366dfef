//! What one reply about an execution proves, and when to read again.

mod classify;
mod judge;
mod rules;
pub mod run_facts;
mod step;
mod target;

pub use judge::{Reading, Verdict};
pub use rules::{Reuse, Rules};
pub use step::{LAST_READ_PATIENCE, Next, Progress, Step};
pub use target::{ExecutionRef, Target};

//! What one reply about an execution proves, and when to read again.

mod classify;
mod judge;
mod rules;
pub mod run_facts;
mod step;
mod target;

pub use classify::state_so_far;
pub use judge::{Reading, Verdict, require_usable};
pub use rules::Reuse;
pub use step::{LAST_READ_PATIENCE, Next, Progress, Step};
pub use target::{ExecutionRef, Standard, Target, log_url};

//! What Google shows of a Job's runs and of a service's revisions. A history holds facts, and judges nothing.
//!
//! A claim is a function of a history. If the history does not reach back far enough, the claim says so, and
//! that is all it knows of pages.

mod build;
mod job;
mod likeness;
mod listed_run;
mod live_job;
mod migration;
mod run;
mod service;

use jiff::{SignedDuration, Timestamp};

pub use build::{Build, main_containers};
pub use job::{Comparer, JobHistory, JobReader, Lack, NewestRun, NoComparison, run_limit_of};
pub use likeness::{Baseline, Compared, Likeness};
pub use listed_run::{Fit, ListedRun};
pub use live_job::{LiveJob, Tally};
pub use migration::{MigrationComparer, MigrationHistory, MigrationRun};
pub use run::{Run, overlaps};
pub use service::{RevisionFacts, ServiceHistory, ServiceReader};

/// Google does not promise that its clocks agree, so two times that are closer than this have no order.
pub const CLOCK_MARGIN: SignedDuration = SignedDuration::from_millis(500);

pub fn is_surely_before(earlier: Timestamp, later: Timestamp) -> bool {
    later.duration_since(earlier) >= CLOCK_MARGIN
}

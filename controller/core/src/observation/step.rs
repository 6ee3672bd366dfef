//! The step function: saved progress, one read and the time give a verdict and what to do next.

use std::time::Duration;

use jiff::Timestamp;

use super::{Reading, Verdict};
use crate::{Diagnostic::*, base::units};

/// How long the controller retries its last read. It may have been away, or short of quota, at the deadline.
pub const LAST_READ_PATIENCE: Duration = Duration::from_secs(120);

/// What an observation carries from one read to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub uid: Option<String>,
    pub deadline: Timestamp,
    /// When reads first failed after the deadline.
    pub overdue_since: Option<Timestamp>,
    pub poll_interval: Duration,
    pub await_creation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Finished,
    PollAt(Timestamp),
}

/// `read_at` is when the read was sent, so that a slow reply does not stretch the interval.
pub fn step(mut progress: Progress, reading: Reading, read_at: Timestamp) -> (Verdict, Progress, Next) {
    let mut verdict = reading.verdict;
    match (&progress.uid, reading.uid) {
        (Some(pinned), Some(seen)) if *pinned != seen => verdict = Verdict::unknown(UidChanged),
        (None, None) if verdict.problem.diagnostic == ExecutionNotFound && progress.await_creation => {
            verdict = Verdict::unknown(AwaitingCreation);
        }
        (None, seen) => progress.uid = seen,
        (Some(_), _) => {}
    }

    let next_poll = units::after(read_at, progress.poll_interval);
    if read_at < progress.deadline {
        let next =
            if verdict.is_open() { Next::PollAt(next_poll.min(progress.deadline)) } else { Next::Finished };
        return (verdict, progress, next);
    }
    if verdict.is_failed_read() {
        let give_up_at = units::after(*progress.overdue_since.get_or_insert(read_at), LAST_READ_PATIENCE);
        if read_at < give_up_at {
            return (verdict, progress, Next::PollAt(next_poll.min(give_up_at)));
        }
    }
    let ended_late =
        verdict.state().is_final() && verdict.completed_at.is_none_or(|ended| ended > progress.deadline);
    let verdict = if verdict.is_open() || ended_late { verdict.at_deadline() } else { verdict };
    (verdict, progress, Next::Finished)
}

impl Verdict {
    /// What this verdict becomes when the budget ends without a final one.
    pub fn at_deadline(self) -> Self {
        let diagnostic =
            if self.problem.diagnostic == Running { RunningAtDeadline } else { DeadlineWithoutEvidence };
        Self { problem: diagnostic.into(), ..self }
    }
}

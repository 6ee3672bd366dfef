//! The step function: saved progress, one read and the time give a verdict and what to do next.

use std::time::Duration;

use jiff::Timestamp;

use super::{Reading, Target, Verdict};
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

/// What one read came to.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub verdict: Verdict,
    pub next: Next,
}

impl Progress {
    /// `sent_at` is when the read was sent, so that a slow reply does not stretch the interval.
    pub fn step(&mut self, reading: Reading, sent_at: Timestamp) -> Step {
        let verdict = self.with_history(reading);
        let next_poll = units::after(sent_at, self.poll_interval);
        if sent_at < self.deadline {
            let next =
                if verdict.is_open() { Next::PollAt(next_poll.min(self.deadline)) } else { Next::Finished };
            return Step { verdict, next };
        }
        if verdict.is_failed_read() {
            let give_up_at = units::after(*self.overdue_since.get_or_insert(sent_at), LAST_READ_PATIENCE);
            if sent_at < give_up_at {
                return Step { verdict, next: Next::PollAt(next_poll.min(give_up_at)) };
            }
        }
        let ended_late =
            verdict.state().is_final() && verdict.completed_at.is_none_or(|ended| ended > self.deadline);
        let verdict = if verdict.is_open() || ended_late { verdict.at_deadline() } else { verdict };
        Step { verdict, next: Next::Finished }
    }

    /// The reading's verdict in the light of the earlier ones. The first to show a UID pins it.
    fn with_history(&mut self, Reading { verdict, uid, .. }: Reading) -> Verdict {
        match (&self.uid, uid) {
            (Some(pinned), Some(seen)) if *pinned != seen => return Verdict::unknown(UidChanged),
            (None, None) if verdict.problem.diagnostic == ExecutionNotFound && self.await_creation => {
                return Verdict::unknown(AwaitingCreation);
            }
            (Some(_), None) if verdict.problem.diagnostic == ExecutionNotFound => {
                return Verdict::unknown(ExecutionGone);
            }
            (None, seen) => self.uid = seen,
            (Some(_), _) => {}
        }
        verdict
    }
}

impl Verdict {
    /// The same, with advice that names flags, and not fields.
    pub fn for_command_line(mut self, target: &Target) -> Self {
        if self.problem.diagnostic == ExecutionNotFound {
            self.problem = ExecutionNotThere.at(target.execution.to_string());
        }
        self
    }

    /// What this verdict becomes when the budget ends without a final one.
    pub fn at_deadline(self) -> Self {
        let problem = match self.problem.diagnostic {
            Running | StillRunning => RunningAtDeadline.at_each(self.problem.fields),
            // Its own code says more than that the time is up.
            _ if self.is_unsettled => self.problem,
            Succeeded | Failed | Cancelled => DeadlineWithoutEvidence.at("it ended later"),
            last => DeadlineWithoutEvidence.at(format!(
                "the last read gave {}. {}",
                last.reason(),
                last.entry().fix
            )),
        };
        Self { problem, ..self }
    }
}

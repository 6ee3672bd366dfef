//! When a repeating check is due, and which of its answers counts.

use std::time::Duration;

use jiff::Timestamp;

use crate::{Consequence, base::units};

/// A settled answer outlives failed or deferred reads for this many intervals, so that one 503 flips no gate.
const MISSED_INTERVALS: u32 = 3;
const FIRST_RECHECK: Duration = Duration::from_secs(10);

/// The answer of one check.
pub trait Checked {
    fn consequence(&self) -> Consequence;

    /// Whether the next check can wait for a whole interval.
    fn is_settled(&self) -> bool {
        self.consequence() == Consequence::Pass
    }

    /// Takes in what a failed read has learnt, while this match outlives it.
    fn outlive(&mut self, _failed: Self)
    where
        Self: Sized,
    {
    }
}

impl<T: Checked> Checked for Box<T> {
    fn consequence(&self) -> Consequence {
        T::consequence(self)
    }

    fn is_settled(&self) -> bool {
        T::is_settled(self)
    }

    fn outlive(&mut self, failed: Self) {
        T::outlive(self, *failed)
    }
}

/// What counts now.
#[derive(Debug, PartialEq)]
pub enum Latest<T> {
    /// No read has ended yet.
    Nothing,
    Answer {
        answer: T,
        read_at: Timestamp,
    },
    /// There was a match, and no read has confirmed it for too long.
    Overdue {
        since: Timestamp,
    },
}

impl<T> Latest<T> {
    pub fn map<U>(&self, part: impl FnOnce(&T) -> U) -> Latest<U> {
        match self {
            Self::Nothing => Latest::Nothing,
            Self::Answer { answer, read_at } => Latest::Answer { answer: part(answer), read_at: *read_at },
            Self::Overdue { since } => Latest::Overdue { since: *since },
        }
    }
}

pub struct Schedule<T> {
    began: Timestamp,
    /// Whether the stored status holds a match from before `began`.
    inherits_match: bool,
    latest: Latest<T>,
    last_read: Option<LastRead>,
    /// How many reads in a row have not found a match.
    unsettled_reads: u32,
}

#[derive(Clone, Copy)]
struct LastRead {
    ended_at: Timestamp,
    /// From 0 to 1. It moves the next read by up to 5% either way.
    jitter: f64,
}

impl<T: Checked> Schedule<T> {
    pub fn new(now: Timestamp, inherits_match: bool) -> Self {
        Self { began: now, inherits_match, latest: Latest::Nothing, last_read: None, unsettled_reads: 0 }
    }

    pub fn began(&self) -> Timestamp {
        self.began
    }

    pub fn latest(&self) -> &Latest<T> {
        &self.latest
    }

    pub fn record(&mut self, answer: T, now: Timestamp, interval: Duration, jitter: f64) {
        self.last_read = Some(LastRead { ended_at: now, jitter: jitter.clamp(0.0, 1.0) });
        self.unsettled_reads = if answer.is_settled() { 0 } else { self.unsettled_reads.saturating_add(1) };

        // An inherited match is of unknown age, so it outlives no failed read.
        let is_fresh = self.expiry(interval).is_some_and(|expiry| now < expiry);
        match &mut self.latest {
            Latest::Answer { answer: matched, .. }
                if is_fresh && answer.consequence() == Consequence::Retry =>
            {
                matched.outlive(answer)
            }
            latest => *latest = Latest::Answer { answer, read_at: now },
        }
    }

    /// While unsettled, checks come sooner: from ten seconds, doubling up to the interval.
    pub fn due_at(&self, interval: Duration) -> Timestamp {
        let Some(LastRead { ended_at, jitter }) = self.last_read else { return self.began };
        let wait = match self.unsettled_reads {
            0 => interval,
            reads => (FIRST_RECHECK * 2_u32.pow((reads - 1).min(24))).min(interval),
        };
        units::after(ended_at, wait.mul_f64(0.95 + jitter / 10.0))
    }

    /// Withdraws a match that is too old. Returns when the present one will be, if it is not yet.
    pub fn expire(&mut self, now: Timestamp, interval: Duration) -> Option<Timestamp> {
        let expiry = self.expiry(interval)?;
        if now < expiry {
            return Some(expiry);
        }
        self.latest = Latest::Overdue { since: now };
        None
    }

    fn expiry(&self, interval: Duration) -> Option<Timestamp> {
        let matched_at = match &self.latest {
            Latest::Answer { answer, read_at } if answer.consequence() == Consequence::Pass => *read_at,
            Latest::Nothing if self.inherits_match => self.began,
            Latest::Nothing | Latest::Answer { .. } | Latest::Overdue { .. } => return None,
        };
        Some(units::after(matched_at, interval.saturating_mul(MISSED_INTERVALS)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Consequence::{Apply, Pass, Retry, Unproven};

    const MINUTE: Duration = Duration::from_secs(60);

    impl Checked for Consequence {
        fn consequence(&self) -> Consequence {
            *self
        }
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn answer(answer: Consequence, second: i64) -> Latest<Consequence> {
        Latest::Answer { answer, read_at: at(second) }
    }

    #[test]
    fn rechecks_back_off_from_ten_seconds_to_the_interval() {
        let mut schedule = Schedule::new(at(0), false);
        let mut wait_after = |answer| {
            schedule.record(answer, at(0), MINUTE, 0.5);
            schedule.due_at(MINUTE).as_second()
        };
        assert_eq!([Apply; 5].map(&mut wait_after), [10, 20, 40, 60, 60]);
        assert_eq!([Pass, Apply].map(&mut wait_after), [60, 10]);
    }

    #[test]
    fn a_match_outlives_failed_reads_for_three_intervals_and_no_denial() {
        let mut schedule = Schedule::new(at(0), false);
        schedule.record(Pass, at(0), MINUTE, 0.5);
        schedule.record(Retry, at(179), MINUTE, 0.5);
        assert_eq!(schedule.expire(at(179), MINUTE), Some(at(180)));
        assert_eq!(*schedule.latest(), answer(Pass, 0));
        assert_eq!(schedule.expire(at(180), MINUTE), None);
        assert_eq!(*schedule.latest(), Latest::Overdue { since: at(180) });

        schedule.record(Pass, at(200), MINUTE, 0.5);
        schedule.record(Unproven, at(201), MINUTE, 0.5);
        assert_eq!(*schedule.latest(), answer(Unproven, 201));
    }

    #[test]
    fn an_inherited_match_expires_and_outlives_no_failed_read() {
        let mut waiting = Schedule::<Consequence>::new(at(0), true);
        assert_eq!(waiting.expire(at(180), MINUTE), None);
        assert_eq!(*waiting.latest(), Latest::Overdue { since: at(180) });
        let mut failed = Schedule::new(at(0), true);
        failed.record(Retry, at(1), MINUTE, 0.5);
        assert_eq!(*failed.latest(), answer(Retry, 1));
    }
}

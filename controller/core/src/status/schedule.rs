//! When a repeating check is due, and which of its answers counts.

use std::time::Duration;

use jiff::Timestamp;

use crate::base::units;

/// A settled answer outlives failed or deferred reads for this many intervals, so that one 503 flips no gate.
const MISSED_INTERVALS: u32 = 3;
const FIRST_RECHECK: Duration = Duration::from_secs(10);

/// The answer of one check.
pub trait Checked {
    /// Whether the cloud is as declared.
    fn is_settled(&self) -> bool;
    /// Whether Google gave no answer, as against an unwelcome one.
    fn is_missed(&self) -> bool;
    /// The answer that replaces a settled one when no read has confirmed it for too long.
    fn overdue() -> Self;
}

pub struct Schedule<T> {
    began: Timestamp,
    /// Whether the stored status holds a settled answer from before `began`.
    inherited: bool,
    answer: Option<(T, Timestamp)>,
    /// When the last read ended, and the jitter of the wait after it.
    last_read: Option<(Timestamp, f64)>,
    unsettled_reads: u32,
}

impl<T: Checked> Schedule<T> {
    pub fn new(now: Timestamp, inherited: bool) -> Self {
        Self { began: now, inherited, answer: None, last_read: None, unsettled_reads: 0 }
    }

    pub fn began(&self) -> Timestamp {
        self.began
    }

    pub fn answer(&self) -> Option<&(T, Timestamp)> {
        self.answer.as_ref()
    }

    /// `jitter` is in 0..1. An inherited answer is of unknown age, so it outlives no failed read.
    pub fn record(&mut self, answer: T, now: Timestamp, interval: Duration, jitter: f64) {
        self.last_read = Some((now, jitter));
        self.unsettled_reads = if answer.is_settled() { 0 } else { self.unsettled_reads.saturating_add(1) };
        let still_counts = self.answer.is_some() && self.expiry(interval).is_some_and(|expiry| now < expiry);
        if !(answer.is_missed() && still_counts) {
            self.answer = Some((answer, now));
        }
    }

    /// While unsettled, checks come sooner: from ten seconds, doubling up to the interval.
    pub fn due_at(&self, interval: Duration) -> Timestamp {
        let Some((ended, jitter)) = self.last_read else { return self.began };
        let backoff = |doublings: u32| (FIRST_RECHECK * (1 << doublings.min(24))).min(interval);
        let wait = self.unsettled_reads.checked_sub(1).map_or(interval, backoff);
        units::after(ended, wait.mul_f64(0.95 + jitter.clamp(0.0, 1.0) / 10.0))
    }

    /// Withdraws a settled answer that is too old. Returns when the present one will be, if it is not yet.
    pub fn expire(&mut self, now: Timestamp, interval: Duration) -> Option<Timestamp> {
        let expiry = self.expiry(interval)?;
        if now < expiry {
            return Some(expiry);
        }
        self.answer = Some((T::overdue(), now));
        None
    }

    fn expiry(&self, interval: Duration) -> Option<Timestamp> {
        let settled_at = match &self.answer {
            Some((answer, at)) => answer.is_settled().then_some(*at),
            None => self.inherited.then_some(self.began),
        };
        Some(units::after(settled_at?, interval.saturating_mul(MISSED_INTERVALS)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Diagnostic::{self, *},
        job::parity::Parity,
    };

    const MINUTE: Duration = Duration::from_secs(60);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn diagnostic(schedule: &Schedule<Parity>) -> Option<Diagnostic> {
        schedule.answer().unwrap().0.as_ref().err().map(|problem| problem.diagnostic)
    }

    #[test]
    fn rechecks_back_off_from_ten_seconds_to_the_interval() {
        let mut schedule = Schedule::<Parity>::new(at(0), false);
        let mut wait_after = |answer: Parity| {
            schedule.record(answer, at(0), MINUTE, 0.5);
            schedule.due_at(MINUTE).as_second()
        };
        assert_eq!([(); 5].map(|()| wait_after(Err(JobNotFound.into()))), [10, 20, 40, 60, 60]);
        assert_eq!([wait_after(Ok(())), wait_after(Err(Drifted.into()))], [60, 10]);
    }

    #[test]
    fn a_match_outlives_failed_reads_for_three_intervals_and_no_denial() {
        let mut schedule = Schedule::<Parity>::new(at(0), false);
        schedule.record(Ok(()), at(0), MINUTE, 0.5);
        schedule.record(Err(ReadFailed.into()), at(179), MINUTE, 0.5);
        assert_eq!((schedule.expire(at(179), MINUTE), diagnostic(&schedule)), (Some(at(180)), None));
        assert_eq!((schedule.expire(at(180), MINUTE), diagnostic(&schedule)), (None, Some(CheckOverdue)));

        schedule.record(Ok(()), at(200), MINUTE, 0.5);
        schedule.record(Err(AccessDenied.into()), at(201), MINUTE, 0.5);
        assert_eq!(diagnostic(&schedule), Some(AccessDenied));
    }

    #[test]
    fn an_inherited_match_expires_and_outlives_no_failed_read() {
        let mut waiting = Schedule::<Parity>::new(at(0), true);
        assert_eq!((waiting.expire(at(180), MINUTE), diagnostic(&waiting)), (None, Some(CheckOverdue)));
        let mut failed = Schedule::<Parity>::new(at(0), true);
        failed.record(Err(ReadFailed.into()), at(1), MINUTE, 0.5);
        assert_eq!(diagnostic(&failed), Some(ReadFailed));
    }
}

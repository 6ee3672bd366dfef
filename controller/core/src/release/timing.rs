//! When a Release is checked next.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_crds::{ReleaseState, ReleaseStatus};

use super::{Declared, status::deadline};
use crate::base::{names::Digest, units};

/// While a pipeline is at work.
pub const POLL: Duration = Duration::from_secs(5);
/// A result outlives reads that fail for this many intervals, so that one 503 closes no gate.
pub const MISSED_INTERVALS: u32 = 3;
/// A run or a revision that is deleted may change no fingerprint. So the history is read again after this many intervals.
pub const INTERVALS_BETWEEN_LOOKS: u32 = 720;

/// The time between checks. `failures` is how many in a row could not read Google.
pub fn period(declared: &Declared, status: &ReleaseStatus, failures: u32, now: Timestamp) -> Duration {
    // A little less than the interval, so that a change shows within it although a check takes time.
    let routine = declared.interval.mul_f64(0.9);
    let is_early = now < deadline(declared, status);
    match status.last_check.as_ref().map(|check| check.state) {
        _ if failures > 0 => POLL.saturating_mul(2_u32.pow((failures - 1).min(16))).min(routine),
        Some(ReleaseState::Pending) if status.receipt.is_some() => POLL,
        None | Some(ReleaseState::Pending | ReleaseState::Failed) if is_early => POLL,
        _ => routine,
    }
}

/// The first tick after `now`. All the Releases of a region with one period have the same ticks, so that one list
/// serves them all at the moment when it is read. Other regions have other ticks.
pub fn next_tick(declared: &Declared, period: Duration, now: Timestamp) -> Timestamp {
    let place = Digest::of(declared.place.resource("").as_bytes());
    let offset = i128::from_str_radix(&format!("{:.8}", place.hex()), 16).unwrap_or(0);
    let millis = i128::try_from(period.as_millis()).unwrap_or(i128::MAX).max(1);
    let wait = millis - (i128::from(now.as_millisecond()) + offset).rem_euclid(millis);
    let whole_millisecond = Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now);
    units::after(whole_millisecond, Duration::from_millis(wait.try_into().unwrap_or(u64::MAX)))
}

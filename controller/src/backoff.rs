//! The wait between tries.

use std::time::Duration;

/// How long to wait after a failure: 200 ms, doubled for each earlier one in a row, less up to half at random.
pub fn backoff(earlier_failures: u32, longest: Duration) -> Duration {
    let full = Duration::from_millis(200) * 2_u32.pow(earlier_failures.min(16));
    full.min(longest).mul_f64(0.5 + fastrand::f64() / 2.0)
}

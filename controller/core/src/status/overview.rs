//! One line about an object, for a table of all releases.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::{JOBS_ON_TIME, READY, RUNS_REVIEWED, Summary};
use crate::base::units;

/// The state of an object whose status does not describe it as it is now.
const NOT_RECONCILED: &str = "NotReconciled";

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub state: String,
    pub ready: bool,
    /// When the object last became Ready, or stopped being so.
    pub since: Option<String>,
    pub diagnostic_code: Option<String>,
    pub problem: Option<String>,
}

impl Overview {
    /// `status` is `None` if it is out of date. It may still say Ready then, so nothing of it is shown.
    pub fn of(status: Option<&Summary>) -> Self {
        let Some(status) = status else {
            return Self {
                state: NOT_RECONCILED.into(),
                ready: false,
                since: None,
                diagnostic_code: None,
                problem: Some("the controller has not answered the latest change".into()),
            };
        };
        let ready = status.common.is_true(READY);
        // With `readyWhen: Rendered`, a Ready intent may still have drifted.
        let has_problem = |type_: &str| !ready || !status.common.is_true(type_);
        let explaining = if ready { status.headline() } else { status.common.condition(READY) };
        let unmet = explaining.filter(|condition| has_problem(&condition.type_));
        let of_runs = [RUNS_REVIEWED, JOBS_ON_TIME].into_iter().filter(|type_| !status.common.is_true(type_));
        let runs = of_runs.filter_map(|type_| status.common.condition(type_));
        let messages: Vec<_> =
            unmet.into_iter().chain(runs).map(|condition| condition.message.as_str()).collect();
        Self {
            state: status.state.clone().unwrap_or_default(),
            ready,
            since: status.common.condition(READY).map(|ready| ready.last_transition_time.clone()),
            diagnostic_code: status.common.diagnostic_code.clone(),
            problem: (!messages.is_empty()).then(|| messages.join(" ")),
        }
    }

    /// In its largest whole unit, as kubectl shows an age.
    pub fn age(&self, now: Timestamp) -> Option<String> {
        let age = units::until(units::timestamp(self.since.as_deref()?)?, now);
        Some(rounded(age))
    }
}

fn rounded(age: Duration) -> String {
    match age.as_secs() {
        seconds @ 0..120 => format!("{seconds}s"),
        seconds @ 120..7_200 => format!("{}m", seconds / 60),
        seconds @ 7_200..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_one_unit() {
        let ages = [0, 119, 120, 7_199, 7_200, 172_800].map(|seconds| rounded(Duration::from_secs(seconds)));
        assert_eq!(ages, ["0s", "119s", "2m", "119m", "2h", "2d"]);
    }
}

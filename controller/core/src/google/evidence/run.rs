//! How far an execution has got, from the status fields that v1 and v2 name alike.

use runwitness_crds::Scalar;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    base::json::{items, text_of},
    google::evidence::Malformed,
};

#[derive(Debug, PartialEq)]
pub struct Run {
    pub completed: Option<Completed>,
    pub reconciling: bool,
    /// The `Completed` condition's message. It can quote anything, so it is never shown.
    pub message: String,
    pub start_time: Option<String>,
    pub completion_time: Option<String>,
    pub running: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub cancelled: u64,
}

/// The `Completed` condition, which alone decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Completed {
    pub status: CompletedStatus,
    pub reason: CompletedReason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CompletedStatus {
    True,
    False,
    InProgress,
    Unrecognised,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CompletedReason {
    None,
    NonZeroExit,
    Cancelled,
    /// Cancelling, a delayed start, or Google's own retries and waits.
    Waiting,
    Unrecognised,
}

/// A count, which Google writes as a number or, where it is 64-bit, as a string.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Scalar")]
pub(super) struct Count(pub u64);

impl TryFrom<Scalar> for Count {
    type Error = &'static str;

    fn try_from(scalar: Scalar) -> Result<Self, Self::Error> {
        scalar.to_string().parse().map(Self).map_err(|_| "expected a count")
    }
}

pub(super) fn count(value: Option<Count>) -> Option<u64> {
    value.map(|Count(count)| count)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct StatusFields {
    pub observed_generation: Option<Count>,
    pub reconciling: Option<bool>,
    pub start_time: Option<String>,
    pub completion_time: Option<String>,
    pub running_count: Option<Count>,
    pub succeeded_count: Option<Count>,
    pub failed_count: Option<Count>,
    pub cancelled_count: Option<Count>,
    pub retried_count: Option<Count>,
}

impl StatusFields {
    /// `read_completed` reads the `Completed` condition, which v1 and v2 write differently.
    pub fn run(&self, conditions: &Value, read_completed: fn(&Value) -> Completed) -> Result<Run, Malformed> {
        let mut completed = items(conditions).iter().filter(|condition| condition["type"] == "Completed");
        let first = completed.next();
        if completed.next().is_some() || !(conditions.is_array() || conditions.is_null()) {
            return Err(Malformed("conditions".into()));
        }
        Ok(Run {
            completed: first.map(read_completed),
            reconciling: self.reconciling.unwrap_or(false),
            message: first.map_or("", |condition| text_of(&condition["message"])).to_owned(),
            start_time: self.start_time.clone(),
            completion_time: self.completion_time.clone(),
            running: count(self.running_count).unwrap_or(0),
            succeeded: count(self.succeeded_count).unwrap_or(0),
            failed: count(self.failed_count).unwrap_or(0),
            cancelled: count(self.cancelled_count).unwrap_or(0),
        })
    }
}

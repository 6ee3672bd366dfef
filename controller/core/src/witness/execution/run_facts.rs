//! What an execution says of itself: when it ran, who started it, and why it failed. This informs and never gates.
//!
//! Google's messages can quote anything, so only fixed words, numbers and well-formed values are taken from them.

use runwitness_crds::{Failure, FailureCause, RunFacts};
use serde::Deserialize;

use crate::{
    base::{json, names::is_match, units},
    google::{
        evidence::{CompletedReason, Execution},
        reply,
    },
};

const LONGEST_EMAIL: usize = 254;

pub fn of(execution: &Execution, has_failed: bool) -> RunFacts {
    let time = |text: Option<&str>| text.and_then(units::timestamp).map(units::status_time);
    let run = &execution.run;
    RunFacts {
        created_at: time(Some(&execution.created_at)),
        started_at: time(run.start_time.as_deref()),
        completed_at: time(run.completion_time.as_deref()),
        started_by: as_email(&execution.creator).map(str::to_owned),
        failure: has_failed.then(|| Failure {
            cause: cause_of(execution),
            task: None,
            exit_code: None,
            signal: None,
        }),
    }
}

/// A creator is shown only if it is a well-formed email address.
pub fn as_email(creator: &str) -> Option<&str> {
    let is_email = creator.len() <= LONGEST_EMAIL
        && is_match!(r"^[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$", creator);
    is_email.then_some(creator)
}

/// Why an execution failed, given that it did.
pub fn cause_of(execution: &Execution) -> FailureCause {
    match execution.run.completed {
        Some(completed) if completed.reason == CompletedReason::NonZeroExit => FailureCause::NonZeroExit,
        _ => cause_in(&execution.run.message),
    }
}

/// Running out of memory or time has no reason of its own, and reports exit code 0. Only the message tells.
fn cause_in(message: &str) -> FailureCause {
    let phrases = [
        ("memory limit", FailureCause::OutOfMemory),
        ("timeout was reached", FailureCause::TimedOut),
        ("Internal error", FailureCause::Internal),
    ];
    let found = phrases.into_iter().find(|(phrase, _)| message.contains(phrase));
    found.map_or(FailureCause::Unknown, |(_, cause)| cause)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Page {
    tasks: Vec<Task>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Task {
    index: u16,
    last_attempt_result: Attempt,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Attempt {
    exit_code: i32,
    term_signal: i32,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: i32,
    message: String,
}

impl Attempt {
    fn has_failed(&self) -> bool {
        // When one task fails, Google cancels the others.
        const CANCELLED: i32 = 1;
        self.status.code != CANCELLED && [self.exit_code, self.term_signal, self.status.code] != [0; 3]
    }
}

/// Adds the numbers of the first task that failed. A page that cannot be read adds nothing.
pub fn add_task(failure: &mut Failure, page: &[u8]) {
    let page: Page = reply::admit(page).ok().and_then(|page| json::typed(&page, "").ok()).unwrap_or_default();
    let failed = page.tasks.into_iter().filter(|task| task.last_attempt_result.has_failed());
    let Some(Task { index, last_attempt_result: attempt }) = failed.min_by_key(|task| task.index) else {
        return;
    };
    let unless_zero = |number: i32| (number != 0).then_some(i64::from(number));
    failure.task = Some(index.into());
    failure.exit_code = unless_zero(attempt.exit_code);
    failure.signal = unless_zero(attempt.term_signal);
    if failure.cause == FailureCause::Unknown {
        failure.cause = match cause_in(&attempt.status.message) {
            FailureCause::Unknown if failure.signal.is_some() => FailureCause::Signal,
            FailureCause::Unknown if failure.exit_code.is_some() => FailureCause::NonZeroExit,
            cause => cause,
        };
    }
}

/// Such as `NonZeroExit`, `task 0` and `exit code 3`, for a message.
pub fn describe(failure: &Failure) -> Vec<String> {
    let numbers = [("task", failure.task), ("exit code", failure.exit_code), ("signal", failure.signal)];
    let known = numbers.into_iter().filter_map(|(what, number)| Some(format!("{what} {}", number?)));
    std::iter::once(format!("{:?}", failure.cause)).chain(known).collect()
}

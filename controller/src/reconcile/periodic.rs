//! A check of Google that repeats on an interval, for any kind.

use std::time::Duration;

use runwitness_cloudrun::Purpose;
use runwitness_core::{
    Consequence,
    base::{names::Place, units},
    status::{
        Cause, Note, is_requested,
        schedule::{Checked, Latest, Schedule},
    },
};
use runwitness_crds::CommonStatus;

use super::Pass;
use crate::{google::Reader, runtime::background::Background};

/// How long a new or edited object's status may wait for its first read, which saves one write of two.
/// Meanwhile its generation is behind, which no gate takes for green.
const FIRST_READ_GRACE: Duration = Duration::from_secs(1);

pub struct Periodic<T> {
    subject: String,
    requested_at: Option<String>,
    schedule: Schedule<T>,
    running: Option<Background<T>>,
}

/// One question to ask again and again.
pub struct Question<'a> {
    /// What the checks are of. When it changes, or a check is requested, the earlier answers are forgotten.
    pub subject: String,
    /// Whose read budget the checks spend.
    pub place: Place,
    pub interval: Duration,
    pub status: &'a CommonStatus,
    /// The stored status's answer, if that is to this question.
    pub stored: Option<&'a Note>,
}

pub enum Poll<'a, T> {
    /// The first read has only just begun.
    TooEarly,
    Known(&'a Latest<T>),
}

impl<T: Checked + Send + 'static> Periodic<T> {
    pub fn is_overdue(&self) -> bool {
        matches!(self.schedule.latest(), Latest::Overdue { .. })
    }

    /// Starts a read if one is due, and gives the answer that counts now.
    pub fn poll<'s, F: Future<Output = T> + Send + 'static>(
        kept: &'s mut Option<Self>,
        pass: &mut Pass<'_>,
        question: Question<'_>,
        read: impl FnOnce(Reader) -> F + Send + 'static,
    ) -> Poll<'s, T> {
        let Question { subject, place, interval, status, stored } = question;
        let requested_at = pass.object.requested_at.clone();
        let someone_waits = stored.is_none() || is_requested(status, requested_at.as_deref());
        kept.take_if(|periodic| periodic.subject != subject || periodic.requested_at != requested_at);
        let periodic = kept.get_or_insert_with(|| {
            let inherits_match = stored.is_some_and(|note| note.cause == Cause::Matched);
            Self { subject, requested_at, schedule: Schedule::new(pass.now, inherits_match), running: None }
        });
        let Self { schedule, running, .. } = periodic;

        // After a read that died, the next is due at once, and a match still expires.
        if let Some(Ok(answer)) = Background::finished(running) {
            if answer.consequence() != Consequence::Retry {
                pass.context.cache.note_check(&pass.object.key, pass.now);
            }
            schedule.record(answer, pass.now, interval, fastrand::f64());
        }
        if running.is_none() {
            let due = schedule.due_at(interval);
            if due <= pass.now {
                let purpose = if someone_waits { Purpose::Change } else { Purpose::Routine };
                *running = Some(pass.read(purpose, async move |reader| {
                    reader.wait_for_room(&place).await;
                    // Boxed, so that thousands of checks that have not begun stay small.
                    Box::pin(read(reader)).await
                }));
            } else {
                pass.wake_at(due);
            }
        }
        if let Some(expiry) = schedule.expire(pass.now, interval) {
            pass.wake_at(expiry);
        }

        let grace_ends = units::after(schedule.began(), FIRST_READ_GRACE);
        let is_behind = status.observed_generation != Some(pass.object.generation);
        if is_behind && matches!(schedule.latest(), Latest::Nothing) && pass.now < grace_ends {
            pass.wake_at(grace_ends);
            return Poll::TooEarly;
        }
        Poll::Known(schedule.latest())
    }
}

//! A check of Google that repeats on an interval, for any kind.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_core::{
    base::units,
    status::{
        is_requested,
        schedule::{Checked, Schedule},
    },
};
use runwitness_crds::CommonStatus;

use super::Pass;
use crate::{google::Reader, runtime::background::Background};

/// How long a new or edited object's status may wait for its first read, which saves one write of two.
/// Meanwhile its generation is behind, which no gate takes for green.
const FIRST_READ_GRACE: Duration = Duration::from_secs(1);

pub struct Periodic<T> {
    /// What the checks are of. When it changes, everything here is forgotten.
    subject: (String, Option<String>),
    schedule: Schedule<T>,
    running: Option<Background<T>>,
}

/// One question to ask again and again.
pub struct Question<'a> {
    pub subject: String,
    pub interval: Duration,
    pub status: &'a CommonStatus,
    /// Whether the stored status already answers it, and with an answer that needs no action.
    pub stored: Option<bool>,
}

impl<T: Checked + Send + 'static> Periodic<T> {
    /// Starts a read if one is due, and gives the answer that counts now, with its time.
    pub fn poll<'s, F: Future<Output = T> + Send + 'static>(
        slot: &'s mut Option<Self>,
        pass: &mut Pass<'_>,
        question: Question<'_>,
        read: impl FnOnce(Reader) -> F,
    ) -> Option<&'s (T, Timestamp)> {
        let Question { subject, interval, status, stored } = question;
        let subject = (subject, pass.object.requested_at.clone());
        slot.take_if(|this| this.subject != subject);
        let schedule = || Schedule::new(pass.now, stored == Some(true));
        let this = slot.get_or_insert_with(|| Self { subject, schedule: schedule(), running: None });

        if let Some(answer) = Background::finished(&mut this.running) {
            if !answer.is_missed() {
                pass.context.cache.note_check(&pass.object.key, pass.now);
            }
            this.schedule.record(answer, pass.now, interval, fastrand::f64());
        }
        let due = this.schedule.due_at(interval);
        if this.running.is_none() && due <= pass.now {
            let awaited = stored.is_none() || is_requested(status, pass.object.requested_at.as_deref());
            this.running = Some(pass.read(if awaited { Purpose::Change } else { Purpose::Routine }, read));
        } else if this.running.is_none() {
            pass.wake_at(due);
        }
        if let Some(expiry) = this.schedule.expire(pass.now, interval) {
            pass.wake_at(expiry);
        }

        let grace_ends = units::after(this.schedule.began(), FIRST_READ_GRACE);
        let behind = status.observed_generation != Some(pass.object.generation);
        if behind && this.schedule.answer().is_none() && pass.now < grace_ends {
            pass.can_wait = true;
            pass.wake_at(grace_ends);
        }
        this.schedule.answer()
    }
}

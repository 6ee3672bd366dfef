//! Passes a request for a check from a DeploymentIntent to its members, and tells when each has answered.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::cluster::Key;

#[derive(Default)]
pub struct Rechecks(Mutex<HashMap<Key, Counts>>);

#[derive(Clone, Copy, Default)]
struct Counts {
    asked: u64,
    answered: u64,
}

impl Rechecks {
    pub fn ask(&self, member: &Key) {
        self.0.lock().entry(member.clone()).or_default().asked += 1;
    }

    /// The number of the last request. A member reads again whenever it changes.
    pub fn last_asked(&self, member: &Key) -> u64 {
        self.0.lock().get(member).map_or(0, |counts| counts.asked)
    }

    /// Notes that the member's stored status answers this request. Returns whether that is news.
    pub fn answer(&self, member: &Key, request: u64) -> bool {
        let mut all = self.0.lock();
        let Some(counts) = all.get_mut(member) else { return false };
        std::mem::replace(&mut counts.answered, request) != request
    }

    pub fn is_unanswered(&self, member: &Key) -> bool {
        self.0.lock().get(member).is_some_and(|counts| counts.answered != counts.asked)
    }

    pub fn forget(&self, member: &Key) {
        self.0.lock().remove(member);
    }
}

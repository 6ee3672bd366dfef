//! What is wrong with a testimony, kept apart from what it does not say.

use jiff::Timestamp;

use crate::base::{diagnostic::shown, units};

/// Why a testimony does not meet a demand.
#[derive(Default)]
pub struct Shortfall {
    /// It says something else.
    pub(super) contradictions: Vec<String>,
    /// It does not say.
    pub(super) gaps: Vec<String>,
}

impl Shortfall {
    pub(super) fn is_empty(&self) -> bool {
        self.contradictions.is_empty() && self.gaps.is_empty()
    }

    pub(super) fn add(&mut self, other: Self) {
        self.contradictions.extend(other.contradictions);
        self.gaps.extend(other.gaps);
    }

    pub(super) fn gap(reason: impl Into<String>) -> Self {
        Self { contradictions: Vec::new(), gaps: vec![reason.into()] }
    }

    pub(super) fn or<T>(self, met: T) -> Result<T, Self> {
        if self.is_empty() { Ok(met) } else { Err(self) }
    }

    pub(super) fn compare(&mut self, what: &str, found: Option<&str>, wanted: &str) {
        match found {
            Some(found) if found == wanted => {}
            Some(found) => {
                self.contradictions.push(format!("it is for the {what} {}, and not {wanted}", shown(found)))
            }
            None => self.gaps.push(format!("it names no {what}")),
        }
    }

    /// `what` must have been created at `time` or later.
    pub(super) fn require_since(&mut self, what: &str, created_at: Option<&str>, time: Timestamp) {
        match created_at.and_then(units::timestamp) {
            Some(created_at) if created_at >= time => {}
            Some(_) => self.contradictions.push(format!("{what} is from before {time}")),
            None => self.gaps.push(format!("it does not say when {what} was created")),
        }
    }
}

//! What one look at Google shows for one claim.

use std::time::Duration;

use crate::{Consequence, Problem, witness::image::ShownImage};

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Holds,
    NotAsked,
    /// This stands in the way, and waiting will not change it.
    Blocked(Problem),
    /// Google is still at work, or gave no answer. It may take this long.
    Awaited(Problem, Duration),
    /// It rests on another claim, which this stands in the way of.
    Undecided(Problem),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub standing: Standing,
    /// What was seen, in our own words, with names, numbers and paths.
    pub seen: String,
    pub images: Vec<ShownImage>,
}

impl Finding {
    pub(super) fn new(standing: Standing, seen: impl Into<String>) -> Self {
        Self { standing, seen: seen.into(), images: Vec::new() }
    }

    /// A read that may succeed later is awaited.
    pub(super) fn hindered(problem: impl Into<Problem>, seen: impl Into<String>) -> Self {
        let problem = problem.into();
        match problem.consequence() {
            Consequence::Retry | Consequence::Underway => {
                Self::new(Standing::Awaited(problem, Duration::ZERO), seen)
            }
            _ => Self::new(Standing::Blocked(problem), seen),
        }
    }

    /// The same words as the problem's own, where there is no more to say.
    pub(super) fn of_problem(problem: Problem) -> Self {
        let seen = problem.diagnostic.entry().problem;
        Self::hindered(problem, seen)
    }

    pub fn problem(&self) -> Option<&Problem> {
        match &self.standing {
            Standing::Holds | Standing::NotAsked => None,
            Standing::Blocked(problem) | Standing::Awaited(problem, _) | Standing::Undecided(problem) => {
                Some(problem)
            }
        }
    }

    /// What this makes of a claim that rests on it, unless it holds.
    pub(super) fn hold_back(&self, seen: &str) -> Option<Self> {
        self.problem().map(|problem| Self::new(Standing::Undecided(problem.clone()), seen))
    }
}

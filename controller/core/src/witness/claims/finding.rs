//! What a history shows for one claim. It holds names, digests, times and paths, and never a value.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Consequence, Problem,
    base::{
        image::{ImageRef, in_one_spelling},
        units,
    },
    source::images::GivenImage,
    witness::{
        history::{MigrationHistory, MigrationRun, RevisionFacts},
        image::{HeldImages, Presence},
    },
};

#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Proven,
    NotAsked,
    /// This stands in the way, and waiting will not change it. The table says whether it refutes the claim.
    Blocked(Problem),
    /// The same, but something that is not known could still make the claim true.
    InDoubt(Problem),
    /// A run or a rollout is still going, and may take this long.
    Underway(Problem, Duration),
    /// Google gave no usable answer, and the next look may get one.
    Unanswered(Problem),
    /// It rests on another claim, which this stands in the way of.
    HeldBack(Problem),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub conclusion: Conclusion,
    /// What was seen, in our own words.
    pub seen: String,
    pub basis: Basis,
}

/// What a proven claim is about. A receipt records it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Basis {
    /// What ran, or what serves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ClaimedImage>,
    /// The share of the traffic that the revisions have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub executions: Vec<ClaimedRun>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<ClaimedRevision>,
    /// What the claim would not have been proven without.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rests_on: Vec<Proviso>,
}

/// A setting that can make a claim ask for less. Whoever verifies a receipt that rests on one must give it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Proviso {
    NotBefore,
    Execution,
    Revisions,
    /// One that a later version wrote. This version cannot meet it.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClaimedImage {
    /// As it was declared or given, by its digest.
    pub image: String,
    /// What Google shows in its place, if it is a multi-platform image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<String>,
    /// Whether it is only in a container that another depends on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sidecar: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimedRun {
    /// Its full name.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimedRevision {
    pub name: String,
    /// A service that is deleted and made again may use a name again.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    pub created_at: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_by: Option<String>,
}

impl Finding {
    pub fn new(conclusion: Conclusion, seen: impl Into<String>) -> Self {
        Self { conclusion, seen: seen.into(), basis: Basis::default() }
    }

    pub(super) fn proven(seen: impl Into<String>, basis: Basis) -> Self {
        Self { conclusion: Conclusion::Proven, seen: seen.into(), basis }
    }

    /// A read that may succeed later is tried again.
    pub fn hindered(problem: impl Into<Problem>, seen: impl Into<String>) -> Self {
        let problem = problem.into();
        match problem.consequence() {
            Consequence::Retry | Consequence::Underway => Self::new(Conclusion::Unanswered(problem), seen),
            _ => Self::new(Conclusion::Blocked(problem), seen),
        }
    }

    /// The same words as the problem's own, where there is no more to say.
    pub fn of_problem(problem: Problem) -> Self {
        let seen = problem.diagnostic.entry().problem;
        Self::hindered(problem, seen)
    }

    pub fn is_proven(&self) -> bool {
        self.conclusion == Conclusion::Proven
    }

    pub fn is_refuted(&self) -> bool {
        matches!(&self.conclusion, Conclusion::Blocked(problem) if problem.diagnostic.refutation().is_some())
    }

    /// Whether another look could settle it.
    pub fn is_awaited(&self) -> bool {
        matches!(self.conclusion, Conclusion::Underway(..) | Conclusion::Unanswered(_))
    }

    pub fn problem(&self) -> Option<&Problem> {
        match &self.conclusion {
            Conclusion::HeldBack(problem) => Some(problem),
            _ => self.own_problem(),
        }
    }

    /// The problem, unless it is another claim's.
    pub fn own_problem(&self) -> Option<&Problem> {
        match &self.conclusion {
            Conclusion::Proven | Conclusion::NotAsked | Conclusion::HeldBack(_) => None,
            Conclusion::Blocked(problem)
            | Conclusion::InDoubt(problem)
            | Conclusion::Underway(problem, _)
            | Conclusion::Unanswered(problem) => Some(problem),
        }
    }

    /// What this makes of a claim that rests on it, unless it is proven.
    pub fn hold_back(&self, seen: &str) -> Option<Self> {
        self.problem().map(|problem| Self::new(Conclusion::HeldBack(problem.clone()), seen))
    }
}

impl ClaimedImage {
    pub fn new(image: &str) -> Self {
        Self { image: image.to_owned(), child: None, sidecar: false }
    }

    /// `shown` is known to be the image, or its child.
    pub fn shown_as(image: &str, shown: &str) -> Self {
        let child = ImageRef::parse(shown).filter(|shown| Some(shown) != ImageRef::parse(image).as_ref());
        Self { child: child.map(|child| child.to_string()), ..Self::new(image) }
    }

    /// Those of the wanted images that are held.
    pub fn all_of(held: &HeldImages, wanted: &[GivenImage]) -> Vec<Self> {
        let claimed = |(given, presence): (&GivenImage, &Presence)| match presence {
            Presence::Yes { child, is_only_in_sidecar } => Some(Self {
                image: given.image.clone(),
                child: child.as_deref().map(str::to_owned),
                sidecar: *is_only_in_sidecar,
            }),
            Presence::No | Presence::Tag | Presence::MaybeChild(_) => None,
        };
        wanted.iter().zip(held.presence()).filter_map(claimed).collect()
    }

    pub fn is(&self, wanted: &str) -> bool {
        let wanted = in_one_spelling(wanted);
        self.child.iter().chain([&self.image]).any(|own| in_one_spelling(own) == wanted)
    }
}

impl ClaimedRun {
    pub(super) fn of(run: &MigrationRun, history: &MigrationHistory) -> Self {
        let facts = run.facts();
        Self {
            name: format!("{}/executions/{}", history.job.wanted.full_name(), run.name),
            created_at: facts.created_at,
            completed_at: facts.completed_at,
            started_by: facts.started_by,
        }
    }
}

impl From<&RevisionFacts> for ClaimedRevision {
    fn from(revision: &RevisionFacts) -> Self {
        Self {
            name: revision.name.to_string(),
            uid: revision.uid.clone(),
            created_at: units::status_time(revision.created_at),
            created_by: revision.created_by.clone(),
        }
    }
}

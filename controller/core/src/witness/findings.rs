//! What one look at a release found.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_crds::{RunFacts, SeenEarlier};

use super::{
    claims::{Conclusion, Finding},
    execution::run_facts,
    watch::Watch,
};
use crate::{
    Diagnostic::*,
    Problem,
    base::names::ExecutionName,
    source::release::{ClaimOn, Release},
};

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// One for each of the release's claims, in their order.
    pub claims: Vec<(ClaimOn, Finding)>,
    /// For each migration, the run that its claim `ran` speaks of.
    pub runs: Vec<Option<SeenRun>>,
    /// The paths at which a migration differs from the last success with another image.
    pub changed_fields: Vec<String>,
    /// For each migration and then each service or worker pool, those of its images that it was seen to have.
    pub images_seen: Vec<Vec<String>>,
    /// What would have to change for another look to find anything else. `None` if a read failed.
    pub watch: Option<Watch>,
    /// For each scheduled Job, when its next success is due. `None` if that was not asked, or could not be read.
    pub successes_due: Vec<Option<Timestamp>>,
    /// What a controller is to give its next look.
    pub seen: SeenEarlier,
    /// What the claims leave out, for whoever reads them.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct SeenRun {
    pub name: ExecutionName,
    pub uid: String,
    pub log_url: String,
    pub facts: RunFacts,
}

impl Findings {
    /// Nothing has been read, for this reason.
    pub fn unread(release: &Release, problem: &Problem) -> Self {
        let finding = |claim| match (claim, release.why_not_asked(claim)) {
            (_, Some(why)) => Finding::new(Conclusion::NotAsked, why),
            (ClaimOn::Ran(_) | ClaimOn::Serving(_) | ClaimOn::Deployed(_) | ClaimOn::Scheduled(_), None) => {
                Finding::of_problem(problem.clone())
            }
            (ClaimOn::JobConfiguration(_) | ClaimOn::ServiceConfiguration(_) | ClaimOn::Order(_), None) => {
                Finding::new(Conclusion::HeldBack(problem.clone()), "Nothing was read")
            }
        };
        Self {
            claims: release.claims().into_iter().map(|claim| (claim, finding(claim))).collect(),
            ..Self::default()
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        self.claims.iter().map(|(_, finding)| finding)
    }

    /// The run that matters most: that of the first migration which is not proven, or else of the first of all.
    pub fn main_run(&self) -> Option<&SeenRun> {
        let unproven = self.claims.iter().find_map(|(claim, finding)| match claim {
            ClaimOn::Ran(at) if !finding.is_proven() => Some(*at),
            _ => None,
        });
        self.runs.get(unproven.unwrap_or(0))?.as_ref()
    }

    /// What another look could settle, and how long that may take. If a migration has failed, waiting for a
    /// service cannot help.
    pub fn awaited(&self) -> Option<(&Finding, Duration)> {
        let is_hopeless = |(claim, finding): &(ClaimOn, Finding)| {
            matches!(claim, ClaimOn::Ran(_)) && !finding.is_proven() && !finding.is_awaited()
        };
        if self.claims.iter().any(is_hopeless) {
            return None;
        }
        let limits = self.all().filter_map(|finding| match finding.conclusion {
            Conclusion::Underway(_, limit) => Some((finding, limit)),
            Conclusion::Unanswered(_) => Some((finding, Duration::ZERO)),
            _ => None,
        });
        limits.max_by_key(|(_, limit)| *limit)
    }

    /// Adds to each failure its cause, its task and its exit code.
    pub(super) fn name_the_failures(&mut self) {
        for (claim, finding) in &mut self.claims {
            if let (ClaimOn::Ran(at), Conclusion::Blocked(problem)) = (*claim, &mut finding.conclusion)
                && matches!(problem.diagnostic, Failed | FailureFollows)
                && let Some(failure) = self.runs[at].as_ref().and_then(|run| run.facts.failure.as_ref())
            {
                let cause = run_facts::describe(failure);
                finding.seen += &format!(": {}", cause.join(", "));
                problem.fields.extend(cause);
            }
        }
    }
}

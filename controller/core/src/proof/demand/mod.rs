//! What a gate demands of one claim, and whether a testimony meets that.
//!
//! A fact that a testimony lacks never counts as a match.

mod checks;
mod order;

use std::collections::BTreeSet;

use jiff::Timestamp;
use runwitness_crds::ExecutionState;

use super::{
    claim::{Claim, ClaimKind, Outcome},
    shortfall::Shortfall,
    testimony::Testimony,
};
use crate::{
    base::names::{ExecutionName, Image, Place},
    source::{expectation::Expectation, rules::Rules},
};

/// The resource that a demand is about.
#[derive(Clone, Debug)]
pub enum About {
    /// `path` is `jobs/NAME`, `services/NAME` or `workerPools/NAME`.
    Resource { place: Place, path: String },
    /// A migration whose Job is not known, by the name that `requires` gives it.
    Migration { place: Place, name: String },
    /// Whichever Job an observation's own bundle has. Only its own status may be held against this.
    ObservedJob,
}

/// What one testimony must say about one resource.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Demand {
    pub(super) about: About,
    /// It is `ran`, `serving` or `deployed`, and so has the images.
    pub(super) main_claim: ClaimKind,
    pub asks_configuration: bool,
    /// Each of these must have run, or serve.
    pub images: Vec<String>,
    /// The least share of a service's traffic.
    pub percent: Option<u32>,
    /// The execution, or the revisions, that the claim must be about.
    pub execution: Option<ExecutionName>,
    pub revisions: BTreeSet<String>,
    /// The migrations that the claim `order` must be about. With none, it is not asked for.
    pub after: Vec<Demand>,
    /// The images of a service that is to follow. Of a repository that ran, only the same build may.
    pub followed_by: Vec<String>,
    /// The digests, one of which must name what was reviewed.
    pub reviewed: Vec<String>,
    pub source_revision: Option<String>,
    pub environment: Option<String>,
    /// The claims must have been made under these rules, or stricter ones. `None` leaves them to whoever made
    /// the claims.
    pub rules: Option<Rules>,
    /// Paths that the release overrides for another member. Version 0.2 recorded them for all members together.
    pub overridden_elsewhere: Vec<String>,
    /// The testimony must be from this time or later.
    pub made_since: Option<Timestamp>,
    pub accepts_saved_reply: bool,
    /// For a signer, which vouches for the rules that it records, whatever they are.
    pub accepts_any_override: bool,
}

/// The claim that meets a demand, and the testimony that has it.
pub struct Met<'a> {
    pub claim: &'a Claim,
    pub testimony: &'a Testimony,
}

impl Demand {
    pub(super) fn new(about: About, main_claim: ClaimKind) -> Self {
        Self {
            about,
            main_claim,
            asks_configuration: false,
            images: Vec::new(),
            percent: None,
            execution: None,
            revisions: BTreeSet::new(),
            after: Vec::new(),
            followed_by: Vec::new(),
            reviewed: Vec::new(),
            source_revision: None,
            environment: None,
            rules: None,
            overridden_elsewhere: Vec::new(),
            made_since: None,
            accepts_saved_reply: false,
            accepts_any_override: false,
        }
    }

    pub(super) fn ran(place: &Place, job: &str) -> Self {
        Self::new(About::Resource { place: place.clone(), path: format!("jobs/{job}") }, ClaimKind::Ran)
    }

    /// A run of the reviewed configuration that succeeded.
    pub fn reviewed_run(about: About) -> Self {
        Self { asks_configuration: true, ..Self::new(about, ClaimKind::Ran) }
    }

    /// All that an expectation says. An image that still has a tag says nothing.
    pub fn of_expectation(expected: &Expectation) -> Self {
        let mut images = expected.job.images();
        images.retain(|image| Image::parse(image).is_some() && !expected.hides_images);
        Self {
            asks_configuration: true,
            images,
            reviewed: vec![expected.reviewed.digest.clone()],
            source_revision: expected.source_revision.as_ref().map(ToString::to_string),
            environment: expected.environment.as_ref().map(ToString::to_string),
            rules: Some(expected.recorded_rules()),
            ..Self::ran(&expected.job.place, &expected.job.name)
        }
    }

    /// The last claim that the demand asks for, from the first testimony that meets it.
    pub fn met_by_any<'a>(&self, testimonies: &'a [Testimony]) -> Result<Met<'a>, Shortfall> {
        if testimonies.is_empty() {
            return Err(Shortfall::gap("there is no verdict"));
        }
        // What is wrong with the receipts of other Jobs is of no interest if there is one of this Job.
        let is_relevant = |testimony: &&Testimony| self.main_claim_in(testimony).is_ok();
        let has_relevant = testimonies.iter().any(|testimony| is_relevant(&testimony));
        let mut all = Shortfall::default();
        for testimony in testimonies.iter().filter(|testimony| !has_relevant || is_relevant(testimony)) {
            let met = self.met_by(testimony).and_then(|claim| match self.after.is_empty() {
                true => Ok(Met { claim, testimony }),
                false => self.order_for(testimony, testimonies),
            });
            match met {
                Ok(met) => return Ok(met),
                Err(shortfall) => all.add(shortfall),
            }
        }
        Err(all)
    }

    /// All but the order.
    fn met_by<'a>(&self, testimony: &'a Testimony) -> Result<&'a Claim, Shortfall> {
        let main = self.main_claim_in(testimony)?;
        outcomes_of(testimony).or(())?;
        let (mut found, mut last) =
            (Shortfall::default(), proven_claim(testimony, main.claim, &main.resource)?);
        if self.asks_configuration {
            last = proven_claim(testimony, ClaimKind::Configuration, &main.resource)?;
            self.check_reviewed(last, &mut found);
        }
        self.check_images(main, &mut found);
        match main.claim {
            ClaimKind::Ran => self.check_run(main, testimony, &mut found),
            ClaimKind::Serving | ClaimKind::Deployed => self.check_revisions(main, &mut found),
            ClaimKind::Configuration | ClaimKind::Order => {
                found.gaps.push("it has no claim of its own".into())
            }
        }
        self.check_overrides(main, &mut found);
        self.check_circumstances(testimony, &mut found);
        found.or(last)
    }

    fn main_claim_in<'a>(&self, testimony: &'a Testimony) -> Result<&'a Claim, Shortfall> {
        // What serves is deployed too.
        let is_main = |claim: &&Claim| {
            claim.claim == self.main_claim
                || (self.main_claim, claim.claim) == (ClaimKind::Deployed, ClaimKind::Serving)
        };
        let mut nearest = Shortfall::gap(format!("it has no claim {}", self.main_claim));
        for claim in testimony.claims.iter().filter(is_main) {
            nearest = self.about.differences(&claim.resource, testimony);
            if nearest.is_empty() {
                return Ok(claim);
            }
        }
        Err(nearest)
    }
}

fn proven_claim<'a>(
    testimony: &'a Testimony,
    kind: ClaimKind,
    resource: &str,
) -> Result<&'a Claim, Shortfall> {
    let is_it = |claim: &&Claim| {
        claim.claim == kind && claim.resource == resource && claim.outcome == Outcome::Proven
    };
    testimony
        .claims
        .iter()
        .find(is_it)
        .ok_or_else(|| Shortfall::gap(format!("its claim {kind} was not checked")))
}

/// A testimony with any claim that failed proves nothing, whichever claims are asked for.
fn outcomes_of(testimony: &Testimony) -> Shortfall {
    let verdict = match testimony.state {
        Some(ExecutionState::Succeeded) => None,
        Some(state) => Some(format!("its verdict is {state:?}, and not Succeeded")),
        None => Some("it has no verdict".into()),
    };
    let mut found = Shortfall::default();
    for Claim { claim, outcome, .. } in &testimony.claims {
        let reason = || verdict.clone().unwrap_or_else(|| format!("its claim {claim} is {outcome:?}"));
        match outcome {
            Outcome::Refuted => found.contradictions.push(reason()),
            Outcome::Unknown => found.gaps.push(reason()),
            Outcome::Proven | Outcome::NotChecked => {}
        }
    }
    found.gaps.extend(verdict);
    found
}

impl About {
    fn differences(&self, resource: &str, testimony: &Testimony) -> Shortfall {
        let mut found = Shortfall::default();
        let (Self::Resource { place, .. } | Self::Migration { place, .. }) = self else { return found };
        let ["projects", project, "locations", region, path] =
            resource.splitn(5, '/').collect::<Vec<_>>()[..]
        else {
            found.gaps.push("it names no place".into());
            return found;
        };
        if !place.is_project(project) {
            found.compare("project", Some(project), &place.project);
        }
        found.compare("region", Some(region), &place.region);
        match self {
            Self::Resource { path: wanted, .. } => found.compare("resource", Some(path), wanted),
            Self::Migration { name, .. } => found.compare("migration", testimony.migration.as_deref(), name),
            Self::ObservedJob => {}
        }
        found
    }
}

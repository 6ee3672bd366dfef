//! The one definition of "proven": whether some testimonies are enough for what a gate demands.
//!
//! A fact that a testimony lacks never counts as a match.

use std::collections::BTreeSet;

use runwitness_crds::{EvidencePolicy, ExecutionState, ReusePolicy};

use super::{
    claim::{Claim, ClaimKind, Outcome},
    testimony::{EvidenceSource, Testimony},
};
use crate::{
    Diagnostic::ReceiptNotProof,
    Problem,
    base::{
        diagnostic::shown,
        image::repository_of,
        names::{Image, Place},
    },
    source::{expectation::Expectation, images::GivenImage, rules::Rules},
};

/// The resource that a demand is about.
#[derive(Clone, Debug)]
pub enum About {
    /// `path` is `jobs/NAME` or `services/NAME`.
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
    about: About,
    /// It is `ran` or `serving`, and so has the images.
    main_claim: ClaimKind,
    pub further_claims: Vec<ClaimKind>,
    /// Each of these must have run, or serve.
    pub images: Vec<String>,
    /// At least one of these must have, unless there is none.
    pub one_of_images: Vec<String>,
    /// The least share of a service's traffic.
    pub percent: Option<u32>,
    /// The Job whose migration the claim `order` must be about.
    pub after: Option<About>,
    /// The images of a service that is to follow. Of a repository that ran, only the same build may.
    pub followed_by: Vec<String>,
    /// The digests, one of which must name what was reviewed.
    pub reviewed: Vec<String>,
    pub source_revision: Option<String>,
    pub environment: Option<String>,
    /// The rules that the claims must have been made under. `None` leaves them to whoever made the claims.
    pub rules: Option<Rules>,
    pub accepts_saved_reply: bool,
    /// Only the gate that was told the overridden values can accept them.
    pub accepts_overrides: bool,
}

/// Every demand must be met, and there is at least one.
pub struct Policy {
    first: Demand,
    rest: Vec<Demand>,
    /// Each of these must be in a claim that meets a demand.
    images: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Decision {
    Proven,
    /// The reasons are our own words, with names and digests. The surest come first.
    Refuted(Vec<String>),
    Unknown(Vec<String>),
}

impl Decision {
    pub fn is_proven(&self) -> bool {
        *self == Self::Proven
    }

    /// The same, as a gate that takes receipts reports it.
    pub fn of_receipts(&self) -> Result<(), Problem> {
        if self.is_proven() { Ok(()) } else { Err(ReceiptNotProof.at(self.reasons().join("; "))) }
    }

    pub fn reasons(&self) -> &[String] {
        match self {
            Self::Proven => &[],
            Self::Refuted(reasons) | Self::Unknown(reasons) => reasons,
        }
    }
}

/// Why a testimony does not meet a demand.
#[derive(Default)]
struct Shortfall {
    /// It says something else.
    contradictions: Vec<String>,
    /// It does not say.
    gaps: Vec<String>,
}

impl Shortfall {
    fn is_empty(&self) -> bool {
        self.contradictions.is_empty() && self.gaps.is_empty()
    }

    fn compare(&mut self, what: &str, found: Option<&str>, wanted: &str) {
        match found {
            Some(found) if found == wanted => {}
            Some(found) => {
                self.contradictions.push(format!("it is for the {what} {}, and not {wanted}", shown(found)))
            }
            None => self.gaps.push(format!("it names no {what}")),
        }
    }
}

impl Policy {
    pub fn new(demand: Demand) -> Self {
        Self { first: demand, rest: Vec::new(), images: Vec::new() }
    }

    /// `None` if there is no demand, since anything would meet that.
    pub fn of_all(demands: impl IntoIterator<Item = Demand>) -> Option<Self> {
        let mut demands = demands.into_iter();
        Some(Self { first: demands.next()?, rest: demands.collect(), images: Vec::new() })
    }

    /// For a release of several images, where it is not said which resource has which.
    pub fn with_each_of(self, images: &[GivenImage]) -> Self {
        Self { images: GivenImage::texts(images), ..self }
    }

    pub fn decide(&self, testimonies: &[Testimony]) -> Decision {
        let mut all = Shortfall::default();
        let mut met = Vec::new();
        for demand in std::iter::once(&self.first).chain(&self.rest) {
            match demand.met_by_any(testimonies) {
                Ok(claim) => met.extend(&claim.images),
                Err(Shortfall { contradictions, gaps }) => {
                    all.contradictions.extend(contradictions);
                    all.gaps.extend(gaps);
                }
            }
        }
        if all.is_empty() {
            let unclaimed = self.images.iter().filter(|wanted| !met.iter().any(|own| own.is(wanted)));
            all.contradictions
                .extend(unclaimed.map(|image| format!("neither the Job nor a service has {image}")));
        }
        if all.is_empty() {
            return Decision::Proven;
        }
        let is_refuted = !all.contradictions.is_empty();
        let (mut reasons, mut seen) = ([all.contradictions, all.gaps].concat(), BTreeSet::new());
        reasons.retain(|reason| seen.insert(reason.clone()));
        if is_refuted { Decision::Refuted(reasons) } else { Decision::Unknown(reasons) }
    }
}

impl Demand {
    fn new(about: About, main_claim: ClaimKind) -> Self {
        Self {
            about,
            main_claim,
            further_claims: Vec::new(),
            images: Vec::new(),
            one_of_images: Vec::new(),
            percent: None,
            after: None,
            accepts_overrides: false,
            followed_by: Vec::new(),
            reviewed: Vec::new(),
            source_revision: None,
            environment: None,
            rules: None,
            accepts_saved_reply: false,
        }
    }

    pub fn ran(place: &Place, job: &str) -> Self {
        Self::new(About::Resource { place: place.clone(), path: format!("jobs/{job}") }, ClaimKind::Ran)
    }

    pub fn serving(place: &Place, service: &str) -> Self {
        Self::new(
            About::Resource { place: place.clone(), path: format!("services/{service}") },
            ClaimKind::Serving,
        )
    }

    /// That the first claim of a testimony is proven, and that none of its others has failed.
    pub(super) fn any_main_claim(testimony: &Testimony) -> Self {
        Self::new(About::ObservedJob, testimony.claims.first().map_or(ClaimKind::Ran, |claim| claim.claim))
    }

    /// A run of the reviewed configuration that succeeded.
    pub fn reviewed_run(about: About) -> Self {
        Self { further_claims: vec![ClaimKind::Configuration], ..Self::new(about, ClaimKind::Ran) }
    }

    /// All that an expectation says, but for its rules. An image that still has a tag says nothing.
    pub fn of_expectation(expected: &Expectation) -> Self {
        let mut images = expected.job.images();
        images.retain(|image| Image::parse(image).is_some() && !expected.hides_images);
        Self {
            further_claims: vec![ClaimKind::Configuration],
            accepts_overrides: !expected.rules.overridden_fields.is_empty(),
            images,
            reviewed: vec![expected.reviewed.digest.clone()],
            source_revision: expected.source_revision.as_ref().map(ToString::to_string),
            environment: expected.environment.as_ref().map(ToString::to_string),
            ..Self::ran(&expected.job.place, &expected.job.name)
        }
    }

    /// The main claim of the first testimony that meets the demand.
    fn met_by_any<'a>(&self, testimonies: &'a [Testimony]) -> Result<&'a Claim, Shortfall> {
        let mut all = Shortfall::default();
        if testimonies.is_empty() {
            all.gaps.push("there is no verdict".into());
        }
        // What is wrong with the receipts of other Jobs is of no interest if there is one of this Job.
        let is_relevant = |testimony: &&Testimony| self.main_claim_in(testimony).is_ok();
        let has_relevant = testimonies.iter().any(|testimony| is_relevant(&testimony));
        for testimony in testimonies.iter().filter(|testimony| !has_relevant || is_relevant(testimony)) {
            let shortfall = self.shortfall(testimony);
            if shortfall.is_empty() {
                return self.main_claim_in(testimony);
            }
            all.contradictions.extend(shortfall.contradictions);
            all.gaps.extend(shortfall.gaps);
        }
        Err(all)
    }

    fn shortfall(&self, testimony: &Testimony) -> Shortfall {
        let main = match self.main_claim_in(testimony) {
            Ok(main) => main,
            Err(shortfall) => return shortfall,
        };
        let mut found = Shortfall::default();
        check_outcomes(testimony, &mut found);
        if !found.is_empty() {
            return found;
        }
        for kind in self.further_claims.iter().chain([&self.main_claim]) {
            match testimony
                .claims
                .iter()
                .find(|claim| claim.claim == *kind && claim.resource == main.resource)
            {
                Some(claim) if claim.outcome == Outcome::Proven => self.check_reviewed(claim, &mut found),
                Some(_) | None => found.gaps.push(format!("its claim {kind} was not checked")),
            }
        }
        self.check_images(main, &mut found);
        self.check_rollout(main, testimony, &mut found);
        self.check_circumstances(testimony, &mut found);
        found
    }

    fn main_claim_in<'a>(&self, testimony: &'a Testimony) -> Result<&'a Claim, Shortfall> {
        let mut nearest = Shortfall::default();
        nearest.gaps.push(format!("it has no claim {}", self.main_claim));
        for claim in testimony.claims.iter().filter(|claim| claim.claim == self.main_claim) {
            nearest = self.about.differences(&claim.resource, testimony);
            if nearest.is_empty() {
                return Ok(claim);
            }
        }
        Err(nearest)
    }

    fn check_reviewed(&self, claim: &Claim, found: &mut Shortfall) {
        let (ClaimKind::Configuration, Some(wanted)) = (claim.claim, self.reviewed.first()) else { return };
        match &claim.reviewed {
            Some(reviewed) if self.reviewed.contains(&reviewed.digest) => {}
            Some(reviewed) => {
                let hash = shown(reviewed.digest.trim_start_matches("sha256:"));
                found
                    .contradictions
                    .push(format!("it is about the configuration sha256:{hash}, and not {wanted}"));
            }
            None => found.gaps.push("it does not say what was reviewed".into()),
        }
    }

    fn check_images(&self, claim: &Claim, found: &mut Shortfall) {
        if claim.images.is_empty()
            && [&self.images, &self.one_of_images, &self.followed_by].iter().any(|wanted| !wanted.is_empty())
        {
            return found.gaps.push("it names no image".into());
        }
        for wanted in self.images.iter().filter(|wanted| !claim.images.iter().any(|own| own.is(wanted))) {
            found.contradictions.push(format!("it is for another image than {wanted}"));
        }
        let has = |wanted: &String| claim.images.iter().any(|own| own.is(wanted));
        if !self.one_of_images.is_empty() && !self.one_of_images.iter().any(has) {
            found
                .contradictions
                .push(format!("it is for another image than {}", self.one_of_images.join(" or ")));
        }
        for next in &self.followed_by {
            let mut ran =
                claim.images.iter().filter(|own| repository_of(&own.image) == repository_of(next)).peekable();
            if ran.peek().is_some() && !ran.any(|own| own.is(next)) {
                found
                    .contradictions
                    .push(format!("the migration ran another build than the service's {next}"));
            }
        }
    }

    fn check_rollout(&self, main: &Claim, testimony: &Testimony, found: &mut Shortfall) {
        match (self.percent, main.percent) {
            (Some(wanted), Some(share)) if share < wanted => {
                found
                    .contradictions
                    .push(format!("the image had {share}% of the traffic, and not {wanted}%"));
            }
            (Some(_), None) => found.gaps.push("it names no share of the traffic".into()),
            _ => {}
        }
        let mut runs = testimony.claims.iter().filter(|claim| claim.claim == ClaimKind::Ran);
        if self
            .after
            .as_ref()
            .is_some_and(|job| !runs.any(|ran| job.differences(&ran.resource, testimony).is_empty()))
        {
            found.gaps.push("its claim order is not about this Job".into());
        }
    }

    fn check_circumstances(&self, testimony: &Testimony, found: &mut Shortfall) {
        let asks_configuration = self.further_claims.contains(&ClaimKind::Configuration);
        if asks_configuration && !self.accepts_overrides && !testimony.overridden_fields.is_empty() {
            let fields: Vec<_> = testimony.overridden_fields.iter().map(|field| shown(field)).collect();
            found.gaps.push(format!("it was made with an override of {}", fields.join(", ")));
        }
        if let Some(wanted) = &self.source_revision {
            found.compare("revision", testimony.source_revision.as_deref(), wanted);
        }
        if let Some(wanted) = &self.environment {
            found.compare("environment", testimony.environment.as_deref(), wanted);
        }
        match testimony.source {
            Some(EvidenceSource::Live) => {}
            Some(EvidenceSource::Saved) if self.accepts_saved_reply => {}
            Some(EvidenceSource::Saved) => {
                found.gaps.push("it rests on a saved reply, and not on Google's".into())
            }
            None => {
                found.gaps.push("it does not say whether it rests on a saved reply, so observe again".into())
            }
        }
        let Some(rules) = &self.rules else { return };
        if rules.evidence == EvidencePolicy::Strict && testimony.evidence != Some(EvidencePolicy::Strict) {
            found.gaps.push("the observation asks for Strict evidence".into());
        }
        if rules.reuse == ReusePolicy::Forbid && testimony.was_reuse_allowed {
            found.gaps.push("it was made with reuse allowed, which the observation forbids".into());
        }
        if !rules.allows_starter(testimony.started_by.as_deref().unwrap_or_default()) {
            found.contradictions.push("its starter is not among the observation's rules.startedBy".into());
        }
    }
}

/// A testimony with any claim that failed proves nothing, whichever claims are asked for.
fn check_outcomes(testimony: &Testimony, found: &mut Shortfall) {
    let verdict = match testimony.state {
        Some(ExecutionState::Succeeded) => None,
        Some(state) => Some(format!("its verdict is {state:?}, and not Succeeded")),
        None => Some("it has no verdict".into()),
    };
    for Claim { claim, outcome, .. } in &testimony.claims {
        let reason = verdict.clone().unwrap_or_else(|| format!("its claim {claim} is {outcome:?}"));
        match outcome {
            Outcome::Refuted => found.contradictions.push(reason),
            Outcome::Unknown => found.gaps.push(reason),
            Outcome::Proven | Outcome::NotChecked => {}
        }
    }
    found.gaps.extend(verdict);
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

//! What a gate demands of one claim, and whether a testimony meets that.
//!
//! A fact that a testimony lacks never counts as a match.

use std::collections::BTreeSet;

use jiff::Timestamp;
use runwitness_crds::{EvidencePolicy, ExecutionState, ReusePolicy};

use super::{
    claim::{Claim, ClaimKind, Outcome},
    testimony::{EvidenceSource, Testimony},
};
use crate::{
    base::{
        diagnostic::shown,
        image::repository_of,
        names::{ExecutionName, Image, Place},
        units,
    },
    source::{expectation::Expectation, rules::Rules},
    witness::claims::{ClaimedRun, Proviso},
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

    fn gap(reason: impl Into<String>) -> Self {
        Self { contradictions: Vec::new(), gaps: vec![reason.into()] }
    }

    fn or<T>(self, met: T) -> Result<T, Self> {
        if self.is_empty() { Ok(met) } else { Err(self) }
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

    /// `what` must have been created at `time` or later.
    fn require_since(&mut self, what: &str, created_at: Option<&str>, time: Timestamp) {
        match created_at.and_then(units::timestamp) {
            Some(created_at) if created_at >= time => {}
            Some(_) => self.contradictions.push(format!("{what} is from before {time}")),
            None => self.gaps.push(format!("it does not say when {what} was created")),
        }
    }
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

    /// The order of the revisions that `serving` names. It is in the same testimony, or else in one from before a
    /// blue/green shift, which names the very same revisions as deployed. No other pair adds up to an order.
    fn order_for<'a>(&self, serving: &'a Testimony, all: &'a [Testimony]) -> Result<Met<'a>, Shortfall> {
        let main = self.main_claim_in(serving)?;
        let is_before_shift = |testimony: &&Testimony| {
            let deployed = proven_claim(testimony, ClaimKind::Deployed, &main.resource);
            deployed.is_ok_and(|it| !it.basis.revisions.is_empty() && identities(it).eq(identities(main)))
        };
        let mut shortfall = Shortfall::default();
        for testimony in std::iter::once(serving).chain(all.iter().filter(is_before_shift)) {
            match self.order_in(testimony, &main.resource) {
                Ok(claim) => return Ok(Met { claim, testimony }),
                Err(nearer) => shortfall = nearer,
            }
        }
        Err(shortfall)
    }

    /// An order is about the migrations of its own testimony, so those must be the ones that are demanded.
    fn order_in<'a>(&self, testimony: &'a Testimony, service: &str) -> Result<&'a Claim, Shortfall> {
        let order = proven_claim(testimony, ClaimKind::Order, service)?;
        let mut found = Shortfall::default();
        for migration in &self.after {
            let ran = migration
                .main_claim_in(testimony)
                .map_err(|_| Shortfall::gap("its claim order is not about this Job"))?;
            migration.met_by(testimony)?;
            let not_before = migration.rules.as_ref().and_then(|rules| rules.not_before);
            let is_same_time = ran.rules.as_ref().and_then(|rules| rules.not_before) == not_before;
            for proviso in &order.basis.rests_on {
                let flag = match proviso {
                    Proviso::NotBefore if is_same_time => continue,
                    Proviso::Execution if self.after.iter().any(|it| it.execution.is_some()) => continue,
                    Proviso::NotBefore => "the --not-before that it was made with",
                    Proviso::Execution => "the --execution that it was made with",
                    Proviso::Revisions | Proviso::Unknown => "a setting that this version does not know",
                };
                found.gaps.push(format!("its claim order holds only with {flag}"));
            }
            if let Some(time) = not_before.filter(|_| !is_same_time) {
                if order.basis.revisions.is_empty() {
                    found.gaps.push("its claim order names no revision".into());
                }
                for run in &order.basis.executions {
                    found.require_since("the migration before the deploy", run.created_at.as_deref(), time);
                }
            }
        }
        found.or(order)
    }

    fn check_reviewed(&self, claim: &Claim, found: &mut Shortfall) {
        let Some(wanted) = self.reviewed.first() else { return };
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
        let claimed = &claim.basis.images;
        if claimed.is_empty() && !(self.images.is_empty() && self.followed_by.is_empty()) {
            return found.gaps.push("it names no image".into());
        }
        for wanted in self.images.iter().filter(|wanted| !claimed.iter().any(|own| own.is(wanted))) {
            found.contradictions.push(format!("it is for another image than {wanted}"));
        }
        let mut wanted =
            claimed.iter().filter(|own| self.images.iter().any(|wanted| own.is(wanted))).peekable();
        if claim.claim == ClaimKind::Ran && wanted.peek().is_some() && wanted.all(|own| own.sidecar) {
            found.contradictions.push("the Job had the image only in a sidecar".into());
        }
        for next in &self.followed_by {
            let mut ran =
                claimed.iter().filter(|own| repository_of(&own.image) == repository_of(next)).peekable();
            if ran.peek().is_some() && !ran.any(|own| own.is(next)) {
                found
                    .contradictions
                    .push(format!("the migration ran another build than the service's {next}"));
            }
        }
    }

    fn check_run(&self, ran: &Claim, testimony: &Testimony, found: &mut Shortfall) {
        let run = ran.basis.executions.first();
        if let Some(wanted) = &self.execution {
            found.compare("execution", run.and_then(|run| run.name.rsplit('/').next()), wanted.short());
        }
        let Some(rules) = &self.rules else { return };
        let recorded = ran.rules.clone().unwrap_or_default();
        if rules.evidence == EvidencePolicy::Strict && testimony.evidence != Some(EvidencePolicy::Strict) {
            found.gaps.push("it does not rest on Strict evidence".into());
        }
        if rules.reuse == ReusePolicy::Forbid && recorded.reuse == ReusePolicy::Allow {
            found.gaps.push("it was made with reuse allowed, so later runs were not looked at".into());
        }
        // A starter that is no email address is not recorded, but the rule that it met is.
        let is_starter_allowed = match run.and_then(|run| run.started_by.as_deref()) {
            Some(starter) => rules.allows_starter(starter),
            None => recorded.limits_starters_like(rules),
        };
        if !is_starter_allowed {
            found.contradictions.push("its execution was started by an account that is not listed".into());
        }
        // A receipt has whole seconds, so the rule that it was made with can say more than the time.
        if let Some(time) = rules.not_before.filter(|time| recorded.not_before < Some(*time)) {
            found.require_since(
                "its execution",
                run.and_then(|ClaimedRun { created_at, .. }| created_at.as_deref()),
                time,
            );
        }
        if !recorded.allowed_args.is_subset(&rules.allowed_args) {
            found.gaps.push("it was made with an --allow-args that is not given here".into());
        }
        for path in recorded.allowed_fields.difference(&rules.allowed_fields) {
            found.gaps.push(format!("it was made with --allow-env for {}", shown(path)));
        }
    }

    fn check_revisions(&self, claim: &Claim, found: &mut Shortfall) {
        match (self.percent, claim.basis.percent) {
            (Some(wanted), Some(share)) if share < wanted => {
                found
                    .contradictions
                    .push(format!("the image had {share}% of the traffic, and not {wanted}%"));
            }
            (Some(_), None) => found.gaps.push("it names no share of the traffic".into()),
            _ => {}
        }
        let Some(rules) = &self.rules else { return };
        let (revisions, rests_on) = (&claim.basis.revisions, &claim.basis.rests_on);
        let names: BTreeSet<_> = revisions.iter().map(|revision| revision.name.clone()).collect();
        if !self.revisions.is_empty() && names != self.revisions {
            found.gaps.push("it is not about just the revisions that --revision names".into());
        }
        if rests_on.iter().any(|proviso| *proviso != Proviso::Revisions || self.revisions.is_empty()) {
            found.gaps.push(format!(
                "its claim {} holds only with the --revision that it was made with",
                claim.claim
            ));
        }
        let recorded = claim.rules.as_ref().and_then(|rules| rules.not_before);
        if let Some(time) = rules.not_before.filter(|time| recorded < Some(*time)) {
            let oldest = revisions.iter().map(|revision| revision.created_at.as_str()).min();
            found.require_since("its revision", oldest, time);
        }
    }

    /// An override changes what ran, so a gate takes only the very one that it was told of.
    fn check_overrides(&self, main: &Claim, found: &mut Shortfall) {
        let is_of_job = main.claim == ClaimKind::Ran;
        let matters = self.asks_configuration || (is_of_job && self.rules.is_some());
        if !matters || self.accepts_any_override {
            return;
        }
        let (wanted, recorded) =
            (self.rules.clone().unwrap_or_default(), main.rules.clone().unwrap_or_default());
        let is_expected = |path: &String| {
            wanted.overridden_fields.contains(path) || self.overridden_elsewhere.contains(path)
        };
        let unexpected: Vec<_> = recorded
            .overridden_fields
            .iter()
            .filter(|path| !is_expected(path))
            .map(|path| shown(path))
            .collect();
        if !unexpected.is_empty() {
            found.gaps.push(format!("it was made with an override of {}", unexpected.join(", ")));
        }
        for path in &wanted.overridden_fields {
            match (wanted.overridden_digests.get(path), recorded.overridden_digests.get(path)) {
                _ if !recorded.overridden_fields.contains(path) => {
                    found.gaps.push(format!("it was made with no override of {path}"))
                }
                (Some(_), None) => found
                    .gaps
                    .push(format!("it does not record the value of its override of {path}, so prove again")),
                (wanted, recorded) if wanted != recorded => {
                    found.contradictions.push(format!("it was made with another override of {path}"))
                }
                _ => {}
            }
        }
    }

    fn check_circumstances(&self, testimony: &Testimony, found: &mut Shortfall) {
        if let Some(wanted) = &self.source_revision {
            found.compare("revision", testimony.source_revision.as_deref(), wanted);
        }
        if let Some(wanted) = &self.environment {
            found.compare("environment", testimony.environment.as_deref(), wanted);
        }
        match (self.made_since, testimony.made_at) {
            (Some(since), Some(made_at)) if made_at < since => {
                found.gaps.push(format!("it was written at {made_at}, which is longer ago than --max-age"));
            }
            (Some(_), None) => found.gaps.push("it does not say when it was written".into()),
            _ => {}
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
    }
}

fn identities(claim: &Claim) -> impl Iterator<Item = (&String, &String)> {
    claim.basis.revisions.iter().map(|revision| (&revision.name, &revision.uid))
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

//! A release: everything that ships together. It is a plain value, and the same wherever it came from.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use runwitness_crds::template::Container;

use super::{
    expectation::Expectation,
    images::{GivenImage, ResolvedTag, pin_all},
    overrides::{AllowedOverrides, Overrides},
    reviewed_service::ReviewedService,
    rules::Rules,
};
use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::{
        diagnostic::child_path,
        image::in_one_spelling,
        names::{Environment, ExecutionName, Place, ResourceName, SourceRevision},
    },
    google::{
        recording::{Halt, NotRead, Recording, concluded},
        service::ServiceId,
    },
};

/// It has at least one member. Every migration must precede every service's traffic.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Release {
    pub migrations: Vec<Migration>,
    /// Its worker pools are among these.
    pub services: Vec<ReleasedService>,
    pub scheduled_jobs: Vec<ScheduledJob>,
    pub source_revision: Option<SourceRevision>,
    pub environment: Option<Environment>,
}

#[derive(Clone, Debug)]
pub struct Migration {
    pub place: Place,
    pub job: ResourceName,
    /// A run must have them all.
    pub images: Vec<GivenImage>,
    /// The only run that may be the migration.
    pub execution: Option<ExecutionName>,
    pub overrides: Overrides,
    pub allowed: AllowedOverrides,
    pub rules: Rules,
    pub reviewed: Option<Expectation>,
}

#[derive(Clone, Debug)]
pub struct ReleasedService {
    pub id: ServiceId,
    /// A revision must have them all.
    pub images: Vec<GivenImage>,
    /// The revisions that must serve. With none, it is the newest with the images.
    pub revisions: Vec<ResourceName>,
    /// The least share of the traffic, if that is not all of it.
    pub percent: Option<u32>,
    /// It need only be deployed, as before the shift of a blue/green release.
    pub is_before_traffic: bool,
    /// It may have had traffic before the migrations.
    pub any_order: bool,
    /// The earliest time for its revision, in a release that has no migration to tell it from the last.
    pub not_before: Option<Timestamp>,
    /// The values that stand in for those of its file.
    pub variables: BTreeMap<String, String>,
    /// The keys of Google's replies that this version does not know, and that the operator has accepted.
    pub ignored_fields: Vec<String>,
    pub reviewed: Option<ReviewedService>,
}

/// A Job that something else starts, so it need only be left on the release's image.
#[derive(Clone, Debug)]
pub struct ScheduledJob {
    pub place: Place,
    pub job: ResourceName,
    /// It must have them all.
    pub images: Vec<GivenImage>,
    /// The longest time between two successes. No claim rests on it.
    pub success_within: Option<Duration>,
    /// With the tag `latest`, the earliest time for the Job's last update.
    pub not_before: Option<Timestamp>,
}

impl ScheduledJob {
    pub fn full_name(&self) -> String {
        self.place.resource(&format!("jobs/{}", self.job))
    }
}

/// Why some members make no release. Each names the field at fault, which a command line turns into its flag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unfit {
    NoMember,
    /// A member has no image, so any build would pass.
    NoImage,
    /// A member's image is `latest`, and no time says when the release began. So last week's build would pass.
    LatestWithoutNotBefore,
}

/// One claim that a release makes, with the position of the member that it is about.
///
/// The judge, the policy and the report each match on this, so a new claim does not compile until all handle it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaimOn {
    Ran(usize),
    JobConfiguration(usize),
    Serving(usize),
    Deployed(usize),
    ServiceConfiguration(usize),
    Order(usize),
    /// `deployed`, of a scheduled Job.
    Scheduled(usize),
}

impl Release {
    pub fn new(
        migrations: Vec<Migration>,
        services: Vec<ReleasedService>,
        mut scheduled_jobs: Vec<ScheduledJob>,
    ) -> Result<Self, Unfit> {
        let is_latest = |images: &[GivenImage]| images.iter().any(GivenImage::is_latest);
        let is_dated =
            |migration: &Migration| migration.execution.is_some() || migration.rules.not_before.is_some();
        let has_dated_migration = migrations.iter().any(is_dated);
        if migrations.is_empty() && services.is_empty() && scheduled_jobs.is_empty() {
            return Err(Unfit::NoMember);
        }
        if migrations.iter().any(|it| is_latest(&it.images) && !is_dated(it))
            || services
                .iter()
                .any(|it| is_latest(&it.images) && it.not_before.is_none() && !has_dated_migration)
            || scheduled_jobs
                .iter()
                .any(|it| is_latest(&it.images) && it.not_before.is_none() && !has_dated_migration)
        {
            return Err(Unfit::LatestWithoutNotBefore);
        }
        // Any other image tells its own release, so a Job that this release did not touch is as it should be.
        for job in &mut scheduled_jobs {
            job.not_before.take_if(|_| !is_latest(&job.images) || has_dated_migration);
        }
        Ok(Self { migrations, services, scheduled_jobs, source_revision: None, environment: None })
    }

    /// A receipt can be asked about a commit alone, but Cloud Run knows a release only by its images.
    pub fn require_images(&self) -> Result<(), Unfit> {
        if self.images_of_members().any(Vec::is_empty) { Err(Unfit::NoImage) } else { Ok(()) }
    }

    /// Every claim, in the order in which it is reported.
    pub fn claims(&self) -> Vec<ClaimOn> {
        let mut claims = Vec::new();
        for at in 0..self.migrations.len() {
            claims.extend([ClaimOn::Ran(at), ClaimOn::JobConfiguration(at)]);
        }
        for (at, service) in self.services.iter().enumerate() {
            let traffic =
                if service.is_before_traffic { ClaimOn::Deployed(at) } else { ClaimOn::Serving(at) };
            claims.extend([traffic, ClaimOn::ServiceConfiguration(at), ClaimOn::Order(at)]);
        }
        claims.extend((0..self.scheduled_jobs.len()).map(ClaimOn::Scheduled));
        claims
    }

    /// Why a claim is not checked, or `None` if it must be proven.
    pub fn why_not_asked(&self, claim: ClaimOn) -> Option<&'static str> {
        const NO_FILE: &str = "No file was given";
        match claim {
            ClaimOn::Ran(_) | ClaimOn::Serving(_) | ClaimOn::Deployed(_) | ClaimOn::Scheduled(_) => None,
            ClaimOn::JobConfiguration(at) => self.migrations[at].reviewed.is_none().then_some(NO_FILE),
            ClaimOn::ServiceConfiguration(at) => self.services[at].reviewed.is_none().then_some(NO_FILE),
            ClaimOn::Order(_) if self.migrations.is_empty() => Some("The release has no migration"),
            ClaimOn::Order(at) => self.services[at].any_order.then_some("Any order is allowed"),
        }
    }

    /// The full name of the Job or the service that a claim is about.
    pub fn resource_of(&self, claim: ClaimOn) -> String {
        match claim {
            ClaimOn::Ran(at) | ClaimOn::JobConfiguration(at) => self.migrations[at].full_name(),
            ClaimOn::Serving(at)
            | ClaimOn::Deployed(at)
            | ClaimOn::ServiceConfiguration(at)
            | ClaimOn::Order(at) => self.services[at].id.full_name(),
            ClaimOn::Scheduled(at) => self.scheduled_jobs[at].full_name(),
        }
    }

    /// The rules that a receipt gives beside its claims, for people. Each claim has its own.
    pub fn summary_of_rules(&self) -> Rules {
        let of_service = self.services.first().map(ReleasedService::recorded_rules).unwrap_or_default();
        let Some(mut rules) = self.migrations.first().map(Migration::recorded_rules) else {
            return of_service;
        };
        (rules.percent, rules.any_order) = (of_service.percent, of_service.any_order);
        rules
    }

    fn images_of_members(&self) -> impl Iterator<Item = &Vec<GivenImage>> {
        let of_services = self.services.iter().map(|service| &service.images);
        let of_scheduled_jobs = self.scheduled_jobs.iter().map(|job| &job.images);
        of_services.chain(self.migrations.iter().map(|migration| &migration.images)).chain(of_scheduled_jobs)
    }

    /// Each member's images, and where it is.
    pub fn members_mut(&mut self) -> impl Iterator<Item = (&mut Vec<GivenImage>, &Place)> {
        let migrations = self.migrations.iter_mut().map(|it| (&mut it.images, &it.place));
        let services = self.services.iter_mut().map(|it| (&mut it.images, &it.id.place));
        migrations.chain(services).chain(self.scheduled_jobs.iter_mut().map(|it| (&mut it.images, &it.place)))
    }

    /// Where each member is.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let migrations = self.migrations.iter().map(|it| &it.place);
        migrations
            .chain(self.services.iter().map(|it| &it.id.place))
            .chain(self.scheduled_jobs.iter().map(|it| &it.place))
    }

    /// Gives the name that people know a member by, from its full name. It has the project and the region only if
    /// the members differ in those.
    pub fn namer(&self) -> impl Fn(&str) -> String + use<> {
        let differ = |part: fn(&Place) -> &str| self.places().map(part).collect::<BTreeSet<_>>().len() > 1;
        let shown = [(1, differ(|place| &place.project)), (3, differ(|place| &place.region)), (5, true)];
        move |full_name| {
            let parts = full_name.split('/').enumerate().filter(|(at, _)| shown.contains(&(*at, true)));
            parts.map(|(_, part)| part).collect::<Vec<_>>().join("/")
        }
    }

    /// Every image of the release, once. A service's come first.
    pub fn all_images(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        let all = self.images_of_members().flatten().map(|given| given.image.as_str());
        all.filter(|image| seen.insert(*image)).collect()
    }

    /// The release's images that this migration need not have.
    pub fn other_images(&self, migration: &Migration) -> Vec<GivenImage> {
        let others = self
            .all_images()
            .into_iter()
            .filter(|image| migration.images.iter().all(|own| own.image != *image));
        others.map(|image| GivenImage { container: None, image: image.to_owned() }).collect()
    }

    /// The same, with the tag of each member's image replaced by its present digest.
    pub fn with_images_pinned(&self, recording: &Recording) -> Result<Self, Halt> {
        let mut pinned = self.clone();
        let steps: Vec<_> = pinned
            .members_mut()
            .map(|(images, place)| concluded(GivenImage::pin_all(images, place, recording)))
            .collect();
        NotRead::of_all(steps.iter().map(|step| step.as_ref().map(drop).map_err(Clone::clone)))?;
        steps.into_iter().flatten().collect::<Result<(), _>>()?;
        pinned.migrations.iter().try_for_each(Migration::require_declared_build)?;
        Ok(pinned)
    }

    /// The same, with every tag replaced. It gives the tags that only a file has, too.
    pub fn pinned(&self, recording: &Recording) -> Result<(Self, Vec<ResolvedTag>), Halt> {
        let (mut pinned, mut resolved) = (self.with_images_pinned(recording)?, Vec::new());
        for expected in pinned.migrations.iter_mut().filter_map(|migration| migration.reviewed.as_mut()) {
            let tags;
            (*expected, tags) = expected.pinned(recording)?;
            if !expected.hides_images {
                resolved.extend(tags);
            }
        }
        for service in &mut pinned.services {
            let Some(ReviewedService::File(kept)) = &mut service.reviewed else { continue };
            let tags = pin_all(&mut kept.template.containers, &service.id.place, recording)?;
            if !kept.has_sensitive_values {
                resolved.extend(tags);
            }
        }
        let images = pinned.all_images();
        resolved.retain(|tag| images.iter().all(|image| !image.ends_with(&tag.digest)));
        Ok((pinned, resolved))
    }
}

impl Migration {
    /// The migration that a reviewed Job declares, with every image of that Job.
    pub fn of_reviewed(expected: Expectation) -> Self {
        Self {
            place: expected.job.place.clone(),
            job: expected.job.name.clone(),
            images: expected.job.images().iter().filter_map(|image| GivenImage::parse(image)).collect(),
            execution: None,
            overrides: expected.overrides.clone(),
            allowed: expected.allowed.clone(),
            rules: expected.rules.clone(),
            reviewed: Some(expected),
        }
    }

    pub fn full_name(&self) -> String {
        self.place.resource(&format!("jobs/{}", self.job))
    }

    /// Its rules and overrides, as a receipt records them.
    pub fn recorded_rules(&self) -> Rules {
        self.overrides.recorded_in(&self.allowed.recorded_in(&self.rules))
    }

    /// Manifests and bundles pin their images, so a given image can only agree with them.
    pub(crate) fn require_declared_build(&self) -> Result<(), Problem> {
        let Some(expected) = &self.reviewed else { return Ok(()) };
        let is_other_build = |own: &Container| {
            let mut meant = self.images.iter().filter(|given| given.is_for(own)).peekable();
            let is_pinned = GivenImage::parse(&own.image).is_some_and(|declared| declared.is_pinned());
            is_pinned
                && meant.peek().is_some()
                && meant.all(|given| in_one_spelling(&given.image) != in_one_spelling(&own.image))
        };
        if expected.job.containers().iter().any(is_other_build) {
            return Err(InvalidOption
                .at(format!("--image: the job {} declares another build of it", expected.job.id)));
        }
        Ok(())
    }
}

impl ReleasedService {
    /// A service that must serve these images in full, after any migration.
    pub fn new(id: ServiceId, images: Vec<GivenImage>) -> Self {
        Self {
            id,
            images,
            revisions: Vec::new(),
            percent: None,
            is_before_traffic: false,
            any_order: false,
            not_before: None,
            variables: BTreeMap::new(),
            ignored_fields: Vec::new(),
            reviewed: None,
        }
    }

    pub fn least_percent(&self) -> u32 {
        self.percent.unwrap_or(100)
    }

    /// What it is held to, as a receipt records it.
    pub fn recorded_rules(&self) -> Rules {
        let mut rules = Rules::default();
        (rules.percent, rules.any_order, rules.not_before) = (self.percent, self.any_order, self.not_before);
        rules.overridden_fields = self.variables.keys().map(|name| child_path("env", name)).collect();
        rules.ignored_fields.clone_from(&self.ignored_fields);
        rules
    }
}

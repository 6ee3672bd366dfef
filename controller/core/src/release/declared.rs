//! A Release's spec, validated into the same value that the flags of `prove` make.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use runwitness_crds::{
    Kind, LocalRef, ReleaseMigration, ReleaseOrder, ReleaseScheduledJob, ReleaseService, ReleaseSpec,
    ReleaseWorkerPool,
};
use serde_json::json;

use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        diagnostic::{Findings, child_path},
        names::{Digest, ObjectName, Place, ResourceName, SourceRevision},
        units, validate,
    },
    deploy::service::ServiceIntent,
    google::{
        evidence::survey::IgnoredFields,
        service::{ServiceId, ServiceKind},
    },
    job::{format, job_set::JobSet},
    source::{
        expectation::{Expectation, Reviewed, ReviewedKind},
        images::GivenImage,
        overrides::{AllowedOverrides, Overrides},
        release::{Migration, Release, ReleasedService, ScheduledJob, Unfit},
        rules::Rules,
    },
};

const MOST_IN_A_LIST: usize = 64;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declared {
    pub migrations: Vec<Migration>,
    pub services: Vec<ReleasedService>,
    pub scheduled_jobs: Vec<ScheduledJob>,
    /// Where the members are that have no full name.
    pub place: Place,
    pub source_revision: Option<SourceRevision>,
    pub not_before: Option<Timestamp>,
    /// Each must be attached before the release is judged.
    pub intents: Vec<IntentRef>,
    pub interval: Duration,
    pub timeout: Duration,
    /// The fields whose images have no digest. Only a file may have such, for `--image` to stand in for.
    pub unpinned: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct IntentRef {
    /// `MigrationJobIntent` or `ServiceIntent`.
    pub kind: Kind,
    pub name: ObjectName,
    /// The position of the migration or the service.
    member: usize,
}

/// Reads one spec, and gathers all that is wrong with it.
struct Reader<'a> {
    spec: &'a ReleaseSpec,
    place: Option<Place>,
    found: Findings,
    full_names: BTreeSet<String>,
    intents: Vec<IntentRef>,
    unpinned: Vec<String>,
}

impl Declared {
    pub fn validate(spec: &ReleaseSpec) -> Result<Self, Problems> {
        let mut found = Findings::default();
        let place = validate::place(&spec.project, &spec.region, &mut found);
        let source_revision =
            spec.source_revision.as_deref().and_then(|text| validate::source_revision(text, &mut found));
        let not_before = spec
            .not_before
            .as_deref()
            .and_then(|text| found.take(units::timestamp(text), InvalidRelease, "notBefore"));
        let interval = validate::interval(&spec.interval, &mut found);
        let timeout = positive_duration(&spec.timeout, "timeout", &mut found);
        let lists =
            [spec.migrations.len(), spec.services.len(), spec.worker_pools.len(), spec.scheduled_jobs.len()];
        let members = "migrations, services, workerPools or scheduledJobs";
        found.expect(lists != [0; 4], InvalidRelease, members, "at least one member");
        found.expect(
            lists.iter().all(|count| *count <= MOST_IN_A_LIST),
            InvalidRelease,
            members,
            "at most 64 in each",
        );

        let mut reader = Reader {
            spec,
            place: place.clone(),
            found,
            full_names: BTreeSet::new(),
            intents: Vec::new(),
            unpinned: Vec::new(),
        };
        reader.image(&spec.image, "image");
        let migrations: Vec<_> =
            spec.migrations.iter().enumerate().filter_map(|(at, it)| reader.migration(at, it)).collect();
        let mut services: Vec<_> = spec
            .services
            .iter()
            .enumerate()
            .filter_map(|(at, it)| reader.service(at, ServiceKind::Service, it))
            .collect();
        services.extend(
            spec.worker_pools
                .iter()
                .enumerate()
                .filter_map(|(at, it)| reader.service(at, ServiceKind::WorkerPool, &as_service(it))),
        );
        let scheduled_jobs = spec
            .scheduled_jobs
            .iter()
            .enumerate()
            .filter_map(|(at, it)| reader.scheduled_job(at, it))
            .collect();
        let Reader { found, intents, unpinned, .. } = reader;
        found.finish(|| {
            Some(Self {
                migrations,
                services,
                scheduled_jobs,
                place: place?,
                source_revision,
                not_before,
                intents,
                interval: interval?,
                timeout: timeout?,
                unpinned,
            })
        })
    }

    /// In a cluster a tag could move under a Release, and no status would be about one build.
    pub fn require_digests(&self) -> Result<(), Problem> {
        if self.unpinned.is_empty() { Ok(()) } else { Err(InvalidImage.at_all(self.unpinned.clone())) }
    }

    /// Holds a migration to its intent. `jobs` is the intent's own bundle.
    pub fn attach_job(&mut self, to: &IntentRef, jobs: &JobSet) -> Result<(), Problem> {
        let (job, migration) =
            (jobs.only_job().ok_or(NoJobs)?, self.migrations.get_mut(to.member).ok_or(Internal)?);
        if job.full_name() != migration.full_name() {
            return Err(to.is_about_another("Job"));
        }
        migration.place = job.place.clone();
        let reviewed = Reviewed::new(ReviewedKind::Intent, &format::render(jobs).digest);
        let mut expected = Expectation::of_bundle(job, reviewed, migration.rules.clone());
        (expected.overrides, expected.allowed) = (migration.overrides.clone(), migration.allowed.clone());
        if self.source_revision.is_some() && expected.source_revision != self.source_revision {
            return Err(to.is_about_another("sourceRevision"));
        }
        migration.reviewed = Some(expected);
        let is_pinned = migration.images.iter().all(GivenImage::is_pinned);
        if is_pinned && migration.require_declared_build().is_err() {
            Err(to.is_about_another("image"))
        } else {
            Ok(())
        }
    }

    pub fn attach_service(&mut self, to: &IntentRef, intent: &ServiceIntent) -> Result<(), Problem> {
        let service = self.services.get_mut(to.member).ok_or(Internal)?;
        if intent.id.full_name() != service.id.full_name() {
            return Err(to.is_about_another("service"));
        }
        if self.source_revision.as_ref().is_some_and(|revision| *revision != intent.source_revision) {
            return Err(to.is_about_another("sourceRevision"));
        }
        service.reviewed = Some(intent.as_reviewed()?);
        Ok(())
    }

    pub fn to_release(&self, ignored: &IgnoredFields) -> Result<Release, Unfit> {
        let Self { mut migrations, mut services, mut scheduled_jobs, not_before, .. } = self.clone();
        for migration in &mut migrations {
            (migration.rules.not_before, migration.rules.ignored_fields) = (not_before, ignored.paths());
            migration.overrides.images.clone_from(&migration.images);
        }
        for service in &mut services {
            service.not_before = if migrations.is_empty() { not_before } else { None };
            service.ignored_fields = ignored.paths();
        }
        scheduled_jobs.iter_mut().for_each(|job| job.not_before = not_before);
        let mut release = Release::new(migrations, services, scheduled_jobs)?;
        release.source_revision.clone_from(&self.source_revision);
        Ok(release)
    }

    /// What a status is about: the spec and its intents, but for the settings of the controller alone.
    pub fn subject(&self, spec: &ReleaseSpec) -> Digest {
        let released =
            ReleaseSpec { interval: String::new(), timeout: String::new(), suspend: false, ..spec.clone() };
        let of_jobs = self.migrations.iter().filter_map(|it| Some(&it.reviewed.as_ref()?.reviewed.digest));
        let of_services =
            self.services.iter().filter_map(|it| Some(&it.reviewed.as_ref()?.reviewed().digest));
        Digest::of(json!([released, of_jobs.chain(of_services).collect::<Vec<_>>()]).to_string().as_bytes())
    }
}

impl IntentRef {
    pub fn is_absent(&self) -> Problem {
        WaitingForIntent.at(format!("{}/{} is absent or not valid", self.kind.name(), self.name))
    }

    fn is_about_another(&self, what: &str) -> Problem {
        WaitingForIntent.at(format!("{}/{} has another {what}", self.kind.name(), self.name))
    }
}

fn as_service(pool: &ReleaseWorkerPool) -> ReleaseService {
    let ReleaseWorkerPool { name, image, percent, revisions, order } = pool.clone();
    ReleaseService { name, image, intent_ref: None, percent, revisions, order }
}

fn positive_duration(text: &str, field: &str, found: &mut Findings) -> Option<Duration> {
    let span = units::duration(text).filter(|span| !span.is_zero());
    found.expect(span.is_some(), InvalidRelease, field, "a duration such as 90m or 25h");
    span
}

impl Reader<'_> {
    fn image(&mut self, text: &str, field: &str) -> Option<GivenImage> {
        let image = self.found.take(
            GivenImage::parse(text).filter(|given| given.container.is_none()),
            InvalidImage,
            field,
        )?;
        self.unpinned.extend((!image.is_pinned()).then(|| field.to_owned()));
        Some(image)
    }

    /// A member's place, its name and its image.
    fn member(
        &mut self,
        field: &str,
        collection: &str,
        name: &str,
        image: Option<&String>,
    ) -> Option<(Place, ResourceName, Vec<GivenImage>)> {
        let image = match image {
            Some(own) => self.image(own, &format!("{field}.image")),
            None => GivenImage::parse(&self.spec.image),
        };
        let (field, short) = (format!("{field}.name"), ResourceName::parse(name));
        let full = Place::of_full_name(name, collection);
        let expected = format!("a name, or projects/PROJECT/locations/REGION/{collection}/NAME");
        self.found.expect(short.is_some() || full.is_some(), InvalidRelease, &field, &expected);
        let (place, name) = full.or(self.place.clone().zip(short))?;
        let is_new = self.full_names.insert(place.resource(&format!("{collection}/{name}")));
        self.found.expect(is_new, InvalidRelease, &field, "each Job, service and worker pool once");
        Some((place, name, vec![image?]))
    }

    fn intent(&mut self, field: &str, kind: Kind, member: usize, reference: Option<&LocalRef>) {
        let name = reference.and_then(|it| {
            self.found.take(ObjectName::parse(&it.name), InvalidLogicalId, &format!("{field}.intentRef.name"))
        });
        self.intents.extend(name.map(|name| IntentRef { kind, name, member }));
    }

    fn migration(&mut self, at: usize, spec: &ReleaseMigration) -> Option<Migration> {
        let field = format!("migrations.{at}");
        self.intent(&field, Kind::MigrationJobIntent, at, spec.intent_ref.as_ref());
        for (name, value) in &spec.variables {
            self.found.require(
                validate::is_setting(name, value),
                InvalidSetting,
                &child_path(&format!("{field}.variables"), name),
            );
        }
        let allowed = AllowedOverrides::parse(&[], &spec.allow_env).ok();
        self.found.expect(
            allowed.is_some(),
            InvalidRelease,
            &format!("{field}.allowEnv"),
            "names, with no values",
        );
        let mut rules = Rules::default();
        rules.allow_only_starters(&spec.started_by);
        let (place, job, images) = self.member(&field, "jobs", &spec.name, spec.image.as_ref())?;
        Some(Migration {
            place,
            job,
            overrides: Overrides {
                args: spec.args.clone(),
                variables: spec.variables.clone(),
                images: images.clone(),
                ..Overrides::default()
            },
            images,
            execution: None,
            allowed: AllowedOverrides { args: spec.allow_args.clone(), ..allowed? },
            rules,
            reviewed: None,
        })
    }

    fn service(&mut self, at: usize, kind: ServiceKind, spec: &ReleaseService) -> Option<ReleasedService> {
        let field = format!("{}.{at}", kind.collection());
        self.intent(&field, Kind::ServiceIntent, at, spec.intent_ref.as_ref());
        let percent = spec
            .percent
            .and_then(|percent| u32::try_from(percent).ok())
            .filter(|percent| (1..=100).contains(percent));
        self.found.expect(
            percent.is_some() == spec.percent.is_some(),
            InvalidRelease,
            &format!("{field}.percent"),
            "1 to 100",
        );
        let revisions: Option<BTreeSet<_>> =
            spec.revisions.iter().map(|name| ResourceName::parse(name)).collect();
        let revisions = self.found.take(revisions, InvalidRelease, &format!("{field}.revisions"));
        let (place, name, images) =
            self.member(&field, kind.collection(), &spec.name, spec.image.as_ref())?;
        Some(ReleasedService {
            percent,
            revisions: revisions?.into_iter().collect(),
            any_order: spec.order == ReleaseOrder::Any,
            ..ReleasedService::new(ServiceId { place, kind, name }, images)
        })
    }

    fn scheduled_job(&mut self, at: usize, spec: &ReleaseScheduledJob) -> Option<ScheduledJob> {
        let field = format!("scheduledJobs.{at}");
        let success_within = spec
            .success_within
            .as_deref()
            .and_then(|text| positive_duration(text, &format!("{field}.successWithin"), &mut self.found));
        let (place, job, images) = self.member(&field, "jobs", &spec.name, spec.image.as_ref())?;
        Some(ScheduledJob { place, job, images, success_within, not_before: None })
    }
}

//! The release that flags name, with the files and the intents that they are held to.

mod owners;
mod refusals;

use std::collections::BTreeSet;

use runwitness_crds::{EvidencePolicy, template::Container};

use super::{ReleaseFiles, ReleaseFlags, ResolvedRelease, Source, as_flags, images_of, names_of};
use crate::{
    Diagnostic::InvalidOption,
    Problem, Problems,
    base::names::{Environment, Place, ResourceName},
    google::{
        evidence::survey::IgnoredFields,
        service::{ServiceId, ServiceKind},
    },
    offline::{
        manifest::Manifests,
        reviewed::{Following, Jobs, Resolved, ReviewedJobs},
    },
    source::{
        asked::Asked,
        expectation::Expectation,
        images::{GivenImage, images_for, replace_images},
        named::Named,
        overrides::variable_names,
        release::{Migration, Release, ReleasedService, ScheduledJob},
        reviewed_service::ReviewedService,
        service_file::KeptService,
    },
};

pub(super) struct Resolver<'a> {
    flags: &'a ReleaseFlags,
    files: &'a ReleaseFiles,
    source: Source,
    ignored: &'a IgnoredFields,
    asked: Asked,
    /// Where the files' members are, if that is one place.
    place_of_files: Option<Place>,
    following: Following,
    notes: Vec<String>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        flags: &'a ReleaseFlags,
        files: &'a ReleaseFiles,
        source: Source,
        ignored: &'a IgnoredFields,
        asked: Asked,
    ) -> Self {
        Self {
            flags,
            files,
            source,
            ignored,
            asked,
            place_of_files: None,
            following: Following::default(),
            notes: Vec::new(),
        }
    }

    pub fn resolve(mut self) -> Result<ResolvedRelease, Problems> {
        let mut reviewed_services = Vec::new();
        let mut job_source = self.files.job.as_ref();
        if let Some(ReviewedJobs::Manifests(manifests)) = job_source {
            reviewed_services = self.intended_services(manifests)?;
            job_source
                .take_if(|_| !reviewed_services.is_empty() && manifests.intents.iter().next().is_none());
        }
        let (mut migrations, other_jobs) = self.reviewed_migrations(job_source)?;

        // A file that names no place is about the one that the Job's file names.
        if let Some(first) = migrations.first() {
            self.asked.default_project = Some(first.place.project.clone());
            self.asked.default_region = Some(first.place.region.clone());
        }
        for bytes in &self.files.services {
            for kept in KeptService::read_all(bytes, &self.asked, self.ignored)? {
                self.notes.extend(kept.notes.iter().cloned());
                reviewed_services.push(kept.into());
            }
        }
        let of_files =
            migrations.iter().map(|it| &it.place).chain(reviewed_services.iter().map(|it| &it.id().place));
        self.place_of_files = one_place(of_files);

        for name in other_jobs {
            migrations.push(self.plain_migration(&name)?);
        }
        let mut services = self.services(reviewed_services)?;
        let scheduled_jobs =
            names_of(&self.flags.scheduled_jobs).into_iter().map(|name| self.scheduled_job(name));
        let scheduled_jobs: Vec<_> = scheduled_jobs.collect::<Result<_, _>>()?;
        refusals::refuse_repeats(&migrations, &services, &scheduled_jobs)?;
        self.name_the_execution(&mut migrations)?;
        self.name_the_revisions(&mut services)?;
        self.share_variables(&mut migrations, &mut services);
        self.refuse_idle_flags(&migrations, &services, &scheduled_jobs)?;
        if migrations.is_empty() {
            services.iter_mut().for_each(|service| service.not_before = self.asked.rules.not_before);
        }

        let mut release = Release::new(migrations, services, scheduled_jobs).map_err(as_flags)?;
        match (self.source, &self.asked.source_revision) {
            (Source::Receipts, Some(_)) => {}
            (Source::Receipts, None) => release.require_images().map_err(|_| {
                InvalidOption.at("--image or --source-revision is needed, to say which release")
            })?,
            (Source::Google, _) => release.require_images().map_err(as_flags)?,
        }
        let environment =
            self.asked.environment.as_ref().and_then(|name| Environment::parse(&name.to_ascii_lowercase()));
        release.source_revision =
            agreed_by_files(&release, |it| &it.source_revision).or(self.asked.source_revision);
        release.environment = agreed_by_files(&release, |it| &it.environment).or(environment);
        Ok(ResolvedRelease { release, following: self.following, notes: self.notes })
    }

    /// A name that is not a full one is of the files' place, or else of `--project` and `--region`.
    fn locate(&self, text: &str, collection: &str, flag: &str) -> Result<(Place, ResourceName), Problem> {
        let Named { place, name } = Named::parse(text, collection, flag, &self.asked)?;
        Ok((
            place.or_else(|| self.place_of_files.clone()).map_or_else(|| self.asked.locate("", ""), Ok)?,
            name,
        ))
    }

    fn scheduled_job(&self, name: &str) -> Result<ScheduledJob, Problem> {
        let (place, job) = self.locate(name, "jobs", "scheduled-job")?;
        let images = images_of(&self.flags.scheduled_jobs, name, &self.asked.images);
        Ok(ScheduledJob { place, job, images, success_within: None, not_before: self.asked.rules.not_before })
    }

    fn images_of_job(&self, name: &str) -> Vec<GivenImage> {
        let of_jobs =
            if self.flags.job_images.is_empty() { &self.asked.images } else { &self.flags.job_images };
        images_of(&self.flags.jobs, name, of_jobs)
    }

    /// The migrations that a file declares, and the names of the Jobs that it lacks.
    fn reviewed_migrations(
        &mut self,
        source: Option<&ReviewedJobs>,
    ) -> Result<(Vec<Migration>, Vec<String>), Problems> {
        let names: Vec<_> = names_of(&self.flags.jobs).into_iter().map(str::to_owned).collect();
        let Some(source) = source else { return Ok((Vec::new(), names)) };
        if names.is_empty() || self.asked.variables.gave("job") {
            return Ok((self.migrations_in(source, None)?, Vec::new()));
        }
        let (mut declared, mut others): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| source.has_job(&short_name_of_job(name)));
        if declared.is_empty() {
            // Reading the file for one of them says what it has instead.
            declared = std::mem::take(&mut others);
        }
        let mut migrations = Vec::new();
        for name in &declared {
            let of_file = self.migrations_in(source, Some(name))?;
            if let Some((place, _)) = Place::of_full_name(name, "jobs")
                && of_file.iter().any(|migration| !migration.place.is(&place))
            {
                return Err(self
                    .asked
                    .refuse("job", "the file has that Job in another project or region")
                    .into());
            }
            migrations.extend(of_file);
        }
        Ok((migrations, others))
    }

    /// The Job of this name, or every Job of the source.
    fn migrations_in(
        &mut self,
        source: &ReviewedJobs,
        name: Option<&str>,
    ) -> Result<Vec<Migration>, Problems> {
        let given = self.images_of_job(name.unwrap_or_default());
        // Manifests pin their images. A given one may be a tag, so it is compared with them once it has a digest.
        let images = if matches!(source, ReviewedJobs::File(_)) { given.clone() } else { Vec::new() };
        let asked = Asked { job: name.map(short_name_of_job), images, ..self.asked.clone() };
        let Resolved { expectations, following, notes } =
            source.resolve(&asked, Jobs::OfRelease, self.ignored)?;
        self.notes.extend(notes);
        self.following.add(following);

        let mut migrations = Vec::new();
        for expected in expectations {
            if self.source == Source::Google && expected.rules.evidence == EvidencePolicy::Strict {
                return Err(InvalidOption
                    .at("-f: the observation asks for Strict evidence, which only observe-execution reads")
                    .into());
            }
            let own = images_for(expected.job.containers(), &given);
            let images = self.given_or_declared(&own, expected.job.containers(), expected.hides_images);
            let mut migration = Migration { images, ..Migration::of_reviewed(expected) };
            migration.overrides.images = own;
            migrations.push(migration);
        }
        Ok(migrations)
    }

    /// With no image given, a file's own are the release's. A placeholder or a hidden value gives none.
    fn given_or_declared(
        &self,
        given: &[GivenImage],
        containers: &[Container],
        are_hidden: bool,
    ) -> Vec<GivenImage> {
        if !given.is_empty() {
            return given.to_vec();
        }
        let is_usable =
            |image: &GivenImage| !are_hidden && (self.source == Source::Google || image.is_pinned());
        let declared =
            containers.iter().map(|container| GivenImage::parse(&container.image).filter(is_usable));
        declared.collect::<Option<_>>().unwrap_or_default()
    }

    fn plain_migration(&self, name: &str) -> Result<Migration, Problem> {
        let (place, job) = self.locate(name, "jobs", "job")?;
        let images = self.images_of_job(name);
        let (mut overrides, mut rules) = (self.asked.overrides.clone(), self.asked.rules.clone());
        overrides.images.clone_from(&images);
        rules.reuse = self.asked.reuse.unwrap_or_default();
        let allowed = self.asked.allowed.clone();
        Ok(Migration { place, job, images, execution: None, overrides, allowed, rules, reviewed: None })
    }

    /// The intents of the services that are asked for. With neither a Job nor a service named, that is all of them.
    fn intended_services(&mut self, manifests: &Manifests) -> Result<Vec<ReviewedService>, Problem> {
        let (asked, has_job) = (&self.asked, !self.flags.jobs.is_empty());
        let (is_all_asked_for, mut services) = (!has_job && asked.services.is_empty(), Vec::new());
        for intent in manifests.services.iter().map(|located| &located.value) {
            let ServiceId { place, name, .. } = &intent.id;
            if !is_all_asked_for && !asked.services.contains(name) {
                self.notes
                    .push(format!("the service {name} is not checked, since --service does not name it"));
                continue;
            }
            asked.agreed("project", &asked.project, Some(place.project.clone()))?;
            asked.agreed("region", &asked.region, Some(place.region.clone()))?;
            asked.agreed("source-revision", &asked.source_revision, Some(intent.source_revision.clone()))?;
            self.notes
                .push(format!("the IAM policy and the foundations of {name} are left to runwitness plan"));
            if !intent.requires.is_empty() {
                if !has_job && manifests.intents.iter().next().is_none() {
                    return Err(InvalidOption
                        .at(format!("-f: {name} requires a migration, so add its manifests or --job")));
                }
                self.notes.push(format!(
                    "{name} is held to this release's Jobs. runwitness plan checks all that it requires"
                ));
            }
            services.push(intent.as_reviewed()?);
        }
        Ok(services)
    }

    /// The services that were reviewed, then any other that is named, and then the worker pools.
    fn services(&self, reviewed: Vec<ReviewedService>) -> Result<Vec<ReleasedService>, Problem> {
        let (mut services, mut of_files) = (Vec::new(), BTreeSet::new());
        for mut reviewed in reviewed {
            let mut id = reviewed.id().clone();
            let spellings = [id.name.to_string(), id.full_name()];
            id.place.number = id.place.number.or_else(|| self.place_of_files.as_ref()?.number.clone());
            let own: Vec<_> =
                spellings.iter().flat_map(|name| images_of(&self.flags.services, name, &[])).collect();
            let given = if own.is_empty() { self.asked.images.clone() } else { own };
            of_files.extend(spellings);
            let images = match &mut reviewed {
                ReviewedService::File(kept) => {
                    let containers = &mut kept.template.containers;
                    let own = images_for(containers, &given);
                    replace_images(containers, &own).map_err(|why| self.asked.refuse("image", why))?;
                    self.given_or_declared(&own, containers, kept.has_sensitive_values)
                }
                ReviewedService::Intent(intended) if given.is_empty() => vec![intended.image.clone()],
                ReviewedService::Intent(_) => given,
            };
            services.push(ReleasedService { reviewed: Some(reviewed), ..ReleasedService::new(id, images) });
        }
        for (kind, flags) in [
            (ServiceKind::Service, &self.flags.services),
            (ServiceKind::WorkerPool, &self.flags.worker_pools),
        ] {
            for text in names_of(flags)
                .into_iter()
                .filter(|text| kind != ServiceKind::Service || !of_files.contains(*text))
            {
                let (place, name) = self.locate(text, kind.collection(), kind.flag())?;
                services.push(ReleasedService::new(
                    ServiceId { place, kind, name },
                    images_of(flags, text, &self.asked.images),
                ));
            }
        }
        for service in &mut services {
            (service.percent, service.any_order) = (self.flags.percent, self.flags.any_order);
            service.is_before_traffic = self.flags.before_traffic;
            service.ignored_fields = self.ignored.paths();
        }
        Ok(services)
    }

    /// Gives each service the values of `--update-env-vars` that its file has a variable for.
    fn share_variables(&self, migrations: &mut [Migration], services: &mut [ReleasedService]) {
        let mut of_services = BTreeSet::new();
        for service in services {
            let Some(ReviewedService::File(kept)) = &service.reviewed else { continue };
            let declared = variable_names(&kept.template.containers);
            let given = self.asked.overrides.variables.iter().filter(|(name, _)| declared.contains(name));
            service.variables = given.map(|(name, value)| (name.clone(), value.clone())).collect();
            of_services.extend(service.variables.keys().cloned());
        }
        migrations.iter_mut().for_each(|migration| migration.overrides.of_services.clone_from(&of_services));
    }
}

fn needs(flag: &str, needed: &str) -> Problem {
    InvalidOption.at(format!("{flag} needs {needed}"))
}

fn one_place<'a>(mut places: impl Iterator<Item = &'a Place>) -> Option<Place> {
    let first = places.next()?;
    places.all(|place| place.is(first)).then(|| first.clone())
}

fn short_name_of_job(text: &str) -> String {
    Place::of_full_name(text, "jobs").map_or_else(|| text.to_owned(), |(_, name)| name.to_string())
}

/// What every reviewed Job says of its release, unless they differ. The digest of each then says it instead.
fn agreed_by_files<T: Clone + PartialEq>(
    release: &Release,
    field: fn(&Expectation) -> &Option<T>,
) -> Option<T> {
    let mut values =
        release.migrations.iter().filter_map(|migration| field(migration.reviewed.as_ref()?).as_ref());
    let first = values.next()?;
    values.all(|other| other == first).then(|| first.clone())
}

//! Builds a `Release` from a command line and its files. Every flag, variable and file goes into it, or is refused.

use std::collections::BTreeSet;

use runwitness_crds::{EvidencePolicy, template::Container};

use super::{
    manifest::Manifests,
    reviewed::{Following, Jobs, Resolved, ReviewedJobs},
};
use crate::{
    Diagnostic::InvalidOption,
    Problem, Problems,
    base::{
        diagnostic::shown,
        image::in_one_spelling,
        names::{Environment, Place, ResourceName},
    },
    google::{evidence::survey::IgnoredFields, service::ServiceId},
    source::{
        asked::{Asked, Variables},
        expectation::Expectation,
        images::{GivenImage, images_for, replace_images},
        kept_file::{Kind, names_in},
        overrides::variable_names,
        release::{Migration, Release, ReleasedService, Unfit},
        reviewed_service::ReviewedService,
        service_file::KeptService,
        wanted_job::WantedJob,
    },
    witness::execution::ExecutionRef,
};

/// The flags of `prove` and `verify-receipt` that describe a release.
#[derive(Default)]
pub struct ReleaseFlags {
    /// Those that other commands have too. Its `job` and `services` are not used.
    pub asked: Asked,
    pub jobs: Vec<MemberFlag>,
    pub services: Vec<MemberFlag>,
    /// The images of each Job that names none, in place of the release's.
    pub job_images: Vec<GivenImage>,
    pub execution: Option<ExecutionRef>,
    pub revisions: Vec<ResourceName>,
    pub percent: Option<u32>,
    pub any_order: bool,
    pub before_traffic: bool,
}

/// `NAME` or `NAME=IMAGE`. A member that is given several times has each of those images.
pub struct MemberFlag {
    pub name: String,
    pub image: Option<GivenImage>,
}

/// The files that ask for the claim `configuration`. There may be none.
#[derive(Default)]
pub struct ReleaseFiles {
    pub job: Option<ReviewedJobs>,
    /// The bytes of each service file.
    pub services: Vec<Vec<u8>>,
}

/// Who is to be asked about the release.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Google,
    /// They can be asked about a commit alone, and no tag of a file is looked up for them.
    Receipts,
}

pub struct ResolvedRelease {
    /// Its images may still have tags.
    pub release: Release,
    pub following: Following,
    /// What the user should know of how the input was taken.
    pub notes: Vec<String>,
}

impl MemberFlag {
    /// An OpenTofu address may have `=` between its brackets.
    pub fn parse(text: &str) -> Option<Self> {
        let after_address = text.rfind(']').unwrap_or(0);
        Some(match text[after_address..].find('=').map(|at| text.split_at(after_address + at)) {
            Some((name, image)) => {
                Self { name: name.to_owned(), image: Some(GivenImage::parse(&image[1..])?) }
            }
            None => Self { name: text.to_owned(), image: None },
        })
    }
}

/// Each name once, in the order given.
fn names_of(members: &[MemberFlag]) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    members.iter().map(|member| member.name.as_str()).filter(|name| seen.insert(*name)).collect()
}

/// A member's own images, or else `others`.
fn images_of(members: &[MemberFlag], name: &str, others: &[GivenImage]) -> Vec<GivenImage> {
    let own: Vec<_> =
        members.iter().filter(|member| member.name == name).filter_map(|it| it.image.clone()).collect();
    if own.is_empty() { others.to_vec() } else { own }
}

impl ReleaseFlags {
    pub fn resolve(
        &self,
        files: &ReleaseFiles,
        source: Source,
        ignored: &IgnoredFields,
    ) -> Result<ResolvedRelease, Problems> {
        self.refuse_weakening_variables(files)?;
        refuse_members_passed_over(files)?;
        let mut asked = self.asked.clone();
        asked.rules.ignored_fields = ignored.paths();
        let service_name = |name| {
            ResourceName::parse(name).ok_or_else(|| asked.refuse("service", "expected a service's name"))
        };
        asked.services = names_of(&self.services).into_iter().map(service_name).collect::<Result<_, _>>()?;
        let (following, notes) = (Following::default(), Vec::new());
        Resolver { flags: self, files, source, ignored, asked, following, notes }.resolve()
    }

    /// As variables, `--job` and `--service` may add a member. They may not give it another image, or choose among
    /// the members of a file.
    fn refuse_weakening_variables(&self, files: &ReleaseFiles) -> Result<(), Problem> {
        let variables = &self.asked.variables;
        let has_image = |members: &[MemberFlag]| members.iter().any(|member| member.image.is_some());
        let named: BTreeSet<_> = names_of(&self.services).into_iter().collect();
        let is_left_out = |name: &str| !named.contains(name);
        let intents = match &files.job {
            Some(ReviewedJobs::Manifests(manifests)) => {
                manifests.services.iter().map(|it| &it.value.id.name).collect()
            }
            _ => Vec::new(),
        };
        let leaves_a_service_out = || {
            intents.iter().any(|name| is_left_out(name))
                || files
                    .services
                    .iter()
                    .flat_map(|file| names_in(file, Kind::Service))
                    .any(|name| is_left_out(&name))
        };
        if variables.gave("service") && (has_image(&self.services) || leaves_a_service_out()) {
            return Err(Variables::refuse_weakening("service"));
        }
        // A Job that is named makes the manifests' services wait to be named too.
        if variables.gave("job") && (has_image(&self.jobs) || (named.is_empty() && !intents.is_empty())) {
            return Err(Variables::refuse_weakening("job"));
        }
        Ok(())
    }
}

/// One file may hold a Job and a service, but each flag reads only its own kind.
fn refuse_members_passed_over(files: &ReleaseFiles) -> Result<(), Problem> {
    let job_file = match &files.job {
        Some(ReviewedJobs::File(bytes)) => Some(bytes),
        _ => None,
    };
    let refuse = |file: &[u8], flag: &str, kind: Kind, what: &str, other_flag: &str| {
        match names_in(file, kind).first() {
        Some(name) => Err(InvalidOption.at(format!(
            "{flag}: the file also has the {what} {}, which would not be checked. Give the file to {other_flag} too",
            shown(name)
        ))),
        None => Ok(()),
    }
    };
    for file in files.services.iter().filter(|file| Some(*file) != job_file) {
        refuse(file, "--service-file", Kind::Job, "Job", "--job-file")?;
    }
    match job_file.filter(|file| !files.services.contains(file)) {
        Some(file) => refuse(file, "--job-file", Kind::Service, "service", "--service-file"),
        None => Ok(()),
    }
}

struct Resolver<'a> {
    flags: &'a ReleaseFlags,
    files: &'a ReleaseFiles,
    source: Source,
    ignored: &'a IgnoredFields,
    asked: Asked,
    following: Following,
    notes: Vec<String>,
}

impl Resolver<'_> {
    fn resolve(mut self) -> Result<ResolvedRelease, Problems> {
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
        let place = one_place(of_files)?.map_or_else(|| self.asked.locate("", ""), Ok)?;

        for name in other_jobs {
            migrations.push(self.plain_migration(name, &place)?);
        }
        let mut services = self.services(reviewed_services, &place)?;
        self.name_the_execution(&mut migrations)?;
        self.name_the_revisions(&mut services)?;
        self.share_variables(&mut migrations, &mut services);
        self.refuse_idle_flags(&migrations, &services)?;
        if migrations.is_empty() {
            services.iter_mut().for_each(|service| service.not_before = self.asked.rules.not_before);
        }

        let mut release = Release::new(migrations, services).map_err(as_flags)?;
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
            names.into_iter().partition(|name| source.has_job(name));
        if declared.is_empty() {
            // Reading the file for one of them says what it has instead.
            declared = std::mem::take(&mut others);
        }
        let mut migrations = Vec::new();
        for name in &declared {
            migrations.extend(self.migrations_in(source, Some(name))?);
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
        let asked = Asked { job: name.map(str::to_owned), images, ..self.asked.clone() };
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

    fn plain_migration(&self, name: String, place: &Place) -> Result<Migration, Problem> {
        let job =
            ResourceName::parse(&name).ok_or_else(|| self.asked.refuse("job", "expected a Job's name"))?;
        let images = self.images_of_job(&name);
        let (mut overrides, mut rules) = (self.asked.overrides.clone(), self.asked.rules.clone());
        overrides.images.clone_from(&images);
        rules.reuse = self.asked.reuse.unwrap_or_default();
        let allowed = self.asked.allowed.clone();
        Ok(Migration {
            place: place.clone(),
            job,
            images,
            execution: None,
            overrides,
            allowed,
            rules,
            reviewed: None,
        })
    }

    /// The intents of the services that are asked for. With neither a Job nor a service named, that is all of them.
    fn intended_services(&mut self, manifests: &Manifests) -> Result<Vec<ReviewedService>, Problem> {
        let (asked, has_job) = (&self.asked, !self.flags.jobs.is_empty());
        let (is_all_asked_for, mut services) = (!has_job && asked.services.is_empty(), Vec::new());
        for intent in manifests.services.iter().map(|located| &located.value) {
            let ServiceId { place, name } = &intent.id;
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

    /// The services that were reviewed, and then any other that is named.
    fn services(
        &self,
        reviewed: Vec<ReviewedService>,
        place: &Place,
    ) -> Result<Vec<ReleasedService>, Problem> {
        let (mut services, mut names) = (Vec::new(), BTreeSet::new());
        for mut reviewed in reviewed {
            let mut id = reviewed.id().clone();
            if !names.insert(id.name.clone()) {
                return Err(InvalidOption.at(format!("the files have the service {} twice", id.name)));
            }
            id.place.number = id.place.number.or_else(|| place.number.clone());
            let given = images_of(&self.flags.services, &id.name, &self.asked.images);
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
        for name in self.asked.services.iter().filter(|name| !names.contains(name)) {
            let id = ServiceId { place: place.clone(), name: name.clone() };
            services
                .push(ReleasedService::new(id, images_of(&self.flags.services, name, &self.asked.images)));
        }
        for service in &mut services {
            (service.percent, service.any_order) = (self.flags.percent, self.flags.any_order);
            service.is_before_traffic = self.flags.before_traffic;
            service.ignored_fields = self.ignored.paths();
        }
        Ok(services)
    }

    fn name_the_execution(&self, migrations: &mut [Migration]) -> Result<(), Problem> {
        let mut jobs = BTreeSet::new();
        for migration in migrations.iter_mut() {
            if !jobs.insert(migration.job.clone()) {
                return Err(self
                    .asked
                    .refuse("job", &format!("{} is named twice, in two ways", migration.job)));
            }
            let named = self.following.execution_of(&migration.job).map(ExecutionRef::Full);
            migration.execution = named.map(|named| named.within(&job_of(migration))).transpose()?;
        }
        let Some(execution) = &self.flags.execution else { return Ok(()) };
        if migrations.is_empty() {
            return Err(needs("--execution", "--job"));
        }
        let names: Vec<_> = migrations.iter().map(|migration| &migration.job).collect();
        let owner = match execution {
            ExecutionRef::Full(full) => names.iter().position(|job| ***job == *full.job()).or(Some(0)),
            ExecutionRef::Short(short) => owner_of(short, &names),
        };
        let migration = &mut migrations
            [owner.ok_or_else(|| self.asked.refuse("execution", "it is of none of these Jobs"))?];
        let execution = execution.within(&job_of(migration))?;
        self.following.require_execution(&migration.job, &execution)?;
        migration.execution = Some(execution);
        Ok(())
    }

    fn name_the_revisions(&self, services: &mut [ReleasedService]) -> Result<(), Problem> {
        for revision in &self.flags.revisions {
            if services.is_empty() {
                return Err(needs("--revision", "--service"));
            }
            let names: Vec<_> = services.iter().map(|service| &service.id.name).collect();
            let not_theirs =
                || self.asked.refuse("revision", &format!("{revision} is of none of these services"));
            let revisions = &mut services[owner_of(revision, &names).ok_or_else(not_theirs)?].revisions;
            if !revisions.contains(revision) {
                revisions.push(revision.clone());
            }
        }
        Ok(())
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

    /// Refuses each flag that would have no effect.
    fn refuse_idle_flags(
        &self,
        migrations: &[Migration],
        services: &[ReleasedService],
    ) -> Result<(), Problem> {
        let (flags, Asked { overrides, allowed, rules, .. }) = (self.flags, &self.asked);
        let is_of_a_service =
            |name: &String| services.iter().any(|service| service.variables.contains_key(name));
        let of_jobs = [
            ("--job-image", !flags.job_images.is_empty()),
            ("--started-by", !rules.allows_starter("")),
            ("--args", overrides.args.is_some()),
            ("--tasks", overrides.tasks.is_some()),
            ("--task-timeout", overrides.timeout.is_some()),
            (
                "--update-env-vars, for a variable that no service file has,",
                !overrides.variables.keys().all(is_of_a_service),
            ),
            ("--allow-args", !allowed.args.is_empty()),
            ("--allow-env", !allowed.variables.is_empty()),
            ("--reuse", self.asked.reuse.is_some()),
            ("--strict", rules.evidence == EvidencePolicy::Strict),
        ];
        let of_services =
            [("--percent", flags.percent.is_some()), ("--before-traffic", flags.before_traffic)];
        if migrations.is_empty() && services.is_empty() {
            return Ok(());
        }
        if let Some((flag, _)) = of_jobs.iter().find(|(_, is_given)| *is_given && migrations.is_empty()) {
            return Err(needs(flag, "--job"));
        }
        if let Some((flag, _)) = of_services.iter().find(|(_, is_given)| *is_given && services.is_empty()) {
            return Err(needs(flag, "--service"));
        }
        if flags.before_traffic && flags.percent.is_some() {
            return Err(self.asked.refuse("percent", "--before-traffic asks for no traffic"));
        }
        let of_members = migrations.iter().map(|it| &it.images).chain(services.iter().map(|it| &it.images));
        let used: BTreeSet<_> = of_members.flatten().map(|given| in_one_spelling(&given.image)).collect();
        let own_images =
            |members: &[MemberFlag]| members.iter().filter_map(|it| it.image.clone()).collect::<Vec<_>>();
        for (flag, images) in [
            ("image", &self.asked.images),
            ("job-image", &flags.job_images),
            ("job", &own_images(&flags.jobs)),
            ("service", &own_images(&flags.services)),
        ] {
            if let Some(idle) = images.iter().find(|given| !used.contains(&in_one_spelling(&given.image))) {
                let why = format!(
                    "no Job or service is to have {}, since each names or declares other images",
                    idle.image
                );
                return Err(self.asked.refuse(flag, &why));
            }
        }
        Ok(())
    }
}

fn needs(flag: &str, needed: &str) -> Problem {
    InvalidOption.at(format!("{flag} needs {needed}"))
}

fn as_flags(unfit: Unfit) -> Problem {
    InvalidOption.at(match unfit {
        Unfit::NoMember => "give --job, --service, or both",
        Unfit::NoImage => "--image is needed, to say which release. A placeholder or a sensitive value in a file does not say",
        Unfit::LatestWithoutNotBefore => {
            "--image: with the tag latest, or with no tag, an old build would pass. Give the digest, or add --execution or --not-before"
        }
    })
}

/// Which of several Jobs or services an execution or a revision is of. Google names each after its parent.
fn owner_of(child: &str, parents: &[&ResourceName]) -> Option<usize> {
    let is_parent = |at: &usize| parents.len() == 1 || child.starts_with(&format!("{}-", parents[*at]));
    (0..parents.len()).filter(is_parent).max_by_key(|at| parents[*at].len())
}

fn one_place<'a>(mut places: impl Iterator<Item = &'a Place>) -> Result<Option<Place>, Problem> {
    let Some(first) = places.next() else { return Ok(None) };
    if places.any(|place| (&place.project, &place.region) != (&first.project, &first.region)) {
        return Err(InvalidOption.at("the files are about different projects or regions"));
    }
    Ok(Some(first.clone()))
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

/// Only its name and its place count.
fn job_of(migration: &Migration) -> WantedJob {
    WantedJob::new(migration.place.clone(), migration.job.clone(), Default::default())
}

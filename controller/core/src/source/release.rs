//! What `prove` expects of a whole release. Every flag, variable and file goes into it, or is refused.

use runwitness_crds::template::Container;

use super::{
    asked::Asked,
    expectation::Expectation,
    images::{GivenImage, ResolvedTag, pin_all, replace_images},
    overrides::Overrides,
    reviewed_service::ReviewedService,
    rules::Rules,
};
use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::{
        image::{ImageRef, Version, in_one_spelling},
        names::{Environment, ExecutionName, Place, ResourceName, SourceRevision},
    },
    google::{
        recording::{Halt, Recording},
        service::ServiceId,
    },
};

/// It has a migration, a service, or both.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExpectedRelease {
    pub place: Place,
    pub migration: Option<ExpectedMigration>,
    pub services: Vec<ExpectedService>,
    /// Those that flags gave. Each must have run, or serve.
    pub images: Vec<GivenImage>,
    pub overrides: Overrides,
    pub source_revision: Option<SourceRevision>,
    pub environment: Option<Environment>,
    pub rules: Rules,
}

#[derive(Clone, Debug)]
pub struct ExpectedMigration {
    pub job: ResourceName,
    /// A run must have one of these, and no other build of any.
    pub images: Vec<GivenImage>,
    pub execution: Option<ExecutionName>,
    pub reviewed: Option<Expectation>,
}

#[derive(Clone, Debug)]
pub struct ExpectedService {
    pub id: ServiceId,
    /// A revision must have one of these, and no other build of any.
    pub images: Vec<GivenImage>,
    pub reviewed: Option<ReviewedService>,
}

impl ExpectedService {
    /// The services that are asked for, each with what was reviewed of it. With none asked for, those that were reviewed.
    pub fn resolve_all(
        reviewed: Vec<ReviewedService>,
        place: &Place,
        asked: &Asked,
    ) -> Result<Vec<Self>, Problem> {
        let mut services: Vec<Self> = Vec::new();
        for mut reviewed in reviewed {
            let mut id = reviewed.id().clone();
            if (&id.place.project, &id.place.region) != (&place.project, &place.region) {
                return Err(InvalidOption.at("the files are about different projects or regions"));
            }
            if services.iter().any(|other| other.id.name == id.name) {
                return Err(InvalidOption.at(format!("the files have the service {} twice", id.name)));
            }
            id.place.number = id.place.number.or_else(|| place.number.clone());
            let images = match &mut reviewed {
                ReviewedService::File(kept) => {
                    let containers = &mut kept.template.containers;
                    let own = images_for(containers, &asked.images);
                    replace_images(containers, &own).map_err(|why| asked.refuse("image", why))?;
                    given_or_declared(&asked.images, containers, kept.has_sensitive_values)?
                }
                ReviewedService::Intent(intended) if asked.images.is_empty() => vec![intended.image.clone()],
                ReviewedService::Intent(_) => asked.images.clone(),
            };
            services.push(Self { id, images, reviewed: Some(reviewed) });
        }
        for name in &asked.services {
            if services.iter().all(|service| service.id.name != *name) {
                let id = ServiceId { place: place.clone(), name: name.clone() };
                services.push(Self { id, images: asked.images.clone(), reviewed: None });
            }
        }
        Ok(services)
    }
}

/// Those of a release's images that belong to these containers. If none does, they stand for a placeholder.
pub fn images_for(containers: &[Container], given: &[GivenImage]) -> Vec<GivenImage> {
    let mut own = given.to_vec();
    own.retain(|image| containers.iter().any(|container| image.is_for(container)));
    if own.is_empty() { given.to_vec() } else { own }
}

/// With no image given, a file's own are the release's.
pub fn given_or_declared(
    given: &[GivenImage],
    containers: &[Container],
    are_hidden: bool,
) -> Result<Vec<GivenImage>, Problem> {
    if !given.is_empty() {
        return Ok(given.to_vec());
    }
    let declared: Option<_> =
        containers.iter().map(|container| GivenImage::parse(&container.image)).collect();
    match declared {
        Some(declared) if !are_hidden => Ok(declared),
        _ => {
            Err(InvalidOption.at("--image is needed, since the file has a placeholder or a sensitive value"))
        }
    }
}

impl ExpectedRelease {
    pub(crate) fn new(
        place: Place,
        migration: Option<ExpectedMigration>,
        services: Vec<ExpectedService>,
        asked: &Asked,
    ) -> Result<Self, Problem> {
        let reviewed = migration.as_ref().and_then(|migration| migration.reviewed.as_ref());
        let environment =
            asked.environment.as_ref().and_then(|name| Environment::parse(&name.to_ascii_lowercase()));
        let release = Self {
            place,
            images: [&asked.images[..], &asked.job_images].concat(),
            overrides: asked.overrides.clone(),
            source_revision: reviewed
                .map_or_else(|| asked.source_revision.clone(), |it| it.source_revision.clone()),
            environment: reviewed.map_or(environment, |it| it.environment.clone()),
            rules: reviewed.map_or_else(|| asked.rules.clone(), |it| it.rules.clone()),
            migration,
            services,
        };
        release.check(asked).map(|()| release)
    }

    /// Refuses a release that could pass for another, and each flag that would have no effect.
    fn check(&self, asked: &Asked) -> Result<(), Problem> {
        if self.migration.is_none() && self.services.is_empty() {
            return Err(InvalidOption.at("give --job, --service, or both"));
        }
        let job_images = self.migration.iter().map(|migration| &migration.images);
        if job_images.chain(self.services.iter().map(|service| &service.images)).any(Vec::is_empty) {
            return Err(InvalidOption.at("--image is needed, to say which release"));
        }
        if self.services.is_empty() && self.rules.percent.is_some() {
            return Err(asked.refuse("percent", "it goes only with --service"));
        }
        if self.services.is_empty() && !asked.images.is_empty() && !asked.job_images.is_empty() {
            return Err(asked.refuse("image", "the Job has --job-image, so give --service too"));
        }
        let Some(migration) = &self.migration else { return self.check_without_job(asked) };
        let is_latest = |given: &GivenImage| {
            ImageRef::parse(&given.image).is_some_and(|it| it.version == Version::Tag("latest".into()))
        };
        if migration.images.iter().any(is_latest)
            && migration.execution.is_none()
            && self.rules.not_before.is_none()
        {
            return Err(InvalidOption.at(
                "--image: with the tag latest, an old build would pass. Give the digest, or add --execution or --not-before",
            ));
        }
        Ok(())
    }

    fn check_without_job(&self, asked: &Asked) -> Result<(), Problem> {
        let mut containers = Vec::new();
        for service in &self.services {
            if let Some(ReviewedService::File(kept)) = &service.reviewed {
                containers.extend(&kept.template.containers);
            }
        }
        for (flags, is_given) in [
            ("--job-image", !asked.job_images.is_empty()),
            ("--not-before", self.rules.not_before.is_some()),
            ("--started-by", !self.rules.allows_starter("")),
            (
                "an override, but for a variable of the service file,",
                !self.overrides.are_variables_of(&containers),
            ),
        ] {
            if is_given {
                return Err(InvalidOption.at(format!("{flags} goes only with --job")));
            }
        }
        Ok(())
    }

    pub fn asks_order(&self) -> bool {
        self.migration.is_some() && !self.rules.any_order
    }

    /// The same, with each tag replaced by its present digest. It gives the tags that only a file has, too.
    pub fn pinned(&self, recording: &Recording) -> Result<(Self, Vec<ResolvedTag>), Halt> {
        let (mut pinned, mut resolved) = (self.clone(), Vec::new());
        let Self { place, migration, services, images, .. } = &mut pinned;
        let lists =
            migration.iter_mut().map(|it| &mut it.images).chain(services.iter_mut().map(|it| &mut it.images));
        GivenImage::pin_all(lists.chain([images]).flatten(), place, recording)?;

        if let Some(ExpectedMigration { images, reviewed: Some(expected), .. }) = migration {
            let tags;
            (*expected, tags) = expected.pinned(recording)?;
            if !expected.hides_images {
                resolved.extend(tags);
            }
            let is_other = |given: &GivenImage, own: &Container| {
                given.is_for(own) && in_one_spelling(&own.image) != in_one_spelling(&given.image)
            };
            let containers = expected.job.containers();
            if images.iter().any(|given| containers.iter().any(|own| is_other(given, own)))
                && !self.images.is_empty()
            {
                return Err(InvalidOption
                    .at(format!("--image: the job {} declares another build of it", expected.job.id))
                    .into());
            }
        }
        for service in services {
            let Some(ReviewedService::File(kept)) = &mut service.reviewed else { continue };
            let tags = pin_all(&mut kept.template.containers, place, recording)?;
            if !kept.has_sensitive_values {
                resolved.extend(tags);
            }
        }
        resolved.retain(|tag| pinned.images.iter().all(|given| !given.image.ends_with(&tag.digest)));
        Ok((pinned, resolved))
    }

    /// Every image of the release, once. A service's come first.
    pub fn all_images(&self) -> Vec<&str> {
        let of_services = self.services.iter().flat_map(|service| &service.images);
        let mut all = Vec::new();
        for given in of_services.chain(self.migration.iter().flat_map(|migration| &migration.images)) {
            if !all.contains(&given.image.as_str()) {
                all.push(&given.image);
            }
        }
        all
    }
}

//! Resolves what the command line of `prove` names into one expectation.

use runwitness_crds::EvidencePolicy;

use super::{
    manifest::Manifests,
    reviewed::{Following, Jobs, Resolved, ReviewedJobs},
};
use crate::{
    Diagnostic::InvalidOption,
    Problem, Problems,
    base::names::ResourceName,
    google::{evidence::survey::IgnoredFields, service::ServiceId},
    source::{
        asked::Asked,
        expectation::Expectation,
        job_file::KeptJob,
        release::{ExpectedMigration, ExpectedRelease, ExpectedService, given_or_declared, images_for},
        reviewed_service::ReviewedService,
        service_file::KeptService,
        wanted_job::WantedJob,
    },
    witness::execution::ExecutionRef,
};

/// The files that ask for the claim `configuration`. There may be none.
pub struct ReleaseFiles {
    pub job: Option<ReviewedJobs>,
    /// The bytes of each service file.
    pub services: Vec<Vec<u8>>,
}

pub struct ResolvedRelease {
    /// Its images may still have tags.
    pub release: ExpectedRelease,
    pub following: Following,
    /// What the user should know of how the input was taken.
    pub notes: Vec<String>,
}

impl ReleaseFiles {
    pub fn resolve(
        &self,
        asked: &Asked,
        execution: Option<&ExecutionRef>,
        ignored: &IgnoredFields,
    ) -> Result<ResolvedRelease, Problems> {
        let mut asked = asked.clone();
        asked.rules.ignored_fields = ignored.paths();
        let job_images = asked.of_the_job().images;
        let manifests = match &self.job {
            Some(ReviewedJobs::Manifests(manifests)) => Some(&**manifests),
            Some(ReviewedJobs::Bundle(..) | ReviewedJobs::File(_)) | None => None,
        };
        let mut notes = Vec::new();
        let mut services = Vec::new();
        if let Some(manifests) = manifests {
            services = intended_services(manifests, &asked, &mut notes)?;
        }
        let has_only_services =
            !services.is_empty() && manifests.is_some_and(|it| it.intents.iter().next().is_none());
        let (reviewed, following) = match &self.job {
            Some(source) if !has_only_services => {
                resolve_job(source, asked.of_the_job(), ignored, &mut notes)?
            }
            _ => (None, Following::default()),
        };

        // A file that names no place is about the one that the Job's file names.
        if let Some(expected) = &reviewed {
            asked.default_project = Some(expected.job.place.project.clone());
            asked.default_region = Some(expected.job.place.region.clone());
        }
        for bytes in &self.services {
            for kept in KeptService::read_all(bytes, &asked, ignored)? {
                notes.extend(kept.notes.iter().cloned());
                services.push(kept.into());
            }
        }
        let of_files = reviewed
            .iter()
            .map(|expected| &expected.job.place)
            .chain(services.iter().map(|it| &it.id().place))
            .next();
        let place = of_files.cloned().map_or_else(|| asked.locate("", ""), Ok)?;
        let services = ExpectedService::resolve_all(services, &place, &asked)?;

        let job = match (&reviewed, &asked.job) {
            (Some(expected), _) => Some(expected.job.clone()),
            (None, Some(name)) => {
                let name =
                    ResourceName::parse(name).ok_or_else(|| asked.refuse("job", "expected a Job's name"))?;
                Some(WantedJob::new(place.clone(), name, Default::default()))
            }
            (None, None) if execution.is_some() => {
                return Err(InvalidOption.at("--execution goes only with --job").into());
            }
            (None, None) => None,
        };
        let mut migration = None;
        if let Some(job) = job {
            let execution = execution.map(|execution| execution.within(&job)).transpose()?;
            execution.iter().try_for_each(|execution| following.require_execution(execution))?;
            let are_hidden = reviewed.as_ref().is_some_and(|expected| expected.hides_images);
            migration = Some(ExpectedMigration {
                images: given_or_declared(&job_images, job.containers(), are_hidden)?,
                job: job.name,
                execution: execution.or_else(|| following.execution()),
                reviewed,
            });
        }
        Ok(ResolvedRelease {
            release: ExpectedRelease::new(place, migration, services, &asked)?,
            following,
            notes,
        })
    }
}

/// The intents of the services that are asked for. With neither a Job nor a service named, that is all of them.
fn intended_services(
    manifests: &Manifests,
    asked: &Asked,
    notes: &mut Vec<String>,
) -> Result<Vec<ReviewedService>, Problem> {
    let (is_all_asked_for, mut services) = (asked.job.is_none() && asked.services.is_empty(), Vec::new());
    for intent in manifests.services.iter().map(|located| &located.value) {
        let ServiceId { place, name } = &intent.id;
        if !is_all_asked_for && !asked.services.contains(name) {
            notes.push(format!("the service {name} is not checked, since --service does not name it"));
            continue;
        }
        asked.agreed("project", &asked.project, Some(place.project.clone()))?;
        asked.agreed("region", &asked.region, Some(place.region.clone()))?;
        asked.agreed("source-revision", &asked.source_revision, Some(intent.source_revision.clone()))?;
        notes.push(format!("the IAM policy and the foundations of {name} are left to runwitness plan"));
        if !intent.requires.is_empty() {
            if asked.job.is_none() && manifests.intents.iter().next().is_none() {
                return Err(InvalidOption
                    .at(format!("-f: {name} requires a migration, so add its manifests or --job")));
            }
            notes
                .push(format!("{name} is held to this one Job. runwitness plan checks all that it requires"));
        }
        services.push(intent.as_reviewed()?);
    }
    Ok(services)
}

fn resolve_job(
    source: &ReviewedJobs,
    mut asked: Asked,
    ignored: &IgnoredFields,
    notes: &mut Vec<String>,
) -> Result<(Option<Expectation>, Following), Problems> {
    let given = std::mem::take(&mut asked.images);
    // Manifests pin their images. A given one may be a tag, so it is compared with them once it has a digest.
    if let ReviewedJobs::File(bytes) = source {
        asked.images =
            images_for(&KeptJob::read(bytes, &asked, ignored)?.job().template.template.containers, &given);
    }
    let Resolved { mut expectations, following, notes: of_job } =
        source.resolve(&asked, Jobs::One, ignored)?;
    notes.extend(of_job);
    let expected = expectations.pop();
    if expected.as_ref().is_some_and(|expected| expected.rules.evidence == EvidencePolicy::Strict) {
        return Err(InvalidOption
            .at("-f: the observation asks for Strict evidence, which only observe-execution reads")
            .into());
    }
    Ok((expected, following))
}

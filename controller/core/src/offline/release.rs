//! Resolves what the command line of `prove` names into one expectation.

use runwitness_crds::EvidencePolicy;

use super::reviewed::{Following, Jobs, Resolved, ReviewedJobs};
use crate::{
    Diagnostic::InvalidOption,
    Problems,
    base::names::ResourceName,
    google::evidence::survey::IgnoredFields,
    source::{
        asked::Asked,
        expectation::Expectation,
        job_file::KeptJob,
        release::{ExpectedMigration, ExpectedRelease, ExpectedService, given_or_declared, images_for},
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
        let (reviewed, following, mut notes) = match &self.job {
            Some(source) => resolve_job(source, asked.of_the_job(), ignored)?,
            None => (None, Following::default(), Vec::new()),
        };

        // A file that names no place is about the one that the Job's file names.
        if let Some(expected) = &reviewed {
            asked.default_project = Some(expected.job.place.project.clone());
            asked.default_region = Some(expected.job.place.region.clone());
        }
        let mut kept = Vec::new();
        for bytes in &self.services {
            kept.extend(KeptService::read_all(bytes, &asked, ignored)?);
        }
        notes.extend(kept.iter().flat_map(|service| service.notes.iter().cloned()));
        let of_files = reviewed
            .iter()
            .map(|expected| &expected.job.place)
            .chain(kept.iter().map(|it| &it.id.place))
            .next();
        let place = of_files.cloned().map_or_else(|| asked.locate("", ""), Ok)?;
        let services = ExpectedService::resolve_all(kept, &place, &asked)?;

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

fn resolve_job(
    source: &ReviewedJobs,
    mut asked: Asked,
    ignored: &IgnoredFields,
) -> Result<(Option<Expectation>, Following, Vec<String>), Problems> {
    let given = std::mem::take(&mut asked.images);
    // Manifests pin their images. A given one may be a tag, so it is compared with them once it has a digest.
    if let ReviewedJobs::File(bytes) = source {
        asked.images =
            images_for(&KeptJob::read(bytes, &asked, ignored)?.job().template.template.containers, &given);
    }
    let Resolved { mut expectations, following, mut notes } = source.resolve(&asked, Jobs::One, ignored)?;
    if matches!(source, ReviewedJobs::Manifests(manifests) if manifests.services.iter().next().is_some()) {
        notes.push("-f gives only the Job's configuration. runwitness plan compares a ServiceIntent".into());
    }
    let expected = expectations.pop();
    if expected.as_ref().is_some_and(|expected| expected.rules.evidence == EvidencePolicy::Strict) {
        return Err(InvalidOption
            .at("-f: the observation asks for Strict evidence, which only observe-execution reads")
            .into());
    }
    Ok((expected, following, notes))
}

//! What a gate expects of one Job. Every flag, variable and file goes into it, or is refused.

use runwitness_crds::template::Container;
use serde::{Deserialize, Serialize};

use super::{
    asked::Asked,
    images::{ResolvedTag, pin_all, replace_images},
    job_file::KeptJob,
    kept_file::Form,
    overrides::{AllowedOverrides, Overrides},
    rules::Rules,
    wanted_job::{ENVIRONMENT_LABEL, WantedJob},
};
use crate::{
    Problem,
    base::{
        image::in_one_spelling,
        names::{Digest, Environment, SourceRevision},
    },
    google::recording::{Halt, Recording},
};

/// What was reviewed, and the hash that names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reviewed {
    pub kind: ReviewedKind,
    pub digest: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewedKind {
    Bundle,
    /// Manifests. The digest is that of the bundle which a Job's render, or of all that a service's declare.
    Intent,
    File,
    Description,
    Plan,
}

impl Reviewed {
    pub fn new(kind: ReviewedKind, digest: &Digest) -> Self {
        Self { kind, digest: digest.to_string() }
    }

    pub fn file(form: &Form, digest: &Digest) -> Result<Self, Problem> {
        form.require_reviewed()?;
        let kind = match form {
            Form::Written => ReviewedKind::File,
            Form::Described => ReviewedKind::Description,
            Form::Plan | Form::CopyOfLive { .. } => ReviewedKind::Plan,
        };
        Ok(Self::new(kind, digest))
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expectation {
    /// The place, the name, the images and the configuration, with no override.
    pub job: WantedJob,
    pub overrides: Overrides,
    pub allowed: AllowedOverrides,
    pub reviewed: Reviewed,
    pub source_revision: Option<SourceRevision>,
    pub environment: Option<Environment>,
    pub rules: Rules,
    /// OpenTofu marks an image, or a block that may hold one, as sensitive. So none is printed or recorded.
    pub hides_images: bool,
}

impl Expectation {
    /// A Job of a bundle, with no command line beside it.
    pub fn of_bundle(job: WantedJob, reviewed: Reviewed, rules: Rules) -> Self {
        Self {
            source_revision: job.source_revision().and_then(SourceRevision::parse),
            environment: job.provenance.get(ENVIRONMENT_LABEL).and_then(|label| Environment::parse(label)),
            job,
            overrides: Overrides::default(),
            allowed: AllowedOverrides::default(),
            reviewed,
            rules,
            hides_images: false,
        }
    }

    /// A Job of a bundle or of manifests. These say everything, so what is asked can only agree with them.
    pub fn of_declared(mut job: WantedJob, reviewed: Reviewed, asked: &Asked) -> Result<Self, Problem> {
        asked.agreed("project", &asked.project, Some(job.place.project.clone()))?;
        asked.agreed("region", &asked.region, Some(job.place.region.clone()))?;
        job.place.number = asked.agreed("project-number", &asked.number, job.place.number.take())?;
        for given in &asked.images {
            let is_other =
                |container: &Container| in_one_spelling(&container.image) != in_one_spelling(&given.image);
            if job.containers().iter().any(|container| given.is_for(container) && is_other(container)) {
                return Err(
                    asked.refuse("image", &format!("the job {} declares another build of it", job.id))
                );
            }
        }
        Self::new(job, reviewed, asked)
    }

    /// The Job of a job file, with the images that were asked for. Any tag is still to be pinned.
    pub fn of_file(kept: &KeptJob, file: &Digest, asked: &Asked) -> Result<Self, Problem> {
        let reviewed = Reviewed::file(&kept.form, file)?;
        let ((place, name), mut job) = (kept.locate(asked)?, kept.job().clone());
        replace_images(&mut job.template.template.containers, &asked.images)
            .map_err(|why| asked.refuse("image", why))?;
        let hides_images =
            kept.sensitive.iter().any(|path| path.ends_with("image") || !path.contains("containers."));
        let mut wanted = WantedJob::new(place, name, job);
        wanted.leaves_parallelism = kept.described.leaves_parallelism;
        Ok(Self { hides_images, ..Self::new(wanted, reviewed, asked)? })
    }

    fn new(job: WantedJob, reviewed: Reviewed, asked: &Asked) -> Result<Self, Problem> {
        // A label is in lowercase, and so is a service's stage.
        let environment =
            asked.environment.as_ref().and_then(|name| Environment::parse(&name.to_ascii_lowercase()));
        let mut rules = asked.rules.clone();
        rules.reuse = asked.reuse.unwrap_or_default();
        let own = Self::of_bundle(job, reviewed, rules);
        Ok(Self {
            source_revision: asked.agreed(
                "source-revision",
                &asked.source_revision,
                own.source_revision.clone(),
            )?,
            environment: asked.agreed("environment", &environment, own.environment.clone())?,
            overrides: Overrides { images: asked.images.clone(), ..asked.overrides.clone() },
            allowed: asked.allowed.clone(),
            ..own
        })
    }

    /// Its rules and overrides, as a receipt records them.
    pub fn recorded_rules(&self) -> Rules {
        self.overrides.recorded_in(&self.allowed.recorded_in(&self.rules))
    }

    /// The same, with each tag replaced by its present digest.
    pub fn pinned(&self, recording: &Recording) -> Result<(Self, Vec<ResolvedTag>), Halt> {
        let mut pinned = self.clone();
        let resolved = pin_all(&mut pinned.job.job.template.template.containers, &self.job.place, recording)?;
        Ok((pinned, resolved))
    }
}

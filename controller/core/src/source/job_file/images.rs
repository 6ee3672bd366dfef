//! Gives each image of a kept Job the digest that an execution must show.

use runwitness_crds::template::Job;

use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::{
        image::ImageRef,
        names::{Image, Place},
    },
    google::{
        compare::container_path,
        image_index,
        recording::{NotRead, Recording},
    },
};

/// A tag that the registry was asked about.
pub struct ResolvedTag {
    pub path: String,
    pub digest: String,
}

/// Replaces each image that is of the repository of one of `given`.
pub fn replace_images(job: &mut Job, given: &[Image]) -> Result<(), Problem> {
    let repository_of = |image: &str| ImageRef::parse(image).map(|parsed| parsed.repository);
    for (position, replacement) in given.iter().enumerate() {
        let repository = repository_of(replacement);
        if given[..position].iter().any(|earlier| repository_of(earlier) == repository) {
            return Err(InvalidOption.at("--image: a repository is given twice"));
        }
        let mut is_used = false;
        for container in &mut job.template.template.containers {
            if repository_of(&container.image) == repository {
                container.image = replacement.to_string();
                is_used = true;
            }
        }
        if !is_used {
            return Err(InvalidOption.at("--image: the Job has no image of this repository"));
        }
    }
    Ok(())
}

/// The Job with every tag replaced by its present digest.
pub fn pin_images(
    job: &Job,
    place: &Place,
    recording: &Recording,
) -> Result<Result<(Job, Vec<ResolvedTag>), Problem>, NotRead> {
    let (mut job, mut resolved) = (job.clone(), Vec::new());
    for (position, container) in job.template.template.containers.iter_mut().enumerate() {
        if Image::parse(&container.image).is_some() {
            continue;
        }
        let path = format!("{}.image", container_path(position, container));
        container.image = match image_index::pinned(&container.image, place, recording) {
            Ok(pinned) => pinned,
            Err(halt) => {
                return Ok(Err(halt
                    .into_problem()?
                    .diagnostic
                    .at(format!("{path}: give its digest with --image"))));
            }
        };
        let digest = container.image.rsplit('@').next().unwrap_or_default().to_owned();
        resolved.push(ResolvedTag { path, digest });
    }
    Ok(Ok((job, resolved)))
}

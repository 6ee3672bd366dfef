//! `adopt`, for a service.

use runwitness_core::{
    Problems,
    base::yaml,
    deploy::adopt::{Adopted, Existing, Options},
};
use runwitness_crds::template::Job;
use serde_json::json;

use crate::{
    cli::{
        Exit, Outcome, Output,
        jobs::{JobFileArgs, pin_tags},
    },
    google::Reader,
};

pub async fn run(
    mut existing: Existing,
    options: &Options,
    file: &JobFileArgs,
    reader: &Reader,
    out: &Output,
) -> Outcome {
    let mut problems = existing.unprintable(&options.not_secret);
    // Containers are pinned as a Job's are.
    let mut holder = Job::default();
    holder.template.template.containers.clone_from(&existing.template.containers);
    match pin_tags(&file.with_given_images(&holder)?, &existing.id.place, false, reader, out).await {
        Ok(pinned) => existing.template.containers = pinned.template.template.containers,
        Err(problem) => problems.push(problem),
    }
    if let Some(problems) = Problems::of(problems) {
        return Err(problems.into());
    }

    let Adopted { manifest, undeclared } = existing.adopt(options, &reader.google.ignored)?;
    if let Some(undeclared) = undeclared {
        out.note(format_args!("warning: {undeclared}"));
    }
    if existing.is_public.is_none() {
        out.note(
            "note: a description does not show who may call the service. If anyone may, set service.public.",
        );
        out.note(format_args!(
            "note: the project is taken to be {}. If not, pass --project.",
            existing.id.place.project
        ));
    }
    out.result(yaml::write(&manifest), json!({"manifests": [manifest]}))?;
    Ok(Exit::Yes)
}

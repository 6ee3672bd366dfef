//! `adopt`, for a service.

use runwitness_core::{
    Problems,
    base::yaml,
    deploy::adopt::{Adopted, Existing, Options},
    source::{asked::Asked, images::replace_images},
};
use serde_json::json;

use crate::{
    cli::{Exit, Outcome, Output, jobs::pin_tags},
    google::Reader,
};

pub async fn run(
    mut existing: Existing,
    options: &Options,
    asked: &Asked,
    reader: &Reader,
    out: &Output,
) -> Outcome {
    let mut problems = existing.unprintable(&options.not_secret);
    let containers = &mut existing.template.containers;
    replace_images(containers, &asked.images).map_err(|why| asked.refuse("image", why))?;
    problems.extend(pin_tags(containers, &existing.id.place, false, reader, out).await.err());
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
    out.document(&yaml::write(&manifest), json!({"manifests": [manifest]}))?;
    Ok(Exit::Yes)
}

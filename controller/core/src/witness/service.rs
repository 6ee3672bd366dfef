//! What a service shows of itself, whoever deployed it.

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        image::ImageRef,
        names::{Digest, Place},
    },
    google::{
        evidence::survey::{IgnoredFields, Reach},
        image_index,
        recording::{Halt, Recording},
        service::{Progress, Service},
    },
};

/// What is wrong with a service whatever is declared. `matters` says which tags must be routed as they were asked for.
pub fn faults(service: &Service, matters: impl Fn(&String) -> bool, ignored: &IgnoredFields) -> Vec<Problem> {
    let Service { progress, survey, requested, serving, .. } = service;
    let is_stuck = |tag: &String| matters(tag) && requested.tags.get(tag) != serving.tags.get(tag);
    let mut faults = Vec::new();
    if !service.is_routed() || requested.tags.keys().chain(serving.tags.keys()).any(is_stuck) {
        faults.push(TrafficNotServing.into());
    }
    if *progress == Progress::Failed {
        faults.push(ServiceFailed.into());
    }
    faults.extend(survey.require_classified(ignored, Reach::Everywhere).err());
    faults
}

/// Whether `shown` is only Cloud Run's way to show the declared image: as its linux/amd64 child.
pub fn is_child_image(
    declared: &ImageRef,
    shown: &Digest,
    place: &Place,
    recording: &Recording,
) -> Result<bool, Halt> {
    match image_index::manifest(declared, place, recording)? {
        Ok(index) => Ok(image_index::lists_child(index, shown)),
        Err(error) if error.may_pass() => Err(error.diagnostic().into()),
        Err(_) => Ok(false),
    }
}

//! The claim `deployed` of a scheduled Job: it is ready, and its next run will have this image.

use std::time::Duration;

use jiff::Timestamp;

use super::finding::{Basis, ClaimedImage, Conclusion, Finding};
use crate::{
    Diagnostic::*,
    base::{
        image::{ImageRef, shortened},
        units,
    },
    google::{
        image_index,
        recording::{Halt, Recording},
        request::Request,
        service::Progress,
    },
    source::release::ScheduledJob,
    witness::{
        history::{JobHistory, Lack, LiveJob},
        image::{Has, HeldImages},
    },
};

const TIME_TO_SETTLE: Duration = Duration::from_secs(10 * 60);

pub fn deployed(asked: &ScheduledJob, job: &LiveJob, recording: &Recording) -> Result<Finding, Halt> {
    if job.tally.progress == Progress::Reconciling {
        return Ok(Finding::new(
            Conclusion::Underway(RolloutUnderway.into(), TIME_TO_SETTLE),
            "The Job is being changed",
        ));
    }
    // A Job keeps its tag, and each run gets the build that the tag names then.
    let mut containers = job.wanted.containers().to_vec();
    for container in
        containers.iter_mut().filter(|container| asked.images.iter().any(|given| given.is_for(container)))
    {
        container.image = image_index::pinned(&container.image, &asked.place, recording)?;
    }
    let held = HeldImages::of(&containers, &asked.images, &asked.place, recording)?;
    let is_too_early = asked.not_before.is_some_and(|time| job.tally.updated_at < Some(time));
    Ok(match held.all() {
        Has::MaybeChild(problem) => {
            Finding::hindered(problem.clone(), "The Job has another digest of the image")
        }
        Has::No | Has::Tag => {
            let images = containers.iter().filter_map(|container| ImageRef::parse(&container.image));
            let images: Vec<_> = images.map(|image| shortened(&image.to_string())).collect();
            Finding::hindered(JobHasOtherImage, format!("The Job has {}", images.join(" and ")))
        }
        Has::Yes if held.main_image().is_none() => {
            Finding::hindered(ImageOnlyInSidecar, "The Job has the image only in a sidecar")
        }
        Has::Yes if job.tally.progress == Progress::Failed => {
            Finding::hindered(JobNotReady, "The Job has the image, and is not ready")
        }
        Has::Yes if is_too_early => {
            Finding::hindered(DeployedTooEarly, "The Job has the image, and was not updated for this release")
        }
        Has::Yes => {
            let basis = Basis { images: ClaimedImage::all_of(&held, &asked.images), ..Basis::default() };
            Finding::proven("The Job is ready, with the image", basis)
        }
    })
}

/// The look-ups of tags that the claim rests on. A tag can move while the Job stays as it is.
pub fn tags_of(asked: &ScheduledJob, job: &LiveJob) -> Vec<Request> {
    let containers = job
        .wanted
        .containers()
        .iter()
        .filter(|container| asked.images.iter().any(|given| given.is_for(container)));
    let tagged = containers
        .filter_map(|container| ImageRef::parse(&container.image))
        .filter(|image| image.digest().is_none());
    tagged.filter_map(|image| Request::manifest(&asked.place, &image)).collect()
}

/// When the Job's next success is due. A Job that has had none counts from its creation.
pub fn next_success_due<Comparison>(
    within: Duration,
    history: &JobHistory<Comparison>,
) -> Result<Timestamp, Lack> {
    let last = match history.last_success()? {
        Some(ended_at) => ended_at,
        None => history.job.tally.created_at.unwrap_or(Timestamp::UNIX_EPOCH),
    };
    Ok(units::after(last, within))
}

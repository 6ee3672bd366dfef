//! The claim `serving`: the newest revision with this image has the traffic, and the service is able to answer.
//! The claim `deployed` asks only that this revision is Ready.

use std::time::Duration;

use super::finding::{Basis, ClaimedImage, Conclusion, Finding, Proviso};
use crate::{
    Diagnostic::*,
    base::units,
    google::service::{Progress, Readiness},
    source::release::ReleasedService,
    witness::{
        history::{Lack, RevisionFacts, ServiceHistory},
        image::Has,
    },
};

/// Google gives a revision ten minutes to start, and a rollout may have several steps.
const TIME_TO_SETTLE: Duration = Duration::from_secs(30 * 60);

/// The finding while Cloud Run is still carrying out a change to the service.
pub fn being_changed() -> Finding {
    Finding::new(Conclusion::Underway(RolloutUnderway.into(), TIME_TO_SETTLE), "The service is being changed")
}

pub fn deployed(asked: &ReleasedService, history: &ServiceHistory) -> Result<Finding, Lack> {
    Ok(match ready_revisions(asked, history)? {
        Ok(ours) => {
            let names: Vec<_> = ours.iter().map(|revision| &*revision.name).collect();
            Finding::proven(
                format!("{} is Ready, with the image", names.join(" and ")),
                basis(asked, history, &ours),
            )
        }
        Err(finding) => *finding,
    })
}

pub fn serving(asked: &ReleasedService, history: &ServiceHistory) -> Result<Finding, Lack> {
    let ours = match ready_revisions(asked, history)? {
        Ok(ours) => ours,
        Err(finding) => return Ok(*finding),
    };
    let (service, percent) = (&history.service, ours.iter().map(|revision| revision.share).sum::<u32>());
    let instances = service.settings.manual_instances();
    let mut finding = if instances == Some(0) {
        Finding::hindered(
            ServiceDisabled,
            format!("The {} is scaled to 0 by hand, so nothing runs", history.kind.noun()),
        )
    } else if service.is_route_in_doubt {
        Finding::new(
            Conclusion::InDoubt(RouteFailed.into()),
            "Google does not say which revision has the traffic",
        )
    } else if percent < asked.least_percent() || ours.iter().any(|revision| revision.share == 0) {
        lacking_traffic(asked, history, &ours)
    } else if instances.is_some_and(|instances| instances < history.routed().count()) {
        Finding::hindered(TooFewInstances, format!("{}, and some revision has no instance", split(history)))
    } else {
        let failed =
            if service.progress == Progress::Failed { ". A later change to the service failed" } else { "" };
        Finding::proven(format!("{}{failed}", shares(history, &ours)), basis(asked, history, &ours))
    };
    finding.basis.percent = Some(percent);
    Ok(finding)
}

type Revisions<'a> = Result<Vec<&'a RevisionFacts>, Box<Finding>>;

/// The revisions that the claim is about, if they have the image and are Ready.
fn ready_revisions<'a>(asked: &ReleasedService, history: &'a ServiceHistory) -> Result<Revisions<'a>, Lack> {
    let mut ours = Vec::new();
    for name in &asked.revisions {
        match history.revision(name) {
            Some(revision) => ours.push(revision),
            None => {
                return Ok(Err(Box::new(Finding::hindered(
                    NoSuchRevision.at(&**name),
                    format!("The service has no revision {name}"),
                ))));
            }
        }
    }
    if ours.is_empty() {
        match newest_with_image(history)? {
            Some(newest) => ours.push(newest),
            None => {
                let seen = format!("No revision has the image. {}", split(history));
                return Ok(Err(Box::new(Finding::hindered(OtherImageServes, seen))));
            }
        }
    }
    let fault = ours.iter().find_map(|revision| fault_of(asked, history, revision));
    Ok(fault.map_or(Ok(ours), |fault| Err(Box::new(fault))))
}

/// The newest revision that has the image, or that may have it.
fn newest_with_image(history: &ServiceHistory) -> Result<Option<&RevisionFacts>, Lack> {
    let newest = history.revisions.iter().find(|revision| revision.images.all() != Has::No);
    match newest {
        // An older revision may yet show the image's own digest, and so settle the doubt.
        Some(newest) if !matches!(newest.images.all(), Has::MaybeChild(_)) => {
            history.require_back_to(newest.created_at)?
        }
        _ => history.require_whole()?,
    }
    Ok(newest)
}

fn fault_of(asked: &ReleasedService, history: &ServiceHistory, revision: &RevisionFacts) -> Option<Finding> {
    let name = &revision.name;
    let deploy_failed =
        || Finding::hindered(DeployFailed.at(&**name), format!("{name} did not start. {}", split(history)));
    Some(match (revision.images.all(), revision.readiness) {
        (Has::No, _) => Finding::hindered(OtherImageServes, format!("{name} has another image")),
        (Has::MaybeChild(problem), _) => {
            Finding::hindered(problem.clone(), format!("{name} shows another digest of the image"))
        }
        // A revision whose image was not found keeps the tag. Whichever build that was, ours does not serve.
        (Has::Tag, Readiness::Failed)
            if history.routed().all(|routed| routed.images.all() == Has::No) && !asked.is_before_traffic =>
        {
            deploy_failed()
        }
        (Has::Tag, _) => Finding::hindered(
            RevisionShowsTag.at(&**name),
            format!("{name} shows only a tag, so its image is not known"),
        ),
        (Has::Yes, Readiness::Failed | Readiness::Deleted) => deploy_failed(),
        (Has::Yes, Readiness::Starting) => {
            Finding::hindered(RolloutUnderway.at(&**name), format!("{name} is not Ready yet"))
        }
        (Has::Yes, Readiness::Ready) if asked.not_before.is_some_and(|time| revision.created_at < time) => {
            let seen = format!(
                "{name} has the image, and was created at {}",
                units::status_time(revision.created_at)
            );
            Finding::hindered(DeployedTooEarly.at(&**name), seen)
        }
        (Has::Yes, Readiness::Ready) => return None,
    })
}

/// Says what became of our revisions, which are Ready and have too little of the traffic.
fn lacking_traffic(asked: &ReleasedService, history: &ServiceHistory, ours: &[&RevisionFacts]) -> Finding {
    let (service, split) = (&history.service, split(history));
    let names = ours.iter().map(|revision| &*revision.name).collect::<Vec<_>>().join(" and ");
    let requested: u32 = ours.iter().map(|revision| service.requested.share(&revision.name)).sum();
    // The last change failed though the revision that it made is Ready, so it was the route that failed.
    let made_ours = ours.iter().any(|revision| service.newest_revision.as_ref() == Some(&revision.name));
    if (requested >= asked.least_percent() && !service.is_routed())
        || (made_ours && service.progress == Progress::Failed)
    {
        return Finding::hindered(
            RouteFailed,
            format!("{names} is Ready, and the route to it failed. {split}"),
        );
    }
    let is_newer = |other: &&RevisionFacts| ours.iter().all(|own| own.created_at < other.created_at);
    if let Some(newer) = history.routed().find(is_newer) {
        let seen =
            format!("{names} has the image, and the newer {} has taken its traffic. {split}", newer.name);
        return Finding::hindered(NewerRevisionServes.at(&*newer.name), seen);
    }
    let percent: u32 = ours.iter().map(|revision| revision.share).sum();
    let is_tagged =
        |revision: &&RevisionFacts| service.serving.tags.values().any(|tagged| *tagged == revision.name);
    let seen = match ours.iter().find(|revision| revision.share == 0) {
        Some(idle) if is_tagged(idle) => format!("{} has the image, and only a tag. {split}", idle.name),
        Some(idle) => {
            format!("{} has the image, and no {}. {split}", idle.name, history.kind.what_is_split())
        }
        None => format!(
            "{names} has {percent}% of the traffic, and {}% is wanted. {split}",
            asked.least_percent()
        ),
    };
    Finding::hindered(TrafficNotShifted.at(names), seen)
}

fn basis(asked: &ReleasedService, history: &ServiceHistory, ours: &[&RevisionFacts]) -> Basis {
    let mut images: Vec<_> =
        ours.iter().flat_map(|it| ClaimedImage::all_of(&it.images, &asked.images)).collect();
    images.dedup();
    let newest = newest_with_image(history).ok().flatten();
    let is_the_newest = matches!(ours, [only] if newest.is_some_and(|newest| newest.name == only.name));
    Basis {
        images,
        revisions: ours.iter().map(|revision| (*revision).into()).collect(),
        rests_on: if is_the_newest { Vec::new() } else { vec![Proviso::Revisions] },
        ..Basis::default()
    }
}

fn split(history: &ServiceHistory) -> String {
    let routed: Vec<_> = history.routed().collect();
    if routed.is_empty() {
        format!("No revision has {}", history.kind.what_is_split())
    } else {
        shares(history, &routed)
    }
}

fn shares(history: &ServiceHistory, revisions: &[&RevisionFacts]) -> String {
    let shares: Vec<_> = revisions.iter().map(|it| format!("{} has {}%", it.name, it.share)).collect();
    format!("{} of the {}", shares.join(" and "), history.kind.what_is_split())
}

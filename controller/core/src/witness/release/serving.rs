//! What a service serves, whoever deployed it, for the claims `serving` and `configuration`.

use std::time::Duration;

use runwitness_crds::template::RevisionTemplate;

use super::finding::{Finding, Standing};
use crate::{
    Diagnostic::*,
    Problem,
    base::names::ResourceName,
    google::{
        compare::revision_differences,
        evidence::survey::{IgnoredFields, Reach},
        recording::{Halt, NotRead, Recording, concluded},
        request::Request,
        service::{Progress, Revision, Service},
    },
    source::{
        release::{ExpectedRelease, ExpectedService},
        reviewed_service::ReviewedService,
        service_file::KeptService,
    },
    witness::{
        comparison::{Against, Comparison, Settled},
        image::Holds,
    },
};

/// Google gives a revision ten minutes to start, and a rollout may have several steps.
const TIME_TO_SETTLE: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug)]
pub struct Serving {
    pub serving: Finding,
    pub configuration: Finding,
    /// The share of the traffic that has the image.
    pub percent: u32,
}

pub(super) struct ServiceWitness<'a> {
    pub release: &'a ExpectedRelease,
    pub expected: &'a ExpectedService,
    pub ignored: &'a IgnoredFields,
}

/// A revision with a share of the traffic.
struct Routed {
    revision: Revision,
    percent: u32,
    holds: Holds,
}

impl ServiceWitness<'_> {
    /// The findings when no revision could be judged.
    pub fn hindered(&self, serving: Finding) -> Serving {
        let configuration = match serving.hold_back("No revision with the image was compared") {
            Some(held_back) if self.expected.reviewed.is_some() => held_back,
            _ => Finding::new(Standing::NotAsked, "No file was given"),
        };
        Serving { serving, configuration, percent: 0 }
    }

    pub fn in_flux(&self) -> Serving {
        self.hindered(Finding::new(
            Standing::Awaited(RolloutUnderway.into(), TIME_TO_SETTLE),
            "The service is being changed",
        ))
    }

    fn revision(
        &self,
        name: &ResourceName,
        recording: &Recording,
    ) -> Result<Option<(Revision, Holds)>, Halt> {
        let Some(revision) = Revision::read(&self.expected.id, name, recording)? else { return Ok(None) };
        let holds =
            Holds::of(&revision.template.containers, &self.expected.images, &self.release.place, recording)?;
        Ok(Some((revision, holds)))
    }

    pub fn judge(&self, service: &Service, recording: &Recording) -> Result<Serving, Halt> {
        if service.progress == Progress::Reconciling {
            return Ok(self.in_flux());
        }
        let mut unknown = service.survey.unclassified(self.ignored, Reach::Everywhere);
        unknown.retain(|path| path.starts_with("trafficStatuses"));
        if !unknown.is_empty() {
            return Err(UnclassifiedField.at_all(unknown).into());
        }
        let names = service.serving.by_share();
        recording.require_all(names.iter().map(|name| self.expected.id.revision_request(name)))?;
        let mut routed = Vec::new();
        for name in names {
            let (revision, holds) = self
                .revision(name, recording)?
                .ok_or_else(|| ServiceReplyMalformed.at(format!("{name} serves, and does not exist")))?;
            routed.push(Routed {
                revision: service.complete(revision),
                percent: service.serving.share(name),
                holds,
            });
        }

        let ours: Vec<_> =
            routed.iter().filter(|it| it.holds.is_yes() && !it.revision.has_failed()).collect();
        let percent = ours.iter().map(|it| it.percent).sum();
        if percent < self.release.rules.least_percent() {
            return Ok(Serving {
                percent,
                ..self.hindered(self.why_not(service, &routed, percent, recording)?)
            });
        }
        let mut serving = Finding::new(Standing::Holds, shares(&ours));
        if service.progress == Progress::Failed {
            serving.seen += ". A later change to the service failed";
        }
        for Routed { holds, .. } in &ours {
            if let Holds::Yes(images) = holds {
                serving.images.extend(images.iter().cloned());
            }
        }
        serving.images.dedup();
        let configuration = match &self.expected.reviewed {
            Some(reviewed) => self.configuration(reviewed, service, &ours, recording)?,
            None => Finding::new(Standing::NotAsked, "No file was given"),
        };
        Ok(Serving { serving, configuration, percent })
    }

    /// `percent` of the traffic has the image, which is too little.
    fn why_not(
        &self,
        service: &Service,
        routed: &[Routed],
        percent: u32,
        recording: &Recording,
    ) -> Result<Finding, Halt> {
        let newest = service
            .newest_revision
            .as_ref()
            .map(|name| self.revision(name, recording))
            .transpose()?
            .flatten();
        let serves = if routed.is_empty() {
            "No revision has traffic".to_owned()
        } else {
            shares(&routed.iter().collect::<Vec<_>>())
        };
        let is_digest_shown = percent > 0 || newest.as_ref().is_some_and(|(_, holds)| holds.is_yes());
        for Routed { revision, holds, .. } in routed {
            match holds {
                Holds::MaybeChild(problem) if !is_digest_shown => {
                    return Ok(Finding::hindered(problem.clone(), serves));
                }
                Holds::Tag => return Ok(Finding::hindered(RevisionShowsTag.at(&*revision.name), serves)),
                Holds::Yes(_) | Holds::No | Holds::MaybeChild(_) => {}
            }
        }
        let wanted = self.release.rules.least_percent();
        Ok(match newest {
            _ if percent > 0 => Finding::hindered(
                TrafficNotShifted,
                format!("The image has {percent}% of the traffic, and {wanted}% is wanted. {serves}"),
            ),
            Some((Revision { name, .. }, holds))
                if holds != Holds::No && service.progress == Progress::Failed =>
            {
                Finding::hindered(DeployFailed.at(&*name), format!("The deploy of {name} failed. {serves}"))
            }
            Some((Revision { name, .. }, Holds::Yes(_))) => {
                let is_tagged = service.serving.tags.values().any(|tagged| *tagged == name);
                let has = if is_tagged { "only a tag" } else { "no traffic" };
                Finding::hindered(TrafficNotShifted, format!("{name} has the image, and {has}. {serves}"))
            }
            _ => Finding::hindered(OtherImageServes, format!("{serves}, with another image")),
        })
    }

    fn configuration(
        &self,
        reviewed: &ReviewedService,
        service: &Service,
        ours: &[&Routed],
        recording: &Recording,
    ) -> Result<Finding, NotRead> {
        let revisions: Vec<_> = ours.iter().map(|routed| &routed.revision.template).collect();
        let (paths, doubt) = match reviewed {
            ReviewedService::File(kept) => self.against_file(kept, service, &revisions, recording)?,
            ReviewedService::Intent(intended) => {
                let compared = intended.declaration.differing_paths(
                    &service.settings,
                    &revisions,
                    self.ignored,
                    recording,
                );
                match concluded(compared)? {
                    Ok(paths) => (paths, None),
                    Err(doubt) => (Vec::new(), Some(doubt)),
                }
            }
        };
        // The service's template is the next revision's, and may not be what serves.
        let mut unknown = service.survey.unclassified(self.ignored, Reach::Everywhere);
        unknown.retain(|path| !path.starts_with("template"));
        for Routed { revision, .. } in ours {
            unknown.extend(revision.survey.unclassified(self.ignored, Reach::Everywhere));
        }
        if !paths.is_empty() {
            let problem = ServesOtherConfiguration.at_all(paths);
            return Ok(Finding::hindered(
                problem.clone(),
                format!("It differs from what was reviewed in {}", problem.fields.join(", ")),
            ));
        }
        let doubt = doubt.or((!unknown.is_empty()).then(|| UnclassifiedField.at_all(unknown)));
        Ok(doubt.map_or_else(
            || Finding::new(Standing::Holds, "The service and its serving revisions have what was reviewed"),
            Finding::of_problem,
        ))
    }

    /// The paths that surely differ, and the first doubt.
    fn against_file(
        &self,
        kept: &KeptService,
        service: &Service,
        revisions: &[&RevisionTemplate],
        recording: &Recording,
    ) -> Result<(Vec<String>, Option<Problem>), NotRead> {
        let id = &self.expected.id;
        let comparison = Comparison {
            place: &id.place,
            against: Against::Execution,
            number_request: Some(Request::service_v1(&id.place, &id.name)),
        };
        let of_service = kept.settings.differences(&service.settings, &id.place);
        let mut paths: Vec<_> = of_service.iter().map(|difference| difference.path.to_string()).collect();
        let mut doubt = None;
        for live in revisions {
            let mut wanted = kept.template.clone();
            self.release.overrides.fill_in(&mut wanted.containers, &live.containers);
            let Settled { certain, doubts } =
                comparison.settle(|place| revision_differences(&wanted, live, place), recording)?;
            // What only one side has is named once, and not by each of its fields.
            let outermost = certain.iter().filter(|it| {
                !certain.iter().any(|outer| outer.path != it.path && it.path.is_within(&outer.path))
            });
            paths.extend(outermost.map(|difference| format!("template.{}", difference.path)));
            doubt = doubt.or(doubts
                .first()
                .map(|(diagnostic, difference)| diagnostic.at(format!("template.{}", difference.path))));
        }
        Ok((paths, doubt))
    }
}

fn shares(routed: &[&Routed]) -> String {
    let shares: Vec<_> =
        routed.iter().map(|it| format!("{} has {}%", it.revision.name, it.percent)).collect();
    format!("{} of the traffic", shares.join(" and "))
}

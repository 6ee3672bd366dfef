//! What a service or a worker pool runs, and whether its last deploy took.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{location::Location, rollback::EarlierBuild};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::shown,
        image::repository_of,
        json::text_of,
        names::{Place, ResourceName},
        units,
    },
    google::{
        evidence::survey::{IgnoredFields, Reach},
        recording::{Halt, NotRead, Recording, concluded},
        service::{Progress, Readiness, Service, ServiceId, ServiceKind},
    },
    witness::history::{Lack, RevisionFacts, ServiceHistory, ServiceReader},
};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceReport {
    #[serde(flatten)]
    pub at: Location,
    pub name: String,
    #[serde(skip)]
    pub kind: ServiceKind,
    /// The largest share first.
    pub serving: Vec<RevisionReport>,
    /// Only an audit with a timeline looks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_build: Option<EarlierBuild>,
    /// Those of the timeline, newest first.
    #[serde(skip)]
    pub deploys: Vec<RevisionReport>,
    #[serde(skip)]
    pub faults: Vec<Problem>,
    #[serde(skip)]
    pub unclassified: BTreeSet<String>,
    #[serde(skip)]
    pub unread: Option<Problem>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionReport {
    pub revision: String,
    pub percent: u32,
    /// Those that are well formed.
    pub images: Vec<String>,
    /// The image of its main container.
    pub build: Option<String>,
    pub commit: Option<String>,
    pub deployed_by: Option<String>,
    pub deployed_at: Timestamp,
    #[serde(skip)]
    pub readiness: Readiness,
}

impl RevisionReport {
    pub(super) fn of(revision: &RevisionFacts) -> Self {
        Self {
            revision: revision.name.to_string(),
            percent: revision.share,
            images: revision.build.images.clone(),
            build: revision.build.main_image.clone(),
            commit: revision.build.commit.clone(),
            deployed_by: revision.created_by.clone(),
            deployed_at: units::whole_second(revision.created_at),
            readiness: revision.readiness,
        }
    }
}

impl ServiceReport {
    /// `services/NAME` or `workerPools/NAME`.
    pub fn resource(&self) -> String {
        format!("{}/{}", self.kind.collection(), self.name)
    }

    /// That of its main image.
    pub fn repository(&self) -> Option<String> {
        repository_of(self.serving.iter().chain(&self.deploys).next()?.build.as_ref()?)
    }
}

/// It keeps its place in the list of revisions, so `advance` can be called again once its reads are made.
pub struct ServiceAudit {
    place: Place,
    kind: ServiceKind,
    name: String,
    /// The item of the region's list, unless the service was named.
    listed: Option<Value>,
    reader: Option<ServiceReader<'static>>,
}

impl ServiceAudit {
    pub fn of_named(id: &ServiceId) -> Self {
        Self { place: id.place.clone(), kind: id.kind, name: id.name.to_string(), listed: None, reader: None }
    }

    pub fn of_listed(place: &Place, kind: ServiceKind, item: Value) -> Self {
        let name = shown(text_of(&item["name"]).rsplit('/').next().unwrap_or_default()).to_owned();
        Self { place: place.clone(), kind, name, listed: Some(item), reader: None }
    }

    /// What cannot be read is noted in the report, beside all that could be.
    pub fn advance(
        &mut self,
        since: Option<Timestamp>,
        ignored: &IgnoredFields,
        recording: &mut Recording,
    ) -> Result<ServiceReport, NotRead> {
        let unread = concluded(self.read(since, recording))?.err();
        let mut report = ServiceReport {
            at: Location::of(&self.place),
            name: self.name.clone(),
            kind: self.kind,
            serving: Vec::new(),
            earlier_build: None,
            deploys: Vec::new(),
            faults: Vec::new(),
            unclassified: BTreeSet::new(),
            unread,
        };
        let Some(ServiceReader { history, .. }) = &self.reader else { return Ok(report) };
        let names = history.service.serving.by_share();
        let serving: Vec<_> = names.into_iter().filter_map(|name| history.revision(name)).collect();
        report.serving = serving.iter().copied().map(RevisionReport::of).collect();
        report.faults = faults_of(history);
        for survey in serving.iter().map(|revision| &revision.survey).chain([&history.service.survey]) {
            report.unclassified.extend(survey.unclassified(ignored, Reach::Everywhere));
        }
        if let Some(since) = since {
            let deployed = history.revisions.iter().filter(|revision| revision.created_at >= since);
            report.deploys = deployed.map(RevisionReport::of).collect();
            report.earlier_build = EarlierBuild::of(history).ok().flatten();
        }
        Ok(report)
    }

    fn read(&mut self, since: Option<Timestamp>, recording: &mut Recording) -> Result<(), Halt> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            unread => {
                let name = ResourceName::parse(&self.name).ok_or_else(|| ServiceReplyMalformed.at("name"))?;
                let id = ServiceId { place: self.place.clone(), kind: self.kind, name };
                let service = match &self.listed {
                    Some(item) => Service::of(&id, item)?,
                    None => Service::read(&id, recording)?.ok_or_else(|| NoSuchService.at(id.full_name()))?,
                };
                unread.insert(ServiceReader::of_any_build(service, id))
            }
        };
        reader.answer(recording, |history| -> Result<(), Lack> {
            let Some(since) = since else { return Ok(()) };
            history.require_back_to(since)?;
            EarlierBuild::of(history).map(drop)
        })
    }
}

fn faults_of(ServiceHistory { service, kind, .. }: &ServiceHistory) -> Vec<Problem> {
    let newest = service.newest_revision.as_ref();
    let is_reached = |name: &&ResourceName| {
        service.serving.share(name) > 0 || service.serving.tags.values().any(|tagged| tagged == *name)
    };
    let of_deploy = match service.progress {
        Progress::Reconciling => None,
        Progress::Failed => Some(DeployFailed.at_all(newest.map(ToString::to_string))),
        Progress::Ready => newest.filter(|name| !is_reached(name)).map(|name| PinnedBehind.at(&**name)),
    };
    // A worker pool is often scaled to zero between its batches.
    let is_switched_off = *kind == ServiceKind::Service && service.settings.manual_instances() == Some(0);
    of_deploy.into_iter().chain(is_switched_off.then(|| ServiceDisabled.into())).collect()
}

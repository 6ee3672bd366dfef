//! What a service serves, and whether its last deploy took.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::shown,
        image::ImageRef,
        json::text_of,
        names::{Place, ResourceName},
    },
    google::{
        evidence::survey::{IgnoredFields, Reach},
        recording::{Halt, NotRead, Recording, concluded},
        service::{Progress, Revision, Service, ServiceId},
    },
};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceReport {
    pub name: String,
    /// The largest share first.
    pub serving: Vec<Share>,
    /// Why its newest revision does not serve, if that looks like a mistake.
    #[serde(skip)]
    pub fault: Option<Problem>,
    #[serde(skip)]
    pub unclassified: BTreeSet<String>,
    #[serde(skip)]
    pub unread: Option<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Share {
    pub revision: String,
    pub percent: u32,
    /// Those that are well formed.
    pub images: Vec<String>,
}

/// A service to look at: an item of the region's list, or only a name.
pub struct ServiceAudit {
    name: String,
    listed: Option<Value>,
}

impl ServiceAudit {
    pub fn of_named(name: &ResourceName) -> Self {
        Self { name: name.to_string(), listed: None }
    }

    pub fn of_listed(item: Value) -> Self {
        Self {
            name: shown(text_of(&item["name"]).rsplit('/').next().unwrap_or_default()).to_owned(),
            listed: Some(item),
        }
    }

    /// What cannot be read is noted in the report, beside all that could be.
    pub fn report(
        &self,
        place: &Place,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<ServiceReport, NotRead> {
        let mut report = ServiceReport { name: self.name.clone(), ..ServiceReport::default() };
        report.unread = concluded(self.fill_in(&mut report, place, ignored, recording))?.err();
        Ok(report)
    }

    fn fill_in(
        &self,
        report: &mut ServiceReport,
        place: &Place,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<(), Halt> {
        let name = ResourceName::parse(&self.name).ok_or_else(|| ServiceReplyMalformed.at("name"))?;
        let id = ServiceId::of_service(place.clone(), name);
        let service = match &self.listed {
            Some(item) => Service::of(&id, item)?,
            None => Service::read(&id, recording)?.ok_or_else(|| NoSuchService.at(id.full_name()))?,
        };
        report.unclassified.extend(service.survey.unclassified(ignored, Reach::Everywhere));
        report.fault = fault_of(&service);

        let names = service.serving.by_share();
        recording.require_all(names.iter().map(|name| id.revision_request(name)))?;
        for name in names {
            let revision = Revision::read(&id, name, recording)?
                .ok_or_else(|| ServiceReplyMalformed.at(format!("{name} serves, and does not exist")))?;
            report.unclassified.extend(revision.survey.unclassified(ignored, Reach::Everywhere));
            let images =
                revision.template.containers.iter().filter_map(|container| ImageRef::parse(&container.image));
            let images = images.map(|image| image.to_string()).collect();
            report.serving.push(Share {
                revision: name.to_string(),
                percent: service.serving.share(name),
                images,
            });
        }
        Ok(())
    }
}

fn fault_of(service: &Service) -> Option<Problem> {
    let newest = service.newest_revision.as_ref();
    let is_reached = |name: &&ResourceName| {
        service.serving.share(name) > 0 || service.serving.tags.values().any(|tagged| tagged == *name)
    };
    match service.progress {
        Progress::Reconciling => None,
        Progress::Failed => Some(DeployFailed.at_all(newest.map(ToString::to_string))),
        Progress::Ready => newest.filter(|name| !is_reached(name)).map(|name| PinnedBehind.at(&**name)),
    }
}

//! Reads the v2 API's Service.

use std::collections::BTreeMap;

use jiff::Timestamp;
use runwitness_crds::template::RevisionTemplate;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Revision, ServiceId, ServiceKind, ServiceSettings, traffic::Traffic, worker_pool};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        json::{self, text_of},
        names::{Region, ResourceName, is_match},
        units,
    },
    google::{
        evidence::{Malformed, fields, survey::Survey},
        recording::{Halt, NotRead, Recording},
    },
};

#[derive(Debug)]
#[non_exhaustive]
pub struct Service {
    pub etag: String,
    pub settings: ServiceSettings,
    pub progress: Progress,
    /// The keys that are not classed, those of the template among them.
    pub survey: Survey,
    /// Whether it has never been changed since it was created.
    pub is_new: bool,
    /// It rises by one with each write.
    pub generation: Option<i64>,
    /// The other regions that it is deployed to as a multi-region service.
    pub other_regions: Vec<Region>,
    /// What the `traffic` field asks for, with LATEST pinned.
    pub requested: Traffic,
    /// What really serves. A route that failed stays in `requested` only.
    pub serving: Traffic,
    /// The tags whose entry follows LATEST. An untagged one is the empty text.
    pub following_latest: Vec<String>,
    /// When routing last settled. Every deploy and every shift moves it.
    pub routed_at: Option<Timestamp>,
    /// Whether a share is reported for LATEST alone, and routing has not succeeded. The newest ready revision may
    /// then not be the one that has it.
    pub is_route_in_doubt: bool,
    /// The time of the last write of any kind.
    pub updated_at: Option<Timestamp>,
    pub url: Option<String>,
    pub tag_urls: BTreeMap<String, String>,
    /// As Google wrote it, so that a preview that builds on it drops no field that this version lacks.
    pub(crate) template: Value,
    /// The revision that was made from that template.
    pub(crate) newest_revision: Option<ResourceName>,
}

/// While this stays the same, nothing was deployed and no traffic has moved.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceVersion {
    etag: String,
    progress: Progress,
    serving: Traffic,
}

/// What came of the last change to a service or a Job.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Progress {
    #[default]
    Reconciling,
    Failed,
    Ready,
}

impl Progress {
    pub fn of(resource: &Value) -> Self {
        match text_of(&resource["terminalCondition"]["state"]) {
            _ if resource["reconciling"] == true || !resource["deleteTime"].is_null() => Self::Reconciling,
            // After a failure, `observedGeneration` may stay at the last one that served.
            "CONDITION_FAILED" => Self::Failed,
            "CONDITION_SUCCEEDED" if resource["generation"] == resource["observedGeneration"] => Self::Ready,
            _ => Self::Reconciling,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServiceReply {
    name: String,
    etag: String,
    generation: String,
    /// It is read only so that a value of another type is refused.
    #[serde(rename = "reconciling")]
    _reconciling: bool,
    template: Value,
    latest_created_revision: String,
    latest_ready_revision: String,
    traffic: Vec<TrafficEntry>,
    traffic_statuses: Vec<TrafficEntry>,
    uri: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TrafficEntry {
    #[serde(rename = "type")]
    allocation: String,
    revision: String,
    percent: u8,
    tag: String,
    uri: String,
}

impl TrafficEntry {
    fn follows_latest(&self) -> bool {
        self.allocation.ends_with("_LATEST") || self.revision.is_empty()
    }
}

impl ServiceReply {
    /// The revision that LATEST stands for: the one that it is routed to, or else the newest that is ready.
    fn latest_revision(&self) -> &str {
        let routed =
            self.traffic_statuses.iter().find(|entry| entry.follows_latest() && !entry.revision.is_empty());
        routed.map_or(&self.latest_ready_revision, |entry| &entry.revision)
    }
}

fn typed<T: DeserializeOwned>(document: &Value) -> Result<T, Problem> {
    json::typed(document, "").map_err(|misfit| ServiceReplyMalformed.at(misfit.to_string()))
}

impl Service {
    /// The service, or `None` if it does not exist.
    pub fn read(id: &ServiceId, recording: &Recording) -> Result<Option<Self>, Halt> {
        Ok(recording.resource(id.request())?.map(|document| Self::of(id, &document)).transpose()?)
    }

    pub(crate) fn of(id: &ServiceId, document: &Value) -> Result<Self, Problem> {
        let of_pool = (id.kind == ServiceKind::WorkerPool).then(|| worker_pool::as_service(document));
        let document = of_pool.as_ref().unwrap_or(document);
        let mut reply: ServiceReply = typed(document)?;
        if reply.name != id.full_name() || reply.etag.is_empty() || reply.generation.is_empty() {
            return Err(ServiceReplyMalformed.at("name, etag or generation"));
        }
        if reply.traffic.is_empty() {
            reply.traffic.push(TrafficEntry { percent: 100, ..TrafficEntry::default() });
        }
        let following_latest = reply.traffic.iter().filter(|entry| entry.follows_latest());
        let tag_urls =
            reply.traffic_statuses.iter().filter_map(|entry| Some((entry.tag.clone(), url(&entry.uri)?)));
        let (settings, mut survey) = Survey::read_v2::<ServiceSettings>(document, &fields::V2_SERVICE, "")
            .map_err(|Malformed(path)| ServiceReplyMalformed.at(path))?;
        survey.note_v2_annotations(&settings.annotations, "annotations");
        survey.note_unknown_in::<RevisionTemplate>(&reply.template, "template");
        let is_routed = |it: &&Value| it["type"] == "RoutesReady" && it["state"] == "CONDITION_SUCCEEDED";
        let routes = json::items(&document["conditions"]).iter().find(is_routed);
        Ok(Self {
            routed_at: routes.and_then(|routes| units::timestamp(text_of(&routes["lastTransitionTime"]))),
            is_route_in_doubt: routes.is_none()
                && Progress::of(document) == Progress::Failed
                && reply.traffic_statuses.iter().any(|entry| entry.percent > 0 && entry.revision.is_empty()),
            updated_at: units::timestamp(text_of(&document["updateTime"])),
            other_regions: json::items(&settings.multi_region_settings["regions"])
                .iter()
                .filter_map(|region| {
                    Region::parse(text_of(region)).filter(|region| *region != id.place.region)
                })
                .collect(),
            generation: reply.generation.parse().ok(),
            settings,
            survey,
            progress: Progress::of(document),
            newest_revision: short_name(&reply.latest_created_revision),
            is_new: reply.generation == "1",
            requested: pinned(&reply.traffic, reply.latest_revision())?,
            serving: pinned(&reply.traffic_statuses, reply.latest_revision())?,
            following_latest: following_latest.map(|entry| entry.tag.clone()).collect(),
            url: url(&reply.uri),
            tag_urls: tag_urls.collect(),
            etag: reply.etag,

            template: reply.template,
        })
    }

    pub fn version(&self) -> ServiceVersion {
        ServiceVersion { etag: self.etag.clone(), progress: self.progress, serving: self.serving.clone() }
    }

    /// Whether the shares that were asked for are the ones that serve.
    pub fn is_routed(&self) -> bool {
        !self.serving.shares.is_empty() && self.serving.shares == self.requested.shares
    }

    /// The traffic to build on. A route that failed would only fail again, and a tag on a revision that failed
    /// would fail every later deploy. So both are left out.
    pub(crate) fn sound_traffic(&self, id: &ServiceId, recording: &Recording) -> Result<Traffic, NotRead> {
        let mut traffic = if self.is_routed() { self.requested.clone() } else { self.serving.clone() };
        if self.progress != Progress::Failed && self.requested.tags == self.serving.tags {
            return Ok(traffic);
        }
        recording.require_all(traffic.tags.values().map(|name| id.revision_request(name)))?;
        traffic.tags.retain(|_, name| match Revision::read(id, name, recording) {
            Ok(found) => found.is_some_and(|revision| !revision.has_failed()),
            Err(_) => true,
        });
        Ok(traffic)
    }

    /// Adds to the newest revision the one setting that Google shows only in the template.
    pub(crate) fn complete(&self, mut revision: Revision) -> Revision {
        if self.newest_revision.as_ref() == Some(&revision.name) {
            revision.template.health_check_disabled |= self.template["healthCheckDisabled"] == true;
        }
        revision
    }
}

fn short_name(revision: &str) -> Option<ResourceName> {
    ResourceName::parse(revision.rsplit('/').next()?)
}

/// A URL goes into status as Google gave it, so it must be nothing but a host.
fn url(text: &str) -> Option<String> {
    is_match!("^https://[a-z0-9.-]{1,253}/?$", text).then(|| text.to_owned())
}

fn pinned(entries: &[TrafficEntry], latest: &str) -> Result<Traffic, Problem> {
    let mut tags = BTreeMap::new();
    let mut shares = Vec::new();
    for entry in entries {
        let name = if entry.follows_latest() { latest } else { &entry.revision };
        // No revision has been ready yet.
        if name.is_empty() {
            continue;
        }
        let revision = short_name(name);
        let revision = revision.ok_or_else(|| ServiceReplyMalformed.at("traffic.revision"))?;
        if !entry.tag.is_empty() {
            ResourceName::parse(&entry.tag).ok_or_else(|| ServiceReplyMalformed.at("traffic.tag"))?;
            tags.insert(entry.tag.clone(), revision.clone());
        }
        shares.push((revision, entry.percent.into()));
    }
    let traffic = Traffic { tags, ..Traffic::default() }.split(shares);
    match traffic.shares.values().sum() {
        0 | 100_u32 => Ok(traffic),
        _ => Err(ServiceReplyMalformed.at("traffic.percent")),
    }
}

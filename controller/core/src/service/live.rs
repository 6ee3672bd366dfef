//! Reads the v2 API's Service and Revision.

use std::collections::BTreeMap;

use jiff::Timestamp;
use runwitness_crds::template::RevisionTemplate;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    ServiceId,
    template::{PREVIEW_ANNOTATION, SOURCE_ANNOTATION},
    traffic::Traffic,
};
use crate::{
    Diagnostic::{self, *},
    Problem,
    base::{
        json::{self, items, text_of},
        names::{ResourceName, is_match},
        units,
    },
    google::{
        evidence::{Malformed, fields, survey::Survey},
        recording::{Halt, Recording},
    },
};

#[derive(Debug)]
#[non_exhaustive]
pub struct Service {
    pub etag: String,
    pub labels: BTreeMap<String, String>,
    pub access: Access,
    pub reconciling: bool,
    /// Whether it has never been changed since it was created.
    pub is_new: bool,
    /// What the `traffic` field asks for, with LATEST pinned.
    pub requested: Traffic,
    /// What really serves. A route that failed stays in `requested` only.
    pub serving: Traffic,
    /// The tags whose entry follows LATEST. An untagged one is the empty text.
    pub following_latest: Vec<String>,
    pub url: Option<String>,
    pub tag_urls: BTreeMap<String, String>,
    /// As Google wrote it, so that a preview that builds on it drops no field that this version lacks.
    pub(super) template: Value,
}

/// The service's own fields that say who can reach it. Changing them makes no revision.
#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Access {
    pub ingress: String,
    pub iap_enabled: bool,
    pub invoker_iam_disabled: bool,
}

impl Default for Access {
    fn default() -> Self {
        Self { ingress: "INGRESS_TRAFFIC_ALL".into(), iap_enabled: false, invoker_iam_disabled: false }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServiceReply {
    name: String,
    etag: String,
    generation: String,
    observed_generation: String,
    reconciling: bool,
    delete_time: Option<String>,
    labels: BTreeMap<String, String>,
    template: Value,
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
        recording.resource(id.request())?.map(|document| Self::of(id, &document)).transpose()
    }

    pub(super) fn of(id: &ServiceId, document: &Value) -> Result<Self, Halt> {
        let mut reply: ServiceReply = typed(document)?;
        if reply.name != id.full_name() || reply.etag.is_empty() || reply.generation.is_empty() {
            return Err(ServiceReplyMalformed.at("name, etag or generation").into());
        }
        if reply.traffic.is_empty() {
            reply.traffic.push(TrafficEntry { percent: 100, ..TrafficEntry::default() });
        }
        let following_latest = reply.traffic.iter().filter(|entry| entry.follows_latest());
        let tag_urls =
            reply.traffic_statuses.iter().filter_map(|entry| Some((entry.tag.clone(), url(&entry.uri)?)));
        let is_behind = reply.generation != reply.observed_generation;
        Ok(Self {
            access: typed(document)?,
            reconciling: reply.reconciling || is_behind || reply.delete_time.is_some(),
            is_new: reply.generation == "1",
            requested: pinned(&reply.traffic, reply.latest_revision())?,
            serving: pinned(&reply.traffic_statuses, reply.latest_revision())?,
            following_latest: following_latest.map(|entry| entry.tag.clone()).collect(),
            url: url(&reply.uri),
            tag_urls: tag_urls.collect(),
            etag: reply.etag,
            labels: reply.labels,
            template: reply.template,
        })
    }

    /// Whether the shares that were asked for are the ones that serve.
    pub fn is_routed(&self) -> bool {
        !self.serving.shares.is_empty() && self.serving.shares == self.requested.shares
    }

    /// The traffic to build on. Sending a route that failed again would only fail again.
    pub fn traffic(&self) -> &Traffic {
        if self.is_routed() { &self.requested } else { &self.serving }
    }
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
        let revision = name.rsplit('/').next().and_then(ResourceName::parse);
        let revision = revision.ok_or_else(|| ServiceReplyMalformed.at("traffic.revision"))?;
        if !entry.tag.is_empty() {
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

/// An immutable revision.
#[derive(Debug)]
#[non_exhaustive]
pub struct Revision {
    pub name: ResourceName,
    pub template: RevisionTemplate,
    pub survey: Survey,
    pub(super) created: Option<Timestamp>,
    /// Why traffic cannot move to it yet, or at all.
    readiness: Result<(), Diagnostic>,
    reply: Value,
}

impl Revision {
    /// The revision, or `None` if it does not exist.
    pub fn read(id: &ServiceId, name: &ResourceName, recording: &Recording) -> Result<Option<Self>, Halt> {
        let Some(reply) = recording.resource(id.revision_request(name))? else { return Ok(None) };
        let (template, survey) = Survey::read_v2::<RevisionTemplate>(&reply, &fields::V2_REVISION, "")
            .map_err(|Malformed(path)| ServiceReplyMalformed.at(path))?;
        if reply["name"] != format!("{}/revisions/{name}", id.full_name()) || template.containers.is_empty() {
            return Err(ServiceReplyMalformed.at("name or containers").into());
        }
        let ready = items(&reply["conditions"]).iter().find(|condition| condition["type"] == "Ready");
        let readiness = match ready.and_then(|ready| ready["state"].as_str()) {
            Some("CONDITION_SUCCEEDED") if reply["deleteTime"].is_null() => Ok(()),
            Some("CONDITION_SUCCEEDED" | "CONDITION_FAILED") => Err(RevisionFailed),
            _ => Err(ServiceReconciling),
        };
        let created = units::timestamp(text_of(&reply["createTime"]));
        Ok(Some(Self { name: name.clone(), template, survey, created, readiness, reply }))
    }

    pub(super) fn require_ready(&self) -> Result<(), Problem> {
        self.readiness.map_err(|diagnostic| diagnostic.at(&*self.name))
    }

    pub(super) fn is_preview(&self) -> bool {
        self.template.annotations.contains_key(PREVIEW_ANNOTATION)
    }

    pub(super) fn was_made_for(&self, source_revision: &str) -> bool {
        self.template.annotations.get(SOURCE_ANNOTATION).is_some_and(|made_for| made_for == source_revision)
    }

    /// The template that would make this revision again, as Google wrote it.
    pub(super) fn as_written_template(&self) -> Value {
        let fields =
            TEMPLATE_FIELDS.iter().filter_map(|field| Some((*field, self.reply.get(field)?.clone())));
        fields.collect()
    }
}

/// The fields of a revision that its template had, in the order in which a preview's request has them.
const TEMPLATE_FIELDS: [&str; 20] = [
    "labels",
    "annotations",
    "scaling",
    "vpcAccess",
    "timeout",
    "serviceAccount",
    "containers",
    "volumes",
    "executionEnvironment",
    "encryptionKey",
    "encryptionKeyRevocationAction",
    "encryptionKeyShutdownDuration",
    "maxInstanceRequestConcurrency",
    "serviceMesh",
    "sessionAffinity",
    "nodeSelector",
    "gpuZonalRedundancyDisabled",
    "sandboxes",
    "workloadIdentityConfig",
    "ambientNetworking",
];

//! Reads the v2 API's Service and Revision.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{ServiceId, traffic::Traffic};
use crate::{
    Diagnostic::{self, *},
    Problem,
    base::{
        json::{self, items},
        names::{ResourceName, is_match},
        units,
    },
    google::recording::Recording,
};

#[derive(Debug)]
#[non_exhaustive]
pub struct Service {
    pub etag: String,
    pub labels: BTreeMap<String, String>,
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
    pub(super) reply: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wire {
    etag: String,
    generation: String,
    observed_generation: String,
    reconciling: bool,
    labels: BTreeMap<String, String>,
    latest_ready_revision: String,
    traffic: Vec<Target>,
    traffic_statuses: Vec<Target>,
    uri: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    #[serde(rename = "type")]
    type_: String,
    revision: String,
    percent: u8,
    tag: String,
    uri: String,
}

impl Target {
    fn is_latest(&self) -> bool {
        self.type_.ends_with("_LATEST") || self.revision.is_empty()
    }
}

impl Service {
    /// The service, or `None` if it does not exist.
    pub fn read(id: &ServiceId, recording: &Recording) -> Result<Option<Self>, Problem> {
        let Some(reply) = recording.resource(id.request())? else { return Ok(None) };
        let mut wire: Wire =
            json::typed(&reply, "").map_err(|misfit| ServiceReplyMalformed.at(misfit.to_string()))?;
        if reply["name"] != id.full_name() || wire.etag.is_empty() || wire.generation.is_empty() {
            return Err(ServiceReplyMalformed.at("name, etag or generation"));
        }
        if wire.traffic.is_empty() {
            wire.traffic.push(Target { percent: 100, ..Target::default() });
        }
        let routed =
            wire.traffic_statuses.iter().find(|status| status.is_latest() && !status.revision.is_empty());
        let latest = routed.map_or(&wire.latest_ready_revision, |status| &status.revision);
        let tag_urls =
            wire.traffic_statuses.iter().filter_map(|status| Some((status.tag.clone(), url(&status.uri)?)));
        Ok(Some(Self {
            reconciling: wire.reconciling
                || wire.generation != wire.observed_generation
                || !reply["deleteTime"].is_null(),
            is_new: wire.generation == "1",
            requested: pinned(&wire.traffic, latest)?,
            serving: pinned(&wire.traffic_statuses, latest)?,
            following_latest: wire
                .traffic
                .iter()
                .filter(|it| it.is_latest())
                .map(|it| it.tag.clone())
                .collect(),
            url: url(&wire.uri),
            tag_urls: tag_urls.collect(),
            etag: wire.etag,
            labels: wire.labels,
            reply,
        }))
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

fn pinned(targets: &[Target], latest: &str) -> Result<Traffic, Problem> {
    let (mut traffic, mut shares) = (Traffic::default(), Vec::new());
    for target in targets {
        let name = if target.is_latest() { latest } else { &target.revision };
        // No revision has been ready yet.
        if name.is_empty() {
            continue;
        }
        let revision = name.rsplit('/').next().and_then(ResourceName::parse);
        let revision = revision.ok_or_else(|| ServiceReplyMalformed.at("traffic.revision"))?;
        traffic.tags.extend((!target.tag.is_empty()).then(|| (target.tag.clone(), revision.clone())));
        shares.push((revision, target.percent.into()));
    }
    let traffic = traffic.split(shares);
    let whole = [0, 100].contains(&traffic.shares.values().sum::<u32>());
    if whole { Ok(traffic) } else { Err(ServiceReplyMalformed.at("traffic.percent")) }
}

/// An immutable revision. Its reply has a template's fields at the top level.
#[derive(Debug)]
#[non_exhaustive]
pub struct Revision {
    pub name: ResourceName,
    /// Why traffic cannot move to it yet, or at all.
    pub readiness: Result<(), Diagnostic>,
    pub(super) reply: Value,
}

impl Revision {
    pub fn read(id: &ServiceId, name: &ResourceName, recording: &Recording) -> Result<Option<Self>, Problem> {
        let Some(reply) = recording.resource(id.revision_request(name))? else { return Ok(None) };
        if reply["name"] != format!("{}/revisions/{name}", id.full_name())
            || items(&reply["containers"]).is_empty()
        {
            return Err(ServiceReplyMalformed.at("name or containers"));
        }
        let ready = items(&reply["conditions"]).iter().find(|condition| condition["type"] == "Ready");
        let readiness = match ready.and_then(|ready| ready["state"].as_str()) {
            Some("CONDITION_SUCCEEDED") if reply["deleteTime"].is_null() => Ok(()),
            Some("CONDITION_SUCCEEDED" | "CONDITION_FAILED") => Err(RevisionFailed),
            _ => Err(ServiceReconciling),
        };
        Ok(Some(Self { name: name.clone(), readiness, reply }))
    }

    pub(super) fn created(&self) -> Option<Timestamp> {
        units::timestamp(self.reply["createTime"].as_str()?)
    }

    pub(super) fn require_ready(&self) -> Result<(), Problem> {
        self.readiness.map_err(|diagnostic| diagnostic.at(&*self.name))
    }
}

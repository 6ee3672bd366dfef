//! Reads the v2 API's Revision.

use jiff::Timestamp;
use runwitness_crds::template::RevisionTemplate;
use serde_json::{Value, json};

use super::ServiceId;
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        json::{items, members, text_of},
        names::ResourceName,
        units,
    },
    google::{
        evidence::{Malformed, fields, survey::Survey},
        recording::{Halt, Recording},
    },
};

/// An immutable revision.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Revision {
    pub name: ResourceName,
    pub template: RevisionTemplate,
    pub survey: Survey,
    pub(crate) created: Option<Timestamp>,
    pub readiness: Readiness,
    reply: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    Starting,
    Failed,
    /// It was Ready, and is being deleted.
    Deleted,
}

impl Revision {
    /// The revision, or `None` if it does not exist.
    pub fn read(id: &ServiceId, name: &ResourceName, recording: &Recording) -> Result<Option<Self>, Halt> {
        let Some(reply) = recording.resource(id.revision_request(name))? else { return Ok(None) };
        Ok(Some(Self::of(id, name, reply)?))
    }

    /// An item of the list of the service's revisions.
    pub fn listed(id: &ServiceId, item: &Value) -> Result<Self, Problem> {
        let name = text_of(&item["name"]).rsplit('/').next().and_then(ResourceName::parse);
        Self::of(id, &name.ok_or_else(|| ServiceReplyMalformed.at("name"))?, item.clone())
    }

    fn of(id: &ServiceId, name: &ResourceName, reply: Value) -> Result<Self, Problem> {
        let (template, mut survey) = Survey::read_v2::<RevisionTemplate>(&reply, &fields::V2_REVISION, "")
            .map_err(|Malformed(path)| ServiceReplyMalformed.at(path))?;
        if reply["name"] != format!("{}/revisions/{name}", id.full_name()) || template.containers.is_empty() {
            return Err(ServiceReplyMalformed.at("name or containers"));
        }
        survey.note_v2_annotations(&template.annotations, "annotations");
        let ready = items(&reply["conditions"]).iter().find(|condition| condition["type"] == "Ready");
        let readiness = match ready.and_then(|ready| ready["state"].as_str()) {
            Some("CONDITION_SUCCEEDED") if reply["deleteTime"].is_null() => Readiness::Ready,
            Some("CONDITION_SUCCEEDED") => Readiness::Deleted,
            Some("CONDITION_FAILED") => Readiness::Failed,
            _ => Readiness::Starting,
        };
        let created = units::timestamp(text_of(&reply["createTime"]));
        Ok(Self { name: name.clone(), template, survey, created, readiness, reply })
    }

    pub(crate) fn require_ready(&self) -> Result<(), Problem> {
        match self.readiness {
            Readiness::Ready => Ok(()),
            Readiness::Starting => Err(ServiceReconciling.at(&*self.name)),
            Readiness::Failed | Readiness::Deleted => Err(RevisionFailed.at(&*self.name)),
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.readiness, Readiness::Failed | Readiness::Deleted)
    }

    pub(crate) fn uid(&self) -> &str {
        text_of(&self.reply["uid"])
    }

    /// Who deployed it, as Google gives it.
    pub(crate) fn creator(&self) -> &str {
        text_of(&self.reply["creator"])
    }

    /// The template that would make this revision again, as Google wrote it.
    pub(crate) fn as_written_template(&self) -> Value {
        // The model says which fields a template has. The client's stamps are not ours to repeat.
        let modelled = json!(RevisionTemplate {
            client: String::new(),
            client_version: String::new(),
            ..self.template.clone()
        });
        members(&modelled).filter_map(|(field, _)| Some((field, self.reply.get(field)?.clone()))).collect()
    }
}

//! Resource Manager tags, on the project and on the service.

use serde_json::json;

use super::{InPlace, Inspector, Phase, StepState, terraform::Tier};
use crate::{
    base::{diagnostic::child_path, json::items},
    google::permission::{LIST_PROJECT_TAGS, LIST_SERVICE_TAGS, Permission},
};

pub(super) const PROJECTS: &str = "//cloudresourcemanager.googleapis.com/projects";

impl Inspector<'_> {
    pub(super) fn project_tags(&mut self) {
        for (key, value) in &self.intent.foundations.tags {
            let tag = format!("{key}/{value}");
            let bound = self.has_project_tag(&tag);
            let field = child_path("foundations.tags", key);
            let step = self.step(Phase::BeforeRevision, &field, format!("project tag {tag}"), bound);

            let (type_, arguments) = ("google_tags_tag_binding", json!({"tag_value": tag}));
            if step.state == StepState::InSync {
                self.found.root.leave_out(type_, arguments);
            } else {
                let number = self.found.root.project_number(&self.intent.id.place.project);
                self.found.root.add(Tier::Thing, type_, arguments)["parent"] =
                    format!("{PROJECTS}/{number}").into();
            }
        }
    }

    pub(super) fn service_tags(&mut self) {
        let region = &self.place().region;
        let parent = self.service_as_parent();
        for (key, value) in &self.intent.workload.tags {
            let tag = format!("{key}/{value}");
            let mut bound = Ok(false);
            if self.service_exists {
                bound = self.has_service_tag(&tag);
                let arguments = json!({"parent": parent, "location": region, "tag_value": tag});
                self.bind_once("google_tags_location_tag_binding", arguments, &bound);
            }
            self.step(
                Phase::ServiceTags,
                &child_path("service.tags", key),
                format!("service tag {tag}"),
                bound,
            );
        }
    }

    pub(super) fn has_project_tag(&self, tag: &str) -> InPlace {
        let Some(number) = self.project_number()? else { return Ok(false) };
        self.has_tag("cloudresourcemanager", &format!("{PROJECTS}/{number}"), tag, LIST_PROJECT_TAGS)
    }

    pub(super) fn service_as_parent(&self) -> String {
        format!("//run.googleapis.com/{}", self.intent.id.full_name())
    }

    pub(super) fn has_service_tag(&self, tag: &str) -> InPlace {
        let api = format!("{}-cloudresourcemanager", self.place().region);
        self.has_tag(&api, &self.service_as_parent(), tag, LIST_SERVICE_TAGS)
    }

    fn has_tag(&self, api: &str, parent: &str, tag: &str, permission: Permission) -> InPlace {
        let page = self
            .get(api, format!("/v3/effectiveTags?parent={parent}&pageSize=300"), permission)?
            .unwrap_or_default();
        Ok(items(&page["effectiveTags"]).iter().any(|bound| bound["namespacedTagValue"] == tag))
    }
}

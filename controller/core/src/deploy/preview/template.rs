//! The template of a preview's revision: its service's, with the preview's image and variables.
//!
//! It is edited as JSON, because it goes back to Google with every field that Google wrote.

use runwitness_crds::template::{Container, RevisionTemplate};
use serde_json::{Value, json};

use super::Preview;
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::child_path,
        json::{self, items, text_of},
        names::is_secret_shaped,
    },
    deploy::service::{
        ServiceIntent,
        grants::LastingGrant,
        record::RECORD_ANNOTATION,
        spelling,
        template::{self, PREVIEW_ANNOTATION, SOURCE_ANNOTATION, Versions},
    },
    google::{
        compare::main_container,
        recording::{Halt, Recording},
        service::{Revision, Service},
    },
};

impl Preview {
    /// The part of a container that the preview declares.
    pub(super) fn container(&self) -> Container {
        let env = template::variables(&self.spec.env, &self.spec.secrets, &Versions::new());
        Container { image: self.spec.image.clone().unwrap_or_default(), env, ..Container::default() }
    }

    /// The same, as a request has it.
    pub(super) fn declared(&self) -> Value {
        json!({"image": self.spec.image, "env": spelling::variables(&self.container().env)})
    }

    pub(in crate::deploy) fn declares_variable(&self, name: &str) -> bool {
        self.spec.env.contains_key(name) || self.spec.secrets.contains_key(name)
    }

    /// The index of the container that gets the preview's image and variables.
    pub(in crate::deploy) fn container_index(&self, containers: &[Container]) -> Option<usize> {
        match &self.spec.container {
            Some(name) => containers.iter().position(|container| container.name == *name),
            None if containers.is_empty() => None,
            None => Some(main_container(containers)),
        }
    }

    pub(in crate::deploy) fn template(
        &self,
        stage: Option<&ServiceIntent>,
        live: &Service,
        recording: &Recording,
    ) -> Result<Value, Halt> {
        let stage = stage.filter(|stage| stage.id == self.id && stage.owns(&live.settings.labels));
        let mut template = match stage {
            Some(stage) => {
                stage.require_valid_size()?;
                spelling::template(&template::build(stage, &Versions::new()))
            }
            None => self.live_template(live, recording)?,
        };
        let mut inherited: RevisionTemplate = json::typed(&template, "template")
            .map_err(|misfit| ServiceReplyMalformed.at(misfit.to_string()))?;
        let index =
            self.container_index(&inherited.containers).ok_or_else(|| NoSuchContainer.at("container"))?;
        if stage.is_none() {
            inherited.containers[index].env.retain(|variable| !self.declares_variable(&variable.name));
            self.require_copyable(&inherited.containers)?;
        }

        let declared = self.declared();
        let container =
            template.pointer_mut(&format!("/containers/{index}")).filter(|container| container.is_object());
        let container = container.ok_or_else(|| ServiceReplyMalformed.at("template.containers"))?;
        let kept = items(&container["env"])
            .iter()
            .filter(|variable| !self.declares_variable(text_of(&variable["name"])));
        container["env"] = kept.chain(items(&declared["env"])).cloned().collect();
        container["image"] = declared["image"].clone();

        let mut annotations = template["annotations"].as_object().cloned().unwrap_or_default();
        annotations.shift_remove(SOURCE_ANNOTATION);
        // The record says which grants the service's intent has asked for, and must outlast a preview.
        let recorded = text_of(&live.template["annotations"][RECORD_ANNOTATION]).split(' ');
        let grants: Vec<_> = recorded.filter(|word| LastingGrant::parse(word).is_some()).collect();
        if !grants.is_empty() {
            annotations.entry(RECORD_ANNOTATION).or_insert(grants.join(" ").into());
        }
        annotations.insert(PREVIEW_ANNOTATION.into(), json!(self.tag));
        template["annotations"] = annotations.into();
        template["revision"] = json!(self.revision);
        Ok(template)
    }

    /// After another preview the template has that one's variables, so the serving revision stands in for it.
    fn live_template(&self, live: &Service, recording: &Recording) -> Result<Value, Halt> {
        if live.template["annotations"][PREVIEW_ANNOTATION].is_null() {
            return Ok(live.template.clone());
        }
        let largest = *live.serving.by_share().first().ok_or(TrafficNotServing)?;
        let serving = Revision::read(&self.id, largest, recording)?.ok_or(TrafficNotServing)?;
        Ok(serving.as_written_template())
    }

    /// The request is stored in a ConfigMap, with whatever the live template holds.
    fn require_copyable(&self, containers: &[Container]) -> Result<(), Problem> {
        let (mut values, mut secrets) = (Vec::new(), Vec::new());
        for container in containers {
            let probes = [&container.startup_probe, &container.liveness_probe, &container.readiness_probe];
            let requests = probes.into_iter().flatten().flat_map(|probe| &probe.http_get);
            let headers = requests
                .flat_map(|request| &request.http_headers)
                .map(|header| ("httpHeaders", &header.name));
            let plain = container.env.iter().filter(|variable| variable.value_source.is_none());
            for (parent, name) in headers.chain(plain.map(|variable| ("env", &variable.name))) {
                if is_secret_shaped(name) && !self.spec.not_secret.contains(name) {
                    secrets.push(child_path(parent, name));
                } else {
                    values.push(child_path(parent, name));
                }
            }
            if !container.command.is_empty() {
                values.push("command".into());
            }
            if !container.args.is_empty() {
                values.push("args".into());
            }
        }
        if !secrets.is_empty() {
            return Err(LiveTemplateHasSecret.at_all(secrets));
        }
        if !values.is_empty() && !self.spec.copy_live_template {
            return Err(LiveTemplateHasValues.at_all(values));
        }
        Ok(())
    }
}

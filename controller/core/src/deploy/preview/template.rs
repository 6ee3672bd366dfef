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
        marks::is_label_value,
        record::RECORD_ANNOTATION,
        spelling,
        template::{self, PREVIEW_ANNOTATION, SOURCE_ANNOTATION, Versions},
    },
    google::{
        compare::{FieldPath, Settings, main_container},
        evidence::survey::{IgnoredFields, Reach, Survey},
        recording::{Halt, Recording},
        service::{Revision, Service},
    },
    job::doubtful::credentials_in,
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
            let container = &mut inherited.containers[index];
            container.env.retain(|variable| !self.declares_variable(&variable.name));
            container.image = self.container().image;
            template = self.copyable(template, inherited)?;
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

    /// The request is stored in a ConfigMap. So without `copyLiveTemplate`, it takes from the live template only
    /// what the model knows and classes as safe to show. `inherited` is that template, less what the preview replaces.
    fn copyable(&self, as_written: Value, mut inherited: RevisionTemplate) -> Result<Value, Problem> {
        let plain_name = |path: &FieldPath| match path.names()[..] {
            [.., parent @ ("env" | "httpHeaders"), name] => Some((child_path(parent, name), name.to_owned())),
            _ => None,
        };
        let annotations = std::mem::take(&mut inherited.annotations);
        let settings = Settings::of(&inherited, &self.id.place);
        let named = settings.hidden().filter_map(plain_name);
        let mut secrets: Vec<_> = named.filter(|(_, name)| is_secret_shaped(name)).collect();
        let surely = credentials_in(&json!({"containers": inherited.containers, "annotations": annotations}))
            .into_iter();
        secrets.extend(
            surely
                .filter(|found| found.is_sure && self.spec.copy_live_template)
                .map(|found| (found.path, found.name)),
        );
        secrets.retain(|(_, name)| !self.spec.not_secret.contains(name));
        if !secrets.is_empty() {
            return Err(LiveTemplateHasSecret.at_all(secrets.into_iter().map(|(path, _)| path)));
        }
        if self.spec.copy_live_template {
            return Ok(as_written);
        }

        let mut survey = Survey::default();
        survey.note_unknown_in::<RevisionTemplate>(&as_written, "template");
        let mut values = survey.unclassified(&IgnoredFields::default(), Reach::Everywhere);
        for path in settings.hidden() {
            match path.names()[..] {
                ["labels", key] if is_label_value(&inherited.labels[key]) => {}
                ["containers", _, field @ ("command" | "args")] => values.push(field.to_owned()),
                _ => values.push(
                    plain_name(path)
                        .map_or_else(|| path.to_string().replace("<hidden>.", ""), |(path, _)| path),
                ),
            }
        }
        if !values.is_empty() {
            return Err(LiveTemplateHasValues.at_all(values));
        }
        // Annotations and a client's stamps cannot change what runs, so they are left behind.
        Ok(json!(RevisionTemplate { client: String::new(), client_version: String::new(), ..inherited }))
    }
}

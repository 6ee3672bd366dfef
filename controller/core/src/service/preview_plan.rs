//! Plans a `PreviewRevision`: first the revision, and then its tag. No request changes a share.

use runwitness_crds::Ensure;
use serde_json::{Value, json};

use super::{
    Preview, ServiceIntent,
    flat::{self, Change, Flat},
    live::{Revision, Service},
    plan::{Action, Next, Plan},
    template::{self, PREVIEW_ANNOTATION, SOURCE_ANNOTATION, Versions},
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::child_path,
        json::{items, text_of},
        names::is_secret_shaped,
    },
    google::recording::Recording,
};

/// The fields of a revision that its template had.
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

impl Preview {
    /// `stage` is the intent that declares the service, and `approved` the revision that the annotation names.
    pub fn plan(&self, stage: Option<&ServiceIntent>, approved: Option<&str>, recording: &Recording) -> Plan {
        Plan::make(&self.id, |plan| {
            let present = self.spec.ensure == Ensure::Present;
            plan.revision = Some(self.revision.clone());
            plan.desired = json!({"tag": self.tag, "ensure": self.spec.ensure, "container": self.declared()});
            let Some(live) = Service::read(&self.id, recording)? else {
                return if present { Err(WaitingForService.into()) } else { Ok(Next::Nothing) };
            };
            plan.traffic_before = live.serving.clone();
            if live.reconciling {
                return Err(ServiceReconciling.into());
            }
            let is_tagged = live.requested.tags.contains_key(&*self.tag);
            let is_done = if present { self.is_in_place(plan, &live, recording)? } else { !is_tagged };
            if is_done {
                return Ok(Next::Nothing);
            }

            plan.action = Action::Update;
            let wanted = live.requested.tagged(&self.tag, present.then_some(&self.revision));
            plan.aim_traffic(&live.requested, &wanted);
            if !live.is_routed() {
                return Err(TrafficNotServing.into());
            }
            if !live.following_latest.is_empty() && !self.spec.pin_latest {
                return Err(TrafficFollowsLatest.at("pinLatest"));
            }
            let body = if !present || self.is_made(recording)? {
                json!({"traffic": wanted.targets()})
            } else {
                json!({"template": self.template(stage, &live, recording)?, "traffic": live.requested.targets()})
            };
            if self.spec.production && approved != Some(&self.revision) {
                return Err(AwaitingApproval.at(&*self.revision));
            }
            Ok(Next::Patch(
                Box::new(live),
                body,
                plan.because(if is_tagged { PreviewChanged } else { PreviewMissing }),
            ))
        })
    }

    /// The part of a container that the preview declares.
    fn declared(&self) -> Value {
        json!({
            "image": self.spec.image,
            "env": template::variables(&self.spec.env, &self.spec.secrets, &Versions::new()),
        })
    }

    fn container_index(&self, template: &Value) -> Option<usize> {
        let containers = items(&template["containers"]);
        match &self.spec.container {
            Some(name) => containers.iter().position(|container| container["name"] == *name),
            None => Some(flat::main_container(template))
                .filter(|index| containers.get(*index).is_some_and(Value::is_object)),
        }
    }

    fn changes_from(&self, revision: &Revision, recording: &Recording) -> Result<Vec<Change>, Problem> {
        let (place, reply) = (&self.id.place, &revision.reply);
        let container = self.container_index(reply).map_or(&Value::Null, |index| &reply["containers"][index]);
        let declared = Flat::of_variables(&self.declared(), place);
        declared.changes_from(&Flat::of_variables(container, place).within(&declared), place, recording)
    }

    /// Whether the tag is on a ready revision with the declared image and variables.
    fn is_in_place(&self, plan: &mut Plan, live: &Service, recording: &Recording) -> Result<bool, Problem> {
        let Some(name) = live.requested.tags.get(&*self.tag) else { return Ok(false) };
        let Some(tagged) = Revision::read(&self.id, name, recording)? else { return Ok(false) };
        plan.changes = self.changes_from(&tagged, recording)?;
        // One of its own earlier revisions may have a variable that has since been removed.
        let is_earlier = *name != self.revision && !tagged.reply["annotations"][PREVIEW_ANNOTATION].is_null();
        if !plan.changes.is_empty() || is_earlier || live.following_latest.iter().any(|tag| *tag == *self.tag)
        {
            return Ok(false);
        }
        tagged.require_ready()?;
        if live.serving.tags.get(&*self.tag) != Some(name) {
            return Err(TrafficNotServing.into());
        }
        (plan.revision, plan.url) = (Some(tagged.name), live.tag_urls.get(&*self.tag).cloned());
        Ok(true)
    }

    fn is_made(&self, recording: &Recording) -> Result<bool, Problem> {
        let Some(made) = Revision::read(&self.id, &self.revision, recording)? else { return Ok(false) };
        flat::require_as_named(&made, &self.changes_from(&made, recording)?).map(|()| true)
    }

    fn template(
        &self,
        stage: Option<&ServiceIntent>,
        live: &Service,
        recording: &Recording,
    ) -> Result<Value, Problem> {
        let stage = stage.filter(|stage| {
            stage.id == self.id && stage.owns(|key| live.labels.get(key).map(String::as_str))
        });
        let mut template = match stage {
            Some(stage) => template::render(stage, &Versions::new()),
            None => self.live_template(live, recording)?,
        };
        let index = self.container_index(&template).ok_or_else(|| NoSuchContainer.at("container"))?;
        let mut inherited = items(&template["containers"][index]["env"]).to_vec();
        let declared = self.declared();
        inherited
            .retain(|variable| items(&declared["env"]).iter().all(|own| own["name"] != variable["name"]));
        template["containers"][index]["env"] = json!(inherited);
        if stage.is_none() {
            self.require_copyable(&template)?;
        }
        template["containers"][index]["env"] = json!([&inherited, items(&declared["env"])].concat());
        template["containers"][index]["image"] = declared["image"].clone();

        let mut annotations = template["annotations"].as_object().cloned().unwrap_or_default();
        annotations.shift_remove(SOURCE_ANNOTATION);
        annotations.insert(PREVIEW_ANNOTATION.into(), json!(self.tag));
        (template["annotations"], template["revision"]) = (annotations.into(), json!(self.revision));
        Ok(template)
    }

    /// After another preview the template has that one's variables, so the serving revision stands in for it.
    fn live_template(&self, live: &Service, recording: &Recording) -> Result<Value, Problem> {
        let template = &live.reply["template"];
        if template["annotations"][PREVIEW_ANNOTATION].is_null() {
            return Ok(template.clone());
        }
        let serving = live.serving.by_share().first().map(|name| Revision::read(&self.id, name, recording));
        let reply = serving.transpose()?.flatten().ok_or(TrafficNotServing)?.reply;
        Ok(TEMPLATE_FIELDS.iter().filter_map(|field| Some((*field, reply.get(field)?.clone()))).collect())
    }

    /// The request is stored in a ConfigMap, with whatever the live template holds.
    fn require_copyable(&self, template: &Value) -> Result<(), Problem> {
        let (mut values, mut secrets) = (Vec::new(), Vec::new());
        for container in items(&template["containers"]) {
            let headers = ["startupProbe", "livenessProbe", "readinessProbe"]
                .map(|probe| ("httpHeaders", &container[probe]["httpGet"]["httpHeaders"]));
            for (parent, list) in headers.into_iter().chain([("env", &container["env"])]) {
                for name in
                    items(list).iter().filter(|it| it["valueSource"].is_null()).map(|it| text_of(&it["name"]))
                {
                    if is_secret_shaped(name) { &mut secrets } else { &mut values }
                        .push(child_path(parent, name));
                }
            }
            values.extend(
                ["command", "args"]
                    .into_iter()
                    .filter(|key| !items(&container[key]).is_empty())
                    .map(String::from),
            );
        }
        if !secrets.is_empty() {
            Err(LiveTemplateHasSecret.at_all(secrets))
        } else if !values.is_empty() && !self.spec.copy_live_template {
            Err(LiveTemplateHasValues.at_all(values))
        } else {
            Ok(())
        }
    }
}

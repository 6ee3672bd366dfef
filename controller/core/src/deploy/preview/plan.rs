//! Plans a `PreviewRevision`: first the revision, and then its tag. No request changes a share.

use runwitness_crds::{
    Ensure,
    template::{Container, RevisionTemplate},
};
use serde_json::json;

use super::Preview;
use crate::{
    Diagnostic::*,
    deploy::{
        plan::{Action, NextWrite, Plan},
        service::{
            ServiceIntent,
            changes::{self, Change},
        },
    },
    google::{
        recording::{Halt, NotRead, Recording},
        service::{Progress, Revision, Service},
    },
};

impl Preview {
    /// `stage` is the intent that declares the service, and `approved` the revision that the annotation names.
    pub fn plan(
        &self,
        stage: Option<&ServiceIntent>,
        approved: Option<&str>,
        recording: &Recording,
    ) -> Result<Plan, NotRead> {
        Plan::make(&self.id, PreviewChanged, |plan| {
            let is_wanted = self.spec.ensure == Ensure::Present;
            // An approval names the revision, even for a removal.
            plan.revision =
                (self.spec.image.is_some() || self.spec.production).then(|| self.revision.clone());
            plan.desired = json!({"tag": self.tag, "ensure": self.spec.ensure, "container": self.declared()});
            let Some(live) = Service::read(&self.id, recording)? else {
                return if is_wanted { Err(WaitingForService.into()) } else { Ok(NextWrite::Nothing) };
            };
            plan.traffic_before = live.serving.clone();
            match live.progress {
                Progress::Reconciling => return Err(ServiceReconciling.into()),
                Progress::Failed => plan.findings.push(ServiceFailed.into()),
                Progress::Ready => {}
            }
            let is_tagged = live.requested.tags.contains_key(&*self.tag);
            let is_done = if is_wanted { self.is_in_place(plan, &live, recording)? } else { !is_tagged };
            if is_done {
                if !is_wanted && live.serving.tags.contains_key(&*self.tag) {
                    return Err(TrafficNotServing.into());
                }
                return Ok(NextWrite::Nothing);
            }

            plan.action = Action::Update;
            let traffic = live.sound_traffic(&self.id, recording)?;
            let wanted = traffic.tagged(&self.tag, is_wanted.then_some(&self.revision));
            plan.aim_traffic(&live.requested, &wanted);
            if !live.is_routed() {
                return Err(TrafficNotServing.into());
            }
            if !live.following_latest.is_empty() && !self.spec.pin_latest {
                return Err(TrafficFollowsLatest.at("pinLatest").into());
            }
            let body = if is_wanted && !self.is_made(recording)? {
                json!({"template": self.template(stage, &live, recording)?, "traffic": traffic.targets()})
            } else {
                json!({"traffic": wanted.targets()})
            };
            if self.spec.production && approved != Some(&self.revision) {
                return Err(AwaitingApproval.at(&*self.revision).into());
            }
            let why = plan.because(if is_tagged { PreviewChanged } else { PreviewMissing });
            Ok(NextWrite::Patch { etag: live.etag, body, why })
        })
    }

    /// Only the image and the declared variables are compared. The rest is inherited.
    fn changes_from(&self, revision: &Revision, recording: &Recording) -> Result<Vec<Change>, Halt> {
        let containers = &revision.template.containers;
        let mut live = Container::default();
        if let Some(index) = self.container_index(containers) {
            live.image.clone_from(&containers[index].image);
            live.env.clone_from(&containers[index].env);
            live.env.retain(|variable| self.declares_variable(&variable.name));
        }
        let alone =
            |container| RevisionTemplate { containers: vec![container], ..RevisionTemplate::default() };
        changes::changes(Some(&alone(live)), &alone(self.container()), &self.id.place, recording)
    }

    /// Whether the tag is on a ready revision with the declared image and variables.
    fn is_in_place(&self, plan: &mut Plan, live: &Service, recording: &Recording) -> Result<bool, Halt> {
        let Some(name) = live.requested.tags.get(&*self.tag) else { return Ok(false) };
        let Some(tagged) = Revision::read(&self.id, name, recording)? else { return Ok(false) };
        plan.changes = self.changes_from(&tagged, recording)?;
        // One of its own earlier revisions may have a variable that has since been removed.
        let is_earlier = *name != self.revision && tagged.is_preview();
        let follows_latest = live.following_latest.iter().any(|tag| *tag == *self.tag);
        if !plan.changes.is_empty() || is_earlier || follows_latest {
            return Ok(false);
        }
        tagged.require_ready()?;
        if live.serving.tags.get(&*self.tag) != Some(name) {
            return Err(TrafficNotServing.into());
        }
        plan.revision = Some(tagged.name);
        plan.url = live.tag_urls.get(&*self.tag).cloned();
        Ok(true)
    }

    fn is_made(&self, recording: &Recording) -> Result<bool, Halt> {
        let Some(made) = Revision::read(&self.id, &self.revision, recording)? else { return Ok(false) };
        changes::require_as_named(&made, &self.changes_from(&made, recording)?)?;
        Ok(true)
    }
}

//! Brings a service out of the failed state that a bad deploy leaves behind.
//!
//! Cloud Run reports a service as failed for as long as its newest revision is, even while an older one serves.
//! So a rollback ends by making the serving revision again, with no share.

use serde_json::{Value, json};

use super::{
    Planner,
    update::{OwnRevision, Update},
};
use crate::{
    deploy::{
        plan::Plan,
        service::changes::{self, Change},
    },
    google::{recording::Halt, service::Progress},
};

impl Update<'_> {
    /// The template to send, if the service has failed and a new revision can mend that.
    pub fn repair(&self, plan: &mut Plan, own: Option<&OwnRevision>) -> Result<Option<Value>, Halt> {
        let Planner { intent, recording, .. } = self.planner;
        let (Progress::Failed, Some(newest)) = (self.live.progress, &self.live.newest_revision) else {
            return Ok(None);
        };
        let Some(failed) = self.revision(newest)?.filter(|newest| newest.has_failed()) else {
            return Ok(None);
        };
        let name = intent.id.revision_named_for(&json!({"after": failed.name}))?;

        let (mut template, changes) = match own {
            Some(OwnRevision::Made(own)) => {
                (self.new_template(plan, &name, Some(own)), self.changes_from(&failed)?)
            }
            Some(OwnRevision::ToBeMade(_)) | None => {
                // Another tool's revision may hold a secret, and the request is stored in a ConfigMap.
                let serving = self.revisions(&self.live.serving.by_share())?;
                let Some(ours) = serving.iter().find(|it| it.is_made_by(intent) && !it.is_preview()) else {
                    return Ok(None);
                };
                let changes =
                    changes::changes(Some(&failed.template), &ours.template, &intent.id.place, recording)?;
                (ours.as_written_template(), changes)
            }
        };
        // The same contents would only fail again.
        if changes.is_empty() {
            return Ok(None);
        }
        template["revision"] = json!(name);
        plan.add_changes(Change::of("latestCreatedRevision", &failed.name, &name));
        Ok(Some(template))
    }
}

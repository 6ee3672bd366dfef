//! Who may call the service.

use runwitness_crds::Iap;
use serde_json::{Value, json};

use super::{InPlace, Inspector, Phase};
use crate::{
    Diagnostic::PolicyReplyMalformed,
    base::names::Place,
    google::{iam::Policy, recording::Halt},
};

const INVOKER: &str = "roles/run.invoker";

impl Inspector<'_> {
    pub(super) fn access(&mut self) {
        if let Some(iap) = self.intent.iap() {
            self.behind_iap(iap);
        }
        if self.intent.workload.public {
            self.public();
        } else {
            self.private();
        }
    }

    fn behind_iap(&mut self, iap: &Iap) {
        let Place { project, region, .. } = self.place();
        let agent =
            |number: &str| format!("serviceAccount:service-{number}@gcp-sa-iap.iam.gserviceaccount.com");
        let admitted = self.project_number().and_then(|number| match number {
            Some(number) => self.may_call(&agent(number.as_str())),
            None => Ok(false),
        });
        let fix = format!(
            "Once, before the foundations: \
             gcloud beta services identity create --service=iap.googleapis.com --project={project}"
        );
        self.step(Phase::Access, "service.iap", "the IAP agent may call the service".into(), admitted)
            .fix_if_pending(fix);
        for member in &iap.members {
            self.unverifiable_step(Phase::Access, "service.iap.members", format!("{member} may pass IAP"));
        }
        if !self.service_exists {
            return;
        }

        // The member holds an expression, so it is set after the arguments have been escaped.
        let number = self.found.root.project_number(project);
        self.bind_invoker("iap")["member"] = agent(number).into();
        for member in &iap.members {
            let arguments = json!({
                "project": project,
                "location": region,
                "cloud_run_service_name": self.intent.id.name,
                "role": "roles/iap.httpsResourceAccessor",
                "member": member,
            });
            self.bind("google_iap_web_cloud_run_service_iam_member", arguments);
        }
    }

    fn public(&mut self) {
        let admitted = self.may_call("allUsers");
        // Bound any sooner, the public could come from sources that the intent keeps out.
        let must_wait = self.is_wider_than_declared && !matches!(admitted, Ok(true));
        let step = self.step(Phase::Access, "service.public", "anyone may call the service".into(), admitted);
        if must_wait {
            step.fix_if_pending(
                "Send the request that narrows the ingress. The next plan's foundations have the binding"
                    .into(),
            );
        } else if self.service_exists {
            self.bind_invoker("allUsers");
        }
    }

    pub(super) fn private(&mut self) {
        let Place { project, region, .. } = self.place();
        let name = &self.intent.id.name;
        let policy = self.policy();
        let member = policy.as_ref().ok().and_then(Policy::public_member).unwrap_or_default();
        let fix = format!(
            "gcloud run services remove-iam-policy-binding {name} --project={project} --region={region} \
             --member={member} --role={INVOKER}"
        );
        let is_private = policy.map(|policy| policy.public_member().is_none());
        self.found.is_surely_private = matches!(is_private, Ok(true));
        self.step(Phase::Access, "service.public", "the service is private".into(), is_private)
            .fix_if_pending(fix);
    }

    fn policy(&self) -> Result<Policy, Halt> {
        if !self.service_exists {
            return Ok(Policy::default());
        }
        let document =
            self.recording.resource(self.intent.id.policy_request())?.ok_or(PolicyReplyMalformed)?;
        Ok(Policy::of_document(&document)?.with_etag()?)
    }

    fn may_call(&self, member: &str) -> InPlace {
        Ok(self.policy()?.grants(INVOKER, member))
    }

    fn bind_invoker(&mut self, member: &str) -> &mut Value {
        let arguments = json!({
            "project": self.place().project,
            "location": self.place().region,
            "name": self.intent.id.name,
            "role": INVOKER,
            "member": member,
        });
        self.bind("google_cloud_run_v2_service_iam_member", arguments)
    }
}

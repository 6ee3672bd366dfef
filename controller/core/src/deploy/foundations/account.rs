//! The account that the service runs as.

use serde_json::json;

use super::{Inspector, Phase, existing};
use crate::{base::json::text_of, google::permission::GET_ACCOUNT};

impl Inspector<'_> {
    pub(super) fn account(&mut self) {
        let intent = self.intent;
        let email = &intent.workload.service_account;
        let (id, domain) = email.split_once('@').unwrap_or_default();
        // Under `projects/-`, an account that does not exist is a 403.
        let project = domain.strip_suffix(".iam.gserviceaccount.com").unwrap_or(&intent.id.place.project);
        let path = format!("projects/{project}/serviceAccounts/{email}");
        let lookup = self.get_in(project, "iam", format!("/v1/{path}"), GET_ACCOUNT);
        // An account has no labels, so its description says whose it is.
        let marker = format!("managed-by=runway app={} stage={} role=runtime", intent.app, intent.stage);
        let existing = existing(&lookup, |found| text_of(&found["description"]).contains(&marker), path);
        let usable = lookup.map(|found| found.is_some_and(|account| account["disabled"] != true));
        let step = self.step(
            Phase::BeforeRevision,
            "service.serviceAccount",
            format!("service account {email}"),
            usable,
        );

        let Some(identity) = intent.workload.identity.as_ref().filter(|identity| identity.create) else {
            return step
                .fix_if_pending("Create or enable the account, or set service.identity.create".into());
        };
        let arguments = json!({
            "project": project,
            "account_id": id,
            "display_name": identity.display_name,
            "description": marker,
        });
        self.found.root.add_lasting("google_service_account", email, existing, arguments);
    }
}

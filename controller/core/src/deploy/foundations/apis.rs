//! The APIs that a stack needs.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Inspector, Phase, terraform::Tier};
use crate::{deploy::service::containers, google::permission::GET_API};

impl Inspector<'_> {
    pub(super) fn apis(&mut self) {
        let foundations = &self.intent.foundations;
        let mut apis: BTreeSet<_> = foundations.apis.iter().cloned().collect();
        if foundations.enable_apis {
            apis.extend(self.implied_apis().into_iter().map(|api| format!("{api}.googleapis.com")));
        }
        let project = &self.place().project;
        for api in apis {
            let lookup = self.get("serviceusage", format!("/v1/projects/{project}/services/{api}"), GET_API);
            let enabled = lookup.map(|found| found.is_some_and(|service| service["state"] == "ENABLED"));
            self.step(Phase::BeforeRevision, "foundations.apis", format!("API {api}"), enabled);
            let arguments = json!({"project": project, "service": api, "disable_on_destroy": false});
            self.found.root.add(Tier::Api, "google_project_service", arguments);
        }
    }

    fn implied_apis(&self) -> Vec<&'static str> {
        let (workload, foundations) = (&self.intent.workload, &self.intent.foundations);
        let mut apis = vec!["run", "iam", "cloudresourcemanager"];
        if containers::secrets(workload).next().is_some() || !foundations.secrets.is_empty() {
            apis.push("secretmanager");
        }
        if !workload.volumes.is_empty() || !foundations.buckets.is_empty() {
            apis.push("storage");
        }
        if !workload.cloud_sql.is_empty() {
            apis.push("sqladmin");
        }
        if foundations.repository.is_some() {
            apis.push("artifactregistry");
        }
        if workload.identity.iter().flat_map(|identity| &identity.roles).any(|role| role.dataset.is_some()) {
            apis.push("bigquery");
        }
        if self.intent.iap().is_some() {
            apis.push("iap");
        }
        if containers::collector(workload).is_some() {
            apis.extend(["cloudtrace", "monitoring", "logging"]);
        }
        apis
    }
}

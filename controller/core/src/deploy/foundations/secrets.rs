//! The secrets that the foundations create, and whether each one that is used has a value.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use runwitness_crds::SecretRef;
use serde_json::json;

use super::{InPlace, Inspector, Phase, existing};
use crate::{
    Diagnostic::ServiceReplyMalformed,
    base::{
        diagnostic::child_path,
        json::{items, text_of},
    },
    deploy::service::workload::SecretName,
    google::permission::{GET_SECRET, LIST_SECRET_VERSIONS},
};

const MAX_VERSION_PAGES: usize = 20;

impl Inspector<'_> {
    pub(super) fn secrets(&mut self) {
        let place = self.place();
        for (key, secret) in &self.intent.foundations.secrets {
            let id = secret.name.as_ref().unwrap_or(key);
            let path = format!("projects/{}/secrets/{id}", place.project);
            let lookup = self.get("secretmanager", format!("/v1/{path}"), GET_SECRET);
            let existing = existing(&lookup, |found| self.has_our_labels(found), path);
            let field = child_path("foundations.secrets", key);
            self.step(
                Phase::BeforeRevision,
                &field,
                format!("secret {id}"),
                lookup.map(|found| found.is_some()),
            );

            let locations = secret.locations.clone().unwrap_or_else(|| vec![place.region.to_string()]);
            let replicas: Vec<_> = locations.iter().map(|location| json!({"location": location})).collect();
            let replication = if replicas.is_empty() {
                json!({"auto": {}})
            } else {
                json!({"user_managed": {"replicas": replicas}})
            };
            let arguments = json!({
                "project": place.project,
                "secret_id": id,
                "replication": replication,
                // Unlike prevent_destroy, this still holds once the secret is taken out of the spec.
                "deletion_protection": true,
                "labels": self.labels(&secret.labels),
            });
            self.found.root.add_lasting("google_secret_manager_secret", id, existing, arguments);
        }
    }

    pub(super) fn secret_values(&mut self) {
        let workload = &self.intent.workload;
        self.values_of("service", &workload.secrets);
        for (name, sidecar) in &workload.sidecars {
            self.values_of(&child_path("service.sidecars", name), &sidecar.secrets);
        }
    }

    fn values_of(&mut self, container: &str, secrets: &BTreeMap<String, SecretRef>) {
        for (name, used) in secrets {
            let path = self.place().expand(&used.secret, "secrets");
            let has_value = self.has_value(used, &path);
            let field = child_path(&format!("{container}.secrets"), name);
            self.step(Phase::SecretValues, &field, format!("an enabled version of {path}"), has_value)
                .fix_if_pending(format!("gcloud secrets versions add {path} --data-file=-"));
        }
    }

    /// Whether the pinned version, or else any, is enabled. It notes the newest, and never reads a payload.
    fn has_value(&mut self, used: &SecretRef, path: &str) -> InPlace {
        let project = SecretName::of(&used.secret).project.unwrap_or(&self.place().project);
        let pinned = used.version.as_ref().and_then(|version| version.to_string().parse().ok());
        let mut page_parameter = String::new();
        for _ in 0..MAX_VERSION_PAGES {
            let list = format!("/v1/{path}/versions?filter=state:ENABLED{page_parameter}");
            let page = self.get_in(project, "secretmanager", list, LIST_SECRET_VERSIONS)?.unwrap_or_default();
            let mut enabled = BTreeSet::new();
            for version in items(&page["versions"]) {
                let number = text_of(&version["name"]).rsplit('/').next().unwrap_or_default();
                enabled.insert(number.parse::<u64>().map_err(|_| ServiceReplyMalformed)?);
            }
            // The newest come first.
            if let Some(newest) = enabled.last() {
                self.found.versions.entry(used.secret.clone()).or_insert(newest.to_string());
                if pinned.is_none_or(|pinned| enabled.contains(&pinned)) {
                    return Ok(true);
                }
            }
            match text_of(&page["nextPageToken"]) {
                "" => return Ok(false),
                token => {
                    page_parameter = format!("&pageToken={}", utf8_percent_encode(token, NON_ALPHANUMERIC))
                }
            }
        }
        Err(ServiceReplyMalformed.at(format!("more than {MAX_VERSION_PAGES} pages of versions")).into())
    }
}

//! APIs, tags, buckets, secrets, the repository and the service account.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::Bucket;
use serde_json::{Value, json};

use super::{
    Finding, Phase, Surveyor,
    terraform::{Existing, Tier},
};
use crate::{
    Diagnostic::{self, ServiceReplyMalformed},
    base::{
        diagnostic::child_path,
        json::{items, text_of},
        names::Number,
    },
    service::{template, workload::split_secret},
};

type Read = Result<Option<Value>, Diagnostic>;

impl Surveyor<'_> {
    pub(super) fn apis(&mut self) {
        let (workload, foundations) = (&self.intent.workload, &self.intent.foundations);
        let roles = workload.identity.iter().flat_map(|identity| &identity.roles);
        let has_collector = template::collector(workload).is_some();
        let implied = [
            ("run", true),
            ("iam", true),
            ("cloudresourcemanager", true),
            (
                "secretmanager",
                template::secrets(workload).next().is_some() || !foundations.secrets.is_empty(),
            ),
            ("storage", !workload.volumes.is_empty() || !foundations.buckets.is_empty()),
            ("artifactregistry", foundations.repository.is_some()),
            ("bigquery", roles.clone().any(|role| role.dataset.is_some())),
            ("iap", self.intent.iap().is_some()),
            ("cloudtrace", has_collector),
            ("monitoring", has_collector),
            ("logging", has_collector),
        ];
        let implied = implied.iter().filter(|(_, needed)| *needed && foundations.enable_apis);
        let apis: BTreeSet<_> =
            implied.map(|(api, _)| format!("{api}.googleapis.com")).chain(foundations.apis.clone()).collect();
        for api in apis {
            let project = &self.intent.id.place.project;
            let read = self.get("serviceusage", None, format!("/v1/projects/{project}/services/{api}"));
            let enabled = read.map(|found| found.is_some_and(|it| it["state"] == "ENABLED"));
            self.step(Phase::BeforeRevision, "foundations.apis", format!("API {api}"), enabled);
            let arguments = json!({"project": project, "service": api, "disable_on_destroy": false});
            self.found.root.add(Tier::Api, "google_project_service", arguments);
        }
    }

    fn has_tag(&self, api: &str, parent: &str, value: &str) -> Finding {
        let found = self
            .get(api, None, format!("/v3/effectiveTags?parent={parent}&pageSize=300"))?
            .unwrap_or_default();
        Ok(items(&found["effectiveTags"]).iter().any(|tag| tag["namespacedTagValue"] == value))
    }

    pub(super) fn project_tags(&mut self) {
        const PROJECTS: &str = "//cloudresourcemanager.googleapis.com/projects";
        for (key, value) in &self.intent.foundations.tags {
            let value = format!("{key}/{value}");
            let bound = |number: Number| {
                self.has_tag("cloudresourcemanager", &format!("{PROJECTS}/{}", number.as_str()), &value)
            };
            let bound = self.project_number().and_then(bound);
            self.step(
                Phase::BeforeRevision,
                &child_path("foundations.tags", key),
                format!("project tag {value}"),
                bound,
            );
            let number = self.found.root.project_number(&self.intent.id.place.project);
            let binding =
                self.found.root.add(Tier::Thing, "google_tags_tag_binding", json!({"tag_value": value}));
            binding["parent"] = format!("{PROJECTS}/{number}").into();
        }
    }

    pub(super) fn service_tags(&mut self) {
        let (region, parent) =
            (&self.intent.id.place.region, format!("//run.googleapis.com/{}", self.intent.id.full_name()));
        for (key, value) in &self.intent.workload.tags {
            let (value, api) = (format!("{key}/{value}"), format!("{region}-cloudresourcemanager"));
            let bound = if self.service_exists { self.has_tag(&api, &parent, &value) } else { Ok(false) };
            self.step(
                Phase::ServiceTags,
                &child_path("service.tags", key),
                format!("service tag {value}"),
                bound,
            );
            if self.service_exists {
                let arguments = json!({"parent": parent, "location": region, "tag_value": value});
                self.found.root.add(Tier::Binding, "google_tags_location_tag_binding", arguments);
            }
        }
    }

    fn labels(&self, declared: &BTreeMap<String, String>) -> Value {
        declared
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .chain(self.intent.owner_labels())
            .collect()
    }

    fn is_ours(&self, resource: &Value) -> bool {
        self.intent.owns(|key| resource["labels"][key].as_str())
    }

    fn existing(read: &Read, is_ours: impl Fn(&Value) -> bool, id: String) -> Existing {
        match read {
            Ok(Some(found)) if is_ours(found) => Existing::Ours(id),
            Ok(Some(_)) => Existing::Another,
            _ => Existing::NoneKnown,
        }
    }

    pub(super) fn buckets(&mut self) {
        let place = &self.intent.id.place;
        for (key, bucket) in &self.intent.foundations.buckets {
            let (name, location) = (&bucket.name, bucket.location.as_deref().unwrap_or(&place.region));
            let read = self.get("storage", None, format!("/storage/v1/b/{name}"));
            let existing =
                Self::existing(&read, |found| self.is_ours(found), format!("{}/{name}", place.project));
            let in_sync = read.and_then(|found| {
                found.map_or(Ok(false), |found| self.bucket_in_sync(bucket, location, &found))
            });
            self.step(
                Phase::BeforeRevision,
                &child_path("foundations.buckets", key),
                format!("bucket {name}"),
                in_sync,
            );
            let expiry = |days| json!([{"action": {"type": "Delete"}, "condition": {"age": days}}]);
            let arguments = json!({
                "project": place.project,
                "name": name,
                "location": location,
                "storage_class": bucket.storage_class,
                "uniform_bucket_level_access": true,
                "public_access_prevention": "enforced",
                "versioning": {"enabled": bucket.versioning},
                "lifecycle_rule": bucket.delete_after_days.map(expiry),
                "labels": self.labels(&bucket.labels),
            });
            self.found.root.add_lasting("google_storage_bucket", name, existing, arguments);
        }
    }

    /// Bucket names are global, so one of this name may be a stranger's.
    fn bucket_in_sync(&self, bucket: &Bucket, location: &str, found: &Value) -> Finding {
        let access = &found["iamConfiguration"];
        let deletions =
            items(&found["lifecycle"]["rule"]).iter().filter(|rule| rule["action"]["type"] == "Delete");
        let configured = access["uniformBucketLevelAccess"]["enabled"] == true
            && access["publicAccessPrevention"] == "enforced"
            && (found["versioning"]["enabled"] == true) == bucket.versioning
            && bucket.storage_class.as_ref().is_none_or(|class| found["storageClass"] == *class)
            && deletions.map(|rule| rule["condition"]["age"].as_i64()).eq(bucket.delete_after_days.map(Some))
            && bucket.labels.iter().all(|(key, value)| found["labels"][key] == *value);
        let placed = found["projectNumber"] == self.project_number()?.as_str()
            && text_of(&found["location"]).eq_ignore_ascii_case(location);
        Ok(placed && (configured || !self.is_ours(found)))
    }

    pub(super) fn secrets(&mut self) {
        let place = &self.intent.id.place;
        for (key, secret) in &self.intent.foundations.secrets {
            let id = secret.name.as_ref().unwrap_or(key);
            let path = format!("projects/{}/secrets/{id}", place.project);
            let read = self.get("secretmanager", None, format!("/v1/{path}"));
            let existing = Self::existing(&read, |found| self.is_ours(found), path);
            self.step(
                Phase::BeforeRevision,
                &child_path("foundations.secrets", key),
                format!("secret {id}"),
                read.map(|it| it.is_some()),
            );
            let locations = secret.locations.clone().unwrap_or_else(|| vec![place.region.to_string()]);
            let replicas: Vec<_> = locations.iter().map(|location| json!({"location": location})).collect();
            let arguments = json!({
                "project": place.project,
                "secret_id": id,
                "replication": if replicas.is_empty() { json!({"auto": {}}) } else { json!({"user_managed": {"replicas": replicas}}) },
                // Unlike prevent_destroy, this still holds once the secret is taken out of the spec.
                "deletion_protection": true,
                "labels": self.labels(&secret.labels),
            });
            self.found.root.add_lasting("google_secret_manager_secret", id, existing, arguments);
        }
    }

    /// Lists versions, and never reads a payload.
    pub(super) fn secret_values(&mut self) {
        let workload = &self.intent.workload;
        let sidecars =
            workload.sidecars.iter().map(|(name, it)| (child_path("service.sidecars", name), &it.secrets));
        for (parent, secrets) in [("service".to_owned(), &workload.secrets)].into_iter().chain(sidecars) {
            for (name, used) in secrets {
                let path = self.place().expand(&used.secret, "secrets");
                let read = self.get(
                    "secretmanager",
                    split_secret(&used.secret).0,
                    format!("/v1/{path}/versions?filter=state:ENABLED"),
                );
                let has_value = read.and_then(|page| {
                    let page = page.unwrap_or_default();
                    let number =
                        |version: &Value| text_of(&version["name"]).rsplit('/').next()?.parse::<u64>().ok();
                    let enabled: BTreeSet<_> = items(&page["versions"])
                        .iter()
                        .map(number)
                        .collect::<Option<_>>()
                        .ok_or(ServiceReplyMalformed)?;
                    self.found
                        .versions
                        .extend(enabled.last().map(|newest| (used.secret.clone(), newest.to_string())));
                    let pinned = used.version.as_ref().and_then(|version| version.to_string().parse().ok());
                    // The newest come first, so an old version may be on a later page.
                    let is_whole = text_of(&page["nextPageToken"]).is_empty();
                    Ok(!enabled.is_empty()
                        && pinned.is_none_or(|pinned| enabled.contains(&pinned) || !is_whole))
                });
                let field = child_path(&format!("{parent}.secrets"), name);
                self.step(Phase::SecretValues, &field, format!("an enabled version of {path}"), has_value)
                    .fix_if_pending(format!("gcloud secrets versions add {path} --data-file=-"));
            }
        }
    }

    pub(super) fn repository(&mut self) {
        let (place, Some(repository)) = (&self.intent.id.place, &self.intent.foundations.repository) else {
            return;
        };
        let (name, location) = (&repository.name, repository.location.as_deref().unwrap_or(&place.region));
        let path = format!("projects/{}/locations/{location}/repositories/{name}", place.project);
        let read = self.get("artifactregistry", None, format!("/v1/{path}"));
        let existing = Self::existing(&read, |found| self.is_ours(found), path.clone());
        let in_sync = read.map(|found| found.is_some_and(|it| it["format"] == "DOCKER"));
        self.step(Phase::BeforeRevision, "foundations.repository", format!("repository {name}"), in_sync);
        let labels = self.labels(&BTreeMap::new());
        let arguments = json!({
            "project": place.project,
            "location": location,
            "repository_id": name,
            "format": "DOCKER",
            "labels": labels,
        });
        self.found.root.add_lasting("google_artifact_registry_repository", &path, existing, arguments);
    }

    pub(super) fn account(&mut self) {
        let intent = self.intent;
        let email = &intent.workload.service_account;
        let (id, domain) = email.split_once('@').unwrap_or_default();
        // Under `projects/-`, an account that does not exist is a 403.
        let project = domain.strip_suffix(".iam.gserviceaccount.com").unwrap_or(&intent.id.place.project);
        let path = format!("projects/{project}/serviceAccounts/{email}");
        let read = self.get("iam", Some(project), format!("/v1/{path}"));
        let marker = format!("managed-by=runway app={} stage={} role=runtime", intent.app, intent.stage);
        let existing = Self::existing(&read, |found| text_of(&found["description"]).contains(&marker), path);
        let usable = read.map(|found| found.is_some_and(|it| it["disabled"] != true));
        let step = self.step(
            Phase::BeforeRevision,
            "service.serviceAccount",
            format!("service account {email}"),
            usable,
        );
        match intent.workload.identity.as_ref().filter(|identity| identity.create) {
            Some(identity) => {
                let arguments = json!({
                    "project": project,
                    "account_id": id,
                    "display_name": identity.display_name,
                    "description": marker,
                });
                self.found.root.add_lasting("google_service_account", email, existing, arguments);
            }
            None => {
                step.fix_if_pending("Create or enable the account, or set service.identity.create".into())
            }
        }
    }
}

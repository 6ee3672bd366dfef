//! The other APIs, as far as OpenTofu's provider needs them to apply a service's foundations.
//!
//! No recording has any of them. The shapes follow Google's API descriptions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Call, short};
use crate::{
    Edit,
    fixtures::{PROJECT, PROJECT_NUMBER},
    items, text,
};

#[derive(Default)]
pub struct Foundations {
    /// Otherwise every API is enabled.
    pub starts_with_apis_disabled: bool,
    enabled_apis: Vec<String>,
    /// By the path that each is read at.
    resources: BTreeMap<String, Value>,
    policies: BTreeMap<String, Value>,
    tag_bindings: Vec<Value>,
}

fn done(response: Value) -> Value {
    json!({"name": "operations/done", "done": true, "response": response})
}

impl Foundations {
    pub fn add_dataset(&mut self, id: &str) {
        let dataset = json!({"access": [{"role": "OWNER", "specialGroup": "projectOwners"}]});
        self.resources.insert(format!("/bigquery/v2/projects/{PROJECT}/datasets/{id}"), dataset);
    }

    pub fn names_under(&self, prefix: &str) -> Vec<&str> {
        self.resources.keys().filter_map(|path| path.strip_prefix(prefix)).collect()
    }

    /// `path` names the project by its id, and `verb` is what followed a colon.
    pub(super) fn serve(&mut self, call: &Call, path: &str, verb: &str, body: Value) -> Result<Value, u16> {
        let segments: Vec<_> = path.split('/').skip(1).collect();
        match (call.method.as_str(), &segments[..], verb) {
            (_, ["v1", "projects", _, "services", ..], _) => {
                self.api(call, segments.get(4).copied(), verb, &body)
            }
            (_, ["v3", "tagBindings" | "effectiveTags", ..], _) => self.tags(call, segments[1], body),
            (_, _, "getIamPolicy") | ("GET", [.., "iam"], _) => {
                self.policy(path.trim_end_matches("/iam"), None)
            }
            (_, _, "setIamPolicy") => self.policy(path, Some(body["policy"].clone())),
            ("PUT", [.., "iam"], _) => self.policy(path.trim_end_matches("/iam"), Some(body)),
            ("GET", ["v1", "projects", project], "") => {
                Ok(json!({"projectId": project, "projectNumber": PROJECT_NUMBER, "lifecycleState": "ACTIVE"}))
            }
            ("GET", ["v3", "projects", _], "") => Ok(json!({"name": format!("projects/{PROJECT_NUMBER}")})),
            ("GET", ["v1", "projects", _, "billingInfo"], "") => Ok(json!({})),
            ("GET", _, "") => self.resources.get(path).cloned().ok_or(404),
            ("POST", ["storage", "v1", "b"], "") => {
                let location = text(&body["location"]).to_uppercase();
                let id = text(&body["name"]).to_owned();
                self.create(
                    path,
                    &id,
                    body.with("/id", &*id).with("/location", location).with("/projectNumber", PROJECT_NUMBER),
                )
            }
            ("POST", ["v1", "projects", _, "secrets"], "") => {
                self.create(path, &call.parameter("secretId"), body)
            }
            ("POST", ["v1", .., "repositories"], "") => {
                let repository = body.with("/mode", "STANDARD_REPOSITORY");
                self.create(path, &call.parameter("repository_id"), repository).map(done)
            }
            ("POST", ["v1", "projects", project, "serviceAccounts"], "") => {
                let email = format!("{}@{project}.iam.gserviceaccount.com", text(&body["accountId"]));
                let account =
                    body["serviceAccount"].clone().with("/email", &*email).with("/projectId", *project);
                self.create(path, &email, account)
            }
            ("PATCH", ["bigquery", ..], "") => {
                let access = items(&body["access"]).iter().map(with_older_role_name).collect::<Value>();
                let dataset = self.resources.get_mut(path).ok_or(404_u16)?;
                dataset["access"] = access;
                Ok(dataset.clone())
            }
            ("DELETE", _, "") => self.resources.remove(path).map(|_| done(json!({}))).ok_or(404),
            _ => Err(400),
        }
    }

    fn create(&mut self, collection: &str, id: &str, mut resource: Value) -> Result<Value, u16> {
        let path = format!("{collection}/{id}");
        if self.resources.contains_key(&path) {
            return Err(409);
        }
        super::default(&mut resource, "name", path.trim_start_matches("/v1/"));
        self.resources.insert(path, resource.clone());
        Ok(resource)
    }

    fn policy(&mut self, path: &str, new: Option<Value>) -> Result<Value, u16> {
        let may_be_absent = path.contains("/secrets/") || path.starts_with("/storage/");
        if may_be_absent && !self.resources.contains_key(path) {
            return Err(404);
        }
        self.policies.extend(new.map(|policy| (path.to_owned(), policy)));
        Ok(self.policies.get(path).cloned().unwrap_or(json!({"etag": "ACAB"})))
    }

    fn api(&mut self, call: &Call, api: Option<&str>, verb: &str, body: &Value) -> Result<Value, u16> {
        match (call.method.as_str(), api, verb) {
            ("GET", Some(api), "") => {
                let is_enabled =
                    !self.starts_with_apis_disabled || self.enabled_apis.iter().any(|it| it == api);
                Ok(json!({"state": if is_enabled { "ENABLED" } else { "DISABLED" }}))
            }
            ("GET", None, "") => {
                let listed = |api| json!({"name": format!("projects/{PROJECT_NUMBER}/services/{api}")});
                Ok(json!({"services": self.enabled_apis.iter().map(listed).collect::<Value>()}))
            }
            ("POST", _, "enable" | "batchEnable") => {
                self.enabled_apis
                    .extend(items(&body["serviceIds"]).iter().map(text).chain(api).map(str::to_owned));
                Ok(done(json!({})))
            }
            _ => Err(400),
        }
    }

    fn tags(&mut self, call: &Call, collection: &str, body: Value) -> Result<Value, u16> {
        if call.method == "GET" {
            let bound =
                self.tag_bindings.iter().filter(|binding| binding["parent"] == call.parameter("parent"));
            let listed = |binding: &Value| match collection {
                "effectiveTags" => json!({"namespacedTagValue": binding["tagValueNamespacedName"]}),
                _ => binding.clone(),
            };
            return Ok(json!({collection: bound.map(listed).collect::<Value>()}));
        }
        let tag = text(&body["tagValueNamespacedName"]);
        let id = format!("tagValues/{}", short(tag).bytes().map(u64::from).sum::<u64>());
        let name = format!("tagBindings/{}/{id}", text(&body["parent"]).replace('/', "%2F"));
        let binding = body.clone().with("/name", name).with("/tagValue", id);
        if self.tag_bindings.contains(&binding) {
            return Err(409);
        }
        self.tag_bindings.push(binding.clone());
        Ok(done(binding))
    }
}

/// BigQuery reports three of its roles by their older names.
fn with_older_role_name(entry: &Value) -> Value {
    let role = match text(&entry["role"]) {
        "roles/bigquery.dataViewer" => "READER",
        "roles/bigquery.dataEditor" => "WRITER",
        "roles/bigquery.dataOwner" => "OWNER",
        other => other,
    };
    entry.clone().with("/role", role)
}

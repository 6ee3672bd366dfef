//! The v1 API, which gcloud and the Strict policy use, as a translation of the stored v2 resources.

use runwitness_samples::{knative, v1};
use serde_json::{Value, json};

use super::{Call, STALE_ETAG, State};
use crate::{fixtures::REGION, text};

impl State {
    pub(super) fn v1(
        &mut self,
        call: &Call,
        project: &str,
        path: &[&str],
        verb: &str,
        body: &Value,
    ) -> Result<Value, u16> {
        let region = call.host.split_once("-run.").map_or(REGION, |(region, _)| region);
        let place = format!("projects/{project}/locations/{region}");
        let (collection, translate): (_, fn(&Value) -> Value) = match path.first().copied() {
            Some("jobs") => (format!("{place}/jobs"), v1::job),
            Some("services") => (format!("{place}/services"), knative::service),
            Some("executions") => (format!("{place}/jobs/-/executions"), v1::execution),
            Some("revisions") => (format!("{place}/services/-/revisions"), knative::revision),
            _ => return Err(400),
        };
        let written = format!("{collection}/{}", text(&body["metadata"]["name"]));
        match (call.method.as_str(), path, verb) {
            ("GET", [_], "") => Ok(self.v1_page(call, &collection, translate)),
            ("GET", [_, name], "") => {
                let mut names = self.listed(&collection).into_iter().map(|member| text(&member["name"]));
                let full = names.find(|full| super::short(full) == *name).ok_or(404_u16)?.to_owned();
                self.read(call, &full).as_ref().map(translate).ok_or(404)
            }
            ("POST", ["jobs"], "") if self.resources.contains_key(&written) => Err(409),
            ("PUT", [_, _], "") if !self.resources.contains_key(&written) => Err(404),
            ("POST", ["jobs"], "") | ("PUT", ["jobs", _], "") => {
                Ok(translate(&self.deploy(&written, v1::job_as_v2(body))))
            }
            ("POST", ["jobs", name], "run") => {
                let started = self.execute(&format!("{collection}/{name}"), &body["overrides"]);
                Ok(v1::execution(&self.resources[&started.ok_or(404_u16)?]))
            }
            ("POST", ["executions", name], "cancel") | ("DELETE", ["executions", name], "") => {
                let mut names = self.listed(&collection).into_iter().map(|member| text(&member["name"]));
                let full = names.find(|full| super::short(full) == *name).ok_or(404_u16)?.to_owned();
                if verb.is_empty() {
                    return self.delete(&full).map(|_| json!({"status": "Success"}));
                }
                self.finish(&full, super::Outcome::Cancelled);
                Ok(translate(&self.resources[&full]))
            }
            ("DELETE", ["jobs" | "services", name], "") => {
                self.delete(&format!("{collection}/{name}")).map(|_| json!({"status": "Success"}))
            }
            ("POST", ["services"], "") | ("PUT", ["services", _], "") => {
                self.replace_service(&written, body, call.parameter("dryRun").is_empty())?;
                Ok(self.resources.get(&written).map_or_else(|| body.clone(), translate))
            }
            _ => Err(400),
        }
    }

    fn replace_service(&mut self, name: &str, body: &Value, is_real: bool) -> Result<(), u16> {
        if !is_real {
            return Ok(());
        }
        let mut service = knative::service_as_v2(body);
        let Some(before) = self.resources.get(name) else {
            return self.create_service(name, service).map(drop);
        };
        let shown = knative::service(before);
        if body["metadata"]
            .get("resourceVersion")
            .is_some_and(|sent| *sent != shown["metadata"]["resourceVersion"])
        {
            return Err(STALE_ETAG);
        }
        // A template that is sent back as it was read makes no revision.
        if service["template"] == knative::service_as_v2(&shown)["template"] {
            service["template"] = before["template"].clone();
        }
        let mask = "labels,annotations,ingress,template,traffic,scaling,invokerIamDisabled,defaultUriDisabled,iapEnabled,customAudiences";
        self.patch_service(name, mask, service).map(drop)
    }

    /// An empty list has no `items`.
    fn v1_page(&self, call: &Call, collection: &str, translate: fn(&Value) -> Value) -> Value {
        let selector = call.parameter("labelSelector");
        let wanted: Vec<_> = selector.split(',').filter_map(|term| term.split_once('=')).collect();
        let is_selected = |item: &Value| {
            wanted.iter().all(|(label, value)| item["metadata"]["labels"][label.trim()] == value.trim())
        };
        // Translating every member for each page would make gcloud seem slower than it is.
        let mut all = self.listed(collection);
        all.retain(|member| wanted.is_empty() || is_selected(&translate(member)));
        let start = call.parameter("continue").parse().unwrap_or(0);
        let end = all.len().min(start + call.parameter("limit").parse().unwrap_or(all.len()));
        let mut page = json!({"metadata": {}});
        if start < end {
            page["items"] = all[start..end].iter().map(|member| translate(member)).collect();
        }
        if end < all.len() {
            page["metadata"]["continue"] = end.to_string().into();
        }
        page
    }
}

//! Services, their immutable revisions, their traffic and their etags.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    STALE_ETAG, Simulator, State, condition, default, omit_zeros, service_rules, short, worker_pools::is_pool,
};
use crate::{Edit, fixtures::PROJECT_NUMBER, items, text};

const LATEST: &str = "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST";
/// How long a service reconciles after a write.
const SETTLING: Duration = Duration::from_millis(200);

impl Simulator {
    /// Creates a service, or changes the fields that `body` has, as another tool would. It settles at once.
    #[track_caller]
    pub fn put_service(&self, name: &str, body: Value) {
        self.try_service(name, body).expect("Cloud Run accepts the service");
    }

    /// The same, with the HTTP status of a refusal.
    pub fn try_service(&self, name: &str, body: Value) -> Result<(), u16> {
        let mut state = self.state();
        if state.resources.contains_key(name) {
            let mask = body.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(",");
            state.patch_service(name, &mask, body)?;
        } else {
            state.create_service(name, body)?;
        }
        state.settle(name);
        Ok(())
    }

    /// The short names of a service's revisions.
    pub fn revisions(&self, service: &str) -> Vec<String> {
        let prefix = format!("{service}/revisions/");
        let state = self.state();
        let revisions = state.resources.iter().filter_map(|(name, revision)| {
            Some((
                crate::text(&revision["createTime"]).parse::<jiff::Timestamp>().ok(),
                name.strip_prefix(&prefix)?,
            ))
        });
        let mut revisions: Vec<_> = revisions.collect();
        revisions.sort();
        revisions.into_iter().map(|(_, name)| name.to_owned()).collect()
    }
}

impl State {
    pub(super) fn create_service(&mut self, name: &str, mut service: Value) -> Result<Value, u16> {
        if self.resources.contains_key(name) {
            return Err(409);
        }
        if is_pool(name) {
            omit_zeros(&mut service);
            default(&mut service, "scaling", json!({"manualInstanceCount": 1}));
            return self.write_service(name, service, &Value::Null);
        }
        default(&mut service, "ingress", "INGRESS_TRAFFIC_ALL");
        default(&mut service, "scaling", json!({"maxInstanceCount": 20}));
        service["uri"] = format!("https://{}-abcdefghij-uc.a.run.app", short(name)).into();
        self.write_service(name, service, &Value::Null)
    }

    /// The etag is enforced only when the mask names it, as was measured on Cloud Run.
    pub(super) fn patch_service(&mut self, name: &str, mask: &str, body: Value) -> Result<Value, u16> {
        let before = self.resources.get(name).ok_or(404_u16)?.clone();
        let mut service = before.clone();
        // With no mask, as OpenTofu sends it, every field that was sent is written.
        let sent = body.as_object().into_iter().flatten().map(|(field, _)| field.as_str());
        let fields: Vec<_> = if mask.is_empty() { sent.collect() } else { mask.split(',').collect() };
        for field in fields {
            match field {
                "etag" if body["etag"] != before["etag"] => return Err(STALE_ETAG),
                _ => service[field] = body[field].clone(),
            }
        }
        self.write_service(name, service, &before)
    }

    fn write_service(&mut self, name: &str, mut service: Value, before: &Value) -> Result<Value, u16> {
        omit_zeros(&mut service);
        default(&mut service, "traffic", json!([{"type": LATEST, "percent": 100}]));
        if !is_pool(name) {
            add_defaults(&mut service["template"]);
        }
        if !self.accepts_any_service && !is_pool(name) && !service_rules::is_accepted(name, &service) {
            return Err(400);
        }
        // One write updates the service and then makes the revision, so the revision is never the older.
        let written_at = super::now();
        if service["template"] != before["template"] {
            service["latestCreatedRevision"] = self.create_revision(name, &service["template"])?.into();
        }
        self.stamp(name, &mut service);
        service["updateTime"] = written_at.into();
        service.set("/observedGeneration", before["observedGeneration"].clone());
        service["reconciling"] = true.into();
        service["terminalCondition"] = condition("Ready", "PENDING");
        service["sshEnabled"] = false.into();
        self.resources.insert(name.into(), service);
        self.settling.insert(name.into(), Instant::now() + SETTLING);
        Ok(json!({"name": name.replace("/services/", "/operations/")}))
    }

    fn create_revision(&mut self, service: &str, template: &Value) -> Result<String, u16> {
        let picked = format!("{}-{:05}-abc", short(service), self.serial);
        let short_name = template["revision"].as_str().unwrap_or(&picked);
        let name = format!("{service}/revisions/{short_name}");
        if !short_name.starts_with(&format!("{}-", short(service))) || short_name.len() > 63 {
            return Err(400);
        }
        if self.resources.contains_key(&name) {
            return Err(409);
        }
        let mut revision = template.clone().without("/revision").with("/service", short(service));
        for (index, container) in revision["containers"].as_array_mut().ok_or(400_u16)?.iter_mut().enumerate()
        {
            let image = text(&container["image"]).to_owned();
            let repository = short(&image).split([':', '@']).next().unwrap_or_default();
            default(container, "name", format!("{repository}-{}", index + 1));
            container["image"] = self.as_pulled(&image).into();
        }
        self.stamp(&name, &mut revision);
        self.resources
            .insert(name.clone(), revision.with("/conditions/-", condition("Ready", "RECONCILING")));
        Ok(name)
    }

    /// Ends a reconciliation. Traffic that cannot be routed is kept as written, while the old table serves.
    pub(super) fn settle(&mut self, name: &str) {
        // A timer left running would settle it again, and undo what a test has edited since.
        self.settling.remove(name);
        let Some(mut service) = self.resources.get(name).cloned() else { return };
        let prefix = format!("{name}/revisions/");
        let is_started =
            |name: &str| items(&service["traffic"]).iter().any(|target| target["revision"] == short(name));
        for (name, revision) in self.resources.range_mut(prefix.clone()..format!("{prefix}~")) {
            let image = text(&revision["containers"][0]["image"]);
            let fails = self.images_that_fail_when_tagged.contains(image) && is_started(name);
            if fails || revision["conditions"][0]["state"] == "CONDITION_RECONCILING" {
                let broken = fails || self.broken_images.contains(image);
                revision["conditions"][0] = condition("Ready", if broken { "FAILED" } else { "SUCCEEDED" });
            }
        }
        let is_ready = |revision: &str| {
            let found = self.resources.get(&format!("{prefix}{}", short(revision)));
            found.is_some_and(|found| found["conditions"][0]["state"] == "CONDITION_SUCCEEDED")
        };
        let newest_is_ready = is_ready(text(&service["latestCreatedRevision"]));
        if newest_is_ready {
            service["latestReadyRevision"] = service["latestCreatedRevision"].clone();
        }
        let status = |target: &Value| {
            let revision =
                if target["type"] == LATEST { &service["latestReadyRevision"] } else { &target["revision"] };
            let uri = target["tag"]
                .as_str()
                .map(|tag| format!("https://{tag}---{}-k3x9q-uc.a.run.app", short(name)));
            is_ready(text(revision))
                .then(|| target.clone().with("/revision", short(text(revision))).with("/uri", uri))
        };
        let statuses: Option<Value> = items(&service["traffic"]).iter().map(status).collect();
        let has_succeeded = newest_is_ready && statuses.is_some();
        service["terminalCondition"] = match has_succeeded {
            true => condition("Ready", "SUCCEEDED"),
            false => condition("Ready", "FAILED").with("/reason", "REVISION_FAILED"),
        };
        let state = |holds| if holds { "SUCCEEDED" } else { "FAILED" };
        service["conditions"] = json!([
            condition("RoutesReady", state(statuses.is_some())),
            condition("ConfigurationsReady", state(newest_is_ready))
        ]);
        if let Some(statuses) = statuses {
            self.served.push(statuses.clone());
            service["trafficStatuses"] = statuses;
        }
        if has_succeeded || !self.observed_generation_lags_on_failure {
            service["observedGeneration"] = service["generation"].clone();
        }
        self.resources.insert(name.into(), service.without("/reconciling"));
    }

    pub(super) fn service_operation(&self, place: &str, id: &str) -> Result<Value, u16> {
        let service = self.resources.get(&format!("{place}/services/{id}")).ok_or(404_u16)?;
        let operation = json!({"name": format!("{place}/operations/{id}")});
        Ok(match text(&service["terminalCondition"]["state"]) {
            "CONDITION_SUCCEEDED" => operation.with("/done", true).with("/response", service.clone()),
            "CONDITION_FAILED" => {
                operation.with("/done", true).with("/error", json!({"code": 9, "message": "Not ready."}))
            }
            _ => operation,
        })
    }
}

fn add_defaults(template: &mut Value) {
    default(template, "timeout", "300s");
    default(template, "maxInstanceRequestConcurrency", 80);
    default(template, "serviceAccount", format!("{PROJECT_NUMBER}-compute@developer.gserviceaccount.com"));
    for (index, container) in template["containers"].as_array_mut().into_iter().flatten().enumerate() {
        default(
            container,
            "resources",
            json!({"limits": {"cpu": "1000m", "memory": "512Mi"}, "cpuIdle": true}),
        );
        if index == 0 {
            default(container, "ports", json!([{"containerPort": 8080}]));
            default(&mut container["ports"][0], "name", "http1");
            let socket = json!({"port": container["ports"][0]["containerPort"]});
            let probe = json!({
                "timeoutSeconds": 240,
                "periodSeconds": 240,
                "failureThreshold": 1,
                "tcpSocket": socket,
            });
            default(container, "startupProbe", probe);
        }
    }
}

//! A namespace on a real API server, a desk, and the controllers that a test starts there.

use std::{
    collections::HashMap,
    ops::Deref,
    path::PathBuf,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    ControlPlane, Controller, Desk, checks, eventually, items, object_path, proxy::Proxy, read, text,
};

pub struct World {
    pub plane: Arc<ControlPlane>,
    pub namespace: String,
    /// What the controllers reach the API server through, unless they are given another.
    pub proxy: Arc<Proxy>,
    proxies: Mutex<Vec<Arc<Proxy>>>,
    logs: Mutex<Vec<PathBuf>>,
    desk: Desk,
}

static COUNTER: AtomicU32 = AtomicU32::new(0);

fn unique(prefix: &str) -> String {
    format!("{prefix}-{}", COUNTER.fetch_add(1, Ordering::Relaxed))
}

impl Default for World {
    fn default() -> Self {
        Self::on(ControlPlane::shared(), &unique("team"))
    }
}

impl World {
    pub fn on(plane: Arc<ControlPlane>, namespace: &str) -> Self {
        plane.create_namespace(namespace);
        let (desk, proxy) = (Desk::default(), Arc::new(Proxy::start(&plane.admin)));
        desk.write("kubeconfig", plane.kubeconfig(&plane.admin.url, &plane.admin.token, namespace));
        let proxies = Mutex::new(vec![proxy.clone()]);
        Self { plane, namespace: namespace.into(), proxy, proxies, logs: Mutex::default(), desk }
    }

    pub fn another_proxy(&self) -> Arc<Proxy> {
        self.proxies.lock().push_mut(Arc::new(Proxy::start(&self.plane.admin))).clone()
    }

    /// `runwitness run` as the chart's service account.
    pub fn controller_command(&self, server: &str, flags: &str) -> Command {
        let config = unique("kubeconfig");
        self.write(&config, self.plane.kubeconfig(server, &self.plane.controller_token(), &self.namespace));
        let mut command = self.command(&format!("runwitness run --http-address 127.0.0.1:0 {flags}"));
        command.env("KUBECONFIG", self.path(&config)).env("RUNWITNESS_WATCH_NAMESPACE", &self.namespace);
        self.write("open-policy.yaml", r#"[{namespaces: ["*"], projects: ["*"]}]"#);
        command
            .env("RUNWITNESS_LOG_LEVEL", "debug")
            .env("RUNWITNESS_ACCESS_POLICY", self.path("open-policy.yaml"));
        command
    }

    pub fn start(&self, command: &mut Command) -> Controller {
        let log = self.logs.lock().push_mut(self.next_log("controller")).clone();
        Controller::start(command, log)
    }

    pub fn controller(&self, flags: &str) -> Controller {
        self.start(&mut self.controller_command(&self.proxy.url, flags))
    }

    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        for object in objects {
            self.plane.admin.apply(&self.namespace, object);
        }
    }

    /// `object` is `KIND/NAME`, here and below.
    pub fn get(&self, object: &str) -> Option<Value> {
        self.plane.admin.get(&object_path(&self.namespace, object))
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.plane.admin.list(&object_path(&self.namespace, kind))
    }

    #[track_caller]
    pub fn patch(&self, object: &str, patch: Value) {
        self.plane.admin.expect(Method::PATCH, &object_path(&self.namespace, object), &patch);
    }

    #[track_caller]
    pub fn edit(&self, object: &str, spec: Value) {
        self.patch(object, json!({"spec": spec}));
    }

    #[track_caller]
    pub fn delete(&self, object: &str) {
        self.plane.admin.expect(Method::DELETE, &object_path(&self.namespace, object), &Value::Null);
    }

    #[track_caller]
    pub fn status(&self, object: &str) -> Value {
        self.get(object).expect("the object exists")["status"].take()
    }

    /// Waits for a status of the current generation that `wanted` accepts.
    #[track_caller]
    pub fn status_when(&self, object: &str, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{object} to be {what}"), || {
            let mut found = self.get(object)?;
            let (status, metadata) = (found["status"].take(), &found["metadata"]);
            let request = &metadata["annotations"]["runwitness.dev/requestedAt"];
            let answered =
                request.is_null() || status["lastHandledReconcileAt"] == *request || what != "checked";
            (status["observedGeneration"] == metadata["generation"] && answered && wanted(&status))
                .then_some(status)
        })
    }

    /// Waits until `word` is the state, the code or a condition's reason.
    #[track_caller]
    pub fn reaches(&self, object: &str, word: &str) -> Value {
        self.status_when(object, word, |status| {
            let reasons = items(&status["conditions"]).iter().map(|condition| &condition["reason"]);
            reasons.chain([&status["state"], &status["diagnosticCode"]]).any(|found| found == word)
        })
    }

    /// Waits until the controller's queue has handed out whatever was in it. A new profile is at the back of it.
    #[track_caller]
    pub fn queue_is_worked_off(&self) {
        let name = format!("marker-{}", self.list("bprof").len());
        let mut marker = crate::fixtures::profile();
        marker["metadata"]["name"] = name.as_str().into();
        self.apply(&[marker]);
        self.reaches(&format!("bprof/{name}"), "Valid");
    }

    pub fn request_check(&self, object: &str) {
        self.patch(
            object,
            json!({"metadata": {"annotations": {"runwitness.dev/requestedAt": unique("now")}}}),
        );
    }

    /// Asks for a check, and returns the status that answers it.
    #[track_caller]
    pub fn check(&self, object: &str) -> Value {
        self.request_check(object);
        self.status_when(object, "checked", |_| true)
    }

    pub fn bind(&self, observation: &str, execution: &str) {
        self.edit(observation, json!({"executionResourceName": execution}));
    }

    /// The names of the namespace's ConfigMaps.
    pub fn config_maps(&self) -> Vec<String> {
        self.list("ConfigMap").iter().map(|map| text(&map["metadata"]["name"]).to_owned()).collect()
    }

    /// Every status that a controller stored for objects of this name and kind, in order.
    pub fn history(&self, object: &str) -> Vec<Value> {
        let path = object_path(&self.namespace, &format!("{object}/status"));
        self.stored(&path).into_iter().map(|mut object| object["status"].take()).collect()
    }

    fn stored(&self, part: &str) -> Vec<Value> {
        let writes: Vec<_> = self.proxies.lock().iter().flat_map(|proxy| proxy.writes()).collect();
        let mut stored: Vec<_> =
            writes.into_iter().filter(|it| it.path.contains(part)).map(|it| it.stored).collect();
        stored.sort_by_key(|object| text(&object["metadata"]["resourceVersion"]).parse::<u64>().unwrap());
        stored
    }
}

impl Deref for World {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}

/// The shared checks. The desk's own, that only GETs were sent, follows.
impl Drop for World {
    fn drop(&mut self) {
        let (logs, statuses) =
            (self.logs.lock().iter().map(read).collect::<String>(), self.stored("/status?"));
        if std::thread::panicking() {
            logs.lines().rev().take(30).collect::<Vec<_>>().iter().rev().for_each(|line| eprintln!("{line}"));
            return statuses
                .iter()
                .rev()
                .take(2)
                .for_each(|object| eprintln!("written: {}", object["status"]));
        }
        checks::no_leak("a log", &logs);
        self.stored("/events").iter().for_each(|event| checks::no_leak("an Event", &event.to_string()));
        let mut latest = HashMap::new();
        for object in &statuses {
            checks::condition_rules(object, latest.insert(&object["metadata"]["uid"], object));
        }
    }
}

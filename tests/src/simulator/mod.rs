//! A stand-in for Google that answers as the public recordings do. It shares no code with the product.

mod foundations;
mod jobs;
mod lists;
mod service_rules;
mod services;
mod tokens;
mod v1;
mod wire;
mod worker_pools;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use runwitness_samples::{omit_zeros, short};
use serde_json::{Value, json};
use wire::{Reply, error, refusal};

pub use jobs::Outcome;
pub use wire::{Call, Fault};

/// What runwitness reads with.
pub const WITNESS_TOKEN: &str = "LEAKMARK-token";
/// What OpenTofu, gcloud and curl write with.
pub const PIPELINE_TOKEN: &str = "pipeline-token";

/// Google sends this as a 409 too, but with another status than for a name that is taken.
const STALE_ETAG: u16 = 412;

#[derive(Default)]
pub struct State {
    /// Jobs, executions, services and revisions in their v2 form, by full name.
    pub resources: BTreeMap<String, Value>,
    pub policies: HashMap<String, Value>,
    /// Fixed bodies by path, for recordings, the registry and a service's foundations. A later page of a list
    /// is at `PATH#TOKEN`.
    pub canned: HashMap<String, String>,
    pub foundations: foundations::Foundations,
    pub calls: Vec<Call>,
    pub latency: Duration,
    /// Reads a minute for each project. Unset, it is Google's 3,000.
    pub quota: Option<usize>,
    /// How, and how soon, each new execution ends. Unset, it runs until it is told.
    pub script: Option<(Outcome, Duration)>,
    /// The linux/amd64 child that Cloud Run shows for each multi-platform image.
    pub children: HashMap<String, String>,
    /// The image, by digest, that each pushed tag names.
    pub tags: HashMap<String, String>,
    /// The images whose revisions fail.
    pub broken_images: BTreeSet<String>,
    /// The images whose revisions are ready until a tag or a share first starts them, as users report.
    pub images_that_fail_when_tagged: BTreeSet<String>,
    /// Google documents this, though one recording shows the two generations equal.
    pub observed_generation_lags_on_failure: bool,
    /// The code and the status that the next write gets.
    pub next_write_is_refused: Option<(u16, &'static str)>,
    /// Each traffic table that has served, in order.
    pub served: Vec<Value>,
    pub tokens: tokens::Tokens,
    /// The permissions of Cloud Run that runwitness lacks, such as `run.executions.list`.
    pub denied: BTreeSet<&'static str>,
    /// The most items on a page of a list, whatever is asked for. Every second page is then empty.
    pub page_limit: Option<usize>,
    /// Takes a service that Google's documents say it would refuse, for a test of how a file is read.
    pub accepts_any_service: bool,
    /// Skips the just-created and half-updated states that an execution otherwise passes through.
    pub settles_at_once: bool,
    /// What the next read by runwitness of each execution shows in place of its settled state.
    unsettled: HashMap<String, Value>,
    /// The same, for the next list that has it.
    unsettled_in_list: HashMap<String, Value>,
    /// The resources that a GET finds and no list has yet. Google does not promise that its lists keep up.
    pub unlisted: BTreeSet<String>,
    /// When each Job last had a failure or an override.
    mishaps: HashMap<String, Instant>,
    /// The page of tasks of each execution that has ended.
    pub tasks: HashMap<String, Value>,
    faults: Vec<(String, Fault, usize)>,
    reads: HashMap<String, (Instant, usize)>,
    endings: Vec<(Instant, String, Outcome)>,
    settling: BTreeMap<String, Instant>,
    serial: u64,
}

pub struct Simulator {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    server: tokio::task::AbortHandle,
}

impl Simulator {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let (address, server) = crate::serve(move |request| wire::answer(shared.clone(), request));
        Self { address, state, server }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.advance();
        state
    }

    /// Fails the next `times` reads of runwitness whose path holds `part`.
    pub fn fail(&self, part: &str, fault: Fault, times: usize) {
        self.state().faults.push((part.into(), fault, times));
    }

    /// Makes all that has happened so far a minute older, so that no test waits for a clock.
    pub fn pass_a_minute(&self) {
        self.pass(Duration::from_secs(60));
    }

    pub fn pass(&self, span: Duration) {
        let state = &mut *self.state();
        let all = state
            .resources
            .values_mut()
            .chain(state.unsettled.values_mut())
            .chain(state.unsettled_in_list.values_mut());
        all.for_each(|resource| move_times_back(resource, span));
        state.mishaps.clear();
    }

    /// Deletes a resource, and all below it.
    pub fn delete(&self, name: &str) {
        self.state().delete(name).expect("it exists");
    }

    pub fn heal(&self) {
        self.state().faults.clear();
    }

    pub fn can(&self, path: &str, body: impl ToString) {
        self.state().canned.insert(path.into(), body.to_string());
    }

    /// The requests of runwitness whose path holds `part`.
    pub fn reads(&self, part: &str) -> Vec<Call> {
        self.state()
            .calls
            .iter()
            .filter(|call| call.is_witness() && call.path.contains(part))
            .cloned()
            .collect()
    }

    /// Waits for this many further reads, which shows that the reader has acted on those before the last.
    #[track_caller]
    pub fn is_read_again(&self, part: &str, times: usize) {
        let before = self.reads(part).len();
        crate::until("more reads", || self.reads(part).len() >= before + times);
    }

    #[track_caller]
    pub fn resource(&self, name: &str) -> Value {
        self.state().resources[name].clone()
    }

    /// Changes a resource behind the pipeline's back, as the console would.
    #[track_caller]
    pub fn edit(&self, name: &str, pointer: &str, value: impl Into<Value>) {
        crate::Edit::set(self.state().resources.get_mut(name).unwrap(), pointer, value);
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl State {
    /// Lets time pass: executions end, and services settle.
    fn advance(&mut self) {
        let now = Instant::now();
        for (_, name, outcome) in self.endings.extract_if(.., |(due, ..)| *due <= now).collect::<Vec<_>>() {
            self.finish(&name, outcome);
        }
        for (name, _) in self.settling.extract_if(.., |_, due| *due <= now).collect::<Vec<_>>() {
            self.settle(&name);
        }
    }

    fn route(&mut self, call: &Call, body: &str) -> Reply {
        if let Some(reply) = self.tokens.serve(call, body) {
            return reply;
        }
        if !self.tokens.accepts(&call.token) {
            return error(401);
        }
        if let Some((code, status)) = self.next_write_is_refused.take_if(|_| call.method != "GET") {
            return refusal(code, status);
        }
        let page = format!("{}#{}", call.path, call.parameter("pageToken"));
        if let Some(body) = self.canned.get(page.trim_end_matches('#')) {
            return (200, body.clone());
        }
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        let path = call.path.replace(crate::fixtures::PROJECT_NUMBER, crate::fixtures::PROJECT);
        let (path, verb) = path.split_once(':').unwrap_or((&path, ""));
        let segments: Vec<_> = path.split('/').skip(1).collect();
        if call.is_witness() && self.denied.contains(permission_for(&segments, verb).as_str()) {
            return error(403);
        }
        let result = match segments[..] {
            ["v2", "projects", project, ..] | ["apis", _, "v1", "namespaces", project, ..]
                if call.method == "GET" && !self.within_quota(project) =>
            {
                Err(429)
            }
            ["v2", "projects", _, "locations", _, ..] => self.v2(call, &segments[1..], verb, body),
            // gcloud has a service's policy under v1. It is the same as v2's.
            ["v1", "projects", _, "locations", _, "services" | "jobs", _] if verb.contains("Iam") => {
                self.v2(call, &segments[1..], verb, body)
            }
            ["v1", "projects", project, "locations"] => Ok(self.locations(project)),
            ["v1", "projects", project, "locations", "-", "services"] => {
                self.v1(call, project, &["services"], verb, &body)
            }
            ["apis", _, "v1", "namespaces", project, ref rest @ ..] => {
                self.v1(call, project, rest, verb, &body)
            }
            _ => self.foundations.serve(call, path, verb, body),
        };
        match result {
            Ok(body) => (200, body.to_string()),
            Err(STALE_ETAG) => refusal(409, "ABORTED"),
            Err(code) => error(code),
        }
    }

    fn v2(&mut self, call: &Call, segments: &[&str], verb: &str, body: Value) -> Result<Value, u16> {
        let name = segments.join("/");
        let created = |key| format!("{name}/{}", call.parameter(key));
        let operation = |response: Value| {
            json!({
                "name": format!("{}/operations/done", segments[..4].join("/")),
                "done": true,
                "response": response,
            })
        };
        match (call.method.as_str(), &segments[4..], verb) {
            ("GET", ["jobs", _], "getIamPolicy") if !self.resources.contains_key(&name) => Err(404),
            ("GET", _, "getIamPolicy") => {
                Ok(self.policies.get(&name).cloned().unwrap_or(json!({"etag": "ACAB"})))
            }
            ("POST", _, "setIamPolicy") => {
                self.policies.insert(name, body["policy"].clone());
                Ok(body["policy"].clone())
            }
            ("GET", ["operations", id], "") => self.service_operation(&segments[..4].join("/"), id),
            ("GET", [.., "tasks"], "") => {
                Ok(self.tasks.get(name.trim_end_matches("/tasks")).cloned().unwrap_or(json!({})))
            }
            ("GET", _, "") if segments.len() % 2 == 1 => Ok(self.page(call, &name)),
            ("POST", _, "testIamPermissions") => Ok(body),
            ("GET", _, "") => self.read(call, &name).map(worker_pools::on_the_wire).ok_or(404),
            ("PATCH", ["workerPools", _], "") => self.put_pool(call, &name, &body).map(operation),
            ("POST", ["jobs"], "") if self.resources.contains_key(&created("jobId")) => Err(409),
            ("POST", ["jobs"], "") => Ok(operation(self.deploy(&created("jobId"), body))),
            ("PATCH", ["jobs", _], "") => Ok(operation(self.deploy(&name, body))),
            ("DELETE", ["jobs" | "workerPools", _], "") => self.delete(&name).map(operation),
            ("POST", ["services"], "") => self.create_service(&created("serviceId"), body),
            ("PATCH", ["services", _], "") => self.patch_service(&name, &call.parameter("updateMask"), body),
            ("POST", ["jobs", _], "run") => self
                .execute(&name, &body["overrides"])
                .map(|run| operation(self.resources[&run].clone()))
                .ok_or(404),
            _ => Err(400),
        }
    }

    fn read(&mut self, call: &Call, name: &str) -> Option<Value> {
        let settled = self.resources.get(name)?;
        let unsettled =
            if call.is_witness() && !self.settles_at_once { self.unsettled.remove(name) } else { None };
        Some(unsettled.unwrap_or_else(|| settled.clone()))
    }

    /// A Job takes its executions with it.
    fn delete(&mut self, name: &str) -> Result<Value, u16> {
        self.resources.retain(|other, _| !other.starts_with(&format!("{name}/")));
        self.endings.retain(|(_, execution, _)| !execution.starts_with(&format!("{name}/")));
        self.resources.remove(name).ok_or(404)
    }

    fn within_quota(&mut self, project: &str) -> bool {
        let (since, count) = self.reads.entry(project.into()).or_insert((Instant::now(), 0));
        if since.elapsed() >= Duration::from_secs(60) {
            (*since, *count) = (Instant::now(), 0);
        }
        *count += 1;
        *count <= self.quota.unwrap_or(3000)
    }

    /// The fields that Google gives every resource, raised by one generation if it exists.
    fn stamp(&mut self, name: &str, resource: &mut Value) {
        self.serial += 1;
        let earlier = self.resources.get(name).cloned().unwrap_or_default();
        let generation = crate::text(&earlier["generation"]).parse().unwrap_or(0) + 1;
        let kept = |key: &str, new: String| earlier.get(key).cloned().unwrap_or(new.into());
        resource["name"] = name.into();
        resource["uid"] = kept("uid", format!("00000000-0000-4000-8000-{:012}", self.serial));
        resource["createTime"] = kept("createTime", now());
        resource["updateTime"] = now().into();
        resource["generation"] = generation.to_string().into();
        resource["observedGeneration"] = generation.to_string().into();
        resource["launchStage"] = "GA".into();
        resource["creator"] = "pipeline@demo-project.iam.gserviceaccount.com".into();
        resource["etag"] = format!("\"{}\"", self.serial).into();
    }
}

/// What a read of Cloud Run needs, by Google's table of permissions.
fn permission_for(segments: &[&str], verb: &str) -> String {
    let path = match segments {
        ["v2", "projects", _, "locations", _, path @ ..] | ["apis", _, "v1", "namespaces", _, path @ ..] => {
            path
        }
        ["v1", "projects", _, "locations"] => return "run.locations.list".into(),
        _ => return String::new(),
    };
    match path {
        [.., collection] if path.len() % 2 == 1 => format!("run.{}.list", collection.to_lowercase()),
        [.., collection, _] => {
            format!("run.{}.{}", collection.to_lowercase(), if verb.is_empty() { "get" } else { verb })
        }
        _ => String::new(),
    }
}

fn move_times_back(value: &mut Value, span: Duration) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| move_times_back(item, span)),
        Value::Object(members) => {
            for (key, member) in members {
                match member.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok()) {
                    Some(time) if key.ends_with("Time") => *member = format!("{:.6}", time - span).into(),
                    _ => move_times_back(member, span),
                }
            }
        }
        _ => {}
    }
}

fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

fn condition(type_: &str, state: &str) -> Value {
    json!({
        "type": type_,
        "state": format!("CONDITION_{state}"),
        "message": "LEAKMARK from Google",
        "lastTransitionTime": now(),
    })
}

/// Fills in what a client left out.
fn default(object: &mut Value, key: &str, value: impl Into<Value>) {
    if object[key].is_null() {
        object[key] = value.into();
    }
}

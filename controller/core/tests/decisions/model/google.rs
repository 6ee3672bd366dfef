//! What Google shows of a world. The replies are synthetic, in the shape of the recorded ones.

use jiff::{SignedDuration, Timestamp};
use runwitness_core::google::{
    recording::{NotRead, Recording},
    reply::ReadError,
    request::Request,
};

use super::world::{Build, LONGEST_RUN, Run, SECOND, Settings, Task, Time, World};
use crate::prelude::*;

const PROXY: &str = "us-central1-docker.pkg.dev/demo-project/tools/proxy";

/// The ways in which one world can be shown.
#[derive(Clone, Debug, Default)]
pub struct Quirks {
    pub page_size: usize,
    /// Each build is a multi-platform image, and is shown as its child.
    pub has_indexes: bool,
    pub has_sidecar: bool,
    /// A run shows the Job's tag for as long as it is going.
    pub shows_tags: bool,
    pub is_registry_denied: bool,
    /// The list lacks the Job's newest run.
    pub is_list_behind: bool,
    /// One read in this many gets a 503.
    pub fails_one_in: Option<u32>,
    /// Someone takes a step just before this read.
    pub step_before_read: Option<usize>,
}

impl Quirks {
    /// Those that never keep an honest release from being proven at once.
    pub fn harmless(random: &mut fastrand::Rng) -> Self {
        let has_indexes = random.bool();
        Self {
            page_size: random.usize(1..6),
            has_indexes,
            has_sidecar: random.bool(),
            shows_tags: random.bool(),
            is_registry_denied: !has_indexes && random.u8(..4) == 0,
            ..Self::default()
        }
    }

    pub fn any(random: &mut fastrand::Rng) -> Self {
        Self {
            is_registry_denied: random.u8(..8) == 0,
            is_list_behind: random.u8(..8) == 0,
            fails_one_in: (random.u8(..6) == 0).then_some(6),
            step_before_read: (random.u8(..4) == 0).then(|| random.usize(1..8)),
            ..Self::harmless(random)
        }
    }
}

pub struct Google {
    pub world: World,
    pub quirks: Quirks,
    pub reads: Vec<Request>,
    random: fastrand::Rng,
}

pub fn time(at: Time) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(1_790_000_000) + SignedDuration::from_millis(at)
}

pub fn proxy() -> String {
    format!("{PROXY}@{}", digest("proxy"))
}

impl Google {
    pub fn new(world: &World, quirks: &Quirks) -> Self {
        let random = fastrand::Rng::with_seed(world.now.unsigned_abs());
        Self { world: world.clone(), quirks: quirks.clone(), reads: Vec::new(), random }
    }

    /// Makes the reads that a decision asks for, one after another.
    pub fn serve<T>(&mut self, mut advance: impl FnMut(&mut Recording) -> Result<T, NotRead>) -> T {
        let mut recording = Recording::default();
        loop {
            let requests = match advance(&mut recording) {
                Ok(decided) => return decided,
                Err(NotRead(requests)) => requests,
            };
            for request in requests {
                if self.quirks.step_before_read == Some(self.reads.len()) {
                    self.world.take_any_step(&mut self.random);
                }
                let fails = self.quirks.fails_one_in.is_some_and(|count| self.random.u32(..count) == 0);
                let reply = if fails { Err(ReadError::Unavailable) } else { self.answer(&request) };
                recording.add(request.clone(), reply.map(|body| body.to_string().into_bytes()));
                self.reads.push(request);
            }
        }
    }

    fn manifest(&self, build: Build) -> Value {
        let child = json!({"digest": digest(format!("child {build}")), "platform": {"os": "linux", "architecture": "amd64"}});
        json!({"schemaVersion": 2, "build": build, "manifests": if self.quirks.has_indexes { vec![child] } else { vec![] }})
    }

    /// The image as the pipeline knows it.
    pub fn image(&self, build: Build) -> String {
        image(&self.manifest(build).to_string())
    }

    fn shown(&self, build: Build) -> String {
        if self.quirks.has_indexes { image(&format!("child {build}")) } else { self.image(build) }
    }

    fn containers(&self, app: Value) -> Value {
        match self.quirks.has_sidecar {
            true => {
                json!([{"name": "proxy", "image": proxy()}, app.with("/name", "app").with("/dependsOn/-", "proxy")])
            }
            false => json!([app]),
        }
    }

    fn template(&self, settings: Settings, task: Task, image: String) -> Value {
        let argument = match task {
            Task::Migrate | Task::DryRun => "LEAKMARK-up",
            Task::Undo => "LEAKMARK-down",
            Task::Seed => "seed",
        };
        let variables = [("EXTRA", settings.has_extra_variable), ("DRY_RUN", task == Task::DryRun)];
        let variables = variables
            .iter()
            .filter(|(_, is_set)| *is_set)
            .map(|(name, _)| json!({"name": name, "value": "LEAKMARK"}));
        let limits = json!({"memory": if settings.has_more_memory { "1Gi" } else { "512Mi" }});
        let app = json!({"image": image, "args": [argument], "env": variables.collect::<Value>(), "resources": {"limits": limits}});
        json!({"containers": self.containers(app), "maxRetries": 0, "timeout": format!("{}s", LONGEST_RUN / SECOND), "serviceAccount": "a@demo-project.iam.gserviceaccount.com"})
    }

    /// A file that declares these settings.
    pub fn job_file(&self, settings: Settings) -> Vec<u8> {
        let template = self.template(settings, Task::Migrate, self.image(settings.build));
        json!({"name": JOB, "template": {"template": template}}).to_string().into_bytes()
    }

    pub fn job(&self) -> Value {
        let World { job, job_updated, runs, .. } = &self.world;
        let newest = runs
            .last()
            .map(|run| json!({"name": format!("run-{}", runs.len() - 1), "createTime": time(run.created)}));
        json!({
            "name": JOB, "createTime": time(0), "updateTime": time(*job_updated), "executionCount": runs.len(), "latestCreatedExecution": newest,
            "template": {"template": self.template(*job, Task::Migrate, format!("{REPOSITORY}:v{}", job.build))},
        })
    }

    fn execution(&self, position: usize, run: &Run) -> Value {
        let has_ended = run.ends <= self.world.now;
        let build = run.settings.build;
        let image = if self.quirks.shows_tags && !has_ended {
            format!("{REPOSITORY}:v{build}")
        } else {
            self.shown(build)
        };
        let (state, counter) = match (has_ended, run.succeeds) {
            (false, _) => ("CONDITION_RECONCILING", "runningCount"),
            (true, true) => ("CONDITION_SUCCEEDED", "succeededCount"),
            (true, false) => ("CONDITION_FAILED", "failedCount"),
        };
        let execution = json!({
            "name": format!("{JOB}/executions/run-{position}"), "job": short(JOB), "uid": format!("run-{position}"),
            "generation": "1", "observedGeneration": "1", "createTime": time(run.created), "startTime": time(run.created),
            "taskCount": 1, "parallelism": 1, "template": self.template(run.settings, run.task, image),
            "conditions": [{"type": "Completed", "state": state}], counter: 1,
        });
        execution.with("/completionTime", has_ended.then(|| time(run.ends).to_string()))
    }

    fn executions(&self) -> Vec<Value> {
        self.world
            .runs
            .iter()
            .enumerate()
            .rev()
            .map(|(position, run)| self.execution(position, run))
            .collect()
    }

    fn revisions(&self) -> Vec<Value> {
        let revisions = self.world.revisions.iter().enumerate().rev().map(|(position, revision)| {
            let state = if revision.starts { "CONDITION_SUCCEEDED" } else { "CONDITION_FAILED" };
            json!({
                "name": format!("{SERVICE}/revisions/rev-{position}"), "uid": format!("rev-{position}"), "createTime": time(revision.created),
                "containers": self.containers(json!({"image": self.shown(revision.build)})), "conditions": [{"type": "Ready", "state": state}],
            })
        });
        revisions.collect()
    }

    pub fn service(&self) -> Value {
        let World { revisions, shares, service_writes, service_updated, is_switched_off, .. } = &self.world;
        let traffic: Value = shares
            .iter()
            .map(|(position, percent)| json!({"revision": format!("rev-{position}"), "percent": percent}))
            .collect();
        let has_failed =
            revisions.last().is_some_and(|newest| !newest.starts && newest.created > *service_updated);
        let state = if has_failed { "CONDITION_FAILED" } else { "CONDITION_SUCCEEDED" };
        let service = json!({
            "name": SERVICE, "etag": service_writes.to_string(), "generation": service_writes.to_string(), "observedGeneration": service_writes.to_string(),
            "updateTime": time(*service_updated), "terminalCondition": {"state": state},
            "conditions": [{"type": "RoutesReady", "state": state, "lastTransitionTime": time(service_updated + 2 * SECOND)}],
            "template": {}, "latestCreatedRevision": format!("rev-{}", revisions.len() - 1), "traffic": traffic, "trafficStatuses": traffic,
        });
        service.with("/scaling", is_switched_off.then(|| json!({"scalingMode": "MANUAL"})))
    }

    /// A token is a position, so an item that is created meanwhile makes another come again.
    fn page(&self, request: &Request, all: &[Value]) -> Value {
        let start: usize =
            request.path.split_once("pageToken=").map_or(0, |(_, token)| token.parse().unwrap());
        let end = all.len().min(start + self.quirks.page_size);
        json!({request.resource: all[start..end], "nextPageToken": (end < all.len()).then(|| end.to_string())})
    }

    fn answer(&self, request: &Request) -> Result<Value, ReadError> {
        let named = |all: Vec<Value>| {
            all.into_iter().find(|it| request.path.ends_with(text(&it["name"]))).ok_or(ReadError::NotFound)
        };
        match request.resource {
            "job" => Ok(self.job()),
            "executions" => {
                Ok(self.page(request, &self.executions()[usize::from(self.quirks.is_list_behind)..]))
            }
            "execution" => named(self.executions()),
            "service" => Ok(self.service()),
            "revisions" => Ok(self.page(request, &self.revisions())),
            "revision" => named(self.revisions()),
            "manifest" if self.quirks.is_registry_denied => Err(ReadError::Denied(None)),
            "manifest" => {
                let is_asked_for = |build: &Build| {
                    request.path.ends_with(&format!("/v{build}"))
                        || request.path.ends_with(&digest(self.manifest(*build).to_string()))
                };
                (0..10).find(is_asked_for).map(|build| self.manifest(build)).ok_or(ReadError::NotFound)
            }
            _ => Err(ReadError::NotFound),
        }
    }
}

//! Jobs, and executions that end when they are told to.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Simulator, State, condition, default, now, omit_zeros, short};
use crate::{
    Edit,
    fixtures::{PROJECT_NUMBER, digest},
    items, text,
};

const SHORTEST_RUN: Duration = Duration::from_millis(600);

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Succeeded,
    /// With exit code 3.
    Failed,
    OutOfMemory,
    TimedOut,
    InternalError,
    /// By signal 9.
    Killed,
    Cancelled,
}

impl Outcome {
    /// A task's `lastAttemptResult`. The messages are those of recorded executions, but for the signal's.
    fn attempt(self) -> Value {
        let ended = |code: u8, message: &str| json!({"status": {"code": code, "message": format!("{message} LEAKMARK")}});
        match self {
            Self::Succeeded => json!({"status": {}}),
            Self::Failed => ended(2, "The container exited with an error.").with("/exitCode", 3),
            Self::OutOfMemory => ended(8, "The configured memory limit was reached."),
            Self::TimedOut => ended(4, "The configured timeout was reached."),
            Self::InternalError => ended(13, "Internal error running task."),
            Self::Killed => ended(2, "The container was terminated.").with("/termSignal", 9),
            Self::Cancelled => ended(1, "Cancelled."),
        }
    }
}

impl Simulator {
    pub fn deploy(&self, name: &str, job: Value) {
        self.state().deploy(name, job);
    }

    /// Starts an execution, and returns the name that was picked for it.
    pub fn execute(&self, job: &str) -> String {
        self.state().execute(job, &Value::Null).expect("the Job exists")
    }

    pub fn finish(&self, execution: &str, outcome: Outcome) {
        let (job, _) = execution.split_once("/executions/").expect("it is an execution's name");
        self.let_a_retry_take_time(job, outcome);
        self.state().finish(execution, outcome);
    }

    /// A real run takes seconds, so a success never ends in the same instant as a failure or an override before it.
    fn let_a_retry_take_time(&self, job: &str, outcome: Outcome) {
        let last_mishap = self.state().mishaps.get(job).copied();
        if let (Some(ended_at), Outcome::Succeeded) = (last_mishap, outcome) {
            std::thread::sleep(SHORTEST_RUN.saturating_sub(ended_at.elapsed()));
        }
    }

    /// Pushes a build to a tag, and returns the image by its digest.
    pub fn push(&self, tagged: &str, build: &str) -> String {
        let manifest = json!({"schemaVersion": 2, "config": {"digest": digest(build)}}).to_string();
        let (repository, tag) = tagged.split_once(':').unwrap_or((tagged, "latest"));
        let pulled_from = mirrored(repository);
        let (_, path) = pulled_from.split_once('/').unwrap();
        for reference in [tag, &digest(&manifest)] {
            self.can(&format!("/v2/{path}/manifests/{reference}"), &manifest);
        }
        let pinned = format!("{repository}@{}", digest(&manifest));
        self.state().tags.insert(tagged.into(), pinned.clone());
        pinned
    }

    /// An execution that was started with these arguments, and has already ended.
    pub fn executed_with(&self, job: &str, args: &[&str], outcome: Outcome) -> String {
        self.executed_overriding(job, &json!({"containerOverrides": [{"args": args}]}), outcome)
    }

    /// An execution that has already ended.
    pub fn executed(&self, job: &str, outcome: Outcome) -> String {
        self.executed_overriding(job, &Value::Null, outcome)
    }

    /// `overrides` are those of a request to run.
    pub fn execute_overriding(&self, job: &str, overrides: &Value) -> String {
        self.state().execute(job, overrides).expect("the Job exists")
    }

    pub fn executed_overriding(&self, job: &str, overrides: &Value, outcome: Outcome) -> String {
        self.let_a_retry_take_time(job, outcome);
        let mut state = self.state();
        let execution = state.execute(job, overrides).expect("the Job exists");
        state.finish(&execution, outcome);
        state.unsettled.remove(&execution);
        state.unsettled_in_list.remove(&execution);
        execution
    }
}

impl State {
    pub(super) fn deploy(&mut self, name: &str, mut job: Value) -> Value {
        omit_zeros(&mut job);
        default(&mut job["template"], "taskCount", 1);
        let task = &mut job["template"]["template"];
        default(task, "maxRetries", 3);
        default(task, "timeout", "600s");
        default(task, "serviceAccount", format!("{PROJECT_NUMBER}-compute@developer.gserviceaccount.com"));
        default(task, "executionEnvironment", "EXECUTION_ENVIRONMENT_GEN2");
        let has_socket = items(&task["volumes"]).iter().any(|volume| volume["name"] == "cloudsql");
        let containers = task["containers"].as_array_mut().expect("a Job has containers");
        for container in containers.iter_mut() {
            default(&mut container["resources"]["limits"], "cpu", "1000m");
            default(&mut container["resources"]["limits"], "memory", "512Mi");
        }
        let mut mounts = containers.iter().flat_map(|container| items(&container["volumeMounts"]));
        if has_socket && !mounts.any(|mount| mount["name"] == "cloudsql") {
            containers[0].set("/volumeMounts/-", json!({"name": "cloudsql", "mountPath": "/cloudsql"}));
        }
        self.stamp(name, &mut job);
        job["terminalCondition"] = condition("Ready", "SUCCEEDED");
        let earlier = self.resources.get(name).cloned().unwrap_or_default();
        job["latestCreatedExecution"] = earlier.get("latestCreatedExecution").cloned().unwrap_or(json!({}));
        job.set("/executionCount", earlier["executionCount"].clone());
        self.resources.insert(name.into(), job.clone());
        job
    }

    /// `overrides` are those of the request to run.
    pub(super) fn execute(&mut self, job: &str, overrides: &Value) -> Option<String> {
        let template = &overridden(self.resources.get(job)?["template"].clone(), overrides);
        let mut execution = json!({
            "job": short(job),
            "taskCount": template["taskCount"],
            "parallelism": template.get("parallelism").unwrap_or(&template["taskCount"]),
            "template": template["template"],
            "runningCount": template["taskCount"],
            "reconciling": true,
            "startTime": now(),
            "conditions": [condition("Started", "SUCCEEDED"), condition("Completed", "RECONCILING")],
            "logUri": "https://console.cloud.google.com/logs/viewer?LEAKMARK",
        });
        let as_declared = execution["template"].clone();
        for container in execution["template"]["containers"].as_array_mut()? {
            container["image"] = self.as_pulled(text(&container["image"])).into();
        }
        let mut random = fastrand::Rng::with_seed(self.serial);
        let mut names = std::iter::repeat_with(|| {
            let suffix: String = std::iter::repeat_with(|| random.lowercase()).take(5).collect();
            format!("{job}/executions/{}-{suffix}", short(job))
        });
        let name = names.find(|name| !self.resources.contains_key(name))?;
        self.stamp(&name, &mut execution);
        // As in the recording of one that was just created. It still shows the Job's tag.
        let just_created =
            execution.clone().without("/observedGeneration").without("/startTime").without("/runningCount");
        let pending = json!([{"type": "Completed", "state": "CONDITION_PENDING"}]);
        self.show_once(&name, just_created.with("/conditions", pending).with("/template", as_declared));
        if overrides.as_object().is_some_and(|overrides| !overrides.is_empty()) {
            self.mishaps.insert(job.into(), Instant::now());
        }
        // A run moves neither the Job's generation nor its `updateTime`.
        let parent = self.resources.get_mut(job)?;
        parent["executionCount"] = (parent["executionCount"].as_u64().unwrap_or(0) + 1).into();
        parent["latestCreatedExecution"] =
            json!({"name": short(&name), "createTime": execution["createTime"]});
        let script = script_of_sample(&execution).or(self.script);
        self.resources.insert(name.clone(), execution);
        self.endings.extend(script.map(|(outcome, after)| (Instant::now() + after, name.clone(), outcome)));
        Some(name)
    }

    /// An execution shows a tag as its digest, an index as its child, and Docker Hub under Google's mirror.
    pub(super) fn as_pulled(&self, image: &str) -> String {
        let image = self.tags.get(image).map_or(image, String::as_str);
        mirrored(self.children.get(image).map_or(image, String::as_str))
    }

    pub(super) fn finish(&mut self, name: &str, outcome: Outcome) {
        self.endings.retain(|(_, execution, _)| execution != name);
        let failed = |reason| condition("Completed", "FAILED").with("/executionReason", reason);
        let (counter, completed) = match outcome {
            Outcome::Succeeded => ("succeededCount", condition("Completed", "SUCCEEDED")),
            Outcome::Failed => ("failedCount", failed("NON_ZERO_EXIT_CODE")),
            Outcome::Cancelled => ("cancelledCount", failed("CANCELLED")),
            // These come with no reason, and with exit code 0 in the message.
            Outcome::OutOfMemory | Outcome::TimedOut | Outcome::InternalError | Outcome::Killed => {
                let message = format!(
                    "Task failed with exit code: 0 and message: {}",
                    text(&outcome.attempt()["status"]["message"])
                );
                ("failedCount", condition("Completed", "FAILED").with("/message", message))
            }
        };
        let task = json!({"name": format!("{name}/tasks/{}-task0", short(name)), "lastAttemptResult": outcome.attempt()});
        self.tasks.insert(name.into(), json!({"tasks": [task]}));
        let execution = self.resources.get_mut(name).expect("the execution exists");
        // Users report each of these two ahead of the rest of the status.
        let half_updated = match self.serial % 2 {
            0 => execution.clone().with("/completionTime", now()),
            _ => execution.clone().with("/conditions/1", completed.clone()),
        };
        execution[counter] = execution["runningCount"].take();
        execution["reconciling"] = false.into();
        execution["conditions"][1] = completed;
        execution["completionTime"] = now().into();
        omit_zeros(execution);
        self.show_once(name, half_updated);
        if let (Some((job, _)), false) =
            (name.split_once("/executions/"), matches!(outcome, Outcome::Succeeded))
        {
            self.mishaps.insert(job.into(), Instant::now());
        }
    }

    /// The next GET, and the next list, show this in place of the execution's settled state.
    fn show_once(&mut self, name: &str, unsettled: Value) {
        self.unsettled.insert(name.into(), unsettled.clone());
        self.unsettled_in_list.insert(name.into(), unsettled);
    }
}

/// Nothing marks an override. Only the execution's template shows it.
fn overridden(mut template: Value, overrides: &Value) -> Value {
    if let Some(count) = overrides.get("taskCount") {
        template["taskCount"] = count.clone();
    }
    if let Some(seconds) = overrides.get("timeoutSeconds") {
        template["template"]["timeout"] = format!("{seconds}s").into();
    }
    for change in items(&overrides["containerOverrides"]) {
        let containers = template["template"]["containers"].as_array_mut().expect("a Job has containers");
        let position =
            containers.iter().position(|container| container["name"] == change["name"]).unwrap_or(0);
        let container = &mut containers[position];
        if change.get("args").is_some() || change["clearArgs"] == true {
            container.set("/args", change["args"].clone());
        }
        for variable in items(&change["env"]) {
            let position = items(&container["env"]).iter().position(|own| own["name"] == variable["name"]);
            container
                .set(&format!("/env/{}", position.map_or("-".into(), |at| at.to_string())), variable.clone());
        }
    }
    template
}

fn mirrored(image: &str) -> String {
    match image.split_once('/') {
        Some(("ghcr.io", _)) => format!("cache.us-docker.pkg.dev/{image}"),
        None => format!("mirror.gcr.io/library/{image}"),
        Some(("docker.io", path)) => format!("mirror.gcr.io/{path}"),
        Some((host, _)) if !host.contains('.') => format!("mirror.gcr.io/{image}"),
        Some(_) => image.into(),
    }
}

/// Google's sample Job sleeps for `SLEEP_MS`, and fails at the rate `FAIL_RATE`. Here its time passes ten times as fast.
fn script_of_sample(execution: &Value) -> Option<(Outcome, std::time::Duration)> {
    let container = &execution["template"]["containers"][0];
    let number = |name: &str| {
        let variable = crate::items(&container["env"]).iter().find(|variable| variable["name"] == name);
        variable.and_then(|variable| text(&variable["value"]).parse().ok()).unwrap_or(0)
    };
    let outcome = if number("FAIL_RATE") == 1 { Outcome::Failed } else { Outcome::Succeeded };
    text(&container["image"])
        .starts_with("us-docker.pkg.dev/cloudrun/container/job")
        .then(|| (outcome, std::time::Duration::from_millis(number("SLEEP_MS") / 10)))
}

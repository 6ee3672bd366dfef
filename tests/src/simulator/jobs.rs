//! Jobs, and executions that end when they are told to.

use std::time::Instant;

use serde_json::{Value, json};

use super::{Simulator, State, condition, default, now, omit_zeros, short};
use crate::{Edit, fixtures::PROJECT_NUMBER, items, text};

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Succeeded,
    Failed,
    Cancelled,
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
        self.state().finish(execution, outcome);
    }

    /// An execution that has already ended.
    pub fn executed(&self, job: &str, outcome: Outcome) -> String {
        let execution = self.execute(job);
        self.finish(&execution, outcome);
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
        let container = &mut task["containers"][0];
        default(&mut container["resources"]["limits"], "cpu", "1000m");
        default(&mut container["resources"]["limits"], "memory", "512Mi");
        if has_socket {
            default(container, "volumeMounts", json!([{"name": "cloudsql", "mountPath": "/cloudsql"}]));
        }
        self.stamp(name, &mut job);
        job["terminalCondition"] = condition("Ready", "SUCCEEDED");
        job["latestCreatedExecution"] = json!({});
        self.resources.insert(name.into(), job.clone());
        job
    }

    /// `overrides` is the launch's override of the container.
    pub(super) fn execute(&mut self, job: &str, overrides: &Value) -> Option<String> {
        let template = &self.resources.get(job)?["template"];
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
        let container = &mut execution["template"]["containers"][0];
        if let Some(args) = overrides.get("args") {
            container["args"] = args.clone();
        }
        if let Some(child) = self.children.get(text(&container["image"])) {
            container["image"] = child.as_str().into();
        }
        let mut random = fastrand::Rng::with_seed(self.serial);
        let suffix: String = std::iter::repeat_with(|| random.lowercase()).take(5).collect();
        let name = format!("{job}/executions/{}-{suffix}", short(job));
        self.stamp(&name, &mut execution);
        self.resources.insert(name.clone(), execution);
        self.endings
            .extend(self.script.map(|(outcome, after)| (Instant::now() + after, name.clone(), outcome)));
        Some(name)
    }

    pub(super) fn finish(&mut self, name: &str, outcome: Outcome) {
        let failed = |reason| condition("Completed", "FAILED").with("/executionReason", reason);
        let (counter, completed) = match outcome {
            Outcome::Succeeded => ("succeededCount", condition("Completed", "SUCCEEDED")),
            Outcome::Failed => ("failedCount", failed("NON_ZERO_EXIT_CODE")),
            Outcome::Cancelled => ("cancelledCount", failed("CANCELLED")),
        };
        let execution = self.resources.get_mut(name).expect("the execution exists");
        execution[counter] = execution["runningCount"].take();
        execution["reconciling"] = false.into();
        execution["conditions"][1] = completed;
        execution["completionTime"] = now().into();
        omit_zeros(execution);
    }
}

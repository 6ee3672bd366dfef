//! The ways in which a gate could be wrongly green, each beside its honest twin.

mod cluster;
mod receipts;
mod reviewed;
mod settings;

use crate::prelude::*;

/// Observes a new execution that has ended.
fn observed(desk: &Desk, job: &str, outcome: Outcome, flags: &str) -> Ran {
    let execution = desk.google.executed(job, outcome);
    desk.run(&format!("runwitness observe-execution --execution {execution} {flags}"))
}

fn requiring_service() -> Value {
    service().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}))
}

/// A `job.yaml` that names no place, and runs `IMAGE` by its tag.
fn job_file(name: &str) -> Value {
    let task =
        json!({"maxRetries": 0, "containers": [{"image": format!("{REPOSITORY}:v1"), "args": ["up"]}]});
    json!({
        "apiVersion": "run.googleapis.com/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"template": {"spec": {"template": {"spec": task}}}},
    })
}

/// Deploys that file with this image, and gives the Job's full name.
fn deploy_job_file(desk: &Desk, place: &str, name: &str, image: &str) -> String {
    let job = format!("{place}/jobs/{name}");
    desk.google.deploy(&job, v1::job_as_v2(&job_file(name)).with(&format!("{CONTAINER}/image"), image));
    job
}

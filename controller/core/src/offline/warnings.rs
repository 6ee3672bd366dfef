//! What is valid, but is probably a mistake.

use std::collections::BTreeMap;

use runwitness_crds::template::Job;

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        credentials::{is_doubtful, is_doubtful_command},
        diagnostic::child_path,
    },
    deploy::{preview::Preview, service::ServiceIntent},
    google::{compare::container_path, size::Size},
    job::{doubtful::doubtful_values, intent::Intent},
};

pub fn of_intent(intent: &Intent) -> Vec<Problem> {
    let mut found = Vec::new();
    match intent {
        Intent::Profile(intent) => {
            check_command(intent.command.as_slice(), &intent.args, "", &intent.not_secret, &mut found);
            check_settings(&intent.env, "env", &intent.not_secret, &mut found);
            let limits = intent.resources.clone().unwrap_or_default();
            if !Size::of(&limits.cpu, &limits.memory).fits_a_job() {
                found.push(BelowGooglesFloor.at("resources"));
            }
        }
        Intent::Job(declared) => {
            let doubted = doubtful_values(&declared.job)
                .into_iter()
                .filter(|value| !declared.not_secret.contains(&value.name));
            found.extend(doubted.map(|value| LooksLikeCredential.at(value.path)));
            found.extend(of_job(&declared.job));
        }
    }
    found
}

fn of_job(job: &Job) -> Vec<Problem> {
    let (task, mut found) = (&job.template.template, Vec::new());
    if task.max_retries.is_none() {
        found.push(RetriesByDefault.at("job.template.template.maxRetries"));
    }
    for (position, container) in task.containers.iter().enumerate() {
        check_spaces(&container.command, &container_path(position, container), &mut found);
    }
    if !Size::total(&task.containers).fits_a_job() {
        found.push(BelowGooglesFloor.at("containers.resources.limits"));
    }
    found
}

pub fn of_service(intent: &ServiceIntent) -> Vec<Problem> {
    let mut found = Vec::new();
    found.extend(intent.require_valid_size().err());
    found.extend(intent.require_room_for_canary().err());
    check_command(&intent.workload.command, &intent.workload.args, "service", &intent.not_secret, &mut found);
    check_settings(&intent.workload.env, "service.env", &intent.not_secret, &mut found);
    for (name, sidecar) in &intent.workload.sidecars {
        let path = child_path("service.sidecars", name);
        if sidecar.health_check.as_ref().is_some_and(|check| check.port == intent.workload.port) {
            found.push(SidecarOnAppPort.at(format!("{path}.healthCheck.port")));
        }
        check_command(&sidecar.command, &sidecar.args, &path, &intent.not_secret, &mut found);
        check_settings(&sidecar.env, &child_path(&path, "env"), &intent.not_secret, &mut found);
    }
    found
}

pub fn of_preview(preview: &Preview) -> Vec<Problem> {
    let mut found = Vec::new();
    check_settings(&preview.spec.env, "env", &preview.spec.not_secret, &mut found);
    found
}

fn check_spaces(command: &[String], parent: &str, found: &mut Vec<Problem>) {
    if matches!(command, [only] if only.contains(char::is_whitespace)) {
        found.push(CommandHasSpaces.at(child_path(parent, "command")));
    }
}

fn check_command(
    command: &[String],
    args: &[String],
    parent: &str,
    not_secret: &[String],
    found: &mut Vec<Problem>,
) {
    check_spaces(command, parent, found);
    let path = child_path(parent, if is_doubtful_command(command) { "command" } else { "args" });
    if is_doubtful_command(command.iter().chain(args)) && !not_secret.contains(&path) {
        found.push(LooksLikeCredential.at(path));
    }
}

fn check_settings(
    env: &BTreeMap<String, String>,
    parent: &str,
    not_secret: &[String],
    found: &mut Vec<Problem>,
) {
    for (name, value) in env {
        if is_doubtful(name, value) && !not_secret.contains(name) {
            found.push(LooksLikeCredential.at(child_path(parent, name)));
        }
    }
}

//! What is valid, but is probably a mistake.

use runwitness_crds::template::Job;

use crate::{
    Diagnostic::*,
    Problem,
    base::diagnostic::child_path,
    deploy::service::ServiceIntent,
    google::{compare::container_path, size::Size},
    job::intent::Intent,
};

pub fn of_intent(intent: &Intent) -> Vec<Problem> {
    let mut found = Vec::new();
    match intent {
        Intent::Profile(intent) => {
            check_spaces(intent.command.as_slice(), "", &mut found);
            let limits = intent.resources.clone().unwrap_or_default();
            if !Size::of(&limits.cpu, &limits.memory).fits_a_job() {
                found.push(BelowGooglesFloor.at("resources"));
            }
        }
        Intent::Job(declared) => found.extend(of_job(&declared.job)),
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
    check_spaces(&intent.workload.command, "service", &mut found);
    for (name, sidecar) in &intent.workload.sidecars {
        let path = child_path("service.sidecars", name);
        if sidecar.health_check.as_ref().is_some_and(|check| check.port == intent.workload.port) {
            found.push(SidecarOnAppPort.at(format!("{path}.healthCheck.port")));
        }
        check_spaces(&sidecar.command, &path, &mut found);
    }
    found
}

fn check_spaces(command: &[String], parent: &str, found: &mut Vec<Problem>) {
    if matches!(command, [only] if only.contains(char::is_whitespace)) {
        found.push(CommandHasSpaces.at(child_path(parent, "command")));
    }
}

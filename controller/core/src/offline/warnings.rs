//! What is valid, but is probably a mistake.

use std::collections::BTreeMap;

use runwitness_crds::template::{Container, Job};

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        credentials::{is_doubtful, is_doubtful_command},
        diagnostic::child_path,
        units,
    },
    google::compare::{DEFAULT_CPU, DEFAULT_MEMORY, limit_of},
    job::{declared::container_path, doubtful::doubtful_values, intent::Intent},
    service::{Preview, ServiceIntent},
};

pub fn of_intent(intent: &Intent) -> Vec<Problem> {
    let mut found = Vec::new();
    match intent {
        Intent::Profile(intent) => {
            check_command(intent.command.as_slice(), &intent.args, "", &intent.not_secret, &mut found);
            check_settings(&intent.env, "env", &intent.not_secret, &mut found);
            let limits = intent.resources.clone().unwrap_or_default();
            check_size(&[Size::of(&limits.cpu, &limits.memory)], "resources", &mut found);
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
    let size = |container: &Container| {
        Size::of(
            limit_of(container, "cpu").unwrap_or(DEFAULT_CPU),
            limit_of(container, "memory").unwrap_or(DEFAULT_MEMORY),
        )
    };
    check_size(
        &task.containers.iter().map(size).collect::<Vec<_>>(),
        "containers.resources.limits",
        &mut found,
    );
    found
}

pub fn of_service(intent: &ServiceIntent) -> Vec<Problem> {
    let mut found = Vec::new();
    check_settings(&intent.workload.env, "service.env", &intent.not_secret, &mut found);
    for (name, sidecar) in &intent.workload.sidecars {
        let path = child_path("service.sidecars", name);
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

/// An amount that cannot be read counts as none.
struct Size {
    millicores: u64,
    mebibytes: u64,
}

impl Size {
    fn of(cpu: &str, memory: &str) -> Self {
        Self {
            millicores: units::cpu_millis(cpu).unwrap_or(0),
            mebibytes: units::memory_bytes(memory).unwrap_or(0) >> 20,
        }
    }
}

/// Google's floors are on the containers' total.
fn check_size(containers: &[Size], path: &str, found: &mut Vec<Problem>) {
    let total = |amount: fn(&Size) -> u64| containers.iter().map(amount).fold(0, u64::saturating_add);
    let millicores = total(|size| size.millicores);
    let least_memory = match millicores {
        6000.. => 4096,
        4000.. => 2048,
        _ => 512,
    };
    if millicores < 1000 || total(|size| size.mebibytes) < least_memory {
        found.push(BelowGooglesFloor.at(path));
    }
}

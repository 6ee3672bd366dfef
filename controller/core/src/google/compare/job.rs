//! Lines a declared Job up with a deployed one, or with an execution, and compares the two.

use std::collections::BTreeSet;

use runwitness_crds::template::{Container, FunctionalType, Job, TaskTemplate, Volume};

use super::{Difference, FieldPath, Settings, spelling::*};
use crate::base::names::Place;

/// What the live side of a comparison is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Job,
    Execution,
}

/// Writes in what Google gives a Job that does not say. An execution gets none of these.
pub fn with_job_defaults(mut job: Job) -> Job {
    let execution = &mut job.template;
    let task_count = number_or(execution.task_count, 1);
    execution.task_count = Some(task_count);
    execution.parallelism = Some(number_or(execution.parallelism, task_count));
    execution.template.max_retries.get_or_insert(3);
    if execution.template.timeout.is_empty() {
        execution.template.timeout = "600s".into();
    }
    add_cloud_sql_mount(&mut execution.template);
    job
}

/// `wanted` has its defaults written in.
pub fn job_differences(wanted: &Job, live: &Job, subject: Subject, place: &Place) -> Vec<Difference> {
    let (mut wanted, mut live) = (wanted.clone(), live.clone());
    if subject == Subject::Execution {
        forget_what_an_execution_lacks(&mut wanted, &live);
    }
    forget_undeclared_metadata(&mut live, &wanted);
    name_alike(&mut wanted.template.template.containers, &mut live.template.template.containers);
    for job in [&mut wanted, &mut live] {
        let task = &mut job.template.template;
        forget_cloud_sql_mount(&mut task.containers, &task.volumes);
    }
    let mut differences = Settings::of(&wanted, place).differences(&Settings::of(&live, place));
    if are_containers_reordered(&wanted.template.template, &live.template.template) {
        differences.push(Difference { path: FieldPath::of("containers"), wanted: None, live: None });
    }
    differences
}

/// Google does not say that the order of containers means nothing.
fn are_containers_reordered(wanted: &TaskTemplate, live: &TaskTemplate) -> bool {
    let names = |task: &TaskTemplate| {
        task.containers.iter().map(|container| container.name.clone()).collect::<Vec<_>>()
    };
    let (wanted, live) = (names(wanted), names(live));
    wanted != live && BTreeSet::from_iter(&wanted) == BTreeSet::from_iter(&live)
}

/// An execution does not record the Job's own fields. Only the v1 API shows the last two on one.
fn forget_what_an_execution_lacks(wanted: &mut Job, live: &Job) {
    wanted.labels.clear();
    wanted.annotations.clear();
    wanted.functional_type = FunctionalType::Unspecified;
    wanted.template.labels.clear();
    wanted.template.annotations.clear();
    if live.binary_authorization.is_none() {
        wanted.binary_authorization = None;
    }
    if !live.template.delay_execution {
        wanted.template.delay_execution = false;
    }
}

/// Other tools add labels and annotations of their own, which cannot change what runs.
fn forget_undeclared_metadata(live: &mut Job, wanted: &Job) {
    live.labels.retain(|key, _| wanted.labels.contains_key(key));
    live.annotations.retain(|key, _| wanted.annotations.contains_key(key));
    live.template.labels.retain(|key, _| wanted.template.labels.contains_key(key));
    live.template.annotations.retain(|key, _| wanted.template.annotations.contains_key(key));
    if wanted.functional_type == FunctionalType::Unspecified {
        live.functional_type = FunctionalType::Unspecified;
    }
}

/// Containers are paired by name. One that is declared without a name is paired, and named, by its position.
pub(super) fn name_alike(wanted: &mut [Container], live: &mut [Container]) {
    for (position, container) in live.iter_mut().enumerate() {
        let is_declared_unnamed = wanted.get(position).is_some_and(|wanted| wanted.name.is_empty());
        if is_declared_unnamed || container.name.is_empty() {
            container.name = position.to_string();
        }
    }
    for (position, container) in wanted.iter_mut().enumerate() {
        if container.name.is_empty() {
            container.name = position.to_string();
        }
    }
}

fn has_cloud_sql(volumes: &[Volume]) -> bool {
    volumes.iter().any(|volume| volume.name == CLOUD_SQL_VOLUME && volume.cloud_sql_instance.is_some())
}

/// Mounts Cloud SQL as Google does when no container asks for it.
pub fn add_cloud_sql_mount(task: &mut TaskTemplate) {
    let mut mounts = task.containers.iter().flat_map(|container| &container.volume_mounts);
    let is_mounted = mounts.any(|mount| mount.name == CLOUD_SQL_VOLUME);
    if has_cloud_sql(&task.volumes)
        && !is_mounted
        && let Some(first) = task.containers.first_mut()
    {
        first.volume_mounts.push(cloud_sql_mount());
    }
}

/// The v1 API cannot say which containers mount Cloud SQL. So the volume stands for its usual mount.
pub fn forget_cloud_sql_mount(containers: &mut [Container], volumes: &[Volume]) {
    if has_cloud_sql(volumes) {
        let usual = cloud_sql_mount();
        for container in containers {
            container.volume_mounts.retain(|mount| *mount != usual);
        }
    }
}

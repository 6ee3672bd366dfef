//! The fields in which two versions of an object differ.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    base::{diagnostic::child_path, json::members},
    deploy::plan::{Change, Mark},
    google::compare::{Difference, Setting, Subject, job_differences},
    source::wanted_job::WantedJob,
};

/// The fields of a spec whose values may be printed. Any other, such as a variable, shows only its path.
const SHOWN: [&str; 62] = [
    "notBefore",
    "order",
    "revisions",
    "successWithin",
    "app",
    "stage",
    "project",
    "projectNumber",
    "region",
    "environment",
    "sourceRevision",
    "logicalId",
    "phase",
    "parity",
    "readyWhen",
    "interval",
    "timeout",
    "pollInterval",
    "evidence",
    "reuse",
    "receiptsKept",
    "name",
    "bundleDigest",
    "jobRefs",
    "requires",
    "discard",
    "adopt",
    "image",
    "serviceAccount",
    "cloudSql",
    "network",
    "subnet",
    "subnetwork",
    "connector",
    "egress",
    "ingress",
    "public",
    "port",
    "cpu",
    "memory",
    "cpuIdle",
    "billing",
    "timeoutSeconds",
    "concurrency",
    "minInstances",
    "maxInstances",
    "sessionAffinity",
    "startupCpuBoost",
    "executionEnvironment",
    "secret",
    "secretId",
    "version",
    "versionMode",
    "enabled",
    "percent",
    "split",
    "service",
    "tag",
    "ensure",
    "production",
    "pinLatest",
    "copyLiveTemplate",
];
/// Maps whose keys are the user's own, and so may be any of the above.
const FREE_FORM: [&str; 5] = ["variables", "env", "labels", "annotations", "tags"];

/// Both specs have their defaults written in.
pub fn of_specs(before: &Value, after: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    compare(&[], before, after, &mut changes);
    changes
}

fn compare(path: &[&str], before: &Value, after: &Value, changes: &mut Vec<Change>) {
    if before == after {
        return;
    }
    let is_map_or_absent = |value: &Value| value.is_object() || value.is_null();
    let keys: BTreeSet<&str> = members(before).chain(members(after)).map(|(key, _)| key.as_str()).collect();
    if is_map_or_absent(before) && is_map_or_absent(after) && !keys.is_empty() {
        for key in keys {
            compare(&[path, &[key]].concat(), &before[key], &after[key], changes);
        }
        return;
    }
    let is_shown =
        path.last().is_some_and(|key| SHOWN.contains(key)) && !path.iter().any(|key| FREE_FORM.contains(key));
    let shown = |value: &Value| if is_shown { value.clone() } else { Value::Null };
    let field = path.iter().fold(String::new(), |parent, key| child_path(&parent, key));
    changes.push(Change::new(
        field,
        Mark::of(!before.is_null(), !after.is_null()),
        shown(before),
        shown(after),
    ));
}

/// As parity compares them, so another spelling of one setting is no change.
pub fn of_jobs(before: &WantedJob, after: &WantedJob) -> Vec<Change> {
    let name = |job: &WantedJob| format!("{}/{}/{}", job.place.project, job.place.region, job.name);
    let mut changes = Vec::new();
    if name(before) != name(after) {
        changes.push(Change::new("job.name".into(), Mark::Changed, name(before).into(), name(after).into()));
    }
    let shown = |setting: &Option<Setting>| match setting {
        Some(Setting::Shown(value)) => value.clone(),
        _ => Value::Null,
    };
    let mut differences = job_differences(&after.job, &before.job, Subject::Job, &after.place);
    // What only one side has is named once, and not by each of its fields.
    differences.dedup_by(|inner, outer| inner.path.is_within(&outer.path));
    for Difference { path, wanted, live } in differences {
        let mark = Mark::of(live.is_some(), wanted.is_some());
        changes.push(Change::new(format!("job.{path}"), mark, shown(&live), shown(&wanted)));
    }
    // Parity passes over a label that it does not want, but here its removal is a change.
    let removed = job_differences(&before.job, &after.job, Subject::Job, &after.place);
    for Difference { path, wanted, .. } in removed.iter().filter(|difference| difference.live.is_none()) {
        let field = format!("job.{path}");
        if !changes
            .iter()
            .any(|change| field == change.field || field.starts_with(&format!("{}.", change.field)))
        {
            changes.push(Change::new(field, Mark::Removed, shown(wanted), Value::Null));
        }
    }
    changes
}

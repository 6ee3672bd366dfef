//! The v1 Job files that `gcloud run jobs replace` takes, for pipelines without OpenTofu.

use serde_json::{Value, json};

use crate::{
    base::{json::without_nulls, yaml},
    bundle::Files,
    job::{
        bound::{BoundJob, BoundJobs, ENVIRONMENT_LABEL, REVISION_LABEL},
        profile::{Egress, Route},
    },
};

/// One `<logical id>.job.yaml` for each job.
pub fn cloud_run_yaml(release: &BoundJobs) -> Files {
    release
        .jobs()
        .map(|job| (format!("{}.job.yaml", job.intent.id), yaml::write(&without_nulls(v1_job(job)))))
        .collect()
}

fn v1_job(job: &BoundJob) -> Value {
    let intent = &job.intent;
    let settings = intent.env.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let secrets = job.secrets().map(|bound| {
        json!({
            "name": bound.variable,
            "valueFrom": {"secretKeyRef": {"name": bound.secret.id, "key": bound.secret.version()}},
        })
    });
    json!({
        "apiVersion": "run.googleapis.com/v1",
        "kind": "Job",
        "metadata": {
            "name": job.name,
            "namespace": job.place.project,
            "labels": {
                "cloud.googleapis.com/location": job.place.region,
                ENVIRONMENT_LABEL: job.environment_label(),
                REVISION_LABEL: intent.source_revision,
            },
        },
        "spec": {"template": {
            "metadata": {"annotations": annotations(job)},
            "spec": {
                "taskCount": intent.bounds.tasks,
                "parallelism": intent.bounds.parallelism,
                "template": {"spec": {
                    "serviceAccountName": job.service_account,
                    "maxRetries": intent.bounds.retries,
                    "timeoutSeconds": intent.bounds.timeout_seconds.to_string(),
                    "containers": [{
                        "image": intent.image,
                        "command": intent.command.as_ref().map(|command| [command]),
                        "args": intent.args,
                        "env": settings.chain(secrets).collect::<Value>(),
                        "resources": {"limits": intent.resources.clone().unwrap_or_default()},
                    }],
                }},
            },
        }},
    })
}

fn annotations(job: &BoundJob) -> Value {
    let (interfaces, connector) = match job.network.as_ref().map(|network| &network.route) {
        Some(Route::Direct { network, subnetwork, tags }) => {
            let tags = (!tags.is_empty()).then_some(tags);
            (
                Some(
                    without_nulls(json!([{"network": network, "subnetwork": subnetwork, "tags": tags}]))
                        .to_string(),
                ),
                None,
            )
        }
        Some(Route::Connector(connector)) => (None, Some(connector)),
        None => (None, None),
    };
    let egress = job.network.as_ref().map(|network| match network.egress {
        Egress::PrivateRangesOnly => "private-ranges-only",
        Egress::AllTraffic => "all-traffic",
    });
    json!({
        "run.googleapis.com/execution-environment": "gen2",
        "run.googleapis.com/cloudsql-instances": job.cloud_sql,
        "run.googleapis.com/network-interfaces": interfaces,
        "run.googleapis.com/vpc-access-connector": connector,
        "run.googleapis.com/vpc-access-egress": egress,
    })
}

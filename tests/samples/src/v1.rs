//! Translates between the v1 and the v2 API's forms, as Google's documents and recordings show them.

use serde_json::{Value, json};

use crate::{
    Edit, items,
    objects::{PROJECT_NUMBER, secret_variable},
    omit_zeros, short, text,
};

const LOCATION: &str = "cloud.googleapis.com/location";

pub fn job(v2: &Value) -> Value {
    let (annotations, spec) = execution_spec(&v2["template"]);
    let status = json!({
        "observedGeneration": number(&v2["observedGeneration"]),
        "conditions": [condition(&v2["terminalCondition"])],
        "executionCount": v2["executionCount"],
        "latestCreatedExecution": {"name": v2["latestCreatedExecution"]["name"]},
    });
    let metadata = json!({"annotations": annotations, "labels": v2["template"]["labels"]});
    let mut job = resource("Job", v2, json!({"template": {"metadata": metadata, "spec": spec}}), status);
    job["metadata"]["annotations"] = job_annotations(v2);
    omit_zeros(&mut job);
    job
}

pub fn execution(v2: &Value) -> Value {
    let (annotations, spec) = execution_spec(v2);
    let mut status = json!({
        "observedGeneration": number(&v2["observedGeneration"]),
        "conditions": items(&v2["conditions"]).iter().map(condition).collect::<Value>(),
    });
    for key in [
        "startTime",
        "completionTime",
        "runningCount",
        "succeededCount",
        "failedCount",
        "cancelledCount",
        "logUri",
    ] {
        status[key] = v2[key].clone();
    }
    let owner =
        json!({"apiVersion": "serving.knative.dev/v1", "kind": "Job", "name": v2["job"], "controller": true});
    resource("Execution", v2, spec, status)
        .with("/metadata/annotations", annotations)
        .with("/metadata/annotations/run.googleapis.com~1creator", v2["creator"].clone())
        .with(
            "/metadata/selfLink",
            format!(
                "/apis/run.googleapis.com/v1/namespaces/{PROJECT_NUMBER}/executions/{}",
                short(text(&v2["name"]))
            ),
        )
        .with("/metadata/labels/run.googleapis.com~1job", v2["job"].clone())
        .with("/metadata/ownerReferences/-", owner)
}

pub(crate) fn resource(kind: &str, v2: &Value, spec: Value, status: Value) -> Value {
    let name = text(&v2["name"]);
    let mut labels = v2["labels"].clone();
    labels[LOCATION] = name.split('/').nth(3).into();
    let metadata = json!({
        "name": short(name), "namespace": PROJECT_NUMBER, "uid": v2["uid"], "generation": number(&v2["generation"]),
        "creationTimestamp": v2["createTime"], "resourceVersion": "AAYK3", "labels": labels,
    });
    let mut resource = json!({
        "apiVersion": "run.googleapis.com/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
        "status": status,
    });
    omit_zeros(&mut resource);
    resource
}

pub(crate) fn number(value: &Value) -> Option<u64> {
    text(value).parse().ok()
}

pub(crate) fn condition(v2: &Value) -> Value {
    let status = match text(&v2["state"]) {
        "CONDITION_SUCCEEDED" => "True",
        "CONDITION_FAILED" => "False",
        _ => "Unknown",
    };
    let reason: String = text(&v2["executionReason"])
        .split_terminator('_')
        .map(|word| word[..1].to_owned() + &word[1..].to_lowercase())
        .collect();
    json!({"type": v2["type"], "status": status, "reason": reason, "message": v2["message"], "lastTransitionTime": v2["lastTransitionTime"]})
}

pub(crate) fn googles(name: &str) -> String {
    format!("run.googleapis.com/{name}")
}

pub(crate) fn merged(mut into: Value, from: &Value) -> Value {
    for (key, value) in from.as_object().into_iter().flatten() {
        into[key] = value.clone();
    }
    into
}

fn job_annotations(v2: &Value) -> Value {
    let authorization = &v2["binaryAuthorization"];
    let policy =
        if authorization["useDefault"] == true { json!("default") } else { authorization["policy"].clone() };
    let googles = json!({
        googles("binary-authorization"): policy,
        googles("binary-authorization-breakglass"): authorization["breakglassJustification"],
    });
    merged(googles, &v2["annotations"])
}

/// The annotations and the spec of an execution, or of a Job's template.
pub(crate) fn execution_spec(template: &Value) -> (Value, Value) {
    let (task, vpc) = (&template["template"], &template["template"]["vpcAccess"]);
    let mut aliases = Vec::new();
    let mut secret_name = |secret: &Value| match text(secret) {
        full if full.starts_with("projects/") => {
            let alias = format!("secret-{}", aliases.len());
            aliases.push(format!("{alias}:{full}"));
            json!(alias)
        }
        _ => secret.clone(),
    };

    let (mut containers, mut dependencies) = (Vec::new(), Value::Null);
    for v2 in items(&task["containers"]) {
        let mut container = v2.clone().without("/dependsOn");
        if !v2["dependsOn"].is_null() {
            dependencies[text(&v2["name"])] = v2["dependsOn"].clone();
        }
        let mounts = items(&v2["volumeMounts"]).iter().filter(|mount| mount["name"] != "cloudsql");
        container["volumeMounts"] = mounts.cloned().collect();
        for (index, variable) in items(&v2["env"]).iter().enumerate() {
            if let Some(secret) = variable.pointer("/valueSource/secretKeyRef") {
                let reference = json!({"name": secret_name(&secret["secret"]), "key": secret["version"]});
                container["env"][index] =
                    json!({"name": variable["name"], "valueFrom": {"secretKeyRef": reference}});
            }
        }
        containers.push(container);
    }

    let (mut volumes, mut instances) = (Vec::new(), Vec::new());
    for v2 in items(&task["volumes"]) {
        let mut volume = v2.clone().without("/gcs");
        if let Some(cloud_sql) = v2.get("cloudSqlInstance") {
            instances.extend(items(&cloud_sql["instances"]).iter().map(text));
            continue;
        }
        if let Some(secret) = v2.get("secret") {
            let file =
                |file: &Value| json!({"path": file["path"], "key": file["version"], "mode": file["mode"]});
            let files: Value = items(&secret["items"]).iter().map(file).collect();
            volume["secret"] = json!({"secretName": secret_name(&secret["secret"]), "items": files, "defaultMode": secret["defaultMode"]});
        }
        if let Some(scratch) = v2.get("emptyDir") {
            volume["emptyDir"]["medium"] = if scratch["medium"] == "DISK" { "Disk" } else { "Memory" }.into();
        }
        if let Some(gcs) = v2.get("gcs") {
            let options = items(&gcs["mountOptions"]).iter().map(text).collect::<Vec<_>>().join(",");
            let attributes = json!({"bucketName": gcs["bucket"], "mountOptions": options});
            volume["csi"] = json!({"driver": "gcsfuse.run.googleapis.com", "readOnly": gcs["readOnly"], "volumeAttributes": attributes});
        }
        volumes.push(volume);
    }

    let mut annotations = json!({
        googles("execution-environment"): if task["executionEnvironment"] == "EXECUTION_ENVIRONMENT_GEN1" { "gen1" } else { "gen2" },
        googles("cloudsql-instances"): instances.join(","),
        googles("network-interfaces"): vpc.get("networkInterfaces").map(Value::to_string),
        googles("vpc-access-connector"): vpc["connector"],
        googles("vpc-access-egress"): text(&vpc["egress"]).to_lowercase().replace('_', "-"),
        googles("secrets"): aliases.join(","),
        googles("container-dependencies"): dependencies.is_object().then(|| dependencies.to_string()),
        googles("encryption-key"): task["encryptionKey"],
        googles("gpu-zonal-redundancy-disabled"): (task["gpuZonalRedundancyDisabled"] == true).then_some("true"),
    });
    omit_zeros(&mut annotations);
    let task = json!({
        "containers": containers,
        "volumes": volumes,
        "maxRetries": task["maxRetries"],
        "timeoutSeconds": text(&task["timeout"]).trim_end_matches('s'),
        "serviceAccountName": task["serviceAccount"],
        "nodeSelector": {googles("accelerator"): task["nodeSelector"]["accelerator"]},
    });
    let spec = json!({"taskCount": template["taskCount"], "parallelism": template["parallelism"], "template": {"spec": task}});
    (merged(annotations, &template["annotations"]), spec)
}

/// v2 hides the labels and annotations of Google's own namespaces.
pub(crate) fn users_own(entries: &Value) -> Value {
    let entries = entries.as_object().into_iter().flatten();
    entries
        .filter(|(key, _)| !key.contains(".googleapis.com/"))
        .map(|(key, value)| (key, value.clone()))
        .collect()
}

pub fn job_as_v2(v1: &Value) -> Value {
    let template = &v1["spec"]["template"];
    let task = &template["spec"]["template"]["spec"];
    let annotation = |name: &str| text(&template["metadata"]["annotations"][googles(name)]);
    // Google's own samples write JSON without quotes.
    let as_json = |name: &str| crate::yaml(annotation(name)).pop().unwrap_or_default();
    let secret_name = |name: &Value| {
        let mut aliases = annotation("secrets").split(',').filter_map(|entry| entry.split_once(':'));
        aliases.find(|(alias, _)| name == alias).map_or(text(name), |(_, full)| full).to_owned()
    };

    let mut containers = Vec::new();
    for v1 in items(&task["containers"]) {
        let mut container =
            v1.clone().with("/dependsOn", as_json("container-dependencies")[text(&v1["name"])].clone());
        for (index, variable) in items(&v1["env"]).iter().enumerate() {
            if let Some(secret) = variable.pointer("/valueFrom/secretKeyRef") {
                container["env"][index] = secret_variable(
                    text(&variable["name"]),
                    &secret_name(&secret["name"]),
                    text(&secret["key"]),
                );
            }
        }
        for mount in container["volumeMounts"].as_array_mut().into_iter().flatten() {
            *mount = mount.clone().without("/readOnly");
        }
        containers.push(container.without("/resources/requests"));
    }
    let mut volumes = Vec::new();
    for v1 in items(&task["volumes"]) {
        let mut volume = v1.clone().without("/csi");
        if let Some(secret) = v1.get("secret") {
            let file =
                |file: &Value| json!({"path": file["path"], "version": file["key"], "mode": file["mode"]});
            let files: Value = items(&secret["items"]).iter().map(file).collect();
            volume["secret"] = json!({"secret": secret_name(&secret["secretName"]), "items": files, "defaultMode": secret["defaultMode"]});
        }
        if let Some(scratch) = v1.get("emptyDir") {
            volume["emptyDir"]["medium"] = text(&scratch["medium"]).to_uppercase().into();
        }
        if let Some(csi) = v1.get("csi") {
            let options: Vec<_> =
                text(&csi["volumeAttributes"]["mountOptions"]).split_terminator(',').collect();
            volume["gcs"] = json!({"bucket": csi["volumeAttributes"]["bucketName"], "readOnly": csi["readOnly"], "mountOptions": options});
        }
        volumes.push(volume);
    }
    let instances: Vec<_> = annotation("cloudsql-instances").split_terminator(',').collect();
    if !instances.is_empty() {
        volumes.push(json!({"name": "cloudsql", "cloudSqlInstance": {"instances": instances}}));
    }

    let seconds = task["timeoutSeconds"].to_string().replace('"', "");
    let task = json!({
        "containers": containers,
        "volumes": volumes,
        "maxRetries": task["maxRetries"],
        "timeout": task.get("timeoutSeconds").map(|_| format!("{seconds}s")),
        "serviceAccount": task["serviceAccountName"],
        "encryptionKey": annotation("encryption-key"),
        "nodeSelector": {"accelerator": task["nodeSelector"][googles("accelerator")]},
        "gpuZonalRedundancyDisabled": annotation("gpu-zonal-redundancy-disabled") == "true",
        "vpcAccess": {
            "connector": annotation("vpc-access-connector"),
            "networkInterfaces": as_json("network-interfaces"),
            "egress": annotation("vpc-access-egress").to_uppercase().replace('-', "_"),
        },
    });
    let on_job = |name: &str| text(&v1["metadata"]["annotations"][googles(name)]);
    let policy = on_job("binary-authorization");
    json!({
        "labels": users_own(&v1["metadata"]["labels"]),
        "annotations": users_own(&v1["metadata"]["annotations"]),
        "client": annotation("client-name"),
        "clientVersion": annotation("client-version"),
        "binaryAuthorization": {
            "useDefault": policy == "default",
            "policy": if policy == "default" { "" } else { policy },
            "breakglassJustification": on_job("binary-authorization-breakglass"),
        },
        "template": {
            "labels": users_own(&template["metadata"]["labels"]),
            "annotations": users_own(&template["metadata"]["annotations"]),
            "taskCount": template["spec"]["taskCount"],
            "parallelism": template["spec"]["parallelism"],
            "template": task,
        },
    })
}

/// `job` is the full name of its Job.
pub fn execution_as_v2(v1: &Value, job: &str) -> Value {
    let (metadata, status) = (&v1["metadata"], &v1["status"]);
    let as_job = json!({"spec": {"template": {"metadata": {"annotations": metadata["annotations"]}, "spec": v1["spec"]}}});
    let condition = |v1: &Value| {
        let state = match text(&v1["status"]) {
            "True" => "CONDITION_SUCCEEDED",
            "False" => "CONDITION_FAILED",
            _ => "CONDITION_RECONCILING",
        };
        let reason = match text(&v1["reason"]) {
            "NonZeroExitCode" => "NON_ZERO_EXIT_CODE",
            "Cancelled" => "CANCELLED",
            _ => "",
        };
        json!({"type": v1["type"], "state": state, "executionReason": reason, "message": v1["message"], "lastTransitionTime": v1["lastTransitionTime"]})
    };
    let mut execution = merged(job_as_v2(&as_job)["template"].take(), status);
    execution = merged(
        execution,
        &json!({
            "name": format!("{job}/executions/{}", text(&metadata["name"])),
            "job": short(job),
            "uid": metadata["uid"],
            "generation": metadata["generation"].to_string(),
            "observedGeneration": status["observedGeneration"].to_string(),
            "createTime": metadata["creationTimestamp"],
            "creator": metadata["annotations"][googles("creator")],
            "conditions": items(&status["conditions"]).iter().map(condition).collect::<Value>(),
        }),
    );
    omit_zeros(&mut execution);
    execution
}

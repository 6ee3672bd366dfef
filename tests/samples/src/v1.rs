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
    });
    resource("Job", v2, json!({"template": {"metadata": {"annotations": annotations}, "spec": spec}}), status)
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
        .with("/metadata/labels/run.googleapis.com~1job", v2["job"].clone())
        .with("/metadata/ownerReferences/-", owner)
}

fn resource(kind: &str, v2: &Value, spec: Value, status: Value) -> Value {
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

fn number(value: &Value) -> Option<u64> {
    text(value).parse().ok()
}

fn condition(v2: &Value) -> Value {
    let status = match text(&v2["state"]) {
        "CONDITION_SUCCEEDED" => "True",
        "CONDITION_FAILED" => "False",
        _ => "Unknown",
    };
    let reason: String = text(&v2["executionReason"])
        .split_terminator('_')
        .map(|word| word[..1].to_owned() + &word[1..].to_lowercase())
        .collect();
    json!({"type": v2["type"], "status": status, "reason": reason, "message": v2["message"]})
}

/// The annotations and the spec of an execution, or of a Job's template.
fn execution_spec(template: &Value) -> (Value, Value) {
    let (task, vpc) = (&template["template"], &template["template"]["vpcAccess"]);
    let instances = items(&task["volumes"][0]["cloudSqlInstance"]["instances"]);
    let mut annotations = json!({
        "run.googleapis.com/execution-environment": "gen2",
        "run.googleapis.com/cloudsql-instances": instances.iter().map(text).collect::<Vec<_>>().join(","),
        "run.googleapis.com/network-interfaces": vpc.get("networkInterfaces").map(Value::to_string),
        "run.googleapis.com/vpc-access-connector": vpc["connector"],
        "run.googleapis.com/vpc-access-egress": text(&vpc["egress"]).to_lowercase().replace('_', "-"),
    });
    omit_zeros(&mut annotations);
    let variable = |v2: &Value| {
        let secret = &v2["valueSource"]["secretKeyRef"];
        json!({
            "name": v2["name"],
            "value": v2["value"],
            "valueFrom": {"secretKeyRef": {"name": secret["secret"], "key": secret["version"]}},
        })
    };
    let container = |v2: &Value| {
        v2.clone()
            .without("/volumeMounts")
            .with("/env", items(&v2["env"]).iter().map(variable).collect::<Value>())
    };
    let task = json!({
        "containers": items(&task["containers"]).iter().map(container).collect::<Value>(),
        "maxRetries": task["maxRetries"],
        "timeoutSeconds": text(&task["timeout"]).trim_end_matches('s'),
        "serviceAccountName": task["serviceAccount"],
    });
    (
        annotations,
        json!({
            "taskCount": template["taskCount"],
            "parallelism": template["parallelism"],
            "template": {"spec": task},
        }),
    )
}

pub fn job_as_v2(v1: &Value) -> Value {
    let template = &v1["spec"]["template"];
    let annotation =
        |name: &str| text(&template["metadata"]["annotations"][format!("run.googleapis.com/{name}")]);
    let task = &template["spec"]["template"]["spec"];
    let variable = |v1: &Value| match v1.pointer("/valueFrom/secretKeyRef") {
        Some(secret) => secret_variable(text(&v1["name"]), text(&secret["name"]), text(&secret["key"])),
        None => v1.clone(),
    };
    let container =
        |v1: &Value| v1.clone().with("/env", items(&v1["env"]).iter().map(variable).collect::<Value>());
    let instances: Vec<_> = annotation("cloudsql-instances").split_terminator(',').collect();
    let task = json!({
        "containers": items(&task["containers"]).iter().map(container).collect::<Value>(),
        "volumes": (!instances.is_empty()).then(|| json!([{"name": "cloudsql", "cloudSqlInstance": {"instances": instances}}])),
        "maxRetries": task["maxRetries"],
        "timeout": task["timeoutSeconds"].as_str().map(|seconds| format!("{seconds}s")),
        "serviceAccount": task["serviceAccountName"],
        "vpcAccess": {
            "connector": annotation("vpc-access-connector"),
            "networkInterfaces": serde_json::from_str::<Value>(annotation("network-interfaces")).ok(),
            "egress": annotation("vpc-access-egress").to_uppercase().replace('-', "_"),
        },
    });
    json!({
        // v2 hides system labels.
        "labels": v1["metadata"]["labels"].clone().without("/cloud.googleapis.com~1location"),
        "client": annotation("client-name"),
        "clientVersion": annotation("client-version"),
        "template": {"taskCount": template["spec"]["taskCount"], "parallelism": template["spec"]["parallelism"], "template": task},
    })
}

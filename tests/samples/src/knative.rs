//! Translates services and revisions between Knative's form, which gcloud uses, and the v2 API's. It follows
//! Google's documents, since no recording shows one service in both.

use serde_json::{Value, json};

use crate::{
    Edit, items, omit_zeros, short, text,
    v1::{condition, execution_spec, googles, job_as_v2, merged, number, resource, users_own},
};

const ALLOCATION: &str = "TRAFFIC_TARGET_ALLOCATION_TYPE_";
const MIN_SCALE: &str = "autoscaling.knative.dev/minScale";
const MAX_SCALE: &str = "autoscaling.knative.dev/maxScale";
const INGRESSES: [(&str, &str); 3] = [
    ("all", "INGRESS_TRAFFIC_ALL"),
    ("internal", "INGRESS_TRAFFIC_INTERNAL_ONLY"),
    ("internal-and-cloud-load-balancing", "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER"),
];
/// The annotations of a service that hold JSON, and where v2 has each.
const OF_A_SERVICE: [(&str, &str); 7] = [
    ("minScale", "/scaling/minInstanceCount"),
    ("maxScale", "/scaling/maxInstanceCount"),
    ("invoker-iam-disabled", "/invokerIamDisabled"),
    ("default-url-disabled", "/defaultUriDisabled"),
    ("iap-enabled", "/iapEnabled"),
    ("ssh-enabled", "/sshEnabled"),
    ("custom-audiences", "/customAudiences"),
];

fn as_annotation(value: Option<&Value>) -> Value {
    value.filter(|value| !value.is_null() && **value != false).map(Value::to_string).into()
}

fn from_annotation(text: &Value) -> Value {
    serde_json::from_str(&crate::text(text).replace("True", "true").replace("False", "false"))
        .unwrap_or_default()
}

fn knative(kind: &str, v2: &Value, spec: Value, status: Value) -> Value {
    resource(kind, v2, spec, status).with("/apiVersion", "serving.knative.dev/v1")
}

/// The annotations and the spec of a template, or of a revision.
fn template(v2: &Value) -> (Value, Value) {
    let (mut annotations, mut spec) =
        execution_spec(&json!({"template": v2, "annotations": v2["annotations"]}));
    if v2["executionEnvironment"].is_null() {
        annotations = annotations.without("/run.googleapis.com~1execution-environment");
    }
    let mut spec = spec["template"]["spec"].take();
    spec["timeoutSeconds"] = json!(number(&spec["timeoutSeconds"]));
    spec["containerConcurrency"] = v2["maxInstanceRequestConcurrency"].clone();
    for container in spec["containers"].as_array_mut().into_iter().flatten() {
        *container = container.clone().without("/resources/cpuIdle").without("/resources/startupCpuBoost");
    }
    let resources = &v2["containers"][0]["resources"];
    let own = json!({
        MIN_SCALE: as_annotation(v2.pointer("/scaling/minInstanceCount")),
        MAX_SCALE: as_annotation(v2.pointer("/scaling/maxInstanceCount")),
        googles("cpu-throttling"): (resources["cpuIdle"] != true).then_some("false"),
        googles("startup-cpu-boost"): as_annotation(resources.get("startupCpuBoost")),
        googles("sessionAffinity"): as_annotation(v2.get("sessionAffinity")),
    });
    (merged(annotations, &own), spec)
}

pub fn service(v2: &Value) -> Value {
    let traffic = |targets: &Value, names_latest: bool| -> Value {
        let target = |v2: &Value| {
            let is_latest = text(&v2["type"]).ends_with("LATEST");
            let name = if is_latest && !names_latest { None } else { v2["revision"].as_str() };
            json!({"revisionName": name, "latestRevision": is_latest, "percent": v2["percent"], "tag": v2["tag"], "url": v2["uri"]})
        };
        items(targets).iter().map(target).collect()
    };
    let (annotations, spec) = template(&v2["template"]);
    let metadata = json!({"name": v2["template"]["revision"], "labels": v2["template"]["labels"], "annotations": annotations});
    let conditions = std::iter::once(&v2["terminalCondition"]).chain(items(&v2["conditions"]));
    let status = json!({
        "observedGeneration": number(&v2["observedGeneration"]),
        "conditions": conditions.map(condition).collect::<Value>(),
        "latestCreatedRevisionName": short(text(&v2["latestCreatedRevision"])),
        "latestReadyRevisionName": short(text(&v2["latestReadyRevision"])),
        "traffic": traffic(&v2["trafficStatuses"], true),
        "url": v2["uri"],
        "address": {"url": v2["uri"]},
    });
    let spec =
        json!({"template": {"metadata": metadata, "spec": spec}, "traffic": traffic(&v2["traffic"], false)});
    let mut service = knative("Service", v2, spec, status)
        .with("/metadata/resourceVersion", text(&v2["etag"]).trim_matches('"'));
    let ingress = INGRESSES.iter().find(|(_, name)| v2["ingress"] == *name).map(|(name, _)| name);
    let mut annotations =
        merged(json!({googles("ingress"): ingress, googles("ingress-status"): ingress}), &v2["annotations"]);
    for (name, pointer) in OF_A_SERVICE {
        annotations[googles(name)] = as_annotation(v2.pointer(pointer));
    }
    service["metadata"]["annotations"] = annotations;
    omit_zeros(&mut service);
    service
}

pub fn revision(v2: &Value) -> Value {
    let (annotations, spec) = template(v2);
    let status = json!({
        "observedGeneration": number(&v2["observedGeneration"]),
        "conditions": items(&v2["conditions"]).iter().map(condition).collect::<Value>(),
        "imageDigest": v2["containers"][0]["image"],
    });
    let mut revision = knative("Revision", v2, spec, status)
        .with("/metadata/annotations", annotations)
        .with("/metadata/labels/serving.knative.dev~1service", v2["service"].clone());
    omit_zeros(&mut revision);
    revision
}

pub fn service_as_v2(v1: &Value) -> Value {
    let (written, on_service) = (&v1["spec"]["template"], &v1["metadata"]["annotations"]);
    let on_template = &written["metadata"]["annotations"];
    let as_job =
        json!({"spec": {"template": {"metadata": written["metadata"], "spec": {"template": written}}}});
    let mut template = job_as_v2(&as_job)["template"]["template"].take();
    for container in template["containers"].as_array_mut().into_iter().flatten() {
        let limits = merged(json!({"cpu": "1000m", "memory": "512Mi"}), &container["resources"]["limits"]);
        container["resources"] = json!({
            "limits": limits,
            "cpuIdle": from_annotation(&on_template[googles("cpu-throttling")]) != false,
            "startupCpuBoost": from_annotation(&on_template[googles("startup-cpu-boost")]),
        });
    }
    let mut annotations = users_own(on_template);
    annotations
        .as_object_mut()
        .into_iter()
        .for_each(|own| own.retain(|key, _| !key.contains("knative.dev/")));
    let environment = on_template[googles("execution-environment")].as_str();
    let template = merged(
        template,
        &json!({
            "revision": written["metadata"]["name"],
            "labels": users_own(&written["metadata"]["labels"]),
            "annotations": annotations,
            "maxInstanceRequestConcurrency": written["spec"]["containerConcurrency"],
            "executionEnvironment": environment.map(|name| format!("EXECUTION_ENVIRONMENT_{}", name.to_uppercase())),
            "sessionAffinity": from_annotation(&on_template[googles("sessionAffinity")]),
            "scaling": {"minInstanceCount": from_annotation(&on_template[MIN_SCALE]), "maxInstanceCount": from_annotation(&on_template[MAX_SCALE])},
        }),
    );
    let target = |v1: &Value| {
        let allocation = if v1["latestRevision"] == true { "LATEST" } else { "REVISION" };
        json!({"type": format!("{ALLOCATION}{allocation}"), "revision": v1["revisionName"], "percent": v1["percent"], "tag": v1["tag"]})
    };
    let ingress =
        INGRESSES.iter().find(|(name, _)| on_service[googles("ingress")] == *name).unwrap_or(&INGRESSES[0]);
    let mut service = json!({
        "labels": users_own(&v1["metadata"]["labels"]),
        "annotations": users_own(on_service),
        "ingress": ingress.1,
        "template": template,
        "traffic": items(&v1["spec"]["traffic"]).iter().map(target).collect::<Value>(),
    });
    for (name, pointer) in OF_A_SERVICE {
        service.set(pointer, from_annotation(&on_service[googles(name)]));
    }
    omit_zeros(&mut service);
    service
}

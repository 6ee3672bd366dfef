//! Respells a Knative Service, which is what `gcloud run services describe` prints, as the v2 API's Service.
//!
//! An annotation of Google's that is not taken out here stays in place, and is then found as unknown.

use runwitness_crds::template::{RevisionScaling, RevisionTemplate};
use serde_json::{Value, json};

use super::{Configuration, LOCATION_LABEL, Malformed, survey::Survey, v1_metadata::Metadata, v1_task};
use crate::base::json::{self, items, take, text_of, without_nulls};

/// The annotations that `v1_task` reads, and those that only report something.
const READ_OR_OUTPUT: [&str; 13] = [
    "execution-environment",
    "cloudsql-instances",
    "secrets",
    "network-interfaces",
    "vpc-access-connector",
    "vpc-access-egress",
    "encryption-key",
    "container-dependencies",
    "gpu-zonal-redundancy-disabled",
    "ingress-status",
    "urls",
    "description",
    "threat-detection",
];

pub fn is_v1_service(document: &Value) -> bool {
    document["apiVersion"] == "serving.knative.dev/v1" && document["kind"] == "Service"
}

/// The service in v2's form, and the paths in it that v2 has no place for.
pub fn as_v2(v1: &Value) -> Result<(Value, Vec<String>), Malformed> {
    let (metadata, status) = (&v1["metadata"], &v1["status"]);
    let (template, unread) = template(&v1["spec"]["template"])?;
    let mut annotations = Annotations::of(v1);
    let ingress = match annotations.text("ingress").as_str() {
        "" | "all" => "INGRESS_TRAFFIC_ALL",
        "internal" => "INGRESS_TRAFFIC_INTERNAL_ONLY",
        "internal-and-cloud-load-balancing" => "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER",
        _ => return Err(Malformed("run.googleapis.com/ingress".into())),
    };
    let is_ready =
        items(&status["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True");
    let [project, region, name] =
        [&metadata["namespace"], &metadata["labels"][LOCATION_LABEL], &metadata["name"]].map(text_of);
    let service = json!({
        "name": format!("projects/{project}/locations/{region}/services/{name}"),
        "etag": metadata["resourceVersion"],
        "generation": metadata["generation"].to_string(),
        "observedGeneration": status["observedGeneration"].to_string(),
        "terminalCondition": is_ready.then(|| json!({"state": "CONDITION_SUCCEEDED"})),
        "labels": metadata["labels"],
        "ingress": ingress,
        "iapEnabled": annotations.json("iap-enabled")?,
        "invokerIamDisabled": annotations.json("invoker-iam-disabled")?,
        "defaultUriDisabled": annotations.json("default-url-disabled")?,
        "customAudiences": annotations.json("custom-audiences")?,
        "binaryAuthorization": {"policy": annotations.text("binary-authorization")},
        "scaling": {
            "scalingMode": annotations.text("scalingMode").to_ascii_uppercase(),
            "manualInstanceCount": annotations.json("manualInstanceCount")?,
            "minInstanceCount": annotations.json("minScale")?,
            "maxInstanceCount": annotations.json("maxScale")?,
        },
        "annotations": annotations.0,
        "template": template,
        "traffic": traffic(&v1["spec"]["traffic"]),
        "trafficStatuses": traffic(&status["traffic"]),
        "latestCreatedRevision": status["latestCreatedRevisionName"],
        "latestReadyRevision": status["latestReadyRevisionName"],
    });
    Ok((without_nulls(service), unread))
}

fn traffic(targets: &Value) -> Value {
    let target = |v1: &Value| {
        let allocation = if v1["latestRevision"] == true { "LATEST" } else { "REVISION" };
        json!({
            "type": format!("TRAFFIC_TARGET_ALLOCATION_TYPE_{allocation}"),
            "revision": v1["revisionName"],
            "percent": v1["percent"],
            "tag": v1["tag"],
        })
    };
    items(targets).iter().map(target).collect()
}

fn template(v1: &Value) -> Result<(RevisionTemplate, Vec<String>), Malformed> {
    const PATH: &str = "spec.template";
    let (mut spec, mut survey) = (v1["spec"].clone(), Survey::default());
    let concurrency = take(&mut spec, "containerConcurrency");
    // A revision's spec has the fields of a task's.
    let Configuration { job, unsupported } =
        v1_task::read(&json!({"template": {"spec": spec}}), "spec", &Metadata::of(v1, PATH)?, &mut survey)?;
    let mut template: RevisionTemplate = json::typed(&json!(job.template.template), PATH)?;

    let mut annotations = Annotations::of(v1);
    template.max_instance_request_concurrency = json::typed(&concurrency, "containerConcurrency")?;
    template.session_affinity = annotations.json("sessionAffinity")? == true;
    template.scaling = RevisionScaling {
        min_instance_count: annotations.count("autoscaling.knative.dev/minScale")?,
        max_instance_count: annotations.count("autoscaling.knative.dev/maxScale")?,
        ..RevisionScaling::default()
    };
    let cpu_idle = annotations.json("cpu-throttling")? != false;
    let startup_cpu_boost = annotations.json("startup-cpu-boost")? == true;
    for container in &mut template.containers {
        let resources = container.resources.get_or_insert_default();
        (resources.cpu_idle, resources.startup_cpu_boost) = (cpu_idle, startup_cpu_boost);
    }
    template.annotations = json::typed::<Option<_>>(&annotations.0, PATH)?.unwrap_or_default();

    let mut unread = survey.unclassified(&Default::default(), super::survey::Reach::Everywhere);
    unread.extend(unsupported);
    Ok((template, unread))
}

/// The annotations of an object that have not been read yet.
struct Annotations(Value);

impl Annotations {
    fn of(object: &Value) -> Self {
        let mut annotations = Self(object["metadata"]["annotations"].clone());
        for name in READ_OR_OUTPUT {
            annotations.text(name);
        }
        annotations
    }

    fn text(&mut self, name: &str) -> String {
        text_of(&take(&mut self.0, &format!("run.googleapis.com/{name}"))).to_owned()
    }

    /// A flag, a number or a list, which an annotation holds as text. Null if there is none.
    fn json(&mut self, name: &str) -> Result<Value, Malformed> {
        match self.text(name).as_str() {
            "" => Ok(Value::Null),
            "True" => Ok(true.into()),
            "False" => Ok(false.into()),
            text => json::admit(text.as_bytes(), json::MAX_REPLY_BYTES)
                .map_err(|_| Malformed(format!("run.googleapis.com/{name}"))),
        }
    }

    fn count(&mut self, key: &str) -> Result<Option<i64>, Malformed> {
        let written = take(&mut self.0, key);
        written.as_str().map(str::parse).transpose().map_err(|_| Malformed(key.into()))
    }
}

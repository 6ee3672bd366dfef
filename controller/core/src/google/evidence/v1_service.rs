//! Respells a Knative Service, which is what `gcloud run services describe` prints, as the v2 API's Service.
//!
//! An annotation of Google's that is not taken out here stays in place, and is then found as unknown.

use runwitness_crds::template::RevisionTemplate;
use serde_json::{Value, json};

use super::{
    Configuration, LOCATION_LABEL, Malformed, survey::Survey, v1::users_own, v1_metadata::Metadata, v1_task,
};
use crate::base::{
    diagnostic::child_path,
    json::{self, if_set, items, take, text_of, without_nulls},
    names::is_match,
};

/// The annotations of a template that `v1_task` reads.
const READ_AS_A_TASKS: &str = r"^run\.googleapis\.com/(execution-environment|cloudsql-instances|secrets|network-interfaces|vpc-access-connector|vpc-access-egress|encryption-key|container-dependencies|gpu-zonal-redundancy-disabled)$";
/// Those that only report something. What a build left behind outlives the image that it describes.
const REPORTS: &str = r"^(run\.googleapis\.com/(ingress-status|urls|description|threat-detection|gc-traffic-tags|source-location|build-.*)|(serving|client)\.knative\.dev/.*)$";

pub fn is_v1_service(document: &Value) -> bool {
    document["apiVersion"] == "serving.knative.dev/v1" && document["kind"] == "Service"
}

/// The service in v2's form, and the paths in it that v2 has no place for.
pub fn as_v2(v1: &Value) -> Result<(Value, Vec<String>), Malformed> {
    let (metadata, status) = (&v1["metadata"], &v1["status"]);
    let (template, mut unread) = template(&v1["spec"]["template"])?;
    unread.extend(unknown_keys(v1));
    let own = Metadata::of(v1, "")?;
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
    for read_by_metadata in ["binary-authorization", "binary-authorization-breakglass"] {
        annotations.text(read_by_metadata);
    }
    // The template has it too, and that is the one that is compared.
    annotations.text("sources");
    let regions = annotations.text("regions");
    let service = json!({
        "name": format!("projects/{project}/locations/{region}/services/{name}"),
        "etag": metadata["resourceVersion"],
        "generation": metadata["generation"].to_string(),
        "observedGeneration": status["observedGeneration"].to_string(),
        "terminalCondition": is_ready.then(|| json!({"state": "CONDITION_SUCCEEDED"})),
        "labels": users_own(&own.labels),
        "ingress": ingress,
        "iapEnabled": annotations.json("iap-enabled")?,
        "invokerIamDisabled": annotations.json("invoker-iam-disabled")?,
        "defaultUriDisabled": annotations.json("default-url-disabled")?,
        "customAudiences": annotations.json("custom-audiences")?,
        "sshEnabled": annotations.json("ssh-enabled")?,
        "binaryAuthorization": own.binary_authorization(),
        "multiRegionSettings": (!regions.is_empty()).then(|| json!({"regions": regions.split(',').collect::<Vec<_>>()})),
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

/// The keys around the template that Google's schema does not have.
fn unknown_keys(v1: &Value) -> Vec<String> {
    const METADATA: &[&str] = &[
        "name",
        "namespace",
        "labels",
        "annotations",
        "uid",
        "generation",
        "resourceVersion",
        "selfLink",
        "creationTimestamp",
        "generateName",
        "ownerReferences",
        "finalizers",
        "clusterName",
    ];
    let objects: [(&str, &Value, &[&str]); 5] = [
        ("", v1, &["apiVersion", "kind", "metadata", "spec", "status"]),
        ("metadata", &v1["metadata"], METADATA),
        ("spec", &v1["spec"], &["template", "traffic"]),
        ("spec.template", &v1["spec"]["template"], &["metadata", "spec"]),
        ("spec.template.metadata", &v1["spec"]["template"]["metadata"], METADATA),
    ];
    let mut unknown = Vec::new();
    for (path, object, known) in objects {
        let keys = json::members(object).map(|(key, _)| key);
        unknown.extend(keys.filter(|key| !known.contains(&key.as_str())).map(|key| child_path(path, key)));
    }
    unknown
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
    let (mut spec, mut survey, metadata) = (v1["spec"].clone(), Survey::default(), Metadata::of(v1, PATH)?);
    let concurrency = take(&mut spec, "containerConcurrency");
    // It only goes with the annotation `base-images`.
    take(&mut spec, "runtimeClassName");
    // A revision's spec has the fields of a task's.
    let Configuration { job, unsupported } =
        v1_task::read(&json!({"template": {"spec": spec}}), "spec", &metadata, &mut survey)?;

    let mut annotations = Annotations::of(v1);
    annotations.drop(|key| is_match!(READ_AS_A_TASKS, key));
    let revocation = annotations.text("post-key-revocation-action-type").to_ascii_uppercase();
    let (hours, mesh) = (annotations.json("encryption-key-shutdown-hours")?, annotations.text("mesh"));
    let of_revision = json!({
        "revision": metadata.name,
        "labels": users_own(&metadata.labels),
        "maxInstanceRequestConcurrency": concurrency,
        "sessionAffinity": annotations.json("sessionAffinity")?,
        "healthCheckDisabled": annotations.json("health-check-disabled")?,
        "encryptionKeyRevocationAction": if_set(revocation.replace("SHUT-DOWN", "SHUTDOWN").replace('-', "_")),
        "encryptionKeyShutdownDuration": hours.as_u64().map(|hours| format!("{}s", hours.saturating_mul(3600))),
        "serviceMesh": (!mesh.is_empty()).then(|| json!({"mesh": mesh})),
        "scaling": {
            "minInstanceCount": annotations.count("autoscaling.knative.dev/minScale")?,
            "maxInstanceCount": annotations.count("autoscaling.knative.dev/maxScale")?,
            "cpuUtilization": annotations.json("scaling-cpu-target")?,
            "concurrencyUtilization": annotations.json("scaling-concurrency-target")?,
        },
    });
    let mut template = json!(job.template.template);
    for (key, value) in json::members(&without_nulls(of_revision)) {
        json::put(&mut template, key, value.clone());
    }
    let mut template: RevisionTemplate = json::typed(&template, PATH)?;

    let cpu_idle = annotations.json("cpu-throttling")? != false;
    let startup_cpu_boost = annotations.json("startup-cpu-boost")? == true;
    let base_images = annotations.json("base-images")?;
    let sources = annotations.json("sources")?;
    // The v2 API does not show it. Whoever reads a file says that it was not compared.
    annotations.text("secure-session-agent");
    for container in &mut template.containers {
        if let Some(archive) = sources[&container.name].as_str() {
            container.source_code = Some(json::typed(&source_code(archive)?, PATH)?);
        }
        let resources = container.resources.get_or_insert_default();
        (resources.cpu_idle, resources.startup_cpu_boost) = (cpu_idle, startup_cpu_boost);
        container.base_image_uri += text_of(&base_images[&container.name]);
    }
    template.annotations = json::typed::<Option<_>>(&annotations.0, PATH)?.unwrap_or_default();
    let mut unread = survey.unclassified(&Default::default(), super::survey::Reach::Everywhere);
    unread.extend(unsupported);
    // Only a task has this one.
    unread.extend(job.template.template.max_retries.map(|_| "spec.template.spec.maxRetries".to_owned()));
    Ok((template, unread))
}

/// `archive` is `gs://BUCKET/OBJECT`, and may end with `#GENERATION`.
fn source_code(archive: &str) -> Result<Value, Malformed> {
    let (path, generation) = archive.split_once('#').map_or((archive, None), |(path, it)| (path, Some(it)));
    let parts = path.strip_prefix("gs://").and_then(|path| path.split_once('/'));
    let (bucket, object) = parts.ok_or_else(|| Malformed("run.googleapis.com/sources".into()))?;
    Ok(without_nulls(
        json!({"cloudStorageSource": {"bucket": bucket, "object": object, "generation": generation}}),
    ))
}

/// The annotations of an object that have not been read yet.
struct Annotations(Value);

impl Annotations {
    fn of(object: &Value) -> Self {
        let mut annotations = Self(object["metadata"]["annotations"].clone());
        annotations.drop(|key| is_match!(REPORTS, key));
        annotations
    }

    fn drop(&mut self, is_dropped: impl Fn(&str) -> bool) {
        if let Value::Object(entries) = &mut self.0 {
            entries.retain(|key, _| !is_dropped(key));
        }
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

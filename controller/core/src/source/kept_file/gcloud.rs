//! What gcloud makes of a file that a person wrote, and what Cloud Run then does nothing with.

use serde_json::{Value, json};

use super::Kind;
use crate::base::{
    diagnostic::child_path,
    json::{self, each, take},
    names::is_match,
};

/// The keys that are whole numbers in Google's schema. gcloud takes each in quotes too.
const NUMBERS: [&str; 13] = [
    "taskCount",
    "parallelism",
    "maxRetries",
    "containerConcurrency",
    "containerPort",
    "port",
    "initialDelaySeconds",
    "periodSeconds",
    "timeoutSeconds",
    "failureThreshold",
    "successThreshold",
    "defaultMode",
    "mode",
];
/// The keys that are lists. gcloud takes one item in place of each.
const LISTS: [&str; 10] = [
    "args",
    "command",
    "containers",
    "env",
    "httpHeaders",
    "items",
    "ports",
    "traffic",
    "volumeMounts",
    "volumes",
];
/// The maps whose keys are the user's. gcloud refuses a value that is not text.
const MAPS: [&str; 6] = ["annotations", "labels", "limits", "nodeSelector", "requests", "volumeAttributes"];

const ONLY_FOR_A_REVISION: &str = r"^(autoscaling\.knative\.dev/.*|run\.googleapis\.com/(cpu-throttling|startup-cpu-boost|sessionAffinity|health-check-disabled))$";
const FOR_A_TEMPLATE: &str = r"^run\.googleapis\.com/(cloudsql-instances|execution-environment|secrets|network-interfaces|vpc-access-.*|encryption-key|container-dependencies|gpu-zonal-redundancy-disabled)$";
const ONLY_FOR_A_SERVICE: &str =
    r"^run\.googleapis\.com/(ingress|ingress-status|description|minScale|maxScale|invoker-iam-disabled)$";
/// Knative has more of these. Cloud Run reads only the two limits.
const KNATIVE_SCALING: &str = r"^autoscaling\.knative\.dev/";
const SCALING_LIMITS: &str = r"^autoscaling\.knative\.dev/m(in|ax)Scale$";

/// Whether Google expects this annotation on the template of a Job or a service.
pub(in crate::source) fn is_for_a_template(annotation: &str) -> bool {
    is_match!(FOR_A_TEMPLATE, annotation)
}

/// The error names the path of what gcloud would refuse.
pub(super) fn coerce(document: &mut Value) -> Result<(), String> {
    if let Some(namespace) = document.pointer_mut("/metadata/namespace").filter(|it| it.is_u64()) {
        *namespace = namespace.to_string().into();
    }
    coerce_at(document, "")
}

fn coerce_at(value: &mut Value, path: &str) -> Result<(), String> {
    let members = match value {
        Value::Array(items) => return items.iter_mut().try_for_each(|item| coerce_at(item, path)),
        Value::Object(members) => members,
        _ => return Ok(()),
    };
    for (key, member) in members {
        let (key, path) = (key.as_str(), child_path(path, key));
        if MAPS.contains(&key) {
            if let Some((name, _)) = json::members(member).find(|(_, entry)| !entry.is_string()) {
                return Err(format!(
                    "{}: gcloud takes only text here, so put it in quotes",
                    child_path(&path, name)
                ));
            }
            continue;
        }
        if LISTS.contains(&key) && !member.is_array() {
            *member = json!([member.take()]);
        }
        if NUMBERS.contains(&key)
            && let Some(number) = member.as_str().and_then(|text| text.trim().parse::<i64>().ok())
        {
            *member = number.into();
        }
        coerce_at(member, &path)?;
    }
    Ok(())
}

/// Takes out what gcloud sends and Cloud Run does not act on, and gives the paths.
pub(super) fn take_idle_settings(document: &mut Value, kind: Kind) -> Vec<String> {
    let mut idle = Vec::new();
    let containers = match kind {
        Kind::Job => "/spec/template/spec/template/spec/containers",
        Kind::Service => "/spec/template/spec/containers",
    };
    // Cloud Run gives a container its limits, whatever it requests.
    for container in each(document, containers) {
        if container
            .get_mut("resources")
            .is_some_and(|resources| !json::is_unset(&take(resources, "requests")))
        {
            idle.push("resources.requests".to_owned());
        }
    }

    let mut take_annotations = |path: &str, is_idle: &dyn Fn(&str) -> bool| {
        if let Some(Value::Object(annotations)) =
            document.pointer_mut(&format!("/{}", path.replace('.', "/")))
        {
            idle.extend(annotations.keys().filter(|key| is_idle(key)).map(|key| child_path(path, key)));
            annotations.retain(|key, _| !is_idle(key));
        }
    };
    let for_revision = |key: &str| is_match!(ONLY_FOR_A_REVISION, key);
    let for_service = |key: &str| is_match!(ONLY_FOR_A_SERVICE, key);
    take_annotations("metadata.annotations", &|key| {
        for_revision(key) || (kind == Kind::Service && is_for_a_template(key))
    });
    take_annotations("spec.template.metadata.annotations", &|key| match kind {
        Kind::Job => for_revision(key),
        Kind::Service => {
            for_service(key) || (is_match!(KNATIVE_SCALING, key) && !is_match!(SCALING_LIMITS, key))
        }
    });

    // An entry without a colon gives no secret an alias.
    if let Some(Value::String(aliases)) =
        document.pointer_mut("/spec/template/metadata/annotations/run.googleapis.com~1secrets")
    {
        let (entries, others): (Vec<_>, Vec<_>) =
            aliases.split_terminator(',').partition(|entry| entry.contains(':'));
        if !others.is_empty() {
            idle.push("An entry of run.googleapis.com/secrets that is not ALIAS:SECRET".to_owned());
        }
        *aliases = entries.join(",");
    }
    idle.dedup();
    idle
}

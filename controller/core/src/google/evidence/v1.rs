//! The v1 API's Job and Execution, which is what gcloud prints.

use std::collections::BTreeMap;

use runwitness_crds::template::{BinaryAuthorization, Job};
use serde::Deserialize;
use serde_json::Value;

use super::{run::*, *};
use crate::{
    base::{
        diagnostic::child_path,
        json::{self, items},
        names::is_match,
    },
    google::evidence::survey::Survey,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    name: String,
    namespace: String,
    self_link: String,
    creation_timestamp: Option<String>,
    uid: String,
    generation: Option<Count>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
    deletion_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
    name: String,
    uid: Option<String>,
}

impl Metadata {
    /// Reads the `metadata` of the object at `path`.
    pub fn of(object: &Value, path: &str) -> Result<Self, Malformed> {
        let metadata: Option<Self> = json::typed(&object["metadata"], &child_path(path, "metadata"))?;
        Ok(metadata.unwrap_or_default())
    }

    fn label(&self, key: &str) -> String {
        self.labels.get(key).cloned().unwrap_or_default()
    }

    /// One of Google's annotations, or the empty text. That is also how gcloud clears one.
    pub fn annotation(&self, name: &str) -> &str {
        self.annotations.get(&format!("run.googleapis.com/{name}")).map_or("", String::as_str)
    }

    fn binary_authorization(&self) -> Option<BinaryAuthorization> {
        let policy = self.annotation("binary-authorization");
        let stated = BinaryAuthorization {
            use_default: policy == "default",
            policy: if policy == "default" { String::new() } else { policy.to_owned() },
            breakglass_justification: self.annotation("binary-authorization-breakglass").to_owned(),
        };
        if stated == BinaryAuthorization::default() { None } else { Some(stated) }
    }

    fn links_to_itself(&self) -> bool {
        self.self_link.is_empty()
            || self.self_link.ends_with(&format!("/namespaces/{}/executions/{}", self.namespace, self.name))
    }

    /// Whether no alias of a secret is repeated, and the task uses each.
    fn has_tidy_aliases(&self, spec: &Value) -> bool {
        let task = &spec["template"]["spec"];
        let variables = items(&task["containers"]).iter().flat_map(|container| items(&container["env"]));
        let of_variables = variables.map(|variable| &variable["valueFrom"]["secretKeyRef"]["name"]);
        let of_volumes = items(&task["volumes"]).iter().map(|volume| &volume["secret"]["secretName"]);
        let mut used: BTreeSet<_> = of_variables.chain(of_volumes).filter_map(Value::as_str).collect();
        let mut aliases =
            self.annotation("secrets").split_terminator(',').filter_map(|entry| entry.split(':').next());
        aliases.all(|alias| used.remove(alias.trim()))
    }

    /// The v1 URL does not name the Job. Only a label and the owners tie an execution to it.
    fn owners_agree_with_labels(&self) -> bool {
        let labelled_uid = self.labels.get("run.googleapis.com/jobUid");
        self.owner_references.iter().all(|owner| {
            let uids_differ =
                owner.uid.is_some() && labelled_uid.is_some() && owner.uid.as_ref() != labelled_uid;
            owner.kind == "Job" && owner.name == self.label(JOB_LABEL) && !uids_differ
        })
    }
}

/// The entries that v2 has too. It hides those in Google's and Knative's own namespaces.
fn users_own(entries: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut own = entries.clone();
    own.retain(|key, _| !is_match!(r"^[a-z.]+\.(googleapis\.com|knative\.dev)/", key));
    own
}

pub(super) fn job(reply: &Value) -> Result<DeployedJob, Malformed> {
    let mut survey = survey_of(reply, "Job", &fields::V1_JOB)?;
    let metadata = Metadata::of(reply, "")?;
    let template = &reply["spec"]["template"];
    let template_metadata = Metadata::of(template, "spec.template")?;
    let Configuration { mut job, unsupported } =
        v1_task::read(&template["spec"], "spec.template.spec", &template_metadata, &mut survey)?;

    job.template.labels = users_own(&template_metadata.labels);
    job.template.annotations = users_own(&template_metadata.annotations);
    let job = Job {
        labels: users_own(&metadata.labels),
        annotations: users_own(&metadata.annotations),
        // It cannot change what runs, so a stage that this version does not know is no reason to refuse.
        launch_stage: json::typed(&metadata.annotation("launch-stage").into(), "").unwrap_or_default(),
        binary_authorization: metadata.binary_authorization().or(template_metadata.binary_authorization()),
        ..job
    };
    let region = metadata.label(LOCATION_LABEL);
    Ok(DeployedJob {
        name: Name { project: metadata.namespace, region, job: metadata.name, execution: String::new() },
        deleted: metadata.deletion_timestamp.is_some(),
        configuration: Configuration { job, unsupported },
        survey,
    })
}

pub(super) fn execution(reply: &Value) -> Result<Execution, Malformed> {
    let mut survey = survey_of(reply, "Execution", &fields::V1_EXECUTION)?;
    let metadata = Metadata::of(reply, "")?;
    let status: Option<StatusFields> = json::typed(&reply["status"], "status")?;
    let status = status.unwrap_or_default();
    let mut configuration = v1_task::read(&reply["spec"], "spec", &metadata, &mut survey)?;
    configuration.job.binary_authorization = metadata.binary_authorization();

    let mut inferred = Vec::new();
    if metadata.annotation("execution-environment").is_empty() {
        inferred.push("run.googleapis.com/execution-environment");
    }
    if !metadata.has_tidy_aliases(&reply["spec"]) {
        inferred.push("run.googleapis.com/secrets");
    }
    let name = Name {
        project: metadata.namespace.clone(),
        region: metadata.label(LOCATION_LABEL),
        job: metadata.label(JOB_LABEL),
        execution: metadata.name.clone(),
    };
    Ok(Execution {
        name: (metadata.owners_agree_with_labels() && metadata.links_to_itself()).then_some(name),
        creator: metadata.annotation("creator").to_owned(),
        created_at: metadata.creation_timestamp.unwrap_or_default(),
        uid: metadata.uid,
        generation: count(metadata.generation),
        observed_generation: count(status.observed_generation),
        deleted: metadata.deletion_timestamp.is_some(),
        configuration,
        run: status.run(completed)?,
        survey,
        inferred,
    })
}

fn survey_of(reply: &Value, kind: &str, shape: &fields::Shape) -> Result<Survey, Malformed> {
    if reply["apiVersion"] != "run.googleapis.com/v1" || reply["kind"] != kind {
        return Err(Malformed("kind".into()));
    }
    Survey::of_v1(reply, shape)
}

fn completed(condition: &Value) -> Completed {
    let status = match condition["status"].as_str() {
        Some("True") => CompletedStatus::True,
        Some("False") => CompletedStatus::False,
        Some("Unknown") => CompletedStatus::InProgress,
        _ => CompletedStatus::Unrecognised,
    };
    const WAITS: [&str; 8] = [
        "Running",
        "CANCELLING",
        "Cancelling",
        "DelayedStartPending",
        "JobStatusServicePollingError",
        "WaitingForOperation",
        "ImmediateRetry",
        "PostponedRetry",
    ];
    let reason = match condition.get("reason").map_or(Some(""), Value::as_str) {
        Some("") => CompletedReason::None,
        Some("Completed") if status == CompletedStatus::True => CompletedReason::None,
        Some("NonZeroExitCode") => CompletedReason::NonZeroExit,
        Some("Cancelled") => CompletedReason::Cancelled,
        Some(reason) if WAITS.contains(&reason) => CompletedReason::Waiting,
        _ => CompletedReason::Unrecognised,
    };
    Completed { status, reason }
}

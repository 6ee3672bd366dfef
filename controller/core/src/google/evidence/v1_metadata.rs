//! The `metadata` of the v1 API's objects.

use std::collections::BTreeMap;

use runwitness_crds::template::BinaryAuthorization;
use serde::Deserialize;
use serde_json::Value;

use super::{run::*, *};
use crate::base::{
    diagnostic::child_path,
    json::{self, items},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: String,
    pub namespace: String,
    self_link: String,
    pub creation_timestamp: Option<String>,
    pub uid: String,
    pub generation: Option<Count>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
    pub deletion_timestamp: Option<String>,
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

    pub fn label(&self, key: &str) -> String {
        self.labels.get(key).cloned().unwrap_or_default()
    }

    /// One of Google's annotations, or the empty text. That is also how gcloud clears one.
    pub fn annotation(&self, name: &str) -> &str {
        self.annotations.get(&format!("run.googleapis.com/{name}")).map_or("", String::as_str)
    }

    pub fn binary_authorization(&self) -> Option<BinaryAuthorization> {
        let policy = self.annotation("binary-authorization");
        let stated = BinaryAuthorization {
            use_default: policy == "default",
            policy: if policy == "default" { String::new() } else { policy.to_owned() },
            breakglass_justification: self.annotation("binary-authorization-breakglass").to_owned(),
        };
        if stated == BinaryAuthorization::default() { None } else { Some(stated) }
    }

    pub fn links_to_itself(&self) -> bool {
        self.self_link.is_empty()
            || self.self_link.ends_with(&format!("/namespaces/{}/executions/{}", self.namespace, self.name))
    }

    /// Whether no alias of a secret is repeated, and the task uses each.
    pub fn has_tidy_aliases(&self, spec: &Value) -> bool {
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
    pub fn owners_agree_with_labels(&self) -> bool {
        let labelled_uid = self.labels.get("run.googleapis.com/jobUid");
        self.owner_references.iter().all(|owner| {
            let uids_differ =
                owner.uid.is_some() && labelled_uid.is_some() && owner.uid.as_ref() != labelled_uid;
            owner.kind == "Job" && owner.name == self.label(JOB_LABEL) && !uids_differ
        })
    }
}

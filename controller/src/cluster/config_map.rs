//! The ConfigMaps that hold bundles.

use std::collections::BTreeMap;

use http::Method;
use runwitness_core::{base::names::ObjectName, bundle::Files};
use runwitness_crds::{API_VERSION, GROUP, Kind};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{ApiError, Cluster, JSON, Key, MANAGER, Object, collection, found};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const BUNDLE_LABEL: &str = "runwitness.dev/bundle";
/// Selects bundles, and not what a chart named runwitness installs.
pub const SELECTOR: &str = BUNDLE_LABEL;

pub fn path(namespace: Option<&str>) -> String {
    collection("/api/v1", namespace, "configmaps")
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConfigMap {
    pub metadata: Metadata,
    #[serde(default)]
    pub immutable: bool,
    #[serde(default)]
    pub data: Files,
    #[serde(default)]
    binary_data: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    resource_version: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    owner_references: Vec<OwnerReference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnerReference {
    api_version: String,
    kind: String,
    name: String,
    uid: String,
}

impl ConfigMap {
    pub fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or_default()
    }

    pub fn is_labelled(&self) -> bool {
        self.metadata.labels.contains_key(BUNDLE_LABEL)
    }

    pub fn holds(&self, files: &Files) -> bool {
        self.data == *files && self.binary_data.is_empty()
    }

    pub fn has_owners(&self) -> bool {
        !self.metadata.owner_references.is_empty()
    }

    /// The key and UID of its owner, if that is one of our objects.
    pub fn owner(&self) -> Option<(Key, &str)> {
        self.metadata.owner_references.iter().find_map(|owner| {
            let kind =
                Kind::named(&owner.kind).filter(|_| owner.api_version.split('/').next() == Some(GROUP))?;
            Some((Key::new(kind, &self.metadata.namespace, &owner.name), owner.uid.as_str()))
        })
    }
}

/// None of the owner's labels is copied: GitOps tools would take the ConfigMap for theirs, and prune it.
fn metadata(owner: &Object, name: &str) -> Value {
    let Key { kind, name: owner_name, .. } = &owner.key;
    json!({
        "name": name,
        "labels": {MANAGED_BY: MANAGER, BUNDLE_LABEL: kind.short_name()},
        "ownerReferences": [
            {"apiVersion": API_VERSION, "kind": kind.name(), "name": owner_name, "uid": owner.uid, "controller": true},
        ],
    })
}

impl Cluster {
    pub async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<ConfigMap>, ApiError> {
        // The name may come from a status, which we are not alone in being able to write.
        let Some(name) = ObjectName::parse(name) else { return Ok(None) };
        self.get(&format!("{}/{name}", path(Some(namespace)))).await
    }

    pub async fn create_config_map(
        &self,
        owner: &Object,
        name: &str,
        files: &Files,
    ) -> Result<ConfigMap, ApiError> {
        let body = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(owner, name), "immutable": true, "data": files,
        });
        self.create(&format!("{}?fieldManager={MANAGER}", path(Some(&owner.key.namespace))), &body).await
    }

    /// Gives a ConfigMap our labels, its owner and immutability, unless it has changed since it was read.
    pub async fn claim_config_map(&self, owner: &Object, found: &ConfigMap) -> Result<ConfigMap, ApiError> {
        let name = &found.metadata.name;
        let mut patch = json!({"metadata": metadata(owner, name), "immutable": true});
        patch["metadata"]["resourceVersion"] = found.metadata.resource_version.as_str().into();
        let path = format!("{}/{name}?fieldManager={MANAGER}", path(Some(&owner.key.namespace)));
        self.send(Method::PATCH, &path, "application/merge-patch+json", Some(&patch)).await
    }

    /// Deletes a ConfigMap, unless it has changed since `version`.
    pub async fn delete_config_map(&self, namespace: &str, name: &str, version: u64) -> Result<(), ApiError> {
        let options = json!({"preconditions": {"resourceVersion": version.to_string()}});
        let path = format!("{}/{name}", path(Some(namespace)));
        found(self.send::<IgnoredAny>(Method::DELETE, &path, JSON, Some(&options)).await).map(drop)
    }
}

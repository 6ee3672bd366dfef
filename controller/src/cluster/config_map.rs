//! The ConfigMaps that hold bundles.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::ConfigMap,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube::{
    Api,
    api::{DeleteParams, Patch, Preconditions},
};
use runwitness_core::{
    base::names::ObjectName,
    bundle::{
        Files,
        takeover::{Occupant, Ownership},
    },
};
use runwitness_crds::{API_VERSION, GROUP, Kind};

use super::{ApiError, Cluster, Key, MANAGER, Object, found, patch_params, post_params};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// It selects bundles, and not what a chart named runwitness installs.
pub const BUNDLE_LABEL: &str = "runwitness.dev/bundle";

/// One of our objects, as the owner of a ConfigMap.
#[derive(Clone, PartialEq)]
pub struct Owner {
    pub key: Key,
    pub uid: String,
}

impl Owner {
    pub fn of(metadata: &ObjectMeta) -> Option<Self> {
        let namespace = metadata.namespace.as_deref()?;
        let mut references = metadata.owner_references.iter().flatten();
        let ours = references.find(|owner| owner.api_version.split('/').next() == Some(GROUP))?;
        Some(Self { key: Key::new(Kind::named(&ours.kind)?, namespace, &ours.name), uid: ours.uid.clone() })
    }
}

pub fn version_of(metadata: &ObjectMeta) -> u64 {
    metadata.resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or_default()
}

/// How a ConfigMap stands to an object that wants its name for `files`.
pub fn occupant(map: &ConfigMap, wanted_by: &Object, files: &Files) -> Occupant {
    let has_owners = map.metadata.owner_references.as_ref().is_some_and(|owners| !owners.is_empty());
    let ownership = match Owner::of(&map.metadata) {
        Some(owner) if owner.uid == wanted_by.uid => Ownership::ThisObject,
        Some(owner) if owner.key == wanted_by.key => Ownership::Orphaned,
        None if !has_owners => Ownership::Orphaned,
        Some(_) | None => Ownership::Another,
    };
    Occupant {
        ownership,
        holds_bundle: map.data.as_ref() == Some(files)
            && map.binary_data.as_ref().is_none_or(BTreeMap::is_empty),
        is_labelled: map.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(BUNDLE_LABEL)),
        is_immutable: map.immutable == Some(true),
    }
}

/// An immutable ConfigMap of `owner`'s, as yet without data. None of the owner's labels is copied: GitOps
/// tools would take the ConfigMap for theirs, and prune it.
pub(super) fn owned_by(owner: &Object, name: &str, label: (&str, &str)) -> ConfigMap {
    let kind = owner.key.kind;
    let labels = [(MANAGED_BY, MANAGER), label];
    let reference = OwnerReference {
        api_version: API_VERSION.into(),
        kind: kind.name().into(),
        name: owner.key.name.to_string(),
        uid: owner.uid.clone(),
        controller: Some(true),
        block_owner_deletion: None,
    };
    let metadata = ObjectMeta {
        name: Some(name.into()),
        labels: Some(labels.map(|(key, value)| (key.into(), value.into())).into()),
        owner_references: Some(vec![reference]),
        ..ObjectMeta::default()
    };
    ConfigMap { metadata, immutable: Some(true), ..ConfigMap::default() }
}

fn bundle_of(owner: &Object, name: &str) -> ConfigMap {
    owned_by(owner, name, (BUNDLE_LABEL, owner.key.kind.short_name()))
}

impl Cluster {
    pub(super) fn config_maps(&self, namespace: &str) -> Api<ConfigMap> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Those of every namespace that have this name.
    pub async fn config_maps_named(&self, name: &str) -> Result<Vec<ConfigMap>, ApiError> {
        let named = kube::api::ListParams::default().fields(&format!("metadata.name={name}"));
        Ok(self.call(Api::<ConfigMap>::all(self.client.clone()).list(&named)).await?.items)
    }

    pub async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<ConfigMap>, ApiError> {
        // The name may come from a status, which we are not alone in being able to write.
        let Some(name) = ObjectName::parse(name) else { return Ok(None) };
        found(self.call(self.config_maps(namespace).get(&name)).await)
            .map_err(ApiError::needing("get", "configmaps"))
    }

    /// The files in a ConfigMap, or `None` if there is no such ConfigMap.
    pub async fn files(&self, namespace: &str, name: &str) -> Result<Option<Files>, ApiError> {
        Ok(self.config_map(namespace, name).await?.map(|map| map.data.unwrap_or_default()))
    }

    /// Returns the new ConfigMap's version.
    pub async fn create_config_map(
        &self,
        owner: &Object,
        name: &str,
        files: &Files,
    ) -> Result<u64, ApiError> {
        let map = ConfigMap { data: Some(files.clone()), ..bundle_of(owner, name) };
        let created = self.call(self.config_maps(&owner.key.namespace).create(&post_params(), &map)).await?;
        Ok(version_of(&created.metadata))
    }

    /// Gives a ConfigMap our labels, its owner and immutability, unless it has changed since `version`.
    /// Returns its new version.
    pub async fn claim_config_map(&self, owner: &Object, name: &str, version: u64) -> Result<u64, ApiError> {
        let mut claim = bundle_of(owner, name);
        claim.metadata.resource_version = Some(version.to_string());
        let maps = self.config_maps(&owner.key.namespace);
        Ok(version_of(&self.call(maps.patch(name, &patch_params(), &Patch::Merge(claim))).await?.metadata))
    }

    /// Deletes a ConfigMap, unless it has changed since `version`.
    pub async fn delete_config_map(&self, namespace: &str, name: &str, version: u64) -> Result<(), ApiError> {
        let unchanged = Preconditions { resource_version: Some(version.to_string()), uid: None };
        let params = DeleteParams::default().preconditions(unchanged);
        found(self.call(self.config_maps(namespace).delete(name, &params)).await)?;
        Ok(())
    }
}

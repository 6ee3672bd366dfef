//! The ConfigMaps that hold an observation's receipts, one in each.
//!
//! They are not watched. There can be a hundred for each observation, and the status says which of them count.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use runwitness_core::{base::names::Digest, bundle::retention::config_map_name};

use super::{
    ApiError, Cluster, Key, Object,
    config_map::{owned_by, version_of},
    post_params,
};

/// Its value is the owner's UID, since a name can be too long for a label.
const RECEIPT_LABEL: &str = "runwitness.dev/receipt";
const FILE: &str = "receipt.json";

pub fn name_of(owner: &Key, digest: &Digest) -> String {
    config_map_name(owner.kind, &owner.name, digest)
}

pub struct StoredReceipt {
    pub name: String,
    pub version: u64,
}

impl Cluster {
    /// It is named for its hash, so one that exists already is the same receipt.
    pub async fn create_receipt(&self, owner: &Object, text: &str) -> Result<(), ApiError> {
        let name = name_of(&owner.key, &Digest::of(text.as_bytes()));
        let map = ConfigMap {
            data: Some([(FILE.into(), text.into())].into()),
            ..owned_by(owner, &name, (RECEIPT_LABEL, &owner.uid))
        };
        match self.call(self.config_maps(&owner.key.namespace).create(&post_params(), &map)).await {
            Ok(_) | Err(ApiError::Conflict) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The receipt with this digest, or `None` if its ConfigMap is gone or holds anything else.
    pub async fn receipt(&self, owner: &Key, digest: &str) -> Result<Option<String>, ApiError> {
        let Some(digest) = Digest::parse(digest) else { return Ok(None) };
        let files = self.files(&owner.namespace, &name_of(owner, &digest)).await?;
        Ok(files
            .and_then(|mut files| files.remove(FILE))
            .filter(|text| Digest::of(text.as_bytes()) == digest))
    }

    /// Read from the API server's cache, so the newest may be missing. An exact list can make the server load
    /// every ConfigMap of the namespace from etcd, which takes seconds in a large one.
    pub async fn stored_receipts(&self, owner: &Object) -> Result<Vec<StoredReceipt>, ApiError> {
        let of_owner = ListParams::default().labels(&format!("{RECEIPT_LABEL}={}", owner.uid)).match_any();
        let listed = self.call(self.config_maps(&owner.key.namespace).list_metadata(&of_owner)).await?;
        let stored = listed.into_iter().map(|map| StoredReceipt {
            version: version_of(&map.metadata),
            name: map.metadata.name.unwrap_or_default(),
        });
        Ok(stored.collect())
    }
}

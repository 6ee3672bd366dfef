//! The settings that belong to a service itself, and not to a revision.

use std::collections::BTreeMap;

use runwitness_crds::template::{BinaryAuthorization, FunctionalType};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSettings {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub ingress: Option<String>,
    pub iap_enabled: bool,
    pub invoker_iam_disabled: bool,
    pub custom_audiences: Vec<String>,
    pub scaling: Scaling,
    pub default_uri_disabled: bool,
    pub ssh_enabled: bool,
    pub binary_authorization: BinaryAuthorization,
    pub multi_region_settings: Value,
    pub build_config: Value,
    pub functional_type: FunctionalType,
}

/// To Google, zero means "not set" for each count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scaling {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub scaling_mode: String,
    pub manual_instance_count: i64,
    pub min_instance_count: i64,
    pub max_instance_count: i64,
}

impl ServiceSettings {
    /// The most instances of all revisions together.
    pub(crate) fn cap(&self) -> Option<i64> {
        Some(self.scaling.max_instance_count).filter(|cap| *cap > 0)
    }
}

//! `ExecutionReceipt`: the record of one verdict. Nothing reconciles it, so it is not a `Kind`.

use kube::{CustomResource, KubeSchema};
use serde::{Deserialize, Serialize};

use crate::{ExecutionState, rules::rule};

pub const RECEIPT_KIND: &str = "ExecutionReceipt";
pub const RECEIPT_PLURAL: &str = "executionreceipts";
pub const RECEIPT_SHORT_NAME: &str = "exr";

/// The receipt of one verdict. Only the controller writes it. It cannot change, has no owner, and is never pruned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(group = "runwitness.dev", version = "v1alpha1", kind = "ExecutionReceipt", namespaced)]
#[x_kube(validation = rule("RW142", "self == oldSelf", "a receipt cannot be changed"))]
#[serde(rename_all = "camelCase")]
pub struct ExecutionReceiptSpec {
    /// The receipt's file, byte for byte. The other fields repeat parts of it, for kubectl's table.
    pub receipt: String,
    /// The observation that reached the verdict, or rel/NAME for a Release.
    pub observation: String,
    /// The execution, as gcloud prints its name.
    pub execution: String,
    /// The revision that was observed.
    pub source_revision: String,
    /// The verdict.
    pub state: ExecutionState,
    /// Its code.
    pub diagnostic_code: String,
    /// When the execution ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<String>,
    /// Who started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_by: Option<String>,
    /// True if it was moved here from a ConfigMap, which more identities could write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub migrated: bool,
}

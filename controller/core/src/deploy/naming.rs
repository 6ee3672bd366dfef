//! Names that are made from contents.

use serde_json::Value;

use crate::{
    Diagnostic::Internal,
    Problem,
    base::names::{ResourceName, sha256_hex},
    google::service::ServiceId,
};

impl ServiceId {
    /// The name of the revision that is made from these contents.
    pub(in crate::deploy) fn revision_named_for(&self, contents: &Value) -> Result<ResourceName, Problem> {
        Ok(ResourceName::parse(&format!("{}-{}", self.name, short_hash(contents))).ok_or(Internal)?)
    }
}

/// Eight hexadecimal digits of a value's hash. Live revisions are named by it, so its input must never change.
pub fn short_hash(contents: &Value) -> String {
    sha256_hex(contents.to_string().as_bytes())[..8].to_owned()
}

//! An IAM policy.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Diagnostic::PolicyReplyMalformed,
    Problem,
    base::json,
    google::reply::{self, ReadError, Reply},
};

const PUBLIC_MEMBERS: [&str; 2] = ["allUsers", "allAuthenticatedUsers"];

/// Inherited IAM cannot be seen from a resource's own policy.
pub const AUTHORIZATION: &str = "not-independently-verified";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Policy {
    etag: Option<String>,
    bindings: Vec<Binding>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Binding {
    role: String,
    members: Vec<String>,
    condition: Option<Value>,
}

impl Policy {
    /// Reads the policy of a Job or a service.
    pub fn read(reply: &Reply) -> Result<Self, Problem> {
        let body = match reply {
            Ok(body) => body,
            Err(ReadError::TooLarge) => return Err(PolicyReplyMalformed.into()),
            Err(error) => return Err(error.problem()),
        };
        let document = reply::admit(body).map_err(|_| PolicyReplyMalformed)?;
        Self::of_document(&document)?.with_etag()
    }

    pub fn of_document(document: &Value) -> Result<Self, Problem> {
        if !document.is_object() {
            return Err(PolicyReplyMalformed.into());
        }
        json::typed(document, "").map_err(|_| PolicyReplyMalformed.into())
    }

    /// Cloud Run always sends an etag, so a reply without one is not a policy that binds nobody.
    pub fn with_etag(self) -> Result<Self, Problem> {
        if self.etag.is_some() { Ok(self) } else { Err(PolicyReplyMalformed.into()) }
    }

    /// A conditional binding may not apply, so it does not count.
    pub fn grants(&self, role: &str, member: &str) -> bool {
        let bindings =
            self.bindings.iter().filter(|binding| binding.role == role && binding.condition.is_none());
        bindings.flat_map(|binding| &binding.members).any(|bound| bound.eq_ignore_ascii_case(member))
    }

    /// The member that stands for the public, if it has any role under any condition.
    pub fn public_member(&self) -> Option<&'static str> {
        let is_bound = |public: &&str| {
            self.bindings.iter().flat_map(|binding| &binding.members).any(|bound| bound == public)
        };
        PUBLIC_MEMBERS.into_iter().find(is_bound)
    }
}

//! A claim about one resource. It holds names, digests and paths, and never a value.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Value, json};

use crate::{
    Diagnostic::Succeeded,
    Problem,
    base::json::text_of,
    source::{expectation::Reviewed, release::ClaimOn, rules::Rules},
    witness::claims::{Basis, Proviso},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaimKind {
    /// The Job ran this image, as declared, and succeeded. No later run puts that in doubt.
    Ran,
    /// What ran, or what serves, is what was reviewed.
    Configuration,
    /// The newest revision with this image has the traffic.
    Serving,
    /// The resource has this image, and is ready to use it.
    Deployed,
    /// This image had no traffic before its migration had succeeded.
    Order,
}

impl From<ClaimOn> for ClaimKind {
    fn from(claim: ClaimOn) -> Self {
        match claim {
            ClaimOn::Ran(_) => Self::Ran,
            ClaimOn::JobConfiguration(_) | ClaimOn::ServiceConfiguration(_) => Self::Configuration,
            ClaimOn::Serving(_) => Self::Serving,
            ClaimOn::Deployed(_) | ClaimOn::Scheduled(_) => Self::Deployed,
            ClaimOn::Order(_) => Self::Order,
        }
    }
}

impl fmt::Display for ClaimKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(text_of(&json!(self)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Proven,
    Refuted,
    Unknown,
    /// Nobody asked for it.
    NotChecked,
}

impl Outcome {
    /// What a problem says of the claim that it stands in the way of.
    pub fn of(problem: &Problem) -> Self {
        match problem.diagnostic {
            Succeeded => Self::Proven,
            diagnostic if diagnostic.refutation().is_some() => Self::Refuted,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub claim: ClaimKind,
    /// The full name of a Job or a service.
    pub resource: String,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnostic_code: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    #[serde(flatten)]
    pub basis: Basis,
    /// What the configuration was compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<Reviewed>,
    /// What its Job or service was held to. Only `ran`, `serving` and `deployed` have them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<Rules>,
}

impl Claim {
    pub fn new(claim: ClaimKind, resource: &str, outcome: Outcome) -> Self {
        Self {
            claim,
            resource: resource.to_owned(),
            outcome,
            diagnostic_code: None,
            fields: Vec::new(),
            basis: Basis::default(),
            reviewed: None,
            rules: None,
        }
    }

    /// A claim that this problem stands in the way of.
    pub fn hindered(claim: ClaimKind, resource: &str, problem: &Problem) -> Self {
        let code = problem.diagnostic.code().to_owned();
        Self { diagnostic_code: Some(code), ..Self::new(claim, resource, Outcome::of(problem)) }
    }

    /// As `--json` and a Release's status give it.
    pub fn described(&self, seen: &str) -> Value {
        let mut described = json!(self);
        described["seen"] = json!(seen);
        described
    }

    /// Whether it is an `order` that holds only because its service did not change in this release.
    pub(super) fn leaves_its_service_out(&self) -> bool {
        self.basis.revisions.is_empty() && self.basis.rests_on.contains(&Proviso::NotBefore)
    }
}

/// A later version may write claims of other kinds. They are left out, and so never count.
pub(super) fn known_claims<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Claim>, D::Error> {
    let is_of_later_version =
        |claim: &Value| claim["claim"].is_string() && ClaimKind::deserialize(&claim["claim"]).is_err();
    let all = Vec::<Value>::deserialize(deserializer)?;
    all.iter()
        .filter(|claim| !is_of_later_version(claim))
        .map(|claim| Claim::deserialize(claim).map_err(Error::custom))
        .collect()
}

//! A claim about one resource. It holds names, digests and paths, and never a value.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Diagnostic::Succeeded,
    Problem,
    base::{
        image::{ImageRef, in_one_spelling},
        json::text_of,
    },
    source::expectation::Reviewed,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaimKind {
    /// An execution of this Job ran this image and succeeded.
    Ran,
    /// That execution, or each serving revision, has what was reviewed.
    Configuration,
    /// Revisions with this image have the service's traffic.
    Serving,
    /// Those revisions were created after the migration had succeeded.
    Order,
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
    /// What ran, or what serves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ClaimedImage>,
    /// The share of the traffic that those images have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub percent: Option<u32>,
    /// What the configuration was compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<Reviewed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClaimedImage {
    /// As it was declared or given, by its digest.
    pub image: String,
    /// What Google shows in its place, if it is a multi-platform image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<String>,
}

impl ClaimedImage {
    pub fn new(image: &str) -> Self {
        Self { image: image.to_owned(), child: None }
    }

    /// `shown` is known to be the image, or its child.
    pub fn shown_as(image: &str, shown: &str) -> Self {
        let child = ImageRef::parse(shown).filter(|shown| Some(shown) != ImageRef::parse(image).as_ref());
        Self { image: image.to_owned(), child: child.map(|child| child.to_string()) }
    }

    pub fn is(&self, wanted: &str) -> bool {
        let wanted = in_one_spelling(wanted);
        self.child.iter().chain([&self.image]).any(|own| in_one_spelling(own) == wanted)
    }
}

impl Claim {
    pub fn new(claim: ClaimKind, resource: &str, outcome: Outcome) -> Self {
        Self {
            claim,
            resource: resource.to_owned(),
            outcome,
            diagnostic_code: None,
            fields: Vec::new(),
            images: Vec::new(),
            percent: None,
            reviewed: None,
        }
    }

    /// A claim that this problem stands in the way of.
    pub fn hindered(claim: ClaimKind, resource: &str, problem: &Problem) -> Self {
        let code = problem.diagnostic.code().to_owned();
        Self { diagnostic_code: Some(code), ..Self::new(claim, resource, Outcome::of(problem)) }
    }
}

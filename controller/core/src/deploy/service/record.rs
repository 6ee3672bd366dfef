//! What an intent declared when it made a revision, kept in an annotation of that revision.
//!
//! Other tools copy annotations into the revisions that they make. So even there the record tells a line that
//! was deleted from the spec from a setting that somebody else added.

use std::collections::BTreeSet;

use runwitness_crds::template::RevisionTemplate;

use super::grants::LastingGrant;
use crate::base::names::sha256_hex;

pub const RECORD_ANNOTATION: &str = "runwitness.dev/declared";

/// It holds a short hash of each setting's identity, since a thousand names would not fit an annotation.
#[derive(Clone, Debug, Default)]
pub(in crate::deploy) struct Record(BTreeSet<String>);

impl Record {
    pub fn of(identities: impl IntoIterator<Item = String>) -> Self {
        Self(identities.into_iter().map(|identity| hash(&identity)).collect())
    }

    pub fn read(template: &RevisionTemplate) -> Option<Self> {
        let text = template.annotations.get(RECORD_ANNOTATION)?;
        Some(Self(text.split(' ').map(str::to_owned).collect()))
    }

    /// All that any of these templates records.
    pub fn of_all<'a>(templates: impl IntoIterator<Item = &'a RevisionTemplate>) -> Self {
        Self(templates.into_iter().filter_map(Self::read).flat_map(|record| record.0).collect())
    }

    pub fn has(&self, identity: &str) -> bool {
        self.0.contains(&hash(identity))
    }

    pub fn has_label(&self, key: &str) -> bool {
        self.has(&format!("labels.{key}"))
    }

    /// A grant is recorded whole, since a plan must be able to name it once the spec no longer does.
    pub fn add_grants(&mut self, grants: &BTreeSet<LastingGrant>) {
        self.0.extend(grants.iter().map(LastingGrant::word));
    }

    pub fn text(&self) -> String {
        Vec::from_iter(self.0.iter().map(String::as_str)).join(" ")
    }
}

fn hash(identity: &str) -> String {
    sha256_hex(identity.as_bytes())[..8].to_owned()
}

//! The grants that OpenTofu forgets once they exist, and so never revokes. They are remembered in a revision's
//! record and in the status, so that a plan can show one that is no longer declared.

use std::collections::BTreeSet;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::ServiceIntent;
use crate::base::names::{ProjectId, ServiceAccount, is_match};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LastingGrant {
    Dataset { project: String, id: String, role: String, account: String },
    ProjectTag(String),
    ServiceTag(String),
}

impl LastingGrant {
    /// Those that an intent declares.
    pub fn all_of(intent: &ServiceIntent) -> BTreeSet<Self> {
        let (workload, mut grants) = (&intent.workload, BTreeSet::new());
        for role in workload.identity.iter().flat_map(|identity| &identity.roles) {
            let Some(dataset) = &role.dataset else { continue };
            let (project, id) = dataset.split_once(['.', ':']).unwrap_or((&intent.id.place.project, dataset));
            let (role, account) = (role.role.clone(), workload.service_account.clone());
            grants.insert(Self::Dataset { project: project.into(), id: id.into(), role, account });
        }
        grants.extend(
            intent.foundations.tags.iter().map(|(key, value)| Self::ProjectTag(format!("{key}/{value}"))),
        );
        grants.extend(workload.tags.iter().map(|(key, value)| Self::ServiceTag(format!("{key}/{value}"))));
        grants
    }

    /// One word, with no space in it.
    pub fn word(&self) -> String {
        match self {
            Self::Dataset { project, id, role, account } => {
                format!("dataset:{project}:{id}:{role}:{account}")
            }
            Self::ProjectTag(tag) => format!("project-tag:{}", utf8_percent_encode(tag, NON_ALPHANUMERIC)),
            Self::ServiceTag(tag) => format!("service-tag:{}", utf8_percent_encode(tag, NON_ALPHANUMERIC)),
        }
    }

    /// Anyone who can deploy can write a record, so a word is held to the rules of a spec.
    pub fn parse(word: &str) -> Option<Self> {
        let tag = |encoded: &str| {
            let tag = percent_decode_str(encoded).decode_utf8().ok()?;
            is_match!("^[a-z0-9-]{1,30}/[^/]+/[^/]+$", &tag).then(|| tag.into_owned())
        };
        match word.split(':').collect::<Vec<_>>()[..] {
            ["dataset", project, id, role, account] => {
                let is_valid = ProjectId::parse(project).is_some()
                    && ServiceAccount::parse(account).is_some()
                    && is_match!(r"^\w+$", id)
                    && is_match!(r"^[\w./-]+$", role);
                is_valid.then(|| Self::Dataset {
                    project: project.into(),
                    id: id.into(),
                    role: role.into(),
                    account: account.into(),
                })
            }
            ["project-tag", encoded] => tag(encoded).map(Self::ProjectTag),
            ["service-tag", encoded] => tag(encoded).map(Self::ServiceTag),
            _ => None,
        }
    }
}

//! The kinds as values, so that one watcher, cache and status writer can serve all of them.

use serde::{Serialize, de::DeserializeOwned};

use crate::CommonStatus;

pub const GROUP: &str = "runwitness.dev";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "runwitness.dev/v1alpha1";
/// Changing this annotation asks for a check now.
pub const REQUESTED_AT: &str = "runwitness.dev/requestedAt";
/// On an intent, this annotation names the unreviewed executions that someone has looked into.
pub const ACKNOWLEDGED: &str = "runwitness.dev/acknowledged";
/// On a production preview, this annotation names the revision that may be made.
pub const APPROVED: &str = "runwitness.dev/approved";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    BindingProfile,
    MigrationJobIntent,
    DeploymentIntent,
    ExecutionObservation,
    ServiceIntent,
    PreviewRevision,
    Release,
}

struct Names {
    kind: &'static str,
    plural: &'static str,
    short: &'static str,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::BindingProfile,
        Self::MigrationJobIntent,
        Self::DeploymentIntent,
        Self::ExecutionObservation,
        Self::ServiceIntent,
        Self::PreviewRevision,
        Self::Release,
    ];

    fn names(self) -> Names {
        let names = |kind, plural, short| Names { kind, plural, short };
        match self {
            Self::BindingProfile => names("BindingProfile", "bindingprofiles", "bprof"),
            Self::MigrationJobIntent => names("MigrationJobIntent", "migrationjobintents", "mji"),
            Self::DeploymentIntent => names("DeploymentIntent", "deploymentintents", "dpi"),
            Self::ExecutionObservation => names("ExecutionObservation", "executionobservations", "exo"),
            Self::ServiceIntent => names("ServiceIntent", "serviceintents", "svi"),
            Self::PreviewRevision => names("PreviewRevision", "previewrevisions", "prv"),
            Self::Release => names("Release", "releases", "rel"),
        }
    }

    pub fn name(self) -> &'static str {
        self.names().kind
    }

    pub fn plural(self) -> &'static str {
        self.names().plural
    }

    pub fn short_name(self) -> &'static str {
        self.names().short
    }

    pub fn has_source_revision(self) -> bool {
        !matches!(self, Self::BindingProfile | Self::PreviewRevision)
    }

    /// An install may lack this kind's CRD or its role, as after an upgrade. The other kinds then go on without it.
    pub fn is_optional(self) -> bool {
        self == Self::Release
    }

    /// Finds a kind by its exact name, as a manifest or an owner reference gives it.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// Finds a kind by any spelling that kubectl accepts.
    pub fn from_alias(alias: &str) -> Option<Self> {
        let alias = alias.strip_suffix(".runwitness.dev").unwrap_or(alias);
        Self::ALL.into_iter().find(|kind| {
            [kind.name(), kind.plural(), kind.short_name()]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(alias))
        })
    }
}

/// Ties a spec type to its kind and its status type.
pub trait Spec: DeserializeOwned + Send + Sync + 'static {
    const KIND: Kind;
    type Status: Serialize
        + DeserializeOwned
        + Default
        + Clone
        + PartialEq
        + AsRef<CommonStatus>
        + AsMut<CommonStatus>
        + Send
        + Sync;
}

macro_rules! impl_spec {
    ($kind:ident, $spec:ty, $status:ty) => {
        impl crate::Spec for $spec {
            const KIND: crate::Kind = crate::Kind::$kind;
            type Status = $status;
        }

        impl AsRef<crate::CommonStatus> for $status {
            fn as_ref(&self) -> &crate::CommonStatus {
                &self.common
            }
        }

        impl AsMut<crate::CommonStatus> for $status {
            fn as_mut(&mut self) -> &mut crate::CommonStatus {
                &mut self.common
            }
        }
    };
}
pub(crate) use impl_spec;

//! What was reviewed of a service: a file that its owner keeps, or a `ServiceIntent`.

use std::{fmt::Debug, sync::Arc};

use runwitness_crds::template::RevisionTemplate;

use super::{expectation::Reviewed, images::GivenImage, service_file::KeptService};
use crate::google::{
    evidence::survey::IgnoredFields,
    recording::{Halt, Recording},
    service::{ServiceId, ServiceSettings},
};

#[derive(Clone, Debug)]
pub enum ReviewedService {
    File(Box<KeptService>),
    Intent(Box<IntendedService>),
}

#[derive(Clone, Debug)]
pub struct IntendedService {
    pub id: ServiceId,
    /// The image of its app.
    pub image: GivenImage,
    pub reviewed: Reviewed,
    pub declaration: Arc<dyn Declaration>,
}

/// An intent compares itself, so that `prove` and `plan` cannot disagree about it.
pub trait Declaration: Debug + Send + Sync {
    /// The paths at which a service, or any of these revisions of it, is not as declared.
    fn differing_paths(
        &self,
        settings: &ServiceSettings,
        revisions: &[&RevisionTemplate],
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Vec<String>, Halt>;
}

impl From<KeptService> for ReviewedService {
    fn from(kept: KeptService) -> Self {
        Self::File(Box::new(kept))
    }
}

impl ReviewedService {
    pub fn id(&self) -> &ServiceId {
        match self {
            Self::File(kept) => &kept.id,
            Self::Intent(intended) => &intended.id,
        }
    }

    pub fn reviewed(&self) -> &Reviewed {
        match self {
            Self::File(kept) => &kept.reviewed,
            Self::Intent(intended) => &intended.reviewed,
        }
    }
}

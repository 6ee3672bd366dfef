//! The name of a service, and the reads that go with it.

use crate::{
    base::names::{Place, ProjectId, Region, ResourceName},
    google::{
        permission::{GET_REVISION, GET_SERVICE, GET_SERVICE_POLICY},
        request::{GET_POLICY, Request},
    },
};

/// Cloud Run's limit for a service's name and a tag together, which form one DNS label.
pub const MAX_SERVICE_AND_TAG: usize = 46;

/// One Cloud Run service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceId {
    pub place: Place,
    pub name: ResourceName,
}

impl ServiceId {
    /// Reads `projects/ID/locations/REGION/services/NAME`.
    pub fn parse(full_name: &str) -> Option<Self> {
        let ["projects", project, "locations", region, "services", name] =
            full_name.split('/').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let place =
            Place { project: ProjectId::parse(project)?, number: None, region: Region::parse(region)? };
        Some(Self { place, name: ResourceName::parse(name)? })
    }

    fn path(&self) -> String {
        format!("services/{}", self.name)
    }

    pub fn has_room_for_tag(&self, tag: &str) -> bool {
        self.name.len() + tag.len() <= MAX_SERVICE_AND_TAG
    }

    /// `projects/P/locations/R/services/S`.
    pub fn full_name(&self) -> String {
        self.place.resource(&self.path())
    }

    pub fn request(&self) -> Request {
        Request::v2(&self.place, &self.path(), "service", GET_SERVICE)
    }

    pub fn policy_request(&self) -> Request {
        Request::v2(&self.place, &format!("{}{GET_POLICY}", self.path()), "iam_policy", GET_SERVICE_POLICY)
    }

    pub fn revision_request(&self, revision: &ResourceName) -> Request {
        Request::v2(&self.place, &format!("{}/revisions/{revision}", self.path()), "revision", GET_REVISION)
    }
}

//! The name of a service or a worker pool, and the reads that go with it.

use crate::{
    base::names::{Place, ResourceName},
    google::{
        permission::{GET_REVISION, GET_SERVICE, GET_SERVICE_POLICY, GET_WORKER_POOL},
        request::{GET_POLICY, Request},
    },
};

/// Cloud Run's limit for a service's name and a tag together, which form one DNS label.
pub const MAX_SERVICE_AND_TAG: usize = 46;

/// A worker pool is a service with no requests. Both have revisions, and a split between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServiceKind {
    #[default]
    Service,
    WorkerPool,
}

impl ServiceKind {
    pub const ALL: [Self; 2] = [Self::Service, Self::WorkerPool];

    /// As a resource's full name has it.
    pub fn collection(self) -> &'static str {
        match self {
            Self::Service => "services",
            Self::WorkerPool => "workerPools",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::WorkerPool => "worker pool",
        }
    }

    pub fn flag(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::WorkerPool => "worker-pool",
        }
    }

    /// What is split between its revisions.
    pub fn what_is_split(self) -> &'static str {
        match self {
            Self::Service => "traffic",
            Self::WorkerPool => "instances",
        }
    }
}

/// One Cloud Run service, or one worker pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceId {
    pub place: Place,
    pub kind: ServiceKind,
    pub name: ResourceName,
}

impl ServiceId {
    pub fn of_service(place: Place, name: ResourceName) -> Self {
        Self { place, kind: ServiceKind::Service, name }
    }

    /// The worker pool of this service's name, or the other way round.
    pub fn namesake(&self) -> Self {
        let kind =
            if self.kind == ServiceKind::Service { ServiceKind::WorkerPool } else { ServiceKind::Service };
        Self { kind, ..self.clone() }
    }

    /// Reads `projects/ID/locations/REGION/services/NAME`.
    pub fn parse(full_name: &str) -> Option<Self> {
        let (place, name) = Place::of_full_name(full_name, ServiceKind::Service.collection())?;
        Some(Self::of_service(place, name))
    }

    /// `services/NAME` or `workerPools/NAME`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.collection(), self.name)
    }

    pub fn has_room_for_tag(&self, tag: &str) -> bool {
        self.name.len() + tag.len() <= MAX_SERVICE_AND_TAG
    }

    /// `projects/P/locations/R/services/S`.
    pub fn full_name(&self) -> String {
        self.place.resource(&self.path())
    }

    pub fn request(&self) -> Request {
        match self.kind {
            ServiceKind::Service => Request::v2(&self.place, &self.path(), "service", GET_SERVICE),
            ServiceKind::WorkerPool => Request::v2(&self.place, &self.path(), "worker_pool", GET_WORKER_POOL),
        }
    }

    pub fn policy_request(&self) -> Request {
        Request::v2(&self.place, &format!("{}{GET_POLICY}", self.path()), "iam_policy", GET_SERVICE_POLICY)
    }

    pub fn revision_request(&self, revision: &ResourceName) -> Request {
        Request::v2(&self.place, &format!("{}/revisions/{revision}", self.path()), "revision", GET_REVISION)
    }
}

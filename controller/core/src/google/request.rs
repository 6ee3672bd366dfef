//! What runwitness may ask Google for.

use crate::{
    base::{
        image::{ImageRef, Version},
        names::{ExecutionName, Place, ProjectId, Region, ResourceName},
    },
    google::permission::*,
};

/// One GET. Only core builds one, and only from validated names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Request {
    pub host: Host,
    pub path: String,
    /// The project that is read, which the access policy and the budget apply to.
    pub project: ProjectId,
    pub region: Region,
    /// The `resource` label of the request metrics.
    pub resource: &'static str,
    pub permission: Permission,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    CloudRun(String),
    Registry(String),
    /// Another of Google's APIs, which holds a service's foundations.
    Api(String),
}

impl Request {
    pub(crate) fn new(
        host: Host,
        path: String,
        place: &Place,
        resource: &'static str,
        permission: Permission,
    ) -> Self {
        Self {
            host,
            path,
            project: place.project.clone(),
            region: place.region.clone(),
            resource,
            permission,
        }
    }

    pub(crate) fn v2(place: &Place, path: &str, resource: &'static str, permission: Permission) -> Self {
        Self::new(
            Host::CloudRun("run.googleapis.com".into()),
            format!("/v2/{}", place.resource(path)),
            place,
            resource,
            permission,
        )
    }

    fn v1(place: &Place, path: &str, resource: &'static str, permission: Permission) -> Self {
        let path = format!("/apis/run.googleapis.com/v1/namespaces/{}/{path}", place.project);
        Self::new(
            Host::CloudRun(format!("{}-run.googleapis.com", place.region)),
            path,
            place,
            resource,
            permission,
        )
    }

    /// The list belongs to no region, so it spends the budget of one that does not exist.
    pub(crate) fn locations(project: &ProjectId) -> Option<Self> {
        let place = Place { project: project.clone(), number: None, region: Region::parse("no-region0")? };
        let (host, path) = ("run.googleapis.com".into(), format!("/v1/projects/{project}/locations"));
        Some(Self::new(Host::CloudRun(host), path, &place, "locations", LIST_LOCATIONS))
    }

    pub fn job(place: &Place, job: &ResourceName) -> Self {
        Self::v2(place, &format!("jobs/{job}"), "job", GET_JOB)
    }

    pub fn job_v1(place: &Place, job: &ResourceName) -> Self {
        Self::v1(place, &format!("jobs/{job}"), "job", GET_JOB)
    }

    /// Only the v1 API gives the project's number.
    pub(crate) fn service_v1(place: &Place, service: &ResourceName) -> Self {
        let path = format!("/apis/serving.knative.dev/v1/namespaces/{}/services/{service}", place.project);
        Self { path, ..Self::v1(place, "", "service", GET_SERVICE) }
    }

    pub fn job_policy(place: &Place, job: &ResourceName) -> Self {
        Self::v2(place, &format!("jobs/{job}{GET_POLICY}"), "iam_policy", GET_JOB_POLICY)
    }

    /// A read that tells whether executions may be read: it gets 404 if so, and 403 if not.
    pub fn absent_execution(place: &Place, job: &ResourceName) -> Self {
        Self::v2(place, &format!("jobs/{job}/executions/runwitness-doctor"), "execution", GET_EXECUTION)
    }

    pub(crate) fn execution(place: &Place, name: &ExecutionName) -> Self {
        Self::v2(
            place,
            &format!("jobs/{}/executions/{}", name.job(), name.short()),
            "execution",
            GET_EXECUTION,
        )
    }

    /// Each task repeats the whole template, so a larger page could pass the limit of a reply.
    pub(crate) fn tasks(place: &Place, name: &ExecutionName) -> Self {
        let path = format!("jobs/{}/executions/{}/tasks?pageSize=100", name.job(), name.short());
        Self::v2(place, &path, "tasks", LIST_TASKS)
    }

    pub(crate) fn execution_v1(place: &Place, name: &ExecutionName) -> Self {
        Self::v1(place, &format!("executions/{}", name.short()), "execution", GET_EXECUTION)
    }

    /// The image's manifest, if it is in one of Google's registries. The token goes to no other.
    pub fn manifest(place: &Place, image: &ImageRef) -> Option<Self> {
        let repository = image.pulled_from();
        let (host, path) = repository.split_once('/')?;
        let reference: &str = match &image.version {
            Version::Tag(tag) => tag,
            Version::Digest(digest) => digest,
        };
        if !crate::base::names::is_match!(r"^(([a-z]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev)$", host) {
            return None;
        }
        // The registry's project is the one that is read, so it is the one that the access policy must allow.
        // The mirror of Docker Hub is public, and belongs to no project. Google's own images are public too.
        let is_public = repository != image.repository || path.starts_with("google.com/");
        let project =
            if is_public { place.project.clone() } else { ProjectId::parse(path.split('/').next()?)? };
        let place = Place { project, ..place.clone() };
        Some(Self::new(
            Host::Registry(host.to_owned()),
            format!("/v2/{path}/manifests/{reference}"),
            &place,
            "manifest",
            GET_MANIFEST,
        ))
    }
}

/// Version 3 shows conditional bindings.
pub(crate) const GET_POLICY: &str = ":getIamPolicy?options.requestedPolicyVersion=3";

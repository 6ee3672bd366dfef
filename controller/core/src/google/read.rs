//! What runwitness may ask Google for, and how a read can fail.

use serde_json::Value;

use crate::{
    Consequence, Diagnostic,
    base::{
        json::{self, Refusal, items},
        names::{ExecutionName, Image, Place, ProjectId, Region, ResourceName},
    },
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
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    CloudRun(String),
    Registry(String),
    /// Another of Google's APIs, which holds a service's foundations.
    Api(String),
}

impl Request {
    pub(crate) fn new(host: Host, path: String, place: &Place, resource: &'static str) -> Self {
        Self { host, path, project: place.project.clone(), region: place.region.clone(), resource }
    }

    pub(crate) fn v2(place: &Place, path: &str, resource: &'static str) -> Self {
        Self::new(
            Host::CloudRun("run.googleapis.com".into()),
            format!("/v2/{}", place.resource(path)),
            place,
            resource,
        )
    }

    fn v1(place: &Place, path: &str, resource: &'static str) -> Self {
        let path = format!("/apis/run.googleapis.com/v1/namespaces/{}/{path}", place.project);
        Self::new(Host::CloudRun(format!("{}-run.googleapis.com", place.region)), path, place, resource)
    }

    pub fn job(place: &Place, job: &ResourceName) -> Self {
        Self::v2(place, &format!("jobs/{job}"), "job")
    }

    pub fn job_v1(place: &Place, job: &ResourceName) -> Self {
        Self::v1(place, &format!("jobs/{job}"), "job")
    }

    pub fn job_policy(place: &Place, job: &ResourceName) -> Self {
        Self::v2(place, &format!("jobs/{job}{GET_POLICY}"), "iam_policy")
    }

    /// A read that tells whether executions may be read: it gets 404 if so, and 403 if not.
    pub fn absent_execution(place: &Place, job: &ResourceName) -> Self {
        Self::v2(place, &format!("jobs/{job}/executions/runwitness-doctor"), "execution")
    }

    pub(crate) fn execution(place: &Place, name: &ExecutionName) -> Self {
        Self::v2(place, &format!("jobs/{}/executions/{}", name.job(), name.short()), "execution")
    }

    pub(crate) fn execution_v1(place: &Place, name: &ExecutionName) -> Self {
        Self::v1(place, &format!("executions/{}", name.short()), "execution")
    }

    /// The image's manifest, if it is in one of Google's registries. The token goes to no other.
    pub fn manifest(place: &Place, image: &Image) -> Option<Self> {
        let (repository, digest) = image.split();
        Self::manifest_at(place, repository, digest)
    }

    pub(crate) fn manifest_at(place: &Place, repository: &str, reference: &str) -> Option<Self> {
        let (host, path) = repository.split_once('/')?;
        if !crate::base::names::is_match!(r"^(([a-z]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev)$", host) {
            return None;
        }
        // The registry's project is the one that is read, so it is the one that the access policy must allow.
        let place = Place { project: ProjectId::parse(path.split('/').next()?)?, ..place.clone() };
        Some(Self::new(
            Host::Registry(host.to_owned()),
            format!("/v2/{path}/manifests/{reference}"),
            &place,
            "manifest",
        ))
    }
}

/// Version 3 shows conditional bindings.
pub(crate) const GET_POLICY: &str = ":getIamPolicy?options.requestedPolicyVersion=3";

/// The body of a successful reply, or why there is none.
pub type Reply = Result<Vec<u8>, ReadError>;

/// Why a read gave no body. It carries no text, so none can leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadError {
    NotFound,
    Denied,
    ApiDisabled,
    /// The access policy forbids it, so nothing was sent.
    NotAllowed,
    Throttled,
    /// A server error or a broken connection.
    Unavailable,
    TimedOut,
    /// A redirect, or a client error with no meaning of its own.
    Refused,
    TooLarge,
    NoToken,
    GcloudMissing,
    CleanupUnconfirmed,
}

impl ReadError {
    /// Classifies a status other than 200.
    pub fn from_response(status: u16, body: &[u8]) -> Self {
        match status {
            401 => Self::NoToken,
            403 if says_service_disabled(body) => Self::ApiDisabled,
            403 => Self::Denied,
            404 => Self::NotFound,
            408 => Self::TimedOut,
            429 => Self::Throttled,
            500.. => Self::Unavailable,
            _ => Self::Refused,
        }
    }

    /// Whether the same read may well succeed later with nobody's help.
    pub fn may_pass(self) -> bool {
        self.diagnostic().consequence() == Consequence::Retry
    }

    /// The diagnostic for a check that is not an observation. The caller handles `NotFound` if it expects it.
    pub fn diagnostic(self) -> Diagnostic {
        match self {
            Self::Denied => Diagnostic::AccessDenied,
            Self::ApiDisabled => Diagnostic::ApiDisabled,
            Self::NotAllowed => Diagnostic::ProjectNotAllowed,
            Self::Throttled => Diagnostic::ReadThrottled,
            Self::Unavailable => Diagnostic::ReadFailed,
            Self::NotFound | Self::Refused | Self::TooLarge => Diagnostic::ReadRefused,
            Self::TimedOut => Diagnostic::ReadTimedOut,
            Self::NoToken => Diagnostic::NoCredentials,
            Self::GcloudMissing => Diagnostic::GcloudMissing,
            Self::CleanupUnconfirmed => Diagnostic::CleanupUnconfirmed,
        }
    }
}

fn says_service_disabled(body: &[u8]) -> bool {
    admit(body).is_ok_and(|reply| {
        items(&reply["error"]["details"]).iter().any(|detail| detail["reason"] == "SERVICE_DISABLED")
    })
}

/// Admits the body of a reply from Google.
pub fn admit(body: &[u8]) -> Result<Value, Refusal> {
    json::admit(body, json::MAX_REPLY_BYTES)
}

/// Admits a reply that was saved to a file, as JSON or as the YAML that gcloud prints by default.
pub fn admit_saved(bytes: &[u8]) -> Result<Value, Refusal> {
    if json::text(bytes, json::MAX_REPLY_BYTES)?.trim_start().starts_with('{') {
        return admit(bytes);
    }
    let documents = crate::base::yaml::documents(bytes, json::MAX_REPLY_BYTES)?;
    // Anything but one document is left as a list, which no reader takes for a resource.
    json::rebound(<[Value; 1]>::try_from(documents).map_or_else(Value::Array, |[only]| only))
}

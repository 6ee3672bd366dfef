//! The Kubernetes API. Every call has a deadline, and no error carries the server's text, which quotes values.

pub mod config_map;
mod object;

use std::{fmt, time::Duration};

use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::{
    Method,
    header::{ACCEPT, CONTENT_TYPE},
};
pub use object::{Key, Object};
use runwitness_core::{Diagnostic::ClusterUnavailable, Problem, status::is_current};
use runwitness_crds::{API_VERSION, CommonStatus, Input, Kind};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::timeout;

pub const JSON: &str = "application/json";
/// The name that we write under, in managed fields, labels and Events.
pub const MANAGER: &str = "runwitness";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiError {
    NotFound,
    Conflict,
    /// Any other 4xx that trying again will not change by itself.
    Refused(u16),
    Unavailable,
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else { return Self::Unavailable };
        match status.code {
            404 => Self::NotFound,
            409 => Self::Conflict,
            code @ 400..=499 if code != 408 && code != 429 => Self::Refused(code),
            _ => Self::Unavailable,
        }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound => f.write_str("not found"),
            Self::Conflict => f.write_str("changed meanwhile"),
            Self::Refused(code) => write!(f, "refused with status {code}"),
            Self::Unavailable => f.write_str("unreachable or failing"),
        }
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        ClusterUnavailable.at(error.to_string())
    }
}

/// Absence is an answer, not a failure.
pub fn found<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(ApiError::NotFound) => Ok(None),
        other => other.map(Some),
    }
}

/// The path of a collection, in one namespace or in all. `api` is `/api/v1` or `/apis/GROUP/VERSION`.
pub fn collection(api: &str, namespace: Option<&str>, plural: &str) -> String {
    namespace.map_or_else(
        || format!("{api}/{plural}"),
        |namespace| format!("{api}/namespaces/{namespace}/{plural}"),
    )
}

pub fn objects(kind: Kind, namespace: Option<&str>) -> String {
    collection(&format!("/apis/{API_VERSION}"), namespace, kind.plural())
}

#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    deadline: Duration,
}

impl Cluster {
    /// Uses the kubeconfig, or else the pod's service account.
    pub async fn connect(context: Option<String>, deadline: Duration) -> Result<Self, Problem> {
        let options = kube::config::KubeConfigOptions { context, ..Default::default() };
        let config = match options.context {
            Some(_) => kube::Config::from_kubeconfig(&options).await.ok(),
            None => kube::Config::infer().await.ok(),
        };
        // Callers retry by themselves, and can tell a lasting outage only if they see each failure.
        let client = config.and_then(|mut config| {
            config.default_retry = false;
            config.try_into().ok()
        });
        Ok(Self { client: client.ok_or_else(|| ClusterUnavailable.at("no usable kubeconfig"))?, deadline })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// `media` is the type of the body if there is one, and else the type to accept.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: Option<&Value>,
    ) -> Result<T, ApiError> {
        let exchange = self.client.request_text(request(method, path, media, body)?);
        let text = timeout(self.deadline, exchange).await.map_err(|_| ApiError::Unavailable)??;
        serde_json::from_str(&text).map_err(|_| ApiError::Unavailable)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        found(self.send(Method::GET, path, JSON, None).await)
    }

    pub async fn create<T: DeserializeOwned>(&self, collection: &str, body: &Value) -> Result<T, ApiError> {
        self.send(Method::POST, collection, JSON, Some(body)).await
    }

    /// The lines of a watch.
    pub async fn lines(
        &self,
        path: &str,
        accept: &str,
    ) -> Result<impl Stream<Item = Result<String, ApiError>> + use<>, ApiError> {
        let exchange = self.client.request_stream(request(Method::GET, path, accept, None)?);
        let body = timeout(self.deadline, exchange).await.map_err(|_| ApiError::Unavailable)??;
        Ok(body.lines().map(|line| line.map_err(|_| ApiError::Unavailable)))
    }

    /// Reads an object past every cache.
    pub async fn object(&self, key: &Key) -> Result<Option<Object>, ApiError> {
        self.get(&key.path()).await
    }

    /// Replaces the status, unless the object has changed at all since it was evaluated.
    pub async fn write_status(
        &self,
        evaluated: &Object,
        status: &impl Serialize,
    ) -> Result<Object, ApiError> {
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": evaluated.version.to_string()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let path = format!("{}/status?fieldManager={MANAGER}", evaluated.key.path());
        self.send(Method::PATCH, &path, "application/json-patch+json", Some(&patch)).await
    }

    /// Whether an object's status describes it and all its inputs as they are now.
    pub async fn has_current_status(
        &self,
        object: &Object,
        status: &CommonStatus,
        inputs: &[Input],
    ) -> Result<bool, ApiError> {
        let mut live = Vec::new();
        for key in inputs.iter().filter_map(|input| object.key.of_input(input)) {
            live.extend(self.object(&key).await?.as_ref().map(Object::as_input));
        }
        Ok(!object.deleting && is_current(status, object.generation, inputs, &live))
    }
}

fn request(
    method: Method,
    path: &str,
    media: &str,
    body: Option<&Value>,
) -> Result<http::Request<Vec<u8>>, ApiError> {
    let builder = http::Request::builder().method(method).uri(path);
    let builder = builder.header(if body.is_some() { CONTENT_TYPE } else { ACCEPT }, media);
    builder
        .body(body.map(Value::to_string).unwrap_or_default().into_bytes())
        .map_err(|_| ApiError::Refused(400))
}

//! The Kubernetes API, behind one deadline and one redacted error.

pub mod config_map;
mod error;
pub mod events;
pub mod leadership;
mod lease;
mod object;
pub mod receipts;

pub use error::{ApiError, found};
use std::time::Duration;

use axum::http;
use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    core::v1::Namespace,
};
use kube::{
    Api, Client,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use runwitness_core::{Diagnostic::ClusterUnavailable, Problem, status::is_current};
use runwitness_crds::{API_VERSION, CommonStatus, Input, Kind};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tower::ServiceBuilder;
use tower_http::timeout::ResponseBodyTimeoutLayer;

pub use object::{Key, Namespaced, Object, WireObject};

/// The name that we write under, in managed fields, labels and Events.
pub const MANAGER: &str = "runwitness";
/// A watch that ends sooner than this was cut off, since none is opened for less than a second.
const SHORTEST_WATCH: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    deadline: Duration,
}

impl Cluster {
    /// Uses the kubeconfig, or else the pod's service account.
    pub async fn connect(context: Option<String>, deadline: Duration) -> Result<Self, Problem> {
        let unusable = || ClusterUnavailable.at("no usable kubeconfig");
        let options = kube::config::KubeConfigOptions { context, ..Default::default() };
        let mut config = match options.context {
            Some(_) => kube::Config::from_kubeconfig(&options).await.map_err(|_| unusable())?,
            None => kube::Config::infer().await.map_err(|_| unusable())?,
        };
        // Callers retry by themselves, and can tell a lasting outage only if they see each failure.
        config.default_retry = false;
        Ok(Self { client: config.try_into().map_err(|_| unusable())?, deadline })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// A client for one watcher. kube's watcher can hang in a list, and reconnects in silence when a watch is
    /// dropped. With this client, each is an error once nothing has come for `silence`, and so is a watch
    /// that is cut off at once.
    pub fn watch_client(&self, silence: Duration) -> Client {
        let client = self.client.clone();
        let mut last_watch: Option<Instant> = None;
        let send = move |request: http::Request<kube::client::Body>| {
            let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
            let was_cut_off =
                is_watch && last_watch.take().is_some_and(|opened| opened.elapsed() < SHORTEST_WATCH);
            if is_watch && !was_cut_off {
                last_watch = Some(Instant::now());
            }
            let client = client.clone();
            async move {
                if was_cut_off {
                    return Err(kube::Error::Service("the last watch was cut off".into()));
                }
                client.send(request).await
            }
        };
        let service = ServiceBuilder::new()
            .timeout(silence)
            .layer(ResponseBodyTimeoutLayer::new(silence))
            .service_fn(send);
        Client::new(service, self.default_namespace())
    }

    /// Every call goes through here.
    async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        Ok(timeout(self.deadline, request).await.map_err(|_| ApiError::Unavailable)??)
    }

    fn objects(&self, kind: Kind, namespace: &str) -> Api<WireObject> {
        Api::namespaced_with(self.client.clone(), namespace, &kind)
    }

    /// Reads an object past every cache.
    pub async fn object(&self, key: &Key) -> Result<Option<Object>, ApiError> {
        let wire = found(self.call(self.objects(key.kind, &key.namespace).get(&key.name)).await)
            .map_err(ApiError::needing("get", key.kind.plural()))?;
        wire.map(|wire| wire.into_object(key.kind)).transpose()
    }

    /// The objects of one namespace, or of all.
    pub async fn list(&self, kind: Kind, namespace: Option<&str>) -> Result<Vec<Object>, ApiError> {
        self.list_where(kind, namespace, &ListParams::default()).await
    }

    async fn list_where(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<Vec<Object>, ApiError> {
        let objects = match namespace {
            Some(namespace) => self.objects(kind, namespace),
            None => Api::all_with(self.client.clone(), &kind),
        };
        let list =
            found(self.call(objects.list(params)).await).map_err(ApiError::needing("list", kind.plural()))?;
        list.into_iter().flatten().map(|wire| wire.into_object(kind)).collect()
    }

    /// The namespaces that have an object of this kind and name.
    pub async fn namespaces_with(&self, kind: Kind, name: &str) -> Result<Vec<String>, ApiError> {
        let named = self
            .list_where(kind, None, &ListParams::default().fields(&format!("metadata.name={name}")))
            .await?;
        Ok(named.iter().map(|object| object.key.namespace.to_string()).collect())
    }

    pub async fn has_namespace(&self, name: &str) -> Result<bool, ApiError> {
        let namespaces = Api::<Namespace>::all(self.client.clone());
        Ok(found(self.call(namespaces.get_metadata(name)).await)?.is_some())
    }

    /// Replaces the status, unless the object has changed at all since it was evaluated.
    pub async fn write_status(
        &self,
        evaluated: &Object,
        status: &impl Serialize,
    ) -> Result<Object, ApiError> {
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": evaluated.version.to_string()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch =
            Patch::<()>::Json(serde_json::from_value(operations).map_err(|_| ApiError::Refused(400))?);
        let Key { kind, namespace, name } = &evaluated.key;
        self.call(self.objects(*kind, namespace).patch_status(name, &patch_params(), &patch))
            .await?
            .into_object(*kind)
    }

    /// Sets fields of the spec as `manager`, unless the object has changed since it was read.
    pub async fn apply_spec(&self, read: &Object, manager: &str, spec: Value) -> Result<Object, ApiError> {
        let Key { kind, namespace, name } = &read.key;
        let patch = Patch::Apply(json!({
            "apiVersion": API_VERSION,
            "kind": kind.name(),
            "metadata": {"name": name, "uid": read.uid, "resourceVersion": read.version.to_string()},
            "spec": spec,
        }));
        let params = PatchParams::apply(manager).force();
        self.call(self.objects(*kind, namespace).patch(name, &params, &patch))
            .await
            .map_err(ApiError::needing("patch", kind.plural()))?
            .into_object(*kind)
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

    /// Our kinds whose CRDs are installed.
    pub async fn installed_kinds(&self) -> Result<Vec<Kind>, ApiError> {
        let served =
            found(self.call(self.client.list_api_group_resources(API_VERSION)).await)?.unwrap_or_default();
        let is_served = |kind: &Kind| served.resources.iter().any(|resource| resource.name == kind.plural());
        Ok(Kind::ALL.into_iter().filter(is_served).collect())
    }

    /// Whether another product's resource is installed.
    pub async fn serves(&self, api_version: &str, plural: &str) -> Result<bool, ApiError> {
        let served =
            found(self.call(self.client.list_api_group_resources(api_version)).await)?.unwrap_or_default();
        Ok(served.resources.iter().any(|resource| resource.name == plural))
    }

    /// Whether RBAC lets this identity do that.
    pub async fn is_allowed(&self, attributes: ResourceAttributes) -> Result<bool, ApiError> {
        let spec =
            SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let reviews = Api::<SelfSubjectAccessReview>::all(self.client.clone());
        let answered = self.call(reviews.create(&PostParams::default(), &review)).await?;
        Ok(answered.status.is_some_and(|status| status.allowed))
    }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() }
}

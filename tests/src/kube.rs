//! A bare client for the API server.

use reqwest::{Certificate, Client, Method};
use serde_json::Value;

use crate::{items, runtime, text};

/// An HTTP reply. The status is 0 if the server did not answer.
#[derive(Debug, Default)]
pub struct Answer<Body> {
    pub status: u16,
    pub body: Body,
}

#[derive(Clone)]
pub struct Kube {
    pub url: String,
    pub token: String,
    pub client: Client,
}

impl Kube {
    pub fn new(url: String, token: &str, authority: &[u8]) -> Self {
        let roots = Certificate::from_pem_bundle(authority).unwrap();
        Self {
            url,
            token: token.into(),
            client: Client::builder().no_proxy().tls_certs_only(roots).build().unwrap(),
        }
    }

    pub async fn send(&self, method: Method, path: &str, media: &str, body: String) -> Answer<Value> {
        let request = self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token);
        match request.header("content-type", media).body(body).send().await {
            Ok(reply) => {
                Answer { status: reply.status().as_u16(), body: reply.json().await.unwrap_or_default() }
            }
            Err(_) => Answer::default(),
        }
    }

    /// A PATCH is a merge patch, unless it names a field manager: then it is an apply.
    pub fn call(&self, method: Method, path: &str, body: &Value) -> Answer<Value> {
        let media = match method {
            Method::PATCH if path.contains("fieldManager") => "application/apply-patch+yaml",
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        runtime().block_on(self.send(
            method,
            path,
            media,
            if body.is_null() { String::new() } else { body.to_string() },
        ))
    }

    #[track_caller]
    pub fn expect(&self, method: Method, path: &str, body: &Value) -> Value {
        let Answer { status, body: reply } = self.call(method, path, body);
        assert!((200..300).contains(&status), "{path}: {status} {}", reply["message"]);
        reply
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        let Answer { status, body: reply } = self.call(Method::GET, path, &Value::Null);
        (status == 200).then_some(reply)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        items(&self.expect(Method::GET, path, &Value::Null)["items"]).to_vec()
    }

    #[track_caller]
    pub fn apply(&self, namespace: &str, object: &Value) -> Value {
        let path = object_path(
            namespace,
            &format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"])),
        );
        self.expect(Method::PATCH, &format!("{path}?fieldManager=test&force=true"), object)
    }
}

/// The path of `KIND` or `KIND/NAME`. Our kinds also go by their short names.
pub fn object_path(namespace: &str, object: &str) -> String {
    let (kind, name) = object.split_at(object.find('/').unwrap_or(object.len()));
    let kind = match kind {
        "bprof" => "BindingProfile",
        "mji" => "MigrationJobIntent",
        "dpi" => "DeploymentIntent",
        "exo" => "ExecutionObservation",
        "svi" => "ServiceIntent",
        "prv" => "PreviewRevision",
        "rel" => "Release",
        other => other,
    };
    let api = match kind {
        "Namespace" => return format!("/api/v1/namespaces{name}"),
        "CustomResourceDefinition" => {
            return format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions{name}");
        }
        "ConfigMap" | "Secret" | "Event" | "ServiceAccount" | "ResourceQuota" | "Pod" => "api/v1",
        "Deployment" => "apis/apps/v1",
        "Lease" => "apis/coordination.k8s.io/v1",
        "Application" | "AppProject" => "apis/argoproj.io/v1alpha1",
        _ => "apis/runwitness.dev/v1alpha1",
    };
    format!("/{api}/namespaces/{namespace}/{}s{name}", kind.to_lowercase())
}

//! Stands between a controller and the API server, to record its writes and to inject faults.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    response::Response,
};
use futures::{StreamExt, future::pending, stream};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::RwLock;

use crate::{Kube, serve};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Refuses the request with a Status that is spread over lines, as a real 429 is.
    Refuse(u16),
    /// Neither forwards nor answers.
    Hang,
    /// Forwards, and never answers.
    LoseReply,
    /// Forwards after this long.
    Slow(Duration),
    /// Answers a watch with 200, and then an error event with this code.
    ErrorInStream(u16),
    /// Answers with 200, and then breaks the connection.
    Reset,
}

/// A write that the API server accepted.
#[derive(Clone)]
pub struct Write {
    pub method: Method,
    pub path: String,
    pub stored: Value,
}

type Rule = Box<dyn FnMut(&Method, &str) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    writes: Vec<Write>,
    /// Each write shares this from before the API server sees it until it is recorded.
    in_flight: Arc<RwLock<()>>,
    /// Watches from an earlier epoch stay open, and deliver nothing more.
    epoch: u32,
    held: Option<String>,
}

pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
    server: tokio::task::AbortHandle,
}

impl Proxy {
    pub fn start(upstream: &Kube) -> Self {
        let (state, upstream) = (Arc::<Mutex<State>>::default(), upstream.clone());
        let shared = state.clone();
        let (address, server) = serve(move |request| forward(shared.clone(), upstream.clone(), request));
        Self { url: format!("http://{address}"), state, server }
    }

    /// Decides each request's fault from its method, path and query.
    pub fn inject(&self, rule: impl FnMut(&Method, &str) -> Option<Fault> + Send + 'static) {
        self.state.lock().rule = Some(Box::new(rule));
    }

    pub fn drop_watches(&self) {
        self.state.lock().epoch += 1;
    }

    /// Delays the watches of one resource, so that the controller's cache of it goes stale.
    pub fn hold_watches(&self, plural: &str) {
        self.state.lock().held = Some(format!("/{plural}?"));
    }

    pub fn heal(&self) {
        let mut state = self.state.lock();
        (state.rule, state.held) = (None, None);
    }

    /// Every accepted write, the Lease aside. A test can see a write's effect before its reply gets here,
    /// so this waits for the writes in flight.
    pub fn writes(&self) -> Vec<Write> {
        let in_flight = self.state.lock().in_flight.clone();
        let _settled = in_flight.blocking_write();
        self.state.lock().writes.clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn forward(state: Arc<Mutex<State>>, upstream: Kube, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let (method, path) = (head.method, head.uri.to_string());
    let fault = state.lock().rule.as_mut().and_then(|rule| rule(&method, &path));
    match fault {
        Some(Fault::Refuse(code)) => return refusal(code),
        Some(Fault::Hang) => pending().await,
        Some(Fault::Slow(delay)) => tokio::time::sleep(delay).await,
        Some(Fault::ErrorInStream(code)) => {
            return Response::new(format!("{}\n", json!({"type": "ERROR", "object": failure(code)})).into());
        }
        Some(Fault::Reset) => {
            let broken = async {
                tokio::time::sleep(Duration::from_millis(100)).await;
                Err::<String, _>(std::io::Error::other("reset"))
            };
            return Response::new(Body::from_stream(stream::once(broken)));
        }
        Some(Fault::LoseReply) | None => {}
    }
    head.headers.remove("host");
    let Ok(body) = to_bytes(body, usize::MAX).await else { return refusal(400) };
    let is_recorded = method != Method::GET && !path.contains("/leases");
    let in_flight = state.lock().in_flight.clone();
    let unsettled = if is_recorded { Some(in_flight.read().await) } else { None };
    let request = upstream.client.request(method.clone(), format!("{}{path}", upstream.url));
    let Ok(reply) = request.headers(head.headers).body(body).send().await else { return refusal(502) };
    let (status, response) = (reply.status(), Response::builder().status(reply.status()));
    if path.contains("watch=true") {
        return response.body(watch(state, path, reply)).unwrap();
    }
    let Ok(body) = reply.bytes().await else { return refusal(502) };
    if is_recorded && status.is_success() {
        state.lock().writes.push(Write { method, path, stored: serde_json::from_slice(&body).unwrap() });
    }
    drop(unsettled);
    if fault == Some(Fault::LoseReply) {
        return pending().await;
    }
    response.body(body.into()).unwrap()
}

fn watch(state: Arc<Mutex<State>>, path: String, reply: reqwest::Response) -> Body {
    let opened_in = state.lock().epoch;
    let is_blocked = move || {
        let state = state.lock();
        state.epoch != opened_in || state.held.as_ref().is_some_and(|held| path.contains(held))
    };
    Body::from_stream(stream::unfold((reply.bytes_stream(), is_blocked), async |(mut chunks, is_blocked)| {
        let chunk = chunks.next().await;
        while is_blocked() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Some((chunk?, (chunks, is_blocked)))
    }))
}

fn refusal(code: u16) -> Response {
    Response::builder().status(code).body(format!("{:#}", failure(code)).into()).unwrap()
}

fn failure(code: u16) -> Value {
    json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": code,
        "message": "LEAKMARK from the API server", "details": {"retryAfterSeconds": 1},
    })
}

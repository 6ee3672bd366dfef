//! The simulator's HTTP side: the request log, Google's error bodies, and injected faults.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    response::Response,
};
use futures::stream;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::State;

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub method: String,
    pub host: String,
    pub path: String,
    pub query: String,
    pub token: String,
    pub agent: String,
    pub quota_project: String,
    pub status: u16,
    pub at: Option<Instant>,
}

impl Call {
    pub fn is_witness(&self) -> bool {
        self.agent.starts_with("runwitness/")
    }

    pub fn parameter(&self, name: &str) -> String {
        let url = reqwest::Url::parse(&format!("http://localhost/?{}", self.query)).unwrap();
        url.query_pairs()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
            .unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Status(u16),
    /// 429 with `Retry-After`, in seconds.
    RetryAfter(u64),
    ApiDisabled,
    /// The same, with the metadata that a recording shows.
    ApiDisabledIn {
        project: &'static str,
        api: &'static str,
    },
    /// 403 with one of the reasons of Google's `error_reason.proto`.
    Forbidden(&'static str),
    /// A redirect to another path of the simulator.
    Redirect,
    /// The right answer, after so many milliseconds.
    Slow(u64),
    Hang,
    /// One byte every 50 ms, for ever.
    Trickle,
    Endless,
    /// 200 with a web page, as from a captive proxy.
    Page,
    /// 200 with JSON that breaks off.
    Garbage,
}

pub type Reply = (u16, String);

pub fn error(code: u16) -> Reply {
    let status = match code {
        400 => "INVALID_ARGUMENT",
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        409 => "ALREADY_EXISTS",
        429 => "RESOURCE_EXHAUSTED",
        _ => "UNAVAILABLE",
    };
    refusal(code, status)
}

pub fn refusal(code: u16, status: &str) -> Reply {
    (code, json!({"error": {"code": code, "message": "LEAKMARK from Google", "status": status}}).to_string())
}

pub async fn answer(state: Arc<Mutex<State>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    // As a proxy it opens no tunnel, so that no tool leaves loopback.
    if head.method == "CONNECT" {
        return Response::builder().status(403).body(Body::empty()).unwrap();
    }
    let header =
        |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let call = Call {
        method: head.method.to_string(),
        host: header("host"),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        token: header("authorization").trim_start_matches("Bearer ").into(),
        agent: header("user-agent"),
        quota_project: header("x-goog-user-project"),
        status: 0,
        at: Some(Instant::now()),
    };
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let (fault, latency, (status, body)) = {
        let mut state = state.lock();
        state.advance();
        let fault = state.take_fault(&call);
        let (status, body) = match fault {
            Some(Fault::Status(code)) => error(code),
            Some(Fault::RetryAfter(_)) => error(429),
            _ => state.route(&call, &String::from_utf8_lossy(&body)),
        };
        state.calls.push(Call { status, ..call });
        (fault, state.latency, (status, body))
    };
    if !latency.is_zero() {
        sleep(latency).await;
    }
    let as_type = |status: u16, media| Response::builder().status(status).header("content-type", media);
    let reply = |status| as_type(status, "application/json").header("metadata-flavor", "Google");
    let spaces = |count: usize, gap| {
        Body::from_stream(stream::unfold((), move |()| async move {
            sleep(Duration::from_millis(gap)).await;
            Some((Ok::<_, Infallible>(vec![b' '; count]), ()))
        }))
    };
    match fault {
        None | Some(Fault::Status(_)) => reply(status).body(body.into()),
        Some(Fault::RetryAfter(seconds)) => reply(429).header("retry-after", seconds).body(body.into()),
        Some(Fault::ApiDisabled) => {
            let details = json!([{"links": []}, {"reason": "SERVICE_DISABLED"}]);
            reply(403).body(json!({"error": {"code": 403, "details": details}}).to_string().into())
        }
        Some(Fault::ApiDisabledIn { project, api }) => {
            let metadata = json!({"consumer": format!("projects/{project}"), "service": api});
            let details = json!([{"reason": "SERVICE_DISABLED", "metadata": metadata}]);
            reply(403).body(json!({"error": {"code": 403, "details": details}}).to_string().into())
        }
        Some(Fault::Forbidden(reason)) => reply(403)
            .body(json!({"error": {"code": 403, "details": [{"reason": reason}]}}).to_string().into()),
        Some(Fault::Redirect) => reply(302).header("location", "/elsewhere").body(Body::empty()),
        Some(Fault::Slow(millis)) => {
            sleep(Duration::from_millis(millis)).await;
            reply(status).body(body.into())
        }
        Some(Fault::Hang) => futures::future::pending().await,
        Some(Fault::Trickle) => reply(200).body(spaces(1, 50)),
        Some(Fault::Endless) => reply(200).body(spaces(1 << 16, 0)),
        Some(Fault::Page) => as_type(200, "text/html").body("<html>LEAKMARK</html>".into()),
        Some(Fault::Garbage) => reply(200).body(r#"{"name": "LEAKMARK"#.into()),
    }
    .unwrap()
}

impl State {
    fn take_fault(&mut self, call: &Call) -> Option<Fault> {
        let applies = |part: &str| call.token != super::PIPELINE_TOKEN && call.path.contains(part);
        let (_, fault, times) =
            self.faults.iter_mut().find(|(part, _, times)| *times > 0 && applies(part))?;
        *times -= 1;
        Some(*fault)
    }
}

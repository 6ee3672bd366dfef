//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::{Router, extract::State, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::net::TcpListener;

use super::metrics::Metrics;
use crate::runtime::{cache::Cache, health::Health};

/// What the endpoints report on.
#[derive(Clone)]
pub struct Reported {
    pub metrics: Arc<Metrics>,
    pub cache: Arc<Cache>,
    pub health: Arc<Health>,
}

pub async fn serve(listener: TcpListener, reported: Reported) {
    let metrics = async |State(Reported { metrics, cache, health }): State<Reported>| {
        ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics.render(&cache, &health))
    };
    let ready = async |State(Reported { health, .. }): State<Reported>| {
        if health.is_ready() {
            (StatusCode::OK, "ok\n")
        } else {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "the watches are not in sync with the API server, or the workers are stuck\n",
            )
        }
    };
    // Everything runs on one thread, so an answer also shows that the thread is not stuck.
    let alive = async |State(Reported { health, .. }): State<Reported>| match health.is_stuck() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "the workers are stuck\n"),
        false => (StatusCode::OK, "ok\n"),
    };
    let routes = Router::new()
        .route("/healthz", get(alive))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    if axum::serve(listener, routes.with_state(reported)).await.is_err() {
        tracing::error!("the HTTP server stopped");
    }
}

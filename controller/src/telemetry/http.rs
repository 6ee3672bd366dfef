//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::{Router, extract::State, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::net::TcpListener;

use crate::runtime::Context;

type Shared = State<Arc<Context>>;

pub async fn serve(listener: TcpListener, context: Arc<Context>) {
    let metrics = async |State(context): Shared| {
        ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], context.metrics.render(&context.cache, &context.health))
    };
    let ready = async |State(context): Shared| match context.health.is_ready() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the watches are not in sync with the API server\n"),
    };
    // Everything runs on one thread, so an answer shows that nothing is stuck.
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    if axum::serve(listener, routes.with_state(context)).await.is_err() {
        tracing::error!("the HTTP server stopped");
    }
}

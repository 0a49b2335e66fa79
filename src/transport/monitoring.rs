//! `/health` and `/metrics`, which need no token and show nothing of any caller.

use std::sync::Arc;

use axum::{Router, extract::State, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};

use crate::actors::Backend;

pub(crate) fn routes(backend: Arc<Backend>) -> Router {
    Router::new().route("/health", get(health)).route("/metrics", get(metrics)).with_state(backend)
}

async fn health(State(backend): State<Arc<Backend>>) -> impl IntoResponse {
    match !backend.is_draining() && backend.database.is_healthy().await {
        true => (StatusCode::OK, "OK"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "Unavailable"),
    }
}

async fn metrics(State(backend): State<Arc<Backend>>) -> impl IntoResponse {
    let text = backend.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    text.map(|text| ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}

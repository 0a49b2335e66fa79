//! `/live`, `/health` and `/metrics`, which need no token and show nothing of any caller.

use std::sync::Arc;

use axum::{
    Router,
    extract::{RawQuery, State},
    response::IntoResponse,
    routing::get,
};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::listener::{self, Site};
use crate::{
    call::Backend,
    config::{DEFAULT_CONNECTION, HttpConfig},
};

/// Serves these routes alone, until the process ends.
pub(crate) async fn serve(listener: TcpListener, backend: Arc<Backend>) {
    let (idle, shutdown) = (HttpConfig::CONNECTION_IDLE, CancellationToken::new());
    let site = Site { routes: routes(backend.clone()), idle, shutdown };
    listener::accept(listener, None, site, backend).await;
}

pub(super) fn routes(backend: Arc<Backend>) -> Router {
    Router::new()
        .route("/live", get(live))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .with_state(backend)
}

/// Asks nothing of ClickHouse, whose faults a restart of this server would not mend.
async fn live() -> &'static str {
    "OK"
}

async fn health(
    State(backend): State<Arc<Backend>>,
    RawQuery(query): RawQuery,
) -> impl IntoResponse {
    let mut pairs = url::form_urlencoded::parse(query.as_deref().unwrap_or_default().as_bytes());
    let named = pairs.find(|(key, _)| key == "connection").map(|(_, name)| name.into_owned());
    match backend.is_healthy(named.as_deref().unwrap_or(DEFAULT_CONNECTION)).await {
        Some(true) => (StatusCode::OK, "OK"),
        Some(false) => (StatusCode::SERVICE_UNAVAILABLE, "Unavailable"),
        None => (StatusCode::NOT_FOUND, "No such connection"),
    }
}

async fn metrics(State(backend): State<Arc<Backend>>) -> impl IntoResponse {
    backend.renew_health();
    let text = backend.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    text.map(|text| ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}

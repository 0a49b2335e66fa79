//! Streamable HTTP: the routes, and the server's orderly end.

mod accept;
mod bearer;
mod body;
pub(super) mod downloads;
mod endpoint;
pub(crate) mod https;
mod in_flight;
mod large;
mod listener;
pub(crate) mod monitoring;
mod origins;
mod peers;
mod refusal_log;
mod sessions;
mod ticket;
mod timed_socket;

use std::{sync::Arc, time::Duration};

use axum::{Router, routing::any};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::{endpoint::Endpoint, listener::Site, sessions::Sessions};
use super::Service;
use crate::config::HttpConfig;

/// A request that is on its way when shutdown begins gets this long to arrive and be served.
const LAST_REQUESTS: Duration = Duration::from_millis(200);
/// How long the last answers get to reach their clients.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Serves until `shutdown` fires and the calls in flight have drained.
pub(crate) async fn serve(
    service: Arc<Service>,
    config: HttpConfig,
    listener: TcpListener,
    shutdown: CancellationToken,
) {
    let backend = service.backend.clone();
    let certificate = service.certificate.clone();
    let sessions = Sessions::start(service.clone(), config.max_sessions, config.session_idle);
    let idle = config.connection_idle;
    let endpoint = Endpoint::new(service.clone(), sessions.clone(), config);
    let cors = endpoint.origins.clone().cors();
    let routes = Router::new()
        .route("/mcp", any(endpoint::answer))
        .route("/mcp/", any(endpoint::answer))
        .with_state(Arc::new(endpoint))
        .merge(bearer::metadata_routes(service.clone()))
        .route_layer(cors)
        .merge(downloads::routes(service))
        .merge(monitoring::routes(backend.clone()));

    let site = Site { routes, idle, shutdown };
    let connections = listener::accept(listener, certificate, site, backend.clone()).await;
    tokio::time::sleep(LAST_REQUESTS).await;
    let closing = tokio::spawn(connections.shutdown());
    backend.drain(backend.limits.shutdown).await;
    sessions.close_listeners();
    let _ = tokio::time::timeout(FLUSH_TIMEOUT, closing).await;
}

//! Streamable HTTP: the routes, and the server's orderly end.

use std::{cell::Cell, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::any,
    serve::ListenerExt,
};
use http::{Method, StatusCode, header::RETRY_AFTER};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    MAX_MESSAGE_BYTES, Service, bearer,
    handler::Handler,
    monitoring,
    sessions::{Sessions, VISIT, Visit},
};
use crate::config::HttpConfig;

/// How long the last answers get to reach their clients.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

struct Endpoint {
    service: Arc<Service>,
    mcp: StreamableHttpService<Handler, Sessions>,
}

/// Serves until `shutdown` fires and the calls in flight have drained.
pub(crate) async fn serve(
    service: Arc<Service>,
    config: HttpConfig,
    listener: TcpListener,
    shutdown: CancellationToken,
) {
    let backend = service.backend.clone();
    let sessions = Sessions::start(service.clone(), config.max_sessions, config.session_idle);
    let options = StreamableHttpServerConfig::default()
        .with_allowed_hosts(config.allowed_hosts)
        .with_allowed_origins(config.allowed_origins)
        .enforce_origin_validation()
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        .with_json_response(true)
        .with_sse_retry(None);
    let served = service.clone();
    let handler = move || Ok(Handler { service: served.clone(), is_stdio: false });
    let endpoint = Endpoint {
        service: service.clone(),
        mcp: StreamableHttpService::new(handler, sessions.clone(), options),
    };
    let routes = Router::new()
        .route("/mcp", any(mcp))
        .route("/mcp/", any(mcp))
        .with_state(Arc::new(endpoint))
        .merge(monitoring::routes(backend.clone()))
        .merge(bearer::metadata_routes(service));

    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    // Served as it is, a router is built again for each connection.
    let server = axum::serve(listener, routes.into_make_service())
        .with_graceful_shutdown(shutdown.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    shutdown.cancelled().await;
    backend.drain(backend.limits.shutdown).await;
    sessions.close_listeners();
    let _ = tokio::time::timeout(FLUSH_TIMEOUT, server).await;
}

async fn mcp(State(endpoint): State<Arc<Endpoint>>, mut request: Request) -> Response {
    let caller = match bearer::authenticate(&endpoint.service, request.headers()).await {
        Ok(caller) => caller,
        Err(challenge) => return challenge,
    };
    request.extensions_mut().insert(caller.clone());
    let is_delete = request.method() == Method::DELETE;
    let answering = async {
        // Boxed, or each layer above would move its many kilobytes.
        let mut response = Box::pin(endpoint.mcp.handle(request)).await;
        // rmcp makes a 500 of any failure to create a session.
        if VISIT.with(|visit| visit.was_turned_away.get()) {
            return (
                StatusCode::SERVICE_UNAVAILABLE,
                [(RETRY_AFTER, "5")],
                "Too many sessions are open; end one or try again later.",
            )
                .into_response();
        }
        // The Python SDK takes rmcp's 202 for a failure to end the session.
        if is_delete && response.status() == StatusCode::ACCEPTED {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        response.map(Body::new)
    };
    VISIT.scope(Visit { caller, was_turned_away: Cell::new(false) }, answering).await
}

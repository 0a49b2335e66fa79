//! One request to `/mcp`: what is checked before rmcp gets it, and what is put right after.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::future::try_join_all;
use http::{
    Method, StatusCode,
    header::{CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER},
    request::Parts,
};
use rmcp::{
    model::ServerJsonRpcMessage,
    transport::{StreamableHttpServerConfig, StreamableHttpService},
};
use serde_json::value::RawValue;

use super::{
    accept::{Form, JSON, answer_in},
    bearer, body,
    large::Large,
    origins::{self, Origins, SESSION_ID},
    refusal_log::RefusalLog,
    sessions::{CURRENT, CurrentRequest, SessionFailure, Sessions},
    ticket,
};
use crate::{
    auth::Caller,
    config::HttpConfig,
    mcp::{
        Service,
        batch::{self, Batch},
        handler::Handler,
        message::{self, ErrorReply},
    },
    memory::CallerShare,
    text::to_json,
};

/// When a client that met a limit is told to try again.
const RETRY_SECONDS: &str = "5";
const NO_SESSION: (StatusCode, &str) = (StatusCode::NOT_FOUND, "Not Found: Session not found");
const HOST_REFUSAL: &str = "Forbidden: this Host is not listed in CLICKHOUSE_MCP_ALLOWED_HOSTS.";

pub(super) struct Endpoint {
    pub(in crate::mcp) origins: Arc<Origins>,
    service: Arc<Service>,
    log: Arc<RefusalLog>,
    mcp: StreamableHttpService<Handler, Sessions>,
}

pub(in crate::mcp) async fn answer(
    State(endpoint): State<Arc<Endpoint>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let Endpoint { service, origins, log, .. } = &*endpoint;
    if !parts.headers.get_all(ORIGIN).iter().all(|origin| origins.allow(origin)) {
        return (StatusCode::FORBIDDEN, origins::REFUSAL).into_response();
    }
    let caller = match bearer::authenticate(service, log, &parts.headers).await {
        Ok(caller) => caller,
        Err(challenge) => return challenge,
    };
    let too_large = &service.backend.metrics.too_large;
    let arrival = parts.extensions.get().copied();
    let (body, share) = match body::read(body, arrival, &caller.memory().bodies).await {
        Ok(body) => body,
        Err(failure) => {
            too_large.inc_by((failure.0 == StatusCode::PAYLOAD_TOO_LARGE).into());
            return failure.into_response();
        }
    };
    match share {
        None => endpoint.serve_body(parts, body, caller).await,
        Some(share) => Box::pin(serve_large(endpoint.clone(), parts, (body, share), caller)).await,
    }
}

/// On a checking thread, once there is memory for it.
async fn serve_large(
    endpoint: Arc<Endpoint>,
    mut parts: Parts,
    (body, share): (Bytes, CallerShare),
    caller: Arc<Caller>,
) -> Response {
    // It would hold its memory for as long as it listened.
    if is_subscription(&parts) {
        return (StatusCode::PAYLOAD_TOO_LARGE, "A subscription may have 16 KiB.").into_response();
    }
    let checker = endpoint.service.backend.threads.checker();
    let held = checker.clone();
    let serving = checker.run(async move {
        let Some(large) = Large::admit(&body, &caller, held).await else {
            return try_again("Too many large requests are under way; try again later.");
        };
        drop(share);
        parts.extensions.insert(Arc::new(large));
        endpoint.serve_body(parts, body, caller).await
    });
    serving.await.unwrap_or_else(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn is_subscription(request: &Parts) -> bool {
    request.headers.get("mcp-method").is_some_and(|it| it == "subscriptions/listen")
}

fn try_again(text: &'static str) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, RETRY_SECONDS)], text).into_response()
}

fn refuse(refusal: &ErrorReply) -> Response {
    let is_error = matches!(**refusal, ServerJsonRpcMessage::Error(_));
    let status = if is_error { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    (status, [(CONTENT_TYPE, JSON)], to_json(refusal)).into_response()
}

impl Endpoint {
    pub(in crate::mcp) fn new(
        service: Arc<Service>,
        sessions: Arc<Sessions>,
        config: HttpConfig,
    ) -> Self {
        // Origins are checked here, by the same list that CORS uses.
        let options = StreamableHttpServerConfig::default()
            .with_allowed_hosts(config.allowed_hosts)
            .disable_allowed_origins()
            .with_max_request_body_bytes(message::MAX_BYTES)
            .with_json_response(true)
            .with_sse_retry(None);
        let served = service.clone();
        let log = Arc::new(RefusalLog::new());
        let handler = move || Ok(Handler::new(served.clone(), false));
        Self {
            origins: Origins::new(&config.allowed_origins, log.clone()),
            mcp: StreamableHttpService::new(handler, sessions, options),
            service,
            log,
        }
    }

    async fn serve_body(&self, mut parts: Parts, body: Bytes, caller: Arc<Caller>) -> Response {
        // It is taken first, so that a drain on another thread either waits for it or is seen here.
        let admitted = self.service.backend.calls.token();
        if self.service.backend.is_draining() {
            return try_again("The server is shutting down.");
        }
        // rmcp keeps a request's parts until it is answered. A subscription ends after the drain.
        let admitted = Some(admitted).filter(|_| !is_subscription(&parts));
        parts.extensions.insert(admitted);
        let form = Form::negotiate(&mut parts);
        let response = if let Err(refusal) = message::check_values(&body) {
            self.service.backend.metrics.too_large.inc();
            refuse(&refusal)
        } else if let Some(items) = batch::items(&body).filter(|_| parts.method == Method::POST) {
            Box::pin(self.serve_batch(parts, &items, caller)).await
        } else {
            self.serve(parts, body.clone(), caller).await
        };
        form.convert(response).await
    }

    async fn serve(&self, mut parts: Parts, body: Bytes, caller: Arc<Caller>) -> Response {
        parts.extensions.insert(caller.clone());
        let body = message::mended(&body).map_or(body, Bytes::from);
        let is_delete = parts.method == Method::DELETE;
        let host = parts.headers.get(HOST).cloned();
        let answering = async {
            // Boxed, or each layer above would move its many kilobytes.
            let mut response =
                Box::pin(self.mcp.handle(Request::from_parts(parts, Body::from(body)))).await;
            match CURRENT.with(|request| request.failure.get()) {
                Some(SessionFailure::NoRoom) => {
                    return try_again("Too many sessions are open; end one or try again later.");
                }
                Some(SessionFailure::Ended) => return NO_SESSION.into_response(),
                None => {}
            }
            // rmcp asks for a session's id before the id can say what `initialize` agreed on.
            let id = CURRENT.with(|request| request.new_id.take()).and_then(|id| id.parse().ok());
            id.map(|id| response.headers_mut().insert(SESSION_ID, id));
            match response.status() {
                // The Host is all that rmcp forbids.
                StatusCode::FORBIDDEN => {
                    self.log.header(HOST_REFUSAL, host.as_ref());
                    return (StatusCode::FORBIDDEN, HOST_REFUSAL).into_response();
                }
                // The Python SDK takes rmcp's 202 for a failure to end the session.
                StatusCode::ACCEPTED if is_delete => {
                    *response.status_mut() = StatusCode::NO_CONTENT
                }
                _ => {}
            }
            response.map(Body::new)
        };
        CURRENT.scope(CurrentRequest::new(caller), answering).await
    }

    /// Serves each message as if it had come alone with the same headers.
    async fn serve_batch(
        &self,
        parts: Parts,
        items: &[&RawValue],
        caller: Arc<Caller>,
    ) -> Response {
        let session = parts.headers.get(SESSION_ID).and_then(|id| id.to_str().ok());
        let revision = match session.map(|id| ticket::agreement_in(id, &caller)) {
            Some(None) => return NO_SESSION.into_response(),
            agreement => agreement.flatten().map(|it| it.revision),
        };
        let Batch { messages, refusals: mut all } = match Batch::of(items, revision.as_ref()) {
            Ok(batch) => batch,
            Err(refusal) => return refuse(&refusal),
        };
        let answers = messages.into_iter().map(|(_, json)| {
            let serving = self.serve(parts.clone(), json.into(), caller.clone());
            async {
                match serving.await {
                    response if response.status().is_success() => {
                        Ok(answer_in(response.into_body()).await)
                    }
                    // The headers are at fault, so the whole batch is.
                    response => Err(response),
                }
            }
        });
        match try_join_all(answers).await {
            Ok(answers) => all.extend(answers.into_iter().flatten()),
            Err(response) => return response,
        }
        match batch::joined(&all) {
            Some(list) => ([(CONTENT_TYPE, JSON)], list).into_response(),
            None => StatusCode::ACCEPTED.into_response(),
        }
    }
}

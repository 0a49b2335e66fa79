//! Bearer tokens over HTTP: reading one, challenging for one, and saying where to get one.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{
    HeaderMap, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, HOST, WWW_AUTHENTICATE},
    uri::Authority,
};
use serde_json::json;
use url::Url;

use super::refusal_log::RefusalLog;
use crate::{
    auth::{Caller, Denial},
    mcp::Service,
};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

pub(super) async fn authenticate(
    service: &Service,
    log: &RefusalLog,
    headers: &HeaderMap,
) -> Result<Arc<Caller>, Response> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    // With two, a proxy in front may have checked the other one.
    let only = values.next().filter(|_| values.next().is_none());
    let parts = only.and_then(|value| str::from_utf8(value.as_bytes()).ok()?.split_once(' '));
    let token =
        parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
    let denial = match service.authenticator.request_caller(token).await {
        Ok(caller) => return Ok(caller),
        Err(denial) => denial,
    };
    if let Some(reason) = reason_for_log(&denial, headers) {
        log.token(reason);
    }
    Box::pin(audit(service, &denial)).await;
    Err(challenge(service, headers, denial))
}

fn reason_for_log(denial: &Denial, headers: &HeaderMap) -> Option<&'static str> {
    Some(match denial {
        Denial::BadClaim { .. } => {
            "It lacks a claim that its scope's clickhouseSettings need, or has an unfit one."
        }
        Denial::Invalid(reason) => reason,
        Denial::NoScope { .. } => {
            "It names no scope of this server. See CLICKHOUSE_MCP_OIDC_SCOPE_CLAIM and CLICKHOUSE_MCP_OIDC_SCOPE_PREFIX."
        }
        Denial::TooManySubjects => "Too many subjects of its scope are active.",
        Denial::IssuerUnreachable => "The issuer's keys cannot be fetched.",
        Denial::Missing if headers.contains_key(AUTHORIZATION) => {
            "It was not sent as one `Authorization: Bearer` header."
        }
        // Every sign-in begins so.
        Denial::Missing => return None,
    })
}

/// Only a genuine token says who was refused, so only that gets a line.
async fn audit(service: &Service, denial: &Denial) {
    let (caller, reason) = match denial {
        Denial::NoScope { caller } => (caller, "no_scope"),
        Denial::BadClaim { caller, .. } => (caller, "bad_claim"),
        _ => return,
    };
    if let Some(audit) = &service.recorder.audit {
        audit.write_refused_token(caller, reason).await;
    }
}

fn challenge(service: &Service, headers: &HeaderMap, denial: Denial) -> Response {
    let metrics = &service.backend.metrics;
    let (status, error, message) = match &denial {
        Denial::Missing => {
            (StatusCode::UNAUTHORIZED, None, "Send a key or token as `Authorization: Bearer ...`.")
        }
        Denial::Invalid(_) => (
            StatusCode::UNAUTHORIZED,
            Some("invalid_token"),
            "The key or token is unknown, expired, or not for this server.",
        ),
        Denial::NoScope { .. } => (
            StatusCode::FORBIDDEN,
            Some("insufficient_scope"),
            "The token names no scope that this server knows.",
        ),
        // No challenge, since asking for another OAuth scope would not help.
        Denial::BadClaim { fault, .. } => {
            metrics.unscoped.inc();
            return (StatusCode::FORBIDDEN, format!("The token is refused. {fault}"))
                .into_response();
        }
        Denial::TooManySubjects => {
            let message = "Too many users of this scope are active; try again in a minute.";
            return (StatusCode::SERVICE_UNAVAILABLE, message).into_response();
        }
        Denial::IssuerUnreachable => {
            return (
                StatusCode::SERVICE_UNAVAILABLE,
                "The token issuer's keys cannot be fetched; try again.",
            )
                .into_response();
        }
    };
    if status == StatusCode::FORBIDDEN { &metrics.unscoped } else { &metrics.unauthenticated }
        .inc();
    let mut challenge = format!("Bearer realm=\"{}\"", env!("CARGO_PKG_NAME"));
    challenge.extend(error.map(|error| format!(", error=\"{error}\"")));
    let scopes = service.authenticator.suggested_scopes();
    challenge.extend((!scopes.is_empty()).then(|| format!(", scope=\"{}\"", scopes.join(" "))));
    let metadata = resource(service, headers).and_then(|url| {
        url.join(&format!("{METADATA_PATH}{}", url.path().trim_end_matches('/'))).ok()
    });
    challenge.extend(metadata.map(|url| format!(", resource_metadata=\"{url}\"")));
    (status, [(WWW_AUTHENTICATE, challenge)], message).into_response()
}

/// This server's URL as clients know it: the first audience that is a URL, as the spec intends.
fn resource(service: &Service, headers: &HeaderMap) -> Option<Url> {
    let audiences = &service.authenticator.issuer()?.config.audiences;
    let mut urls = audiences.iter().filter_map(|audience| Url::parse(audience).ok());
    urls.find(|url| url.scheme().starts_with("http")).or_else(|| {
        let host: Authority = headers.get(HOST)?.to_str().ok()?.parse().ok()?;
        Url::parse(&format!("{}://{host}/mcp", service.scheme(headers))).ok()
    })
}

/// Protected-resource metadata (RFC 9728), which tells a client which issuer to ask.
pub(super) fn metadata_routes(service: Arc<Service>) -> Router {
    let routes = Router::new().route(METADATA_PATH, get(metadata));
    routes.route(&format!("{METADATA_PATH}/{{*path}}"), get(metadata)).with_state(service)
}

async fn metadata(State(service): State<Arc<Service>>, headers: HeaderMap) -> Response {
    let Some((issuer, resource)) = service.authenticator.issuer().zip(resource(&service, &headers))
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let as_written = issuer.config.audiences.iter().find(|it| it.parse().as_ref() == Ok(&resource));
    let mut document = json!({
        "resource": as_written.map_or(resource.as_str(), String::as_str),
        "authorization_servers": [issuer.published_name().await],
        "bearer_methods_supported": ["header"],
    });
    let scopes = service.authenticator.suggested_scopes();
    if !scopes.is_empty() {
        document["scopes_supported"] = scopes.into();
    }
    ([(CONTENT_TYPE, "application/json")], document.to_string()).into_response()
}

//! Which web pages may call, and the CORS headers that tell their browsers so.

use std::{sync::Arc, time::Duration};

use http::{
    HeaderName, HeaderValue, Method, Uri,
    header::{RETRY_AFTER, WWW_AUTHENTICATE},
};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::refusal_log::RefusalLog;

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(super) const REFUSAL: &str =
    "Forbidden: this Origin is not listed in CLICKHOUSE_MCP_ALLOWED_ORIGINS.";
/// How long a browser may go without asking again. Each request's Origin is checked regardless.
const PREFLIGHT_TTL: Duration = Duration::from_secs(3600);

pub(super) struct Origins {
    /// One with no port stands for every port.
    allowed: Vec<Uri>,
    log: Arc<RefusalLog>,
}

impl Origins {
    pub(in crate::mcp) fn new(allowed: &[String], log: Arc<RefusalLog>) -> Arc<Self> {
        let allowed = allowed.iter().filter_map(|it| it.trim_end_matches(":*").parse().ok());
        Arc::new(Self { allowed: allowed.collect(), log })
    }

    /// Logs a refusal, since a browser shows its page nothing of the cause.
    pub(in crate::mcp) fn allow(&self, origin: &HeaderValue) -> bool {
        let is_allowed = Uri::try_from(origin.as_bytes())
            .is_ok_and(|origin| self.allowed.iter().any(|allowed| covers(allowed, &origin)));
        if !is_allowed {
            self.log.header(REFUSAL, Some(origin));
        }
        is_allowed
    }

    /// Answers preflights itself, so they need no token. Cookies are never allowed.
    pub(super) fn cors(self: Arc<Self>) -> CorsLayer {
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| self.allow(origin)))
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([SESSION_ID, WWW_AUTHENTICATE, RETRY_AFTER])
            .max_age(PREFLIGHT_TTL)
    }
}

fn covers(allowed: &Uri, origin: &Uri) -> bool {
    let usual_port = match origin.scheme_str() {
        Some("http") => Some(80),
        Some("https") => Some(443),
        _ => None,
    };
    allowed.scheme().is_some_and(|scheme| Some(scheme) == origin.scheme())
        && allowed.host().zip(origin.host()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
        && allowed.port_u16().is_none_or(|port| Some(port) == origin.port_u16().or(usual_port))
}

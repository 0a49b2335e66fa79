//! MCP over stdio and over Streamable HTTP.

mod batch;
mod call_span;
mod handler;
pub(crate) mod http;
mod list_changes;
mod message;
pub(crate) mod resources;
pub(crate) mod stdio;

use std::sync::Arc;

use crate::{auth::Authenticator, call::Backend, telemetry::Recorder, tools::Toolbox};

/// What a transport serves.
pub(crate) struct Service {
    pub(crate) backend: Arc<Backend>,
    pub(crate) toolbox: Toolbox,
    pub(crate) authenticator: Authenticator,
    pub(crate) recorder: Recorder,
    /// `None` for plain HTTP and for stdio.
    pub(crate) certificate: Option<Arc<http::https::Certificate>>,
    /// Whether there is a config file, or the demo's tools in its place.
    pub(crate) can_define_tools: bool,
}

impl Service {
    /// The scheme that a request's client used.
    fn scheme(&self, headers: &::http::HeaderMap) -> &'static str {
        // Each proxy on the way may add its own, after the client's.
        let forwarded =
            headers.get("x-forwarded-proto").and_then(|it| it.to_str().ok()?.split(',').next());
        let is_forwarded =
            forwarded.is_some_and(|scheme| scheme.trim().eq_ignore_ascii_case("https"));
        if self.certificate.is_some() || is_forwarded { "https" } else { "http" }
    }

    /// Otherwise, clients are not told to expect a change.
    fn lists_can_change(&self) -> bool {
        self.can_define_tools || self.authenticator.has_allowed_tools()
    }
}

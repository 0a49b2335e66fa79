//! MCP over stdio and over Streamable HTTP.

mod accept;
mod batch;
mod bearer;
mod body;
mod call_span;
mod connections;
mod downloads;
mod endpoint;
mod handler;
pub(crate) mod http;
pub(crate) mod https;
mod list_changes;
mod message;
pub(crate) mod monitoring;
mod origins;
mod refusal_log;
mod reply_router;
mod sessions;
pub(crate) mod stdio;
mod timed_socket;

use std::sync::Arc;

use crate::{access::Authenticator, actors::Backend, telemetry::Recorder, tools::Toolbox};

/// What a transport serves.
pub(crate) struct Service {
    pub(crate) backend: Arc<Backend>,
    pub(crate) toolbox: Toolbox,
    pub(crate) authenticator: Authenticator,
    pub(crate) recorder: Recorder,
    /// `None` for plain HTTP and for stdio.
    pub(crate) certificate: Option<Arc<https::Certificate>>,
    /// Whether there is a config file, or the demo's tools in its place.
    pub(crate) can_define_tools: bool,
}

impl Service {
    /// Otherwise, clients are not told to expect a change.
    fn lists_can_change(&self) -> bool {
        self.can_define_tools || self.authenticator.has_allowed_tools()
    }
}

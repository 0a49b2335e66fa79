//! MCP over stdio and over Streamable HTTP.

mod bearer;
mod handler;
pub(crate) mod http;
pub(crate) mod monitoring;
mod sessions;
pub(crate) mod stdio;
mod switchboard;

use std::sync::Arc;

use crate::{access::Authenticator, actors::Backend, tools::Toolbox};

/// One message on either transport: room for the longest SQL and large parameters.
const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// What a transport serves.
pub(crate) struct Service {
    pub(crate) backend: Arc<Backend>,
    pub(crate) toolbox: Toolbox,
    pub(crate) authenticator: Authenticator,
}

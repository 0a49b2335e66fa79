//! What rmcp's handler must know of a session's client, without the service loop that it comes from.

use std::sync::Arc;

use dashmap::DashMap;
use futures_util::{
    sink::{self, Drain},
    stream::{self, Empty},
};
use rmcp::{
    Peer, RoleServer,
    model::{ClientJsonRpcMessage, InitializeRequestParams, ServerJsonRpcMessage},
    service::serve_directly,
    transport::sink_stream::SinkStreamTransport,
};

use super::ticket::Agreement;
use crate::{mcp::handler::Handler, output::view};

pub(super) type Closed =
    SinkStreamTransport<Drain<ServerJsonRpcMessage>, Empty<ClientJsonRpcMessage>>;

/// A service loop that is given this ends at once.
pub(super) fn closed() -> Closed {
    SinkStreamTransport::new(sink::drain(), stream::empty())
}

/// Sessions that have agreed on the same share a peer. Nothing can be sent through it.
#[derive(Default)]
pub(super) struct Peers(DashMap<Agreement, Peer<RoleServer>>);

impl Peers {
    pub(super) fn get(&self, agreement: &Agreement, handler: &Arc<Handler>) -> Peer<RoleServer> {
        let make = || {
            let mut client = InitializeRequestParams::default();
            client.capabilities.extensions = agreement.shows_view.then(view::extension);
            let client = client.with_protocol_version(agreement.revision.clone());
            serve_directly(handler.clone(), closed(), Some(client)).peer().clone()
        };
        self.0.entry(agreement.clone()).or_insert_with(make).clone()
    }
}

//! Starts a call's span under its client's.

use http::request::Parts;
use rmcp::{RoleServer, service::RequestContext};

use crate::{
    telemetry::traces::{KeyValue, Parent, Span, Tracer},
    text::clip,
};

/// The most characters kept of a value that a client chooses.
const LONGEST_VALUE: usize = 100;

/// The session's id is left out, as it is half of what a session needs.
pub(super) fn start(
    tracer: &Tracer,
    method: &'static str,
    context: &RequestContext<RoleServer>,
) -> Option<Span> {
    let http = context.extensions.get::<Parts>();
    let header = |name| http?.headers.get(name)?.to_str().ok();
    let in_meta = || Parent::parse(context.meta.get_traceparent()?, context.meta.get_tracestate());
    let in_headers = || Parent::parse(header("traceparent")?, header("tracestate"));
    let span = tracer.call(in_meta().or_else(in_headers), method)?;
    let clipped =
        |name, value: String| KeyValue::new(name, clip(&value, LONGEST_VALUE).into_owned());
    span.set([
        KeyValue::new("mcp.method.name", method),
        clipped("jsonrpc.request.id", context.id.to_string()),
        KeyValue::new("network.transport", if http.is_some() { "tcp" } else { "pipe" }),
    ]);
    span.set(http.map(|_| KeyValue::new("network.protocol.name", "http")));
    span.set(context.protocol_version().map(|it| clipped("mcp.protocol.version", it.to_string())));
    Some(span)
}

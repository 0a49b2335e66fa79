//! Sends batches of spans as OTLP over HTTP, on the batch processor's thread.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use futures_util::future::BoxFuture;
use opentelemetry_proto::{
    tonic::collector::trace::v1::ExportTraceServiceRequest,
    transform::{
        common::tonic::ResourceAttributesWithSchema,
        trace::tonic::group_spans_by_resource_and_scope,
    },
};
use opentelemetry_sdk::{
    Resource,
    error::{OTelSdkError, OTelSdkResult},
    trace::{SpanData, SpanExporter},
};
use prost::Message;
use tokio::runtime::{Builder, Runtime};

use crate::config::Encoding;

/// Posts a body of the given content type to the collector.
pub(crate) type Post =
    Box<dyn Fn(&'static str, Vec<u8>) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

pub(super) struct Exporter {
    post: Post,
    encoding: Encoding,
    resource: ResourceAttributesWithSchema,
    /// Its own, so that nothing about a collector takes time from the server's thread.
    runtime: OnceLock<std::io::Result<Runtime>>,
    is_failing: AtomicBool,
}

impl Exporter {
    pub(super) fn new(post: Post, encoding: Encoding, resource: &Resource) -> Self {
        let (runtime, is_failing) = Default::default();
        Self { post, encoding, resource: resource.into(), runtime, is_failing }
    }

    fn send(&self, batch: Vec<SpanData>) -> Result<(), String> {
        let resource_spans = group_spans_by_resource_and_scope(batch, &self.resource);
        let request = ExportTraceServiceRequest { resource_spans };
        let (content_type, body) = match self.encoding {
            Encoding::Protobuf => ("application/x-protobuf", request.encode_to_vec()),
            Encoding::Json => ("application/json", crate::text::to_json(&request).into()),
        };
        let runtime =
            self.runtime.get_or_init(|| Builder::new_current_thread().enable_all().build());
        runtime.as_ref().map_err(ToString::to_string)?.block_on((self.post)(content_type, body))
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.send(batch);
        match (&sent, self.is_failing.swap(sent.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => {
                let message = "Spans are dropped until the collector takes them.";
                tracing::warn!(event = "traces_failed", error, message);
            }
            (Ok(()), true) => tracing::info!(event = "traces_resumed"),
            _ => {}
        }
        sent.map_err(OTelSdkError::InternalFailure)
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        // Dropping it would wait for a look-up of the collector's name.
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl std::fmt::Debug for Exporter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Exporter")
    }
}
